"""An HTTP response in the making: a head, and then the pieces of its body."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

Headers = list[tuple[bytes, bytes]]

EVENT_STREAM = {
    b"content-type": b"text/event-stream; charset=utf-8",
    b"cache-control": b"no-cache",
    b"x-accel-buffering": b"no",  # or nginx would hold the stream back
}
KEEP_ALIVE = b": keep-alive\n\n"


class Head(NamedTuple):
    status: int
    headers: Headers


ResponsePiece = Head | bytes
# It returns once the piece is on its way, so a slow client slows whoever makes the pieces.
SendPiece = Callable[[ResponsePiece], Awaitable[None]]
