"""The ASGI app."""

from __future__ import annotations

import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send
from starlette.websockets import WebSocket

from streamhooks import limits
from streamhooks._util.asgi_sender import Sender
from streamhooks._util.http_response import Head
from streamhooks.client.async_client import Client, runner_of
from streamhooks.errors import ConfigError
from streamhooks.providers.http import join_url
from streamhooks.proxy.access import Access
from streamhooks.proxy.metrics import Metrics
from streamhooks.proxy.reloading import Reloader
from streamhooks.proxy.request_log import log_line, outcome_of
from streamhooks.proxy.upstreams import Upstreams
from streamhooks.relay import headers
from streamhooks.relay.answer import Answer, Call, refusal_pieces
from streamhooks.relay.apis import Api
from streamhooks.relay.failures import Refusal, openai_error, too_large
from streamhooks.relay.routes import find_api, find_route
from streamhooks.relay.upstream import Destination

logger = logging.getLogger("streamhooks.proxy")


class Proxy:
    """Guards requests to `upstream` with the plugins of `client`, or answers with its model.

    `upstream` is one URL for all APIs, or a mapping from "openai", "anthropic" and "gemini" to the
    URL of each. `api_key` is sent upstream in place of the caller's, and must be such a mapping
    too if the upstreams have different URLs. `token` is what callers must present.
    `prefill` says that the upstream continues a last message from the assistant.
    """

    def __init__(
        self,
        client: Client,
        *,
        upstream: str | Mapping[str, str] | None = None,
        api_key: str | Mapping[str, str] | None = None,
        token: str | None = None,
        max_body_bytes: int = limits.REQUEST_BYTES,
        keep_alive: float = 15,
        prefill: bool = False,
    ) -> None:
        if not isinstance(client, Client):
            raise ConfigError("a Proxy takes an async Client")
        if (upstream is None) == (runner_of(client).provider is None):
            raise ConfigError("the proxy needs either an upstream or a model, and not both")
        if api_key and upstream is None:
            raise ConfigError("api_key is for an upstream; a model takes its key from the client")
        if prefill and upstream is None:
            raise ConfigError("prefill is for an upstream; a model's provider knows if it has it")
        if not keep_alive > 0:
            raise ConfigError(f"keep-alive is a number of seconds, not {keep_alive!r}")
        self._upstreams = None if upstream is None else Upstreams(upstream, api_key)
        #: Whether a caller could spend a key that is not theirs, and so should need a token.
        self.holds_key = self._upstreams.holds_key if self._upstreams else _may_hold_key(client)
        self._access = Access(token, holds_key=self.holds_key)
        self._max_body_bytes = max_body_bytes
        self._keep_alive = keep_alive
        self._prefill = prefill
        self._metrics = Metrics()
        self._client = client
        self._reloader = Reloader(client, self._metrics)
        self._router = Router(
            [
                Route("/healthz", self._health),
                Route("/metrics", self._report),
                Route("/api/hello", _hello),
            ],
            redirect_slashes=False,
            default=self._relay,
            lifespan=self._lifespan,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._router(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, _: object) -> AsyncIterator[None]:
        async with self._client, anyio.create_task_group() as tasks:
            tasks.start_soon(self._reloader.watch)
            yield
            tasks.cancel_scope.cancel()

    async def _health(self, _: Request) -> Response:
        await self._reloader.refresh()
        return JSONResponse(
            {"status": "ok", "rules": "stale" if self._reloader.stale else "current"}
        )

    async def _report(self, request: Request) -> Response:
        if not self._access.has_token(request.headers.raw):
            return Response(status_code=401)
        return Response(self._metrics.text(), media_type="text/plain; version=0.0.4")

    async def _relay(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await _refuse_websocket(WebSocket(scope, receive, send))
            return
        began = time.monotonic()
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        query = quote(scope["query_string"], safe="&=%+,[]:/")
        api = find_api(request.method, path, request.headers.raw, query, any_base=False)
        sender = Sender(receive, send)
        answer = None
        self._metrics.open_requests.inc()
        try:
            with suppress(ClientDisconnect):
                answer = await self._answer(request, api, path, query)
                await sender.send_all(answer.send, answer.keep_alive, self._keep_alive)
        except Refusal as refusal:
            head, body = refusal_pieces(refusal, api)
            assert isinstance(head, Head)
            await sender.send(head)
            await sender.send(body, more=False)
        finally:
            self._account(answer, sender.status, time.monotonic() - began)

    async def _answer(self, request: Request, api: Api, path: str, query: str) -> Answer:
        if "websocket" in request.headers.get("upgrade", "").lower():
            raise _no_websocket()  # a server without WebSockets passes the upgrade on as a GET
        self._access.admit(request.headers.raw, api.keys_in(query))
        body = await self._body(request)
        await self._reloader.refresh()
        call = Call(
            method=request.method,
            path=path,
            query=query,
            headers=request.headers.raw,
            body=body,
            destination=self._destination(request, api, path, query),
            max_body_bytes=self._max_body_bytes,
        )
        return Answer(self._reloader.runner, call)

    def _destination(self, request: Request, api: Api, path: str, query: str) -> Destination | None:
        if self._upstreams is None:
            return None
        find_route(request.method, path, any_base=False)  # an unknown route is the first fault
        server = self._upstreams.server_for(api)
        sends_key = server.key is not None
        query = self._access.query_without_credentials(query, api, sends_key=sends_key)
        outgoing = headers.for_upstream(request.headers.raw)
        outgoing = self._access.without_credentials(outgoing, sends_key=sends_key)
        if sends_key:
            outgoing.append((api.key_header, f"{api.key_prefix}{server.key}".encode()))
        return Destination(
            url=join_url(server.root, f"{quote(path, safe='/:@+')}?{query}"),
            headers=outgoing,
            get_http_client=self._reloader.runner.get_http_client,
            key=server.key,
            prefill=self._prefill,
        )

    async def _body(self, request: Request) -> bytes:
        limit = self._max_body_bytes
        announced = request.headers.get("content-length", "")
        if announced.isdecimal() and int(announced) > limit:
            raise too_large(limit)
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large(limit)
        return bytes(body)

    def _account(self, answer: Answer | None, status: int | None, seconds: float) -> None:
        route = answer.wire if answer and answer.wire else "other"
        result = answer.result if answer else None
        session_id = answer.session_id if answer else None
        self._metrics.count(route, outcome_of(result, status), result)
        logger.info("%s", log_line(route, status, seconds, result, session_id))


async def _hello(_: Request) -> Response:
    """Claude Code asks for this at its start, to see whether it can connect."""
    return Response()


def _no_websocket() -> Refusal:
    """On a 426, and on no other status, Codex sends its request again as a POST."""
    message = "streamhooks does not check WebSockets; send the request as a POST"
    return Refusal(message, status=426)


async def _refuse_websocket(socket: WebSocket) -> None:
    if "websocket.http.response" in socket.scope.get("extensions", {}):
        refusal = _no_websocket()
        await socket.send_denial_response(JSONResponse(openai_error(refusal), refusal.status))
    else:  # this server cannot answer an upgrade with a status of our choice
        await socket.close(1008)


def _may_hold_key(client: Client) -> bool:
    return bool(getattr(client.provider, "holds_key", client.provider.name != "local"))
