"""Answers one request of another program's client."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import httpx

from streamhooks import limits
from streamhooks._util.heavy_work import run_by_size
from streamhooks._util.http_response import (
    EVENT_STREAM,
    Head,
    Headers,
    ResponsePiece,
    SendPiece,
)
from streamhooks._util.log import logger
from streamhooks.errors import LimitError, PluginError, StreamAbortedError, StreamhooksError
from streamhooks.events import DoneEvent, ErrorEvent
from streamhooks.loop.delivery import Delivery, RelayedRun
from streamhooks.loop.options import RunOptions
from streamhooks.loop.runner import Runner
from streamhooks.providers.exchange import close_response
from streamhooks.providers.http_errors import decompressed
from streamhooks.relay import headers
from streamhooks.relay.agents import Agent, BlockForm, find_agent, session_id_of
from streamhooks.relay.apis import Api
from streamhooks.relay.chains import CHAINS
from streamhooks.relay.compression import encodings_in, unpacked
from streamhooks.relay.failures import Refusal, UpstreamRefusal, refusal_for
from streamhooks.relay.prompt_upstream import PromptUpstream
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.request_json import parsed
from streamhooks.relay.route_kinds import PromptRoute, ReplyRoute, Route
from streamhooks.relay.routes import find_api, find_route
from streamhooks.relay.upstream import Destination, Upstream
from streamhooks.relay.writer import ResponseWriter, to_json
from streamhooks.types.deferred import AnyRequest, DeferredRequest
from streamhooks.types.result import Result, ends_attempt
from streamhooks.wires.codec import Target
from streamhooks.wires.response import WRONG_SHAPE, not_valid

_JSON = {b"content-type": b"application/json"}


@dataclass(frozen=True, slots=True, kw_only=True)
class Call:
    """One HTTP request of the client. Without a `destination`, the runner's own model answers."""

    method: str
    path: str
    query: str = field(default="", repr=False)
    headers: Headers = field(repr=False)
    body: bytes = field(repr=False)
    destination: Destination | None
    in_process: bool = False
    #: The most that a compressed body may unpack to.
    max_body_bytes: int = limits.REQUEST_BYTES


class _ReadCall(NamedTuple):
    adapter: RequestAdapter
    request: AnyRequest
    #: What goes upstream if no plugin changes the request.
    sent: bytes
    target: Target


def refusal_pieces(refusal: Refusal, api: Api) -> list[ResponsePiece]:
    advice = {} if refusal.may_pass else {b"x-should-retry": b"false"}
    head = Head(refusal.status, list((_JSON | advice).items()))
    return [head, to_json(api.error_body(refusal)).encode()]


class Answer:
    """The response to one call. Its head waits for the first released content.

    Until the head is sent, a failure can still have its own status. After that it is an event.
    """

    def __init__(self, runner: Runner, call: Call) -> None:
        self._runner = runner
        self._call = call
        self._api = find_api(
            call.method, call.path, call.headers, call.query, any_base=call.in_process
        )
        self._agent = find_agent(call.headers)
        self._upstream: Upstream | None = None
        self._run: RelayedRun | None = None
        self._writer: ResponseWriter | None = None
        self._streaming = False
        self._has_head = False
        #: The name of the wire, once the call has proved to be for a guarded route.
        self.wire: str | None = None
        self.session_id = session_id_of(self._agent, call.headers, {})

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
            body = await self._plain_body()
            if isinstance(route, ReplyRoute):
                await self._guard(route, body, send)
            elif call.destination is None:
                await self._list_models(route, send)
            elif isinstance(route, PromptRoute) and self._needs_plugins(route, body):
                await self._guard_prompt(route, body, call.destination, send)
            else:
                await self._pass_through(body, call.destination, send)
        except StreamhooksError as error:
            for piece in self._failure(error):
                await send(piece)

    async def _plain_body(self) -> bytes:
        call = self._call
        if not encodings_in(call.headers):
            return call.body
        limit = call.max_body_bytes  # a few bytes may unpack to that many
        return await run_by_size(limit, unpacked, call.body, call.headers, limit)

    def keep_alive(self) -> list[ResponsePiece]:
        """For a quiet spell. Nothing before the model has answered, since its status may matter."""
        if self._writer and self._streaming and (self._has_head or self._model_has_answered()):
            return [*self._head(EVENT_STREAM), self._writer.keep_alive()]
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

    async def _guard(self, route: ReplyRoute, body: bytes, send: SendPiece) -> None:
        run, writer = await self._prepare(route, body)

        async def write(delivery: Delivery) -> None:
            if self._agent and isinstance(delivery.event, DoneEvent) and delivery.is_fallback:
                # An agent may take a filtered reply for a fault, and ask again.
                writer.write(_end_for(self._agent, delivery.event.result))
            else:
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

    def _read(self, route: PromptRoute, body: bytes) -> _ReadCall:
        """All the work that grows with the body. For a large one, this runs in a thread."""
        call = self._call
        given = parsed(body)
        self.session_id = session_id_of(self._agent, call.headers, given)
        followed = CHAINS.followed(self._server, given)
        sent = body if followed is given else to_json(followed).encode()
        adapter = route.adapter(followed)
        target = route.target(call.path, call.query, given)
        request: AnyRequest
        if call.destination is None:
            request = adapter.for_another_wire()
        elif isinstance(route, ReplyRoute) and self._may_defer(adapter):
            request = DeferredRequest(adapter.outline, lambda: adapter.request, len(body))
        else:
            request = adapter.request
        return _ReadCall(adapter, request, sent, target)

    def _may_defer(self, adapter: RequestAdapter) -> bool:
        """Whether the run may well end without anyone reading the messages."""
        if self._runner.plugins.reads_history:
            return False
        return adapter.is_as_sent and not adapter.may_end_in_prefill

    async def _prepare(self, route: ReplyRoute, body: bytes) -> tuple[RelayedRun, ResponseWriter]:
        call = self._call
        self.wire = route.wire.name
        adapter, request, sent, target = await run_by_size(len(body), self._read, route, body)
        self._streaming = target.streaming
        writer = self._writer = route.writer(adapter.body)
        writer.has_server = call.destination is not None
        sdk_language = headers.value_of(call.headers, b"x-stainless-lang")
        writer.needs_opening_first = sdk_language is not None and self._agent is None
        # The `responses.stream` helper of OpenAI's Python SDK raises if a response's id changes.
        writer.keeps_first_id = sdk_language == "python"
        if call.destination is None:
            provider = self._runner.require_provider()
        else:
            provider = Upstream(route.wire, call.destination, adapter, sent, target, writer)
            self._upstream = provider
        options = RunOptions(
            provider=provider,
            session_id=self.session_id,
            rewind="none" if self._streaming else "reply",
            # What the client gets as text must be judged as text.
            think_tags=call.destination is None,
        )
        self._run = self._runner.start_relayed(request, options)
        return self._run, writer

    def _needs_plugins(self, route: PromptRoute, body: bytes) -> bool:
        """A count of tokens needs no run, unless some plugin may change or stop its request."""
        plugins = self._runner.plugins
        hooks = plugins.impls["stream_request"] or plugins.impls["tool_result"]
        return route.makes_text or bool(body and (hooks or plugins.screeners))

    async def _guard_prompt(
        self, route: PromptRoute, body: bytes, destination: Destination, send: SendPiece
    ) -> None:
        adapter, request, sent, target = await run_by_size(len(body), self._read, route, body)
        upstream = PromptUpstream(route, destination, adapter, sent, target)
        # There is no retry, since a compaction would keep the correction in the history.
        options = RunOptions(
            provider=upstream,
            session_id=self.session_id,
            max_retries=0,
            rewind="reply",
            think_tags=False,
        )
        # A fallback's text cannot stand in for a count or a compaction.
        self._run = replace(self._runner, fallback=None).start_relayed(request, options)
        await self._run.deliver(upstream.take)
        if self.result is None or self.result.blocked:  # a rule had a fallback of its own
            raise Refusal(_naming_rules("stopped by a plugin", self.result), code="stream_aborted")
        for piece in upstream.response():
            await send(piece)

    async def _pass_through(self, body: bytes, destination: Destination, send: SendPiece) -> None:
        response = await destination.send(self._call.method, body)
        try:
            chunks = decompressed(response)
            await send(Head(response.status_code, destination.headers_of(response)))
            async for chunk in chunks:
                await send(chunk)
        finally:
            await close_response(response)

    async def _list_models(self, route: Route, send: SendPiece) -> None:
        """Of the routes that ask for no reply, this is the one that needs no upstream."""
        if route.method != "GET" or not self._call.path.endswith("/models"):
            raise Refusal(f"{self._call.path} needs a proxy with an upstream")
        provider = self._runner.require_provider()
        models = self._api.model_list(provider.model or provider.name, provider.name)
        await send(*self._head(_JSON))
        await send(to_json(models).encode())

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
        if isinstance(error, StreamAbortedError) and self._agent and self._writer:
            with suppress(*WRONG_SHAPE):  # of the upstream's objects, which the writer still has
                return self._block_for_agent(self._agent, self._writer, error)
        refusal = refusal_for(error)
        if isinstance(error, LimitError) and self._run and not self._run.has_asked:
            refusal.status = 400  # what passed the limit is the client's request
        return self._error(refusal)

    def _error(self, refusal: Refusal) -> list[ResponsePiece]:
        if self._writer and self._has_head:
            self._writer.out.clear()
            self._writer.fail(refusal)
            return [self._writer.frames()]
        return refusal_pieces(refusal, self._api)

    def _block_for_agent(
        self, agent: Agent, writer: ResponseWriter, error: StreamAbortedError
    ) -> list[ResponsePiece]:
        """Report a final block in the form that makes this agent stop and show it."""
        assert self.result is not None
        message = _naming_rules(f"streamhooks: {error}", self.result)
        refusal = Refusal(message, code=agent.code)
        writer.out.clear()
        ending = b""
        match agent.block_form(message, streaming=self._streaming, has_begun=self._has_head):
            case BlockForm.ERROR:
                return self._error(refusal)
            case BlockForm.FAILED_RESPONSE:
                writer.fail_response(refusal)
            case BlockForm.TEXT_THEN_ERROR:
                writer.say(message)
                writer.fail(refusal)
            case BlockForm.REPLY:
                writer.say(message)
                writer.write(_end_for(agent, self.result))
                ending = writer.last_frame
        if writer.first_id:  # the client may learn it only now
            CHAINS.note(self._server, writer.first_id, self.result)
        if not self._streaming:
            return [*self._head(_JSON), to_json(writer.whole()).encode()]
        return [*self._head(EVENT_STREAM), writer.frames() + ending]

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


def _end_for(agent: Agent, result: Result) -> Delivery:
    """The end of a reply that was blocked, with a reason that this agent takes as final."""
    event = DoneEvent(replace(result, finish_reason=agent.finish_reason))
    return Delivery(event, is_edited=True, model=result.model)


def _naming_rules(message: str, result: Result | None) -> str:
    """Add the rules that stopped the last attempt, unless the message names them already."""
    if result is None:
        return message
    aborts = list(filter(ends_attempt, result.findings))
    last = [each.rule for each in aborts if each.attempt == aborts[-1].attempt]
    unnamed = dict.fromkeys(rule for rule in last if rule and rule not in message)
    return f"{message} [rule: {', '.join(unnamed)}]" if unnamed else message
