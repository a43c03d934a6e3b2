"""Keeps the garbage collector's long pauses rare, in a process that only serves the proxy.

A full collection visits every object of every open stream, and all of them wait meanwhile. Python
begins one whenever the heap has grown by a quarter, so it does so again and again while streams
arrive, when there is nothing to free. The garbage is what some requests leave when they end. So
full collections are put off until that may be as much as the open requests hold.
"""

from __future__ import annotations

import gc

from starlette.types import ASGIApp, Receive, Scope, Send

from streamhooks import limits

_BYTES_OF_A_STREAM = 100_000  # roughly, without its request's body
# How many times rarer they are while put off. They never stop, since a plugin makes garbage too.
_RARER = 100


class PacedCollector:
    """Wraps an ASGI app. It changes the collector of the whole process during the lifespan."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._usual = gc.get_threshold()
        self._open_bytes = 0
        self._ended_bytes = 0  # since the last full collection

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan(scope, receive, send)
            return
        size = _BYTES_OF_A_STREAM + _body_bytes(scope)
        self._open_bytes += size
        self._pace()
        try:
            await self._app(scope, receive, send)
        finally:
            self._open_bytes -= size
            self._ended_bytes += size
            self._pace()

    async def _lifespan(self, scope: Scope, receive: Receive, send: Send) -> None:
        gc.collect()
        gc.freeze()  # modules and plugins stay, so no collection need visit them
        gc.callbacks.append(self._note_collection)
        try:
            await self._app(scope, receive, send)
        finally:
            gc.callbacks.remove(self._note_collection)
            gc.set_threshold(*self._usual)
            gc.unfreeze()

    def _note_collection(self, phase: str, info: dict[str, int]) -> None:
        if phase == "stop" and info["generation"] == 2:
            self._ended_bytes = 0
            self._pace()

    def _pace(self) -> None:
        young, middle, full = self._usual
        if self._ended_bytes < self._open_bytes:
            full *= _RARER
        gc.set_threshold(young, middle, full)


def _body_bytes(scope: Scope) -> int:
    """As announced. A false length can put a collection off only so far."""
    length = dict(scope["headers"]).get(b"content-length", b"")
    if not length.isdigit():
        return 0
    return min(int(length), limits.REQUEST_BYTES)
