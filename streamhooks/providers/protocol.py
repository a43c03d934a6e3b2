"""What the loop needs from a model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeAlias

from streamhooks.errors import ConfigError
from streamhooks.events import Output
from streamhooks.types.request import Request

if TYPE_CHECKING:
    import httpx


@dataclass(frozen=True, slots=True, kw_only=True)
class Capabilities:
    """What a provider's API offers. One of its models may offer less.

    `prefill`: a last message from the assistant is continued, not answered.
    """

    prefill: bool = False
    tools: bool = True
    images: bool = True
    structured_output_with_tools: bool = False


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
