"""The default transport: httpx's own, pooled so that a request costs the same at any load.

httpcore's pool looks at all its connections whenever a request begins or ends, and at all of them
again for each idle one. With a thousand streams that stalls the event loop. So here each
connection has an httpx transport to itself, and the idle ones wait on a stack.
"""

from __future__ import annotations

import asyncio
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import NamedTuple

import httpx

from streamhooks._util.tasks import is_on_asyncio

#: How long an idle connection is kept. Load balancers commonly drop one after 60 seconds.
IDLE_SECONDS = 30.0
# So that no one request waits for all the connections of an earlier peak to close.
_MOST_CLOSED_AT_ONCE = 16

_Origin = tuple[bytes, bytes]  # the scheme, and the host with its port
_Connection = httpx.AsyncHTTPTransport  # which connects again if the server has closed it


class _Idle(NamedTuple):
    connection: _Connection
    expires: float


class HttpxTransport(httpx.AsyncBaseTransport):
    """It never makes a request wait for a connection, and keeps as many as were in use at once."""

    def __init__(self, certificates: ssl.SSLContext, proxy: httpx.Proxy | None = None) -> None:
        limits = httpx.Limits(keepalive_expiry=IDLE_SECONDS)
        self._new_connection = partial(_Connection, certificates, limits=limits, proxy=proxy)
        self._idle: dict[_Origin, deque[_Idle]] = {}  # oldest first, and never empty
        self._busy: set[_Connection] = set()
        self._loop: asyncio.AbstractEventLoop | None = None  # of the latest request

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        self._forget_if_loop_closed()
        self._loop = asyncio.get_running_loop() if is_on_asyncio() else None
        await self._close_expired()
        origin = request.url.raw_scheme, request.url.netloc
        if origin in self._idle:
            connection = self._take(origin, deque.pop)  # the newest, so that a surplus expires
        else:
            connection = self._new_connection()
        self._busy.add(connection)
        try:
            response = await connection.handle_async_request(request)
        except BaseException:  # httpx has closed the socket
            self._busy.discard(connection)
            raise
        assert isinstance(response.stream, httpx.AsyncByteStream)
        response.stream = _Body(response.stream, partial(self._give_back, origin, connection))
        return response

    def _take(self, origin: _Origin, pop: Callable[[deque[_Idle]], _Idle]) -> _Connection:
        idle = pop(self._idle[origin])
        if not self._idle[origin]:
            del self._idle[origin]
        return idle.connection

    def _give_back(self, origin: _Origin, connection: _Connection, is_reusable: bool) -> None:
        if is_reusable and connection in self._busy:
            idle = _Idle(connection, time.monotonic() + IDLE_SECONDS)
            self._idle.setdefault(origin, deque()).append(idle)
        self._busy.discard(connection)

    def _forget_if_loop_closed(self) -> None:
        """Its connections can be neither used nor closed. The collector closes their sockets."""
        if self._loop is not None and self._loop.is_closed():
            self._busy.clear()
            self._idle.clear()

    async def _close_expired(self) -> None:
        now = time.monotonic()
        for _ in range(_MOST_CLOSED_AT_ONCE):
            origins = [origin for origin, idle in self._idle.items() if idle[0].expires <= now]
            if not origins:
                return
            await self._take(origins[0], deque.popleft).aclose()

    async def aclose(self) -> None:
        self._forget_if_loop_closed()
        connections = [*self._busy]
        connections += [each.connection for idle in self._idle.values() for each in idle]
        self._busy.clear()
        self._idle.clear()
        for connection in connections:
            await connection.aclose()


class _Body(httpx.AsyncByteStream):
    """httpx keeps a connection only if the body was read to its end, and else closes it at once."""

    def __init__(self, stream: httpx.AsyncByteStream, give_back: Callable[[bool], None]) -> None:
        self._stream = stream
        self._chunks = aiter(stream)
        self._give_back: Callable[[bool], None] | None = give_back
        self._has_ended = False

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self  # a generator that is left early would be the collector's to close

    async def __anext__(self) -> bytes:
        try:
            return await self._chunks.__anext__()
        except StopAsyncIteration:
            self._has_ended = True
            raise

    async def aclose(self) -> None:
        give_back, self._give_back = self._give_back, None
        try:
            await self._stream.aclose()
        finally:
            if give_back is not None:
                give_back(self._has_ended)
