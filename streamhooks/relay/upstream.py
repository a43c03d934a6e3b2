"""The provider of one relayed request: the server that the client meant, in its own wire."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field, replace

import httpx

from streamhooks._util.http_response import Headers
from streamhooks.errors import ProviderError
from streamhooks.events import Output, TextEnd
from streamhooks.providers.exchange import Exchange, close_response
from streamhooks.providers.http import TIMEOUT
from streamhooks.providers.http_errors import (
    SHORTEST_SECRET,
    error_body,
    message_in,
    scrubbed,
    transport_error,
)
from streamhooks.providers.protocol import Provider
from streamhooks.relay import headers
from streamhooks.relay.failures import UpstreamRefusal, malformed
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.writer import ResponseWriter
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Wire
from streamhooks.wires.response import WRONG_SHAPE, ResponseReader, not_valid


@dataclass(frozen=True, slots=True, kw_only=True)
class Destination:
    """Where a request goes. `key` is one that the relay holds, and the client must never see."""

    url: httpx.URL
    headers: Headers = field(repr=False)
    get_http_client: Callable[[], httpx.AsyncClient]
    timeout: dict[str, float | None] = field(default_factory=TIMEOUT.as_dict)
    key: str | None = field(default=None, repr=False)

    async def send(self, method: str, body: bytes) -> httpx.Response:
        """A response with a status of 2xx and an unread body."""
        # Not built by the client, which would add the cookies that other callers were given.
        request = httpx.Request(
            method,
            self.url,
            headers=self.headers,
            content=body,
            extensions={"timeout": self.timeout},
        )
        try:
            response = await self.get_http_client().send(
                request, stream=True, follow_redirects=False
            )
        except httpx.RequestError as error:
            raise transport_error(error, self.url) from None
        if response.is_success:
            return response
        try:
            body = self.scrub(await error_body(response))
        finally:
            await close_response(response)
        if response.status_code < 400:  # the client would follow it, and leave the guard behind
            raise ProviderError(f"the upstream answered with a redirect ({response.status_code})")
        kept = self.headers_of(response)
        raise UpstreamRefusal(message_in(body) or "refused", response.status_code, kept, body)

    def headers_of(self, response: httpx.Response) -> Headers:
        return [
            (name, self.scrub(value)) for name, value in headers.for_client(response.headers.raw)
        ]

    def scrub(self, data: bytes) -> bytes:
        if self.key is None or len(self.key) < SHORTEST_SECRET:
            return data
        return data.replace(self.key.encode(), b"[key]")


class _RelayedExchange(Exchange):
    resends = False  # the client's SDK does that, and is owed the status

    def __init__(
        self, wire: Wire, destination: Destination, body: bytes, request: Request, streaming: bool
    ) -> None:
        super().__init__(wire, destination.url, request, streaming=streaming)
        self._destination = destination
        self._body = body
        self.headers: Headers | None = None

    async def _send(self) -> httpx.Response:
        response = await self._destination.send("POST", self._body)
        self.headers = self._destination.headers_of(response)
        return response


class Upstream(Provider):
    """It shows `writer` each of the server's objects, before the loop gets what it decodes to."""

    def __init__(
        self,
        wire: Wire,
        destination: Destination,
        adapter: RequestAdapter,
        sent: bytes,
        writer: ResponseWriter,
    ) -> None:
        self.name = wire.name
        model = adapter.body.get("model")
        self.model = model if isinstance(model, str) else None
        self._wire = wire
        self._destination = destination
        self._adapter = adapter
        self._sent = sent
        self._writer = writer
        self._exchange: _RelayedExchange | None = None
        self.failed_item: Json | None = None

    @property
    def headers(self) -> Headers | None:
        """Those of the latest attempt, once it has been answered with success."""
        return self._exchange.headers if self._exchange else None

    def _begin(self, request: Request) -> _RelayedExchange:
        adapter, destination = self._adapter, self._destination
        if self._exchange is not None:  # with the same key, a server would repeat its answer
            kept = [pair for pair in destination.headers if b"idempotency" not in pair[0]]
            destination = replace(destination, headers=kept)
        body = self._sent
        if request != adapter.request or not adapter.is_as_sent:
            try:
                body = json.dumps(adapter.body_for(request), allow_nan=False).encode()
            except WRONG_SHAPE:
                raise malformed("the request is not in this API's shape") from None
        streaming = bool(adapter.body.get("stream"))
        self._exchange = _RelayedExchange(self._wire, destination, body, request, streaming)
        return self._exchange

    def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        return self._begin(request).read(self._decode)

    def _decode(self, reader: ResponseReader, item: Json | None) -> list[Output]:
        try:
            outputs = list(map(_kept_if_empty, reader.decode(item)))
            if item is not None:
                self._writer.observe(item, outputs, whole=not reader.streamed)
        except WRONG_SHAPE as error:
            raise not_valid(self.name, error) from None
        except ProviderError:
            self.failed_item = item
            with scrubbed([self._destination.key or ""]):
                raise
        return outputs


def _kept_if_empty(output: Output) -> Output:
    """The loop drops an empty block of text unless it has data, and the client is owed them all."""
    if type(output) is TextEnd and output.provider_data is None:
        return replace(output, provider_data={})
    return output
