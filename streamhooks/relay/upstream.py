"""The provider of one relayed request: the server that the client meant, in its own wire."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable, Iterable, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import dataclass, field, replace

import httpx

from streamhooks._util.heavy_work import run_by_size
from streamhooks._util.http_response import Headers
from streamhooks.errors import ProviderError
from streamhooks.events import Output, TextEnd
from streamhooks.providers.exchange import Exchange, close_response
from streamhooks.providers.http import TIMEOUT, url_for
from streamhooks.providers.http_errors import (
    SHORTEST_SECRET,
    error_body,
    message_in,
    scrubbed,
    transport_error,
)
from streamhooks.providers.prefill import Continuation, repeats_prefill
from streamhooks.providers.protocol import Capabilities, Provider, narrowed
from streamhooks.relay import headers
from streamhooks.relay.body_encoder import encoded
from streamhooks.relay.dialect import Dialect
from streamhooks.relay.failures import UpstreamRefusal, malformed
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.writer import ResponseWriter
from streamhooks.types.messages import text_message
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Target, Wire
from streamhooks.wires.response import WRONG_SHAPE, ResponseReader, not_valid


@dataclass(frozen=True, slots=True, kw_only=True)
class Destination:
    """Where a request goes. `key` is one that the relay holds, and the client must never see."""

    url: httpx.URL
    headers: Headers = field(repr=False)
    get_http_client: Callable[[], httpx.AsyncClient]
    timeout: dict[str, float | None] = field(default_factory=TIMEOUT.as_dict)
    key: str | None = field(default=None, repr=False)
    #: The user has said that the server takes a prefill.
    prefill: bool = False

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
        self.raw_headers: Headers = []

    async def _send(self) -> httpx.Response:
        response = await self._destination.send("POST", self._body)
        self.headers = self._destination.headers_of(response)
        self.raw_headers = response.headers.raw
        return response


class Upstream(Provider):
    """It shows `writer` each of the server's objects, before the loop gets what it decodes to."""

    def __init__(
        self,
        wire: Wire,
        destination: Destination,
        adapter: RequestAdapter,
        sent: bytes,
        target: Target,
        writer: ResponseWriter,
    ) -> None:
        self.name = wire.name
        self.model = target.model or None
        self._wire = wire
        self._destination = destination
        self._adapter = adapter
        self._sent = sent
        self._writer = writer
        self._dialect = Dialect(
            wire, destination.url, adapter.body, target, prefill=destination.prefill
        )
        self.capabilities = self._dialect.capabilities
        self._exchange: _RelayedExchange | None = None
        self._continuation: Continuation | None = None
        self.failed_item: Json | None = None

    @property
    def headers(self) -> Headers | None:
        """Those of the latest attempt, once it has been answered with success."""
        return self._exchange.headers if self._exchange else None

    def capabilities_for(self, request: Request) -> Capabilities:
        usual, target = super().capabilities_for(request), self._dialect.target
        with client_at_fault():
            return narrowed(usual, self._wire, self._adapter.body, target)

    def stream(self, request: Request) -> AsyncGenerator[Output, None]:
        adapter, destination = self._adapter, self._destination
        if self._exchange is not None:
            # With the same key, a server would repeat its answer.
            kept = [pair for pair in destination.headers if b"idempotency" not in pair[0]]
            destination = replace(destination, headers=kept)
            self._dialect.learn_from(self._exchange.raw_headers)
            request = self._as_continuation(request)
            self._exchange = None
        # The loop passes the outline for a request whose messages no plugin was handed.
        if request is adapter.outline or (adapter.is_as_sent and request == adapter.request):
            return self._post(destination, self._sent, request)
        return self._post_changed(destination, request)

    async def _post_changed(
        self, destination: Destination, request: Request
    ) -> AsyncGenerator[Output, None]:
        target = self._dialect.target

        def write() -> tuple[Json, bytes, tuple[str, ...]]:
            with client_at_fault():
                body, banned = self._wire.finished(self._adapter.body_for(request), request, target)
                return body, encoded(body), banned

        body, sent, banned = await run_by_size(len(self._sent), write)
        destination = replace(destination, url=url_for(destination.url, self._wire, body, target))
        async with aclosing(self._post(destination, sent, request, banned)) as outputs:
            async for output in outputs:
                yield output

    def _post(
        self, destination: Destination, body: bytes, request: Request, banned: tuple[str, ...] = ()
    ) -> AsyncGenerator[Output, None]:
        streaming = self._dialect.target.streaming
        self._exchange = _RelayedExchange(self._wire, destination, body, request, streaming)
        self._exchange.banned = banned
        return self._exchange.read(self._decode)

    def _as_continuation(self, request: Request) -> Request:
        """The client's own prefill is sent as it came, and answered as its server does."""
        prefill, own = request.prefill, self._adapter.request.prefill
        self._continuation = None
        if not prefill or prefill == own:
            return request
        target = self._dialect.target
        if own and repeats_prefill(target) and prefill.startswith(own * 2):  # its echo is out
            once = text_message("assistant", prefill.removeprefix(own))
            request = request.model_copy(update={"messages": (*request.messages[:-1], once)})
        self._continuation = Continuation(request, target)
        return self._continuation.request

    def _decode(self, reader: ResponseReader, item: Json | None) -> list[Output]:
        try:
            decoded: Iterable[Output] = reader.decode(item)
            if self._continuation is not None:
                decoded = self._continuation.only_new(decoded, is_last=item is None)
            outputs = list(map(_kept_if_empty, decoded))
            if item is not None:
                self._writer.observe(item, outputs, whole=not reader.streamed)
        except WRONG_SHAPE as error:
            raise not_valid(self.name, error) from None
        except ProviderError:
            if self._exchange and not self._exchange.banned:  # or it may quote blocked text
                self.failed_item = item
            with scrubbed([self._destination.key or ""]):
                raise
        return outputs


@contextmanager
def client_at_fault() -> Iterator[None]:
    try:
        yield
    except WRONG_SHAPE:
        raise malformed("the request is not in this API's shape") from None


def _kept_if_empty(output: Output) -> Output:
    """The loop drops an empty block of text unless it has data, and the client is owed them all."""
    if type(output) is TextEnd and output.provider_data is None:
        return replace(output, provider_data={})
    return output
