"""The ASGI app."""

from __future__ import annotations

import json
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import quote

import anyio
import httpx
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router
from starlette.types import Receive, Scope, Send

from streamhooks import limits
from streamhooks._util.asgi_sender import Sender
from streamhooks._util.http_response import Head, Headers
from streamhooks.client.async_client import Client, runner_of
from streamhooks.errors import ConfigError
from streamhooks.providers.auth import checked_key
from streamhooks.providers.http import join_url
from streamhooks.providers.vendors import parse_url
from streamhooks.proxy.access import Access
from streamhooks.proxy.metrics import Metrics
from streamhooks.proxy.reloading import Reloader
from streamhooks.relay import headers
from streamhooks.relay.answer import Answer, Call, refusal_pieces
from streamhooks.relay.failures import Refusal
from streamhooks.relay.routes import speaks_anthropic
from streamhooks.relay.upstream import Destination
from streamhooks.types.result import Result

logger = logging.getLogger("streamhooks.proxy")


class Proxy:
    """Guards requests to `upstream` with the plugins of `client`, or answers with its model.

    `api_key` is sent upstream in place of the caller's. `token` is what callers must present.
    `prefill` says that the upstream continues a last message from the assistant.
    """

    def __init__(
        self,
        client: Client,
        *,
        upstream: str | None = None,
        api_key: str | None = None,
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
        self._upstream = None if upstream is None else _root(upstream)
        self._key = checked_key(api_key) if api_key else None
        #: Whether a caller could spend a key that is not theirs, and so should need a token.
        self.holds_key = bool(self._key) if upstream else _may_hold_key(client)
        self._access = Access(token, holds_key=self.holds_key)
        self._max_body_bytes = max_body_bytes
        self._keep_alive = keep_alive
        self._prefill = prefill
        self._metrics = Metrics()
        self._client = client
        self._reloader = Reloader(client, self._metrics)
        self._router = Router(
            [Route("/healthz", self._health), Route("/metrics", self._report)],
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
            await send({"type": "websocket.close", "code": 1008})
            return
        began = time.monotonic()
        request = Request(scope, receive)
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        sender = Sender(receive, send)
        answer = None
        self._metrics.open_requests.inc()
        try:
            with suppress(ClientDisconnect):
                answer = await self._answer(request, path)
                await sender.send_all(answer.send, answer.keep_alive, self._keep_alive)
        except Refusal as refusal:
            head, body = refusal_pieces(refusal, path, request.headers.raw)
            assert isinstance(head, Head)
            await sender.send(head)
            await sender.send(body, more=False)
        finally:
            self._account(answer, sender.status, time.monotonic() - began)

    async def _answer(self, request: Request, path: str) -> Answer:
        theirs = request.headers.raw
        self._access.admit(theirs)
        body = await self._body(request)
        await self._reloader.refresh()
        destination = None
        if self._upstream is not None:
            query = quote(request.scope["query_string"], safe="&=%+,[]:/")
            destination = Destination(
                url=join_url(self._upstream, f"{quote(path, safe='/:@+')}?{query}"),
                headers=self._outgoing(theirs, path),
                get_http_client=self._reloader.runner.get_http_client,
                key=self._key,
                prefill=self._prefill,
            )
        call = Call(
            method=request.method, path=path, headers=theirs, body=body, destination=destination
        )
        return Answer(self._reloader.runner, call)

    async def _body(self, request: Request) -> bytes:
        limit = self._max_body_bytes
        too_large = Refusal(
            f"the body is over {limit:,} bytes", status=413, code="request_too_large"
        )
        announced = request.headers.get("content-length", "")
        if announced.isdecimal() and int(announced) > limit:
            raise too_large
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > limit:
                raise too_large
        return bytes(body)

    def _outgoing(self, theirs: Headers, path: str) -> Headers:
        outgoing = self._access.without_credentials(headers.for_upstream(theirs))
        if self._key is None:
            return outgoing
        if speaks_anthropic(path, theirs):
            return [*outgoing, (b"x-api-key", self._key.encode())]
        return [*outgoing, (b"authorization", f"Bearer {self._key}".encode())]

    def _account(self, answer: Answer | None, status: int | None, seconds: float) -> None:
        """Nothing that a caller or a model wrote goes into the log."""
        route = answer.wire if answer and answer.wire else "other"
        result = answer.result if answer else None
        outcome = _outcome(result, status)
        line: dict[str, object] = {"route": route, "status": status, "seconds": round(seconds, 3)}
        if result is not None:
            line |= {"retries": result.retries, "findings": len(result.findings)}
            if outcome == "failed":
                line["error"] = type(result.error).__name__
        self._metrics.count(route, outcome, result)
        logger.info("%s", json.dumps(line | {"outcome": outcome}))


def _outcome(result: Result | None, status: int | None) -> str:
    if result is None:  # no run was started
        return "passed" if status and status < 400 else "refused"
    if result.blocked:
        return "blocked"
    return "done" if result.error is None else "failed"


def _root(upstream: str) -> httpx.URL:
    url = parse_url(upstream)
    if url.userinfo:
        raise ConfigError("the upstream's URL cannot hold a password; give the proxy an API key")
    if url.path.rstrip("/").endswith("/v1"):
        raise ConfigError("the upstream is the root, without /v1, since a client's path has that")
    return url


def _may_hold_key(client: Client) -> bool:
    return bool(getattr(client.provider, "holds_key", client.provider.name != "local"))
