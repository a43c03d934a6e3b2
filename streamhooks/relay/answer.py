"""Answers one request of another program's client."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from streamhooks._util.http_response import (
    EVENT_STREAM,
    KEEP_ALIVE,
    Head,
    Headers,
    ResponsePiece,
    SendPiece,
)
from streamhooks._util.log import logger
from streamhooks.errors import PluginError, StreamhooksError
from streamhooks.events import DoneEvent, ErrorEvent
from streamhooks.loop.calls import without_duplicates
from streamhooks.loop.delivery import Delivery, RelayedRun
from streamhooks.loop.options import RunOptions
from streamhooks.loop.runner import Runner
from streamhooks.providers.exchange import close_response
from streamhooks.providers.http_errors import decompressed
from streamhooks.relay import headers
from streamhooks.relay.chains import CHAINS
from streamhooks.relay.failures import Refusal, UpstreamRefusal, malformed, refusal_for
from streamhooks.relay.routes import Route, find_route, speaks_anthropic
from streamhooks.relay.upstream import Destination, Upstream
from streamhooks.relay.writer import ResponseWriter, to_json
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json
from streamhooks.wires.response import WRONG_SHAPE, not_valid

_JSON = {b"content-type": b"application/json"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """One HTTP request of the client. Without a `destination`, the runner's own model answers."""

    method: str
    path: str
    headers: Headers = field(repr=False)
    body: bytes = field(repr=False)
    destination: Destination | None
    in_process: bool = False


def refusal_pieces(refusal: Refusal, path: str, request_headers: Headers) -> list[ResponsePiece]:
    anthropic = speaks_anthropic(path, request_headers)
    advice = {} if refusal.may_pass else {b"x-should-retry": b"false"}
    head = Head(refusal.status, list((_JSON | advice).items()))
    return [head, to_json(refusal.body(anthropic=anthropic)).encode()]


class Answer:
    """The response to one call. Its head waits for the first released content.

    Until the head is sent, a failure can still have its own status. After that it is an event.
    """

    def __init__(self, runner: Runner, call: Call) -> None:
        self._runner = runner
        self._call = call
        self._upstream: Upstream | None = None
        self._run: RelayedRun | None = None
        self._writer: ResponseWriter | None = None
        self._streaming = False
        self._has_head = False
        #: The name of the wire, once the call has proved to be for a guarded route.
        self.wire: str | None = None

    @property
    def result(self) -> Result | None:
        return self._run.result if self._run else None

    @property
    def _server(self) -> str:
        destination = self._call.destination
        return destination.url.netloc.decode() if destination else ""

    async def send(self, send: SendPiece) -> None:
        """Send the head, and then the body."""
        call = self._call
        try:
            route = find_route(call.method, call.path, any_base=call.in_process)
            if headers.value_of(call.headers, b"content-encoding") not in (None, "identity"):
                raise Refusal("streamhooks takes no compressed request", status=415)
            if route is None:
                await self._pass_through(send)
            else:
                await self._guard(route, send)
        except StreamhooksError as error:
            for piece in self._failure(error):
                await send(piece)

    def keep_alive(self) -> list[ResponsePiece]:
        """For a quiet spell. Nothing before the model has answered, since its status may matter."""
        if self._streaming and (self._has_head or self._model_has_answered()):
            return [*self._head(EVENT_STREAM), KEEP_ALIVE]
        return []

    def _model_has_answered(self) -> bool:
        if self._upstream is not None:
            return self._upstream.headers is not None
        return self._run is not None and self._run.has_answered

    def _head(self, ours: dict[bytes, bytes]) -> list[ResponsePiece]:
        """The head of a 200 with the upstream's headers, unless it has been given already."""
        if self._has_head:
            return []
        self._has_head = True
        theirs = self._upstream.headers if self._upstream else None
        return [Head(200, headers.with_values(theirs or [], ours))]

    async def _guard(self, route: Route, send: SendPiece) -> None:
        run, writer = self._prepare(route)

        async def write(delivery: Delivery) -> None:
            writer.write(delivery)
            if writer.first_id and isinstance(delivery.event, DoneEvent | ErrorEvent):
                CHAINS.note(self._server, writer.first_id, delivery.event.result)
            if writer.out and self._streaming:
                if not self._has_head:
                    await send(*self._head(EVENT_STREAM))
                await send(writer.frames())

        try:
            await run.deliver(write)
            last = writer.last_frame if self._streaming else to_json(writer.whole()).encode()
        except WRONG_SHAPE as error:
            raise not_valid(route.wire.name, error) from error
        for piece in [*self._head(_JSON), last]:
            await send(piece)

    def _prepare(self, route: Route) -> tuple[RelayedRun, ResponseWriter]:
        call = self._call
        self.wire = route.wire.name
        given = _parse(call.body)
        adapter = route.adapter(CHAINS.followed(self._server, given))
        sent = call.body if adapter.body is given else to_json(adapter.body).encode()
        self._streaming = bool(adapter.body.get("stream"))
        writer = self._writer = route.writer(adapter.body)
        # The `responses.stream` helper of OpenAI's Python SDK raises if a response's id changes.
        writer.keeps_first_id = headers.value_of(call.headers, b"x-stainless-lang") == "python"
        if call.destination is None:
            provider = self._runner.require_provider()
            request = adapter.for_another_wire()
        else:
            provider = Upstream(route.wire, call.destination, adapter, sent, writer)
            request = adapter.request
            self._upstream = provider
        options = RunOptions(
            provider=provider,
            session_id=headers.value_of(call.headers, b"x-streamhooks-session"),
            rewind="none" if self._streaming else "reply",
            # What the client gets as text must be judged as text.
            think_tags=call.destination is None,
        )
        self._run = self._runner.start_relayed(request, options)
        return self._run, writer

    async def _pass_through(self, send: SendPiece) -> None:
        call = self._call
        if call.destination is None:
            body = to_json(self._model_list()).encode()
            await send(*self._head(_JSON))
            await send(body)
            return
        response = await call.destination.send(call.method, call.body)
        try:
            chunks = decompressed(response)
            await send(Head(response.status_code, call.destination.headers_of(response)))
            async for chunk in chunks:
                await send(chunk)
        finally:
            await close_response(response)

    def _model_list(self) -> Json:
        if self._call.path != "/v1/models":
            raise Refusal(f"{self._call.path} needs a proxy with an upstream")
        provider = self._runner.require_provider()
        name = provider.model or provider.name
        # With the fields that both OpenAI's and Anthropic's SDKs look for.
        model = {"id": name, "object": "model", "created": 0, "owned_by": provider.name}
        model |= {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
        return {"object": "list", "data": [model], "has_more": False}

    def _failure(self, error: StreamhooksError) -> list[ResponsePiece]:
        if isinstance(error, PluginError):
            logger.error("%s", error)
        if not self._has_head:
            if isinstance(error, UpstreamRefusal):
                return [Head(error.status or 502, error.headers), error.body]
            if self._call.in_process and isinstance(error.__context__, httpx.TransportError):
                raise error.__context__  # so that the SDK raises what it would have without us
        with suppress(*WRONG_SHAPE):
            if pieces := self._upstreams_own_error():
                return pieces
        if self._writer and self._has_head:
            self._writer.out.clear()
            self._writer.fail(refusal_for(error))
            return [self._writer.frames()]
        return refusal_pieces(refusal_for(error), self._call.path, self._call.headers)

    def _upstreams_own_error(self) -> list[ResponsePiece]:
        """One that came inside a response whose status was 200."""
        upstream, writer, destination = self._upstream, self._writer, self._call.destination
        if not (upstream and upstream.failed_item and writer and destination):
            return []
        writer.out.clear()
        if not writer.pass_error(upstream.failed_item):
            return []
        if self._streaming:
            return [*self._head(EVENT_STREAM), destination.scrub(writer.frames())]
        whole = writer.out[-1].get("response", writer.out[-1])
        return [*self._head(_JSON), destination.scrub(to_json(whole).encode())]


def _parse(body: bytes) -> Json:
    try:
        value = json.loads(body, object_pairs_hook=without_duplicates)
    except (ValueError, RecursionError):
        raise malformed("the request's body is not JSON, or has a key twice") from None
    if not isinstance(value, dict):
        raise malformed("the request's body is not a JSON object")
    return value
