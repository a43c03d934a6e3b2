"""A request whose messages are built only if someone reads them.

Most of the cost of a relayed request is in its history, and most plugins never look at that. The
loop therefore carries a `DeferredRequest`. It is no `Request`, and no plugin is ever given one:
whatever hands a request to a plugin calls `whole` first.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from streamhooks._util.heavy_work import run_by_size
from streamhooks.types.request import Request


@dataclass(frozen=True, slots=True)
class DeferredRequest:
    """It never ends in a prefill, so its outline is right about that too."""

    #: All of the request but its messages.
    outline: Request
    #: Returns the whole request, and the same object each time.
    build: Callable[[], Request]
    #: The bytes that it is built from.
    size: int


AnyRequest: TypeAlias = Request | DeferredRequest


def outline(request: AnyRequest) -> Request:
    """For the tools and the settings. The messages may be missing."""
    return request.outline if isinstance(request, DeferredRequest) else request


def whole(request: AnyRequest) -> Request:
    return request.build() if isinstance(request, DeferredRequest) else request


async def wait_for_whole(request: AnyRequest) -> Request:
    """The same, without holding up other streams."""
    if isinstance(request, DeferredRequest):
        return await run_by_size(request.size, request.build)
    return request
