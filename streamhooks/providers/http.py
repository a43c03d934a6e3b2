"""A provider over HTTP: any wire, at any address."""

from __future__ import annotations

import itertools
import json
import os
import warnings
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

import anyio
import httpx

from streamhooks.errors import ConfigError, IncompleteStreamError, ProviderError
from streamhooks.providers.backoff import delay_before_retry
from streamhooks.providers.protocol import Capabilities, Output, Provider
from streamhooks.request import Request
from streamhooks.wires.codec import Json, Target, Wire, error_message
from streamhooks.wires.response import ResponseReader

TIMEOUT = httpx.Timeout(600, connect=10)  # some models think for minutes in silence

_LONGEST_MESSAGE = 1000
_SHORTEST_SECRET = 8  # anything shorter is a placeholder, and likely a word
_ERROR_BODY_BYTES = 64 * 1024
_ERROR_BODY_SECONDS = 5
# After the wire's last event, how long to wait for the body's end so as to reuse the connection.
_LINGER_SECONDS = 0.1


def new_http_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(
        timeout=TIMEOUT, limits=httpx.Limits(max_connections=None, max_keepalive_connections=20)
    )


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: httpx.URL
    headers: Mapping[str, str] = field(repr=False)
    secret: str | None = field(repr=False)  # kept out of error messages
    quirks: frozenset[str] = frozenset()


class _Unreachable(ProviderError):
    """A failure that may pass if we ask again."""

    retry_after: str | None = None


class HttpProvider(Provider):
    def __init__(
        self,
        name: str,
        model: str,
        wire: Wire,
        endpoint: Endpoint,
        get_http_client: Callable[[], httpx.AsyncClient],
        capabilities: Capabilities,
    ) -> None:
        self.name = name
        self.model: str = model
        self.capabilities = capabilities
        self._wire = wire
        self._endpoint = endpoint
        self._get_http_client = get_http_client

    def stream(self, request: Request) -> AsyncIterator[Output]:
        return self._outputs(request, streaming=True)

    def complete(self, request: Request) -> AsyncIterator[Output]:
        return self._outputs(request, streaming=False)

    async def _outputs(self, request: Request, *, streaming: bool) -> AsyncGenerator[Output, None]:
        try:
            async with aclosing(self._objects(request, streaming=streaming)) as objects:
                async for reader, item in objects:
                    for output in reader.decode(item):
                        yield output
        except ProviderError as error:
            message, secret = error.message, self._endpoint.secret or ""
            if len(secret) >= _SHORTEST_SECRET:
                message = message.replace(secret, "[key]")
            raise ProviderError(message[:_LONGEST_MESSAGE], status=error.status) from None

    async def _objects(
        self, request: Request, *, streaming: bool
    ) -> AsyncGenerator[tuple[ResponseReader, Json | None], None]:
        """The vendor's objects and then `None`. Until the first, a failure is tried again."""
        for failures in itertools.count():
            begun = False
            response = None
            try:
                response = await self._send(request, streaming)
                reader = ResponseReader(self._wire, streamed=streaming and _is_stream(response))
                chunks = response.aiter_bytes()
                cut = None
                try:
                    async for chunk in chunks:
                        for item in reader.objects(chunk):
                            begun = True
                            yield reader, item
                        if reader.closed:
                            await _linger(chunks)
                            break
                except httpx.RequestError as error:
                    if not begun:
                        raise self._failure(error) from None
                    cut = error
                for item in reader.objects(None):
                    yield reader, item
                if cut is not None and not reader.complete:
                    raise IncompleteStreamError(f"the response was cut: {_describe(cut)}")
                yield reader, None
                return
            except _Unreachable as error:
                delay = delay_before_retry(failures, error.retry_after)
                if delay is None:
                    raise
            finally:
                if response is not None:
                    with anyio.CancelScope(shield=True):
                        await response.aclose()
            await anyio.sleep(delay)

    async def _send(self, request: Request, streaming: bool) -> httpx.Response:
        """A response with a good status, whose body is yet to be read."""
        endpoint, client = self._endpoint, self._get_http_client()
        path, body = self._wire.encode(request, Target(self.model, streaming, endpoint.quirks))
        try:
            content = json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise ConfigError(f"the request cannot be written as JSON: {error}") from None
        outgoing = client.build_request(
            "POST",
            _join(endpoint.url, path),
            content=content,
            headers={"content-type": "application/json", **self._wire.headers, **endpoint.headers},
            # httpx's own default of 5 s would cut a model off, and is rarely what was meant.
            timeout=TIMEOUT if client.timeout == httpx.Timeout(5) else client.timeout,
        )
        try:
            response = await client.send(outgoing, stream=True, follow_redirects=False)
        except httpx.RequestError as error:
            raise self._failure(error) from None
        try:
            if response.http_version == "HTTP/2":
                warnings.warn(_HTTP2_WARNING, RuntimeWarning, stacklevel=1)
            if not response.is_success:
                raise await _status_error(response)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await response.aclose()
            raise
        return response

    def _failure(self, error: httpx.RequestError) -> ProviderError:
        address = self._endpoint.url.netloc.decode()
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
            return _Unreachable(f"cannot connect to {address}: {_describe(error)}")
        passing = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)
        kind = _Unreachable if passing else ProviderError
        return kind(f"no answer from {address}: {_describe(error)}")


_HTTP2_WARNING = (
    "over HTTP/2, closing a response does not stop the model, so an abort keeps costing tokens; "
    "pass an http_client with http2=False"
)


def _join(base: httpx.URL, path: str) -> httpx.URL:
    """Add a path, and perhaps a query, to a base URL that may have a query of its own."""
    base_path, _, base_query = base.raw_path.decode().partition("?")
    path, _, query = path.partition("?")
    query = "&".join(filter(None, [base_query, query]))
    return base.copy_with(raw_path=f"{base_path.rstrip('/')}{path}{query and '?'}{query}".encode())


def _is_stream(response: httpx.Response) -> bool:
    """Some servers answer a request for a stream with one object, often an error."""
    content_type: str = response.headers.get("content-type", "")
    return content_type.partition(";")[0].strip() != "application/json"


async def _linger(chunks: AsyncIterator[bytes]) -> None:
    with anyio.move_on_after(_LINGER_SECONDS), suppress(httpx.RequestError):
        await anext(chunks, None)


async def _status_error(response: httpx.Response) -> ProviderError:
    body = b""
    with anyio.move_on_after(_ERROR_BODY_SECONDS), suppress(httpx.RequestError):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > _ERROR_BODY_BYTES:
                break
    try:
        message = error_message(json.loads(body))
    except (ValueError, RecursionError):
        message = None
    message = message or " ".join(body.decode("utf-8", "replace").split())
    message = message or response.reason_phrase
    status = response.status_code
    if status not in (408, 429) and status < 500:
        return ProviderError(message, status=status)
    error = _Unreachable(message, status=status)
    error.retry_after = response.headers.get("retry-after")
    return error


def _describe(error: BaseException) -> str:
    """The operating system's word for a failure, where httpx has buried one."""
    cause: BaseException | None = error
    for _ in range(10):
        if isinstance(cause, ConnectionError) and cause.errno:
            return os.strerror(cause.errno)
        if isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        elif cause is not None:
            cause = cause.__cause__ or cause.__context__
    # A protocol error quotes the bytes that it could not read.
    detail = "" if isinstance(error, httpx.ProtocolError) else str(error)
    return detail or type(error).__name__
