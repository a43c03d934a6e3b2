"""HTTP clients for the vendors' SDKs, with the relay in place of the network."""

from __future__ import annotations

import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, requires
from importlib.util import find_spec
from typing import Any
from weakref import WeakSet, finalize

import httpx

from streamhooks._util.handover import Handover
from streamhooks._util.http_response import Head, ResponsePiece
from streamhooks._util.tasks import BackgroundTask
from streamhooks.errors import ConfigError, IncompleteStreamError, require_known
from streamhooks.loop.runner import Runner
from streamhooks.providers.http import TIMEOUT
from streamhooks.providers.http_errors import describe
from streamhooks.relay import headers
from streamhooks.relay.answer import Answer, Call
from streamhooks.relay.upstream import Destination

Wait = Callable[[Callable[[], Awaitable[Any]]], Any]

_READ_AHEAD = 16  # pieces
_LIBRARIES = ("httpx2", "httpx")


class _Relayed:
    """One request and its response. `library` is httpx or httpx2, which are alike.

    An SDK may read and close a response from any task. So the answer runs in a task of its own,
    a few pieces ahead of its reader at most.
    """

    def __init__(
        self, runner: Runner, library: Any, request: Any, body: bytes, *, prefill: bool
    ) -> None:
        self._library = library
        destination = Destination(
            url=httpx.URL(str(request.url)),
            headers=headers.for_upstream(request.headers.raw),
            get_http_client=runner.get_http_client,
            timeout=request.extensions.get("timeout") or TIMEOUT.as_dict(),
            prefill=prefill,
        )
        call = Call(
            method=request.method,
            path=request.url.path,
            query=request.url.query.decode(),
            headers=list(request.headers.raw),
            body=body,
            destination=destination,
            in_process=True,
        )
        self._answer = Answer(runner, call)
        self._task: BackgroundTask | None = None
        self._pieces = Handover[ResponsePiece](_READ_AHEAD)
        self._is_complete = False
        self.is_closed = False

    async def begin(self) -> Any:
        """Start the answer, and return its head."""
        self._task = BackgroundTask(self._produce)
        return await self.read()

    async def _produce(self) -> None:
        try:
            await self._answer.send(self._pieces.put)
            self._is_complete = True
        finally:
            self._pieces.close()

    async def read(self) -> Any:
        """The next piece, or `None` after the last."""
        assert self._task is not None
        try:
            piece = None if self.is_closed else await self._pieces.take()
        except BaseException:  # the reader is cancelled
            await self.close()
            raise
        if piece is not None:
            return piece
        await self._task.wait()
        error = self._task.error
        if isinstance(error, httpx.RequestError):
            twin = getattr(self._library, type(error).__name__, self._library.ReadError)
            raise twin(describe(error)) from None
        if error is not None:
            raise error
        if self.is_closed or not self._is_complete:  # which must not look like the reply's end
            raise self._library.ReadError("the response was closed")
        return None

    async def close(self) -> None:
        """Also from another task, while one waits in `read`."""
        self.is_closed = True
        if self._task is not None:
            self._task.cancel()
            self._pieces.close()  # the task may not have begun
            await self._task.wait()

    def response(self, head: Head, stream: Any) -> Any:
        assert self._task is not None
        # For a response that is dropped without being closed.
        finalize(stream, self._task.cancel_from_any_thread)
        return self._library.Response(head.status, headers=head.headers, stream=stream)


def async_http_client(runner: Runner, name: str | None, *, prefill: bool) -> Any:
    library = _library(name)
    responses: WeakSet[_Relayed] = WeakSet()

    class Body(library.AsyncByteStream):  # type: ignore[name-defined, misc]
        def __init__(self, relayed: _Relayed) -> None:
            self._relayed = relayed

        def __aiter__(self) -> AsyncIterator[bytes]:
            return self

        async def __anext__(self) -> bytes:
            if (piece := await self._relayed.read()) is None:
                raise StopAsyncIteration
            return bytes(piece)

        async def aclose(self) -> None:
            await self._relayed.close()

    class Transport(library.AsyncBaseTransport):  # type: ignore[name-defined, misc]
        async def handle_async_request(self, request: Any) -> Any:
            relayed = _Relayed(runner, library, request, await request.aread(), prefill=prefill)
            responses.add(relayed)
            return relayed.response(await relayed.begin(), Body(relayed))

        async def aclose(self) -> None:
            for relayed in list(responses):
                await relayed.close()

    return library.AsyncClient(transport=Transport(), **_options(library))


def sync_http_client(runner: Runner, name: str | None, wait: Wait, *, prefill: bool) -> Any:
    library = _library(name)
    responses: WeakSet[_Relayed] = WeakSet()

    class Body(library.SyncByteStream):  # type: ignore[name-defined, misc]
        def __init__(self, relayed: _Relayed) -> None:
            self._relayed = relayed

        def __iter__(self) -> Iterator[bytes]:
            return iter(partial(wait, self._relayed.read), None)

        def close(self) -> None:
            with suppress(RuntimeError, IncompleteStreamError):  # the client is closed already
                if not self._relayed.is_closed:
                    wait(self._relayed.close)

    class Transport(library.BaseTransport):  # type: ignore[name-defined, misc]
        def handle_request(self, request: Any) -> Any:
            relayed = _Relayed(runner, library, request, request.read(), prefill=prefill)
            responses.add(relayed)
            return relayed.response(wait(relayed.begin), Body(relayed))

        def close(self) -> None:
            for relayed in list(responses):
                Body(relayed).close()

    return library.Client(transport=Transport(), **_options(library))


def _options(library: Any) -> dict[str, Any]:
    # A proxy from the environment would be mounted in front of the transport, and get round it.
    return {"trust_env": False, "timeout": library.Timeout(**TIMEOUT.as_dict())}


def _library(name: str | None) -> Any:
    name = name or _library_of_the_sdks()
    require_known("HTTP library", name, _LIBRARIES)
    if not find_spec(name):
        raise ConfigError(f"{name} is not installed")
    return import_module(name)


@cache
def _library_of_the_sdks() -> str:
    """Anthropic's SDK takes only the library that it was made for. OpenAI's now takes both."""
    for sdk in ("anthropic", "openai"):
        with suppress(PackageNotFoundError):
            needs = [need for need in requires(sdk) or () if "extra ==" not in need]
            return "httpx2" if any(re.match(r"httpx2\b", need) for need in needs) else "httpx"
    return "httpx2" if find_spec("httpx2") else "httpx"
