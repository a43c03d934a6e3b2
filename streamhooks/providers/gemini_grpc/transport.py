"""An httpx transport that answers a request to Gemini's REST API by making the gRPC call."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import AsyncIterator
from urllib.parse import quote

import anyio
import grpc
import httpx
from grpc.aio import AioRpcError

from streamhooks import limits
from streamhooks._util.tasks import is_on_asyncio
from streamhooks.errors import ConfigError, LimitError, ProviderError
from streamhooks.providers.gemini_grpc import status
from streamhooks.providers.gemini_grpc.channels import Channels, cannot_connect
from streamhooks.providers.gemini_grpc.messages import parse_response, serialize_request
from streamhooks.wires.codec import Json

_SERVICE = "/google.ai.generativelanguage.v1beta.GenerativeService"
_REST_PATH = re.compile(r"/v1beta/(?P<model>.+):(?:(?P<streams>streamG)|g)enerateContent")
_KEY_HEADER = "x-goog-api-key"


class GrpcTransport(httpx.AsyncBaseTransport):
    """Closing a response cancels its call. All requests must go to the same server."""

    def __init__(self) -> None:
        self._channels = Channels()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if not is_on_asyncio():
            raise ConfigError("gemini-grpc needs asyncio; on trio, use the provider gemini")
        model, streaming = _model_and_mode(request.url)
        message = serialize_request(model, json.loads(request.content))
        metadata = [("x-goog-request-params", f"model={quote(model)}")]  # Google routes by this
        if key := request.headers.get(_KEY_HEADER):
            metadata.append((_KEY_HEADER, key))

        channel = self._channels.get(request.url)
        method = "StreamGenerateContent" if streaming else "GenerateContent"
        call = _Call(channel, method, message, metadata, request.extensions["timeout"]["read"])
        try:
            return await (_streamed_response(call) if streaming else _whole_response(call))
        except AioRpcError as error:
            if cannot_connect(channel):
                raise httpx.ConnectError(error.details() or "") from None
            return status.error_response(error)
        except BaseException:
            call.cancel()
            raise

    async def aclose(self) -> None:
        await self._channels.aclose()


def _model_and_mode(url: httpx.URL) -> tuple[str, bool]:
    """Return the model's resource name, and whether the request asks for a stream."""
    path = _REST_PATH.fullmatch(url.path)
    if path is None or url.userinfo or set(url.params) - {"alt"}:
        raise ConfigError("the base URL of gemini-grpc can have only a scheme, a host and a port")
    return path["model"], bool(path["streams"])


class _Call:
    """One call in progress. A unary call is read as a stream of one, which it is on the wire."""

    def __init__(
        self,
        channel: grpc.aio.Channel,
        method: str,
        message: bytes,
        metadata: list[tuple[str, str]],
        read_timeout: float | None,
    ) -> None:
        self._channel = channel  # it would close if nothing referred to it
        start: grpc.aio.UnaryStreamMultiCallable[bytes, bytes]
        start = channel.unary_stream(f"{_SERVICE}/{method}")
        self._call = start(message, metadata=tuple(metadata))
        self._read_timeout = read_timeout

    async def read(self) -> Json | None:
        """Return the next object, or `None` once the call has ended well."""
        try:
            with anyio.fail_after(self._read_timeout):
                message = await self._call.read()
        except TimeoutError:
            raise httpx.ReadTimeout("") from None
        except asyncio.CancelledError:
            # gRPC also raises this, in a task that nobody cancelled, when the channel is closed.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise httpx.RequestError("the provider was closed") from None
        except AioRpcError as error:
            if status.is_response_too_large(error):
                too_large = f"the provider sent over {limits.EVENT_BYTES:,} bytes as one event"
                raise LimitError(too_large) from None
            raise
        return parse_response(message) if isinstance(message, bytes) else None

    def cancel(self) -> None:
        self._call.cancel()


async def _whole_response(call: _Call) -> httpx.Response:
    response = await call.read()
    if response is None or await call.read() is not None:  # the second read brings the status
        raise ProviderError("the response is not exactly one message")
    return httpx.Response(200, json=response)


async def _streamed_response(call: _Call) -> httpx.Response:
    """Wait for the first message, because only then is it known that the call was accepted."""
    events = _EventStream(call, await call.read())
    return httpx.Response(200, headers={"content-type": "text/event-stream"}, stream=events)


class _EventStream(httpx.AsyncByteStream):
    """A call's messages as server-sent events."""

    def __init__(self, call: _Call, first: Json | None) -> None:
        self._call = call
        self._first = first

    async def __aiter__(self) -> AsyncIterator[bytes]:
        item = self._first
        try:
            while item is not None:
                yield _event(item)
                item = await self._call.read()
        except AioRpcError as error:
            if status.is_cut(error):
                # The server's words are left out, since only a ProviderError is cleared of the key.
                raise httpx.ReadError(f"gRPC status {error.code().name}") from None
            yield _event(status.error_object(error))

    async def aclose(self) -> None:
        self._call.cancel()


def _event(item: Json) -> bytes:
    return b"data: %b\n\n" % json.dumps(item, ensure_ascii=False).encode()
