"""What a client decides about a run before it starts."""

from __future__ import annotations

from collections.abc import AsyncIterable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from streamhooks.events import Output
from streamhooks.hooks.registry import Registry
from streamhooks.providers.protocol import Provider
from streamhooks.types.request import Request
from streamhooks.types.tools import StopCondition


@dataclass(frozen=True, slots=True, kw_only=True)
class RunOptions:
    provider: Provider
    generate: Callable[[Request], AsyncIterable[Output]]  # the provider's `stream` or `complete`
    registry: Registry
    hook_timeout: float | None
    max_retries: int | None
    think_tags: bool
    append_only: bool
    session_id: str | None
    metadata: Mapping[str, Any]
    runs_tools: bool = False
    tool_concurrency: int = 10
    max_steps: int = 10
    stop_when: StopCondition | None = None
    source: object = None  # a stream that someone else opened, which the run must close
    # The consumer is another program's client, which runs the tools and needs blocks in order.
    relayed: bool = False
    withholds_all: bool = False  # until the attempt has passed, so that a retry starts over
