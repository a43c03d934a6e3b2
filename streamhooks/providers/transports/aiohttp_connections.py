"""aiohttp's connections, mended so that a body ends as it does with httpx.

All our use of aiohttp's private names is here, which is why the extra allows one minor version.
tests/providers/test_transports.py has a case for each mend.
"""

from __future__ import annotations

import asyncio
import ssl
from functools import partial

import aiohttp
from aiohttp.client_proto import ResponseHandler

from streamhooks.providers.transports.on_httpx import IDLE_SECONDS


class Connector(aiohttp.TCPConnector):
    def __init__(self, certificates: ssl.SSLContext) -> None:
        super().__init__(
            ssl=certificates, limit=0, keepalive_timeout=IDLE_SECONDS, use_dns_cache=False
        )
        connection: type[ResponseHandler] = _Connection
        self._factory = partial(connection, loop=asyncio.get_running_loop())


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
