"""What the loop needs from a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

from streamhooks.errors import ConfigError
from streamhooks.events import Output
from streamhooks.types.request import Request
from streamhooks.wires.claude import may_bind_thinking
from streamhooks.wires.structure import asks_for_json

if TYPE_CHECKING:
    import httpx

    from streamhooks.wires.codec import Json, Target, Wire


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """What a provider's API offers. One of its models may offer less.

    `prefill`: a last message from the assistant is continued, not answered.
    `resume`: a reply that was cut can be carried on, by prefill or by asking for the rest.
    `bound_reasoning`: signed reasoning is taken back only after the very history that it followed.
    `json_reply`: the request asks for structured output, so the reply's text is read as JSON.
    """

    prefill: bool = False
    tools: bool = True
    images: bool = True
    structured_output_with_tools: bool = False
    resume: bool = True
    bound_reasoning: bool = False
    json_reply: bool = False


def narrowed(usual: Capabilities, wire: Wire, body: Json, target: Target) -> Capabilities:
    """A server's capabilities, as its wire's rules leave them for one body and its retries."""
    return replace(
        usual,
        prefill=wire.history.takes_prefill(body, target, usually=usual.prefill),
        resume=usual.resume and wire.history.can_resume(body),
        bound_reasoning=usual.bound_reasoning or may_bind_thinking(target.model),
        json_reply=usual.json_reply or asks_for_json(body),
    )


ApiKey: TypeAlias = str | Callable[[], str | Awaitable[str]]  # a function is asked for each request


class Provider(ABC):
    """A model. Subclass it and write `stream`. One instance serves many runs at once."""

    name: str = "custom"
    model: str | None = None
    capabilities: Capabilities = Capabilities()

    @abstractmethod
    def stream(self, request: Request) -> AsyncIterable[Output]:
        """Yield the reply, and stop generating on `aclose()`.

        Ending normally says that the reply is complete, so raise if it was cut.
        """

    def capabilities_for(self, request: Request) -> Capabilities:
        """The capabilities as they hold for this request, and for its retries."""
        if asks_for_json(request.extra):  # a second attempt would begin a second value
            return replace(self.capabilities, resume=False, json_reply=True)
        return self.capabilities

    def complete(self, request: Request) -> AsyncIterable[Output]:
        """The same over a non-streaming request, for providers that have such a thing."""
        return self.stream(request)

    def raw_stream(self, request: Request) -> AsyncGenerator[dict[str, Any], None]:
        """The vendor's own stream objects. **Unguarded**: no hook sees them."""
        raise ConfigError(f"the provider {self.name} has no raw stream")

    async def raw_completion(self, request: Request) -> dict[str, Any]:
        """The vendor's own response object. **Unguarded**: no hook sees it."""
        raise ConfigError(f"the provider {self.name} has no raw completion")

    async def aclose(self) -> None:  # noqa: B027 (most providers keep nothing open)
        """Release what the provider keeps open between runs, such as a channel or a process.

        A client calls this when it closes, if it built the provider from a name. A provider that
        was given to a client as an object stays its owner's to close.
        """


@dataclass(frozen=True, slots=True, kw_only=True)
class ProviderSettings:
    """What a client knows when it builds a provider. `get_http_client()` is its shared pool."""

    model: str
    base_url: str | None = None
    api_key: ApiKey | None = field(default=None, repr=False)
    get_http_client: Callable[[], httpx.AsyncClient]


ProviderFactory: TypeAlias = Callable[[ProviderSettings], Provider]
