"""The optional transport: aiohttp, whose parser is in C, made to behave as httpx's transport does.

The httpx-aiohttp package does a like job, but differs from httpx where it matters to us. It drops
what had arrived before a connection broke, joins repeated headers, reports a reset as a failure to
connect, and lets errors through that quote the address or the reply.
"""

from __future__ import annotations

import asyncio
import os
import re
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from io import BytesIO
from typing import Any
from weakref import WeakSet

import aiohttp
import httpx
from aiohttp.http import HttpProcessingError
from multidict import CIMultiDict
from yarl import URL

from streamhooks._util.tasks import is_on_asyncio
from streamhooks.errors import ConfigError
from streamhooks.providers.transports.aiohttp_connections import Connector, read_some

# These two are httpcore's.
_READ_BYTES = 64 * 1024
_HEADER_BYTES = 100 * 1024
_MOST_HEADERS = 1000

_PLAIN_NAME = re.compile(rb"[-\w]+")
_PLAIN_VALUE = re.compile(rb"(?! )[ -~]*(?<! )")
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)


class AiohttpTransport(httpx.AsyncBaseTransport):
    """A request that aiohttp might not send byte for byte goes to `default`."""

    def __init__(self, certificates: ssl.SSLContext, default: httpx.AsyncBaseTransport) -> None:
        self._certificates = certificates
        self._default = default
        self._session: aiohttp.ClientSession | None = None
        self._loop: asyncio.AbstractEventLoop | None = None
        self._responses: WeakSet[aiohttp.ClientResponse] = WeakSet()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        session = await self._current_session()
        if not _is_plain(request):
            return await self._default.handle_async_request(request)
        try:
            response = await _send(session, request)
        except _FAILURES as error:
            raise _as_httpx_error(error) from None
        assert response.version is not None
        self._responses.add(response)
        return httpx.Response(
            response.status,
            headers=response.raw_headers,
            stream=_Body(response),
            extensions={
                "http_version": b"HTTP/%d.%d" % response.version,
                "reason_phrase": (response.reason or "").encode("ascii", "ignore"),
            },
        )

    async def _current_session(self) -> aiohttp.ClientSession:
        if not is_on_asyncio():
            raise ConfigError('the aiohttp transport needs asyncio; on trio, use transport="httpx"')
        loop = asyncio.get_running_loop()
        earlier, earlier_loop = self._session, self._loop
        if earlier is not None and earlier_loop is loop:  # a session belongs to one loop
            return earlier
        session = _new_session(self._certificates)
        self._session, self._loop = session, loop
        if earlier is not None and earlier_loop is not None and earlier_loop.is_closed():
            await earlier.close()  # or aiohttp logs an error
        return session

    async def aclose(self) -> None:
        for response in list(self._responses):  # the session would leave their readers waiting
            response.close()
        if self._session is not None:
            await self._session.close()
        await self._default.aclose()


def _new_session(certificates: ssl.SSLContext) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=Connector(certificates),
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("Accept", "Accept-Encoding", "Content-Type", "User-Agent"),
        auto_decompress=False,  # httpx does that
        read_bufsize=_READ_BYTES,
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
        max_headers=_MOST_HEADERS,
    )


def _is_plain(request: httpx.Request) -> bool:
    """Whether the body is in memory, and the headers are well-formed ASCII."""
    if request.url.scheme not in ("http", "https") or type(request.stream) is not httpx.ByteStream:
        return False
    return all(
        _PLAIN_NAME.fullmatch(name) and _PLAIN_VALUE.fullmatch(value)
        for name, value in request.headers.raw
    )


async def _send(session: aiohttp.ClientSession, request: httpx.Request) -> aiohttp.ClientResponse:
    url = request.url  # httpx has already made a header of any user and password in it
    seconds = request.extensions.get("timeout", {})
    headers = [(name.decode(), value.decode()) for name, value in request.headers.raw]
    async with asyncio.timeout(_seconds_until_head(seconds)):
        return await session.request(
            request.method,
            URL(f"{url.scheme}://{url.netloc.decode()}{url.raw_path.decode()}", encoded=True),
            headers=CIMultiDict(headers),
            data=_as_data(request.read()),
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(
                connect=seconds.get("connect"), sock_read=seconds.get("read")
            ),
        )


def _as_data(body: bytes) -> bytes | BytesIO | None:
    if len(body) > _READ_BYTES:
        return BytesIO(body)  # which aiohttp sends in pieces, so that other streams get a turn
    return body or None


def _seconds_until_head(seconds: Mapping[str, Any]) -> float | None:
    """aiohttp has no timeout for writing, so a server that reads nothing needs this bound."""
    if seconds.get("write") is None or seconds.get("read") is None:
        return None
    return float((seconds.get("connect") or 0) + seconds["write"] + seconds["read"])


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self

    async def __anext__(self) -> bytes:
        try:
            chunk = await read_some(self._response.content, _READ_BYTES)
        except _FAILURES as error:
            raise _as_httpx_error(error) from None
        if not chunk:
            raise StopAsyncIteration
        return chunk

    async def aclose(self) -> None:
        """Once the body has all arrived, aiohttp has taken the connection back by itself."""
        is_open = self._response.connection is not None
        self._response.close()
        if is_open:
            await asyncio.sleep(0)  # asyncio closes the socket in its next turn


def _as_httpx_error(error: Exception) -> httpx.TransportError:
    """aiohttp's own messages may quote the address, with a key in it, or bytes of the reply."""
    if isinstance(error, aiohttp.ConnectionTimeoutError):
        return httpx.ConnectTimeout("")
    if isinstance(error, aiohttp.SocketTimeoutError):
        return httpx.ReadTimeout("")
    if isinstance(error, TimeoutError) and error.errno is None:
        return httpx.WriteTimeout("")
    if isinstance(error, aiohttp.ClientConnectorError):
        return httpx.ConnectError(_reason_of(error.os_error))
    if isinstance(error, OSError):
        return httpx.ReadError(_reason_of(error))
    if type(error) is aiohttp.ClientConnectionError:  # it was closed from our side
        return httpx.ReadError("")
    return httpx.RemoteProtocolError("the response was broken off, or is not valid HTTP")


def _reason_of(error: OSError) -> str:
    if isinstance(error, ssl.SSLError | socket.gaierror):
        return str(error)
    return os.strerror(error.errno) if error.errno else ""
