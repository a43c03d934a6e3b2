"""aiohttp's connections, mended so that they are reused, and a body ends, as with httpx.

All our use of aiohttp's private names is here, which is why the extra allows one minor version.
test_transports.py and test_connections.py in tests/providers have a case for each mend.
"""

from __future__ import annotations

import asyncio
import selectors
import ssl
from functools import partial

import aiohttp
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from aiohttp.tracing import Trace

from streamhooks.providers.transports.on_httpx import IDLE_SECONDS

# `select` fails on a descriptor past 1,023, but is all that Windows has.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Connector(aiohttp.TCPConnector):
    def __init__(self, certificates: ssl.SSLContext) -> None:
        super().__init__(
            ssl=certificates, limit=0, keepalive_timeout=IDLE_SECONDS, use_dns_cache=False
        )
        connection: type[ResponseHandler] = _Connection
        self._factory = partial(connection, loop=asyncio.get_running_loop())

    async def _get(self, key: ConnectionKey, traces: list[Trace]) -> Connection | None:
        """Take the newest idle connection that is quiet, so that a surplus expires.

        aiohttp takes the oldest, and what the server sent on it meanwhile for the next response.
        """
        idle = self._conns.get(key)  # oldest first
        while idle:
            newest, _ = idle[-1]
            if _is_quiet(newest):
                idle.rotate(1)
                break
            idle.pop()
            newest.close()
        return await super()._get(key, traces)


def _is_quiet(idle: ResponseHandler) -> bool:
    """A busy event loop may not yet have seen what the socket holds, such as the server's close."""
    if idle.transport is None or idle.transport.is_closing() or idle.should_close:
        return False
    with _Selector() as selector:
        selector.register(idle.transport.get_extra_info("socket"), selectors.EVENT_READ)
        return not selector.select(timeout=0)


class _Connection(ResponseHandler):
    _has_ended_cleanly = False

    def pause_reading(self) -> None:
        """aiohttp pauses its parser too, and then loses the unparsed bytes if TLS ends."""
        self._reading_paused = True
        self._pause_transport_reading()
        self._drop_timeout()

    def eof_received(self) -> None:
        self._has_ended_cleanly = True
        super().eof_received()

    def connection_lost(self, exc: BaseException | None) -> None:
        body = self._payload
        was_open = body is not None and not body.is_eof()
        super().connection_lost(exc)
        if body is None or not was_open:
            return
        if isinstance(exc, OSError) and not self._has_ended_cleanly:
            body.set_exception(exc)  # aiohttp takes a reset for a bad body, or for its end
        elif not body.is_eof() and body.exception() is None:
            # After a malformed chunk, aiohttp would leave the reader waiting for ever.
            body.set_exception(aiohttp.ClientPayloadError())

    def close(self) -> None:
        """aiohttp would first send the rest of the request, and wait for the end of TLS."""
        self.abort()


async def read_some(body: aiohttp.StreamReader, most: int) -> bytes:
    """Unlike `body.read`, this gives all that arrived before a failure, and only then raises."""
    try:
        chunk = await body.read(most)
    except Exception:
        if body.exception() is None:
            raise
        chunk = body._read_nowait(most)  # noqa: SLF001
    if not chunk and (error := body.exception()):  # which may be newer than what `read` raised
        raise error
    return chunk
