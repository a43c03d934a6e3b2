"""A provider over HTTP: any wire, at any address."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple

import httpx

from streamhooks.errors import ConfigError
from streamhooks.events import Output
from streamhooks.providers.auth import Authorize
from streamhooks.providers.exchange import Exchange
from streamhooks.providers.http_errors import scrubbed, transport_error
from streamhooks.providers.prefill import Continuation
from streamhooks.providers.protocol import Capabilities, Provider, narrowed
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Target, Wire
from streamhooks.wires.response import ResponseReader

TIMEOUT = httpx.Timeout(600, connect=10)  # some models think for minutes in silence


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoint:
    """Where and how to send the requests for one model. `vendors.py` builds it."""

    wire: Wire
    url: httpx.URL
    model: str  # as the wire names it
    headers: Mapping[str, str]
    authorize: Authorize | None
    quirks: frozenset[str]
    get_http_client: Callable[[], httpx.AsyncClient]

    def target(self, *, streaming: bool) -> Target:
        return Target(self.model, streaming, self.quirks)


class _Encoded(NamedTuple):
    request: Request
    target: Target
    path: str
    body: Json


class HttpProvider(Provider):
    """A model behind an HTTP API.

    The raw methods send the same request as the normal ones, and only skip the decoding.
    """

    def __init__(
        self, name: str, model: str, endpoint: Endpoint, capabilities: Capabilities
    ) -> None:
        self.name = name
        self.model = model
        self.capabilities = capabilities
        self._endpoint = endpoint
        # The loop asks for a request's capabilities just before it sends that request.
        self._about_to_send: _Encoded | None = None

    @property
    def holds_key(self) -> bool:
        """Whether requests are sent with credentials."""
        return self._endpoint.authorize is not None

    def capabilities_for(self, request: Request) -> Capabilities:
        encoded = self._about_to_send = self._encode(request, streaming=True)
        return self._capabilities_of(encoded)

    def _capabilities_of(self, encoded: _Encoded) -> Capabilities:
        return narrowed(self.capabilities, self._endpoint.wire, encoded.body, encoded.target)

    def _encode(self, request: Request, *, streaming: bool) -> _Encoded:
        target = self._endpoint.target(streaming=streaming)
        return _Encoded(request, target, *self._endpoint.wire.encode(request, target))

    def _take_encoded(self, request: Request, *, streaming: bool) -> _Encoded:
        """What `capabilities_for` has encoded serves once, and only for the very same request."""
        kept, self._about_to_send = self._about_to_send, None
        if kept and kept.request is request and kept.target.streaming == streaming:
            return kept
        return self._encode(request, streaming=streaming)

    def stream(self, request: Request) -> AsyncIterator[Output]:
        return self._outputs(request, streaming=True)

    def complete(self, request: Request) -> AsyncIterator[Output]:
        return self._outputs(request, streaming="only_streams" in self._endpoint.quirks)

    def raw_stream(self, request: Request) -> AsyncGenerator[Json, None]:
        return self._raw(request, streaming=True)

    async def raw_completion(self, request: Request) -> Json:
        if "only_streams" in self._endpoint.quirks:
            raise ConfigError(f"{self.name} only streams; use raw_stream")
        (response,) = [item async for item in self._raw(request, streaming=False)]
        return response

    def _raw(self, request: Request, *, streaming: bool) -> AsyncGenerator[Json, None]:
        exchange = _EndpointExchange(self._endpoint, self._encode(request, streaming=streaming))
        return exchange.read(lambda _, item: () if item is None else (item,))

    def _outputs(self, request: Request, *, streaming: bool) -> AsyncGenerator[Output, None]:
        encoded = self._take_encoded(request, streaming=streaming)
        if not (request.prefill and self._capabilities_of(encoded).prefill):
            return _EndpointExchange(self._endpoint, encoded).read(ResponseReader.decode)
        continuation = Continuation(request, encoded.target)
        if continuation.request is not request:
            encoded = self._encode(continuation.request, streaming=streaming)
        return _EndpointExchange(self._endpoint, encoded).read(
            lambda reader, item: continuation.only_new(reader.decode(item), is_last=item is None)
        )


class _EndpointExchange(Exchange):
    """Encodes a request for an endpoint, adds its credentials, and keeps those out of errors."""

    def __init__(self, endpoint: Endpoint, encoded: _Encoded) -> None:
        self._endpoint = endpoint
        wire = endpoint.wire
        request, target, path, body = encoded
        body, self.banned = wire.finished(body, request, target)
        url = url_for(join_url(endpoint.url, path), wire, body, target)
        super().__init__(wire, url, request, streaming=target.streaming)
        try:
            self._body = json.dumps(body, separators=(",", ":"), allow_nan=False).encode()
        except (TypeError, ValueError) as error:
            raise ConfigError(f"the request cannot be written as JSON: {error}") from None
        self._secrets: set[str] = set()

    def _public_errors(self) -> AbstractContextManager[None]:
        return scrubbed(self._secrets)

    async def _send(self) -> httpx.Response:
        endpoint = self._endpoint
        client = endpoint.get_http_client()
        outgoing = client.build_request(
            "POST",
            self._url,
            content=self._body,
            headers={
                "content-type": "application/json",
                **endpoint.wire.headers,
                **endpoint.headers,
            },
            # httpx's own default of 5 s would cut a model off, and is rarely what was meant.
            timeout=TIMEOUT if client.timeout == httpx.Timeout(5) else client.timeout,
        )
        if endpoint.authorize is not None:
            self._secrets.update(await endpoint.authorize(outgoing))
        try:
            # A redirect would take the key to an address that the user did not configure.
            return await client.send(outgoing, stream=True, follow_redirects=False)
        except httpx.RequestError as error:
            raise transport_error(error, self._url) from None


def url_for(usual: httpx.URL, wire: Wire, body: Json, target: Target) -> httpx.URL:
    """Where a finished body has to be sent."""
    path = wire.history.path_for(usual.raw_path.decode(), body, target)
    return usual.copy_with(raw_path=path.encode())


def join_url(base: httpx.URL, path: str) -> httpx.URL:
    """Add a path, and perhaps a query, to a base URL that may have a query of its own."""
    base_path, _, base_query = base.raw_path.decode().partition("?")
    path, _, query = path.partition("?")
    raw_path = base_path.rstrip("/") + path
    queries = [part for part in (base_query, query) if part]
    if queries:
        raw_path += "?" + "&".join(queries)
    return base.copy_with(raw_path=raw_path.encode())
