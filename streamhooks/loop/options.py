"""What is decided about one run before it starts."""

from __future__ import annotations

from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Literal, TypeAlias

from streamhooks.events import Output
from streamhooks.providers.protocol import Provider
from streamhooks.types.request import Request
from streamhooks.types.tools import StopCondition

Rewind: TypeAlias = Literal["none", "sentence", "reply"]
#: "closing" is for a model whose template opens the element, so that it writes only `</think>`.
ThinkTagsOption: TypeAlias = bool | Literal["closing"]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    provider: Provider
    streaming: bool = True
    session_id: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=lambda: MappingProxyType({}))
    #: A stream that someone else opened, which the run must close however it ends.
    source: object = None

    # These come from the `Runner`. A run may be stricter in the first three.
    max_retries: int | None = None
    think_tags: ThinkTagsOption = True
    rewind: Rewind = "none"
    fallback: str | None = None

    #: The consumer cannot take back what it was given.
    append_only: bool = False
    #: The consumer is given only the result, so it has seen nothing until then.
    result_only: bool = False
    #: The consumer is another program's client, which runs the tools and needs blocks in order.
    relayed: bool = False

    runs_tools: bool = False
    tool_concurrency: int = 10
    max_steps: int = 10
    stop_when: StopCondition | None = None

    def generate(self, request: Request) -> AsyncIterable[Output]:
        if self.streaming:
            return self.provider.stream(request)
        return self.provider.complete(request)
