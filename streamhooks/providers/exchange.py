"""Sends one HTTP request, reads the objects of its response, and closes it however that ends."""

from __future__ import annotations

import asyncio
import itertools
import warnings
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import TypeVar

import anyio
import httpx

from streamhooks._util.tasks import is_on_asyncio
from streamhooks.errors import IncompleteStreamError
from streamhooks.providers.backoff import delay_before_retry, forbids_retry
from streamhooks.providers.http_errors import (
    TransientError,
    decompressed,
    describe,
    status_error,
    transport_error,
    without_quotes_of,
)
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Wire
from streamhooks.wires.response import ResponseReader

T = TypeVar("T")

# After the wire's last event, how long to wait for the body's end so as to reuse the connection.
_BODY_END_SECONDS = 0.1
_BODY_END_CHUNKS = 8
_HTTP2_WARNING = (
    "over HTTP/2, closing a response does not stop the model, so an abort keeps costing tokens; "
    "pass an http_client with http2=False"
)


class Exchange(ABC):
    """One request and its response. A subclass says how the request is sent.

    After a transient failure the request is sent again, unless `resends` is false. Once the first
    object has arrived it never is, because the caller may already have passed that on.
    """

    resends = True
    #: The strings that the body bans.
    banned: tuple[str, ...] = ()

    def __init__(self, wire: Wire, url: httpx.URL, request: Request, *, streaming: bool) -> None:
        self._wire = wire
        self._url = url
        self._request = request
        self._streaming = streaming

    @abstractmethod
    async def _send(self) -> httpx.Response:
        """Send the request, and return the response with its body unread."""

    def _public_errors(self) -> AbstractContextManager[None]:
        """Return a context that surrounds the whole exchange, and may change what it raises."""
        return nullcontext()

    async def read(
        self, convert: Callable[[ResponseReader, Json | None], Iterable[T]]
    ) -> AsyncGenerator[T, None]:
        """Yield what `convert` makes of each of the vendor's objects, and lastly of `None`.

        This is one generator, and `convert` is passed in, because every delta would pay for each
        further async generator around or inside it.
        """
        with without_quotes_of(self.banned), self._public_errors():
            for earlier_failures in itertools.count():
                response = None
                has_begun = False
                try:
                    response = await self._send()
                    reader = await self._reader_for(response)
                    chunks = _chunks_of(response)
                    read_error = None
                    try:
                        async for chunk in chunks:
                            for item in reader.objects(chunk):
                                has_begun = True
                                for output in convert(reader, item):
                                    yield output
                            if reader.closed:
                                await _wait_for_body_end(chunks)
                                break
                    except httpx.RequestError as error:
                        if not has_begun:
                            raise transport_error(error, self._url) from None
                        read_error = error
                    for output in _last_outputs(reader, convert, read_error):
                        yield output
                    return
                except TransientError:
                    delay = _delay_after(response, earlier_failures)
                    if delay is None or not self.resends:
                        raise
                finally:
                    if response is not None:
                        await close_response(response)
                await anyio.sleep(delay)

    async def _reader_for(self, response: httpx.Response) -> ResponseReader:
        if response.http_version == "HTTP/2":
            warnings.warn(_HTTP2_WARNING, RuntimeWarning, stacklevel=1)
        if not response.is_success:
            raise await status_error(response)
        streamed = self._streaming and _is_stream(response)
        return ResponseReader(self._wire, streamed=streamed, request=self._request)


def _delay_after(response: httpx.Response | None, earlier_failures: int) -> float | None:
    """Return the seconds to wait after a transient failure, or `None` to give up."""
    if response is None:
        return delay_before_retry(earlier_failures, None)
    headers = response.headers
    if forbids_retry(headers):  # which even a 200 may do, whose body then broke off
        return None
    return delay_before_retry(
        earlier_failures, headers.get("retry-after"), headers.get("retry-after-ms")
    )


def _last_outputs(
    reader: ResponseReader,
    convert: Callable[[ResponseReader, Json | None], Iterable[T]],
    read_error: httpx.RequestError | None,
) -> Iterator[T]:
    """Finish the body. If `read_error` broke it off, the reply must already be complete."""
    for item in reader.last_objects():
        yield from convert(reader, item)
    if read_error is not None and not reader.is_complete_if_cut:
        raise IncompleteStreamError(f"the response was cut: {describe(read_error)}")
    yield from convert(reader, None)


async def close_response(response: httpx.Response) -> None:
    """Close a response, even if this task is cancelled meanwhile.

    No shield keeps out asyncio's `Task.cancel()`, and httpcore never takes up a close again.
    So on asyncio the close gets a task of its own, which is waited for either way.
    """
    with anyio.CancelScope(shield=True):
        if not is_on_asyncio():
            await _close(response)
            return
        closing = asyncio.ensure_future(_close(response))
        try:
            await asyncio.shield(closing)
        finally:
            if not closing.done():
                await asyncio.wait([closing])


async def _close(response: httpx.Response) -> None:
    await response.aclose()
    # httpx's stream refers back to its response. That cycle would keep the request's body, which
    # may be megabytes, until the next full garbage collection.
    response.stream = httpx.ByteStream(b"")


def _is_stream(response: httpx.Response) -> bool:
    """Some servers answer a request for a stream with one object, often an error."""
    content_type: str = response.headers.get("content-type", "")
    return content_type.partition(";")[0].strip() != "application/json"


def _chunks_of(response: httpx.Response) -> AsyncIterator[bytes]:
    """With nothing to decompress, this skips two layers of httpx that every chunk pays for."""
    can_read_directly = (
        "content-encoding" not in response.headers and not response.is_stream_consumed
    )
    if can_read_directly and isinstance(response.stream, httpx.AsyncByteStream):
        return aiter(response.stream)
    return decompressed(response)


async def _wait_for_body_end(chunks: AsyncIterator[bytes]) -> None:
    """Some servers send more after the last event, such as a `[DONE]` that their wire lacks."""
    with anyio.move_on_after(_BODY_END_SECONDS), suppress(httpx.RequestError):
        for _ in range(_BODY_END_CHUNKS):
            if await anext(chunks, None) is None:
                return
