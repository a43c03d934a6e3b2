"""Sends a response over ASGI as it is made, and stops making it when the client leaves."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from typing import Any

import anyio
import anyio.lowlevel

from streamhooks._util.http_response import Head, ResponsePiece, SendPiece

Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]


class Sender:
    """Sends one response, with keep-alives in its pauses."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        # Two tasks send, and must take turns. These two do that without a lock for each piece.
        self._is_sending_piece = False
        self._keep_alive_sent: anyio.Event | None = None  # while one is being sent
        self._last_sent = anyio.current_time()
        self.status: int | None = None

    async def send_all(
        self,
        produce: Callable[[SendPiece], Awaitable[None]],
        when_quiet: Callable[[], list[ResponsePiece]],
        quiet_seconds: float,
    ) -> None:
        """Run `produce(send)` in this task, and cancel it if the client leaves.

        After `quiet_seconds` without a piece, whatever `when_quiet()` gives is sent.
        """
        # Each task ends by a scope of its own. anyio would keep the cancellation of a whole task in
        # a cycle, and with it the request, until the next full garbage collection.
        producing, watching, keeping_alive = (anyio.CancelScope() for _ in range(3))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(_within, watching, self._cancel_on_leaving, producing)
            tasks.start_soon(_within, keeping_alive, self._keep_alive, when_quiet, quiet_seconds)
            with producing, suppress(_ClientLeft):
                await produce(self._send_in_turn)
                await self._send_in_turn(b"", more=False)
            watching.cancel()
            keeping_alive.cancel()

    async def _send_in_turn(self, piece: ResponsePiece, *, more: bool = True) -> None:
        self._is_sending_piece = True
        try:
            if self._keep_alive_sent is not None:
                await self._keep_alive_sent.wait()
            await self.send(piece, more=more)
        finally:
            self._is_sending_piece = False

    async def send(self, piece: ResponsePiece, *, more: bool = True) -> None:
        message: dict[str, Any]
        if isinstance(piece, Head):
            self.status = piece.status
            message = {"type": "http.response.start", **piece._asdict()}
        else:
            message = {"type": "http.response.body", "body": piece, "more_body": more}
        try:
            await self._send(message)
        except OSError:  # how some servers say that the client is gone
            raise _ClientLeft from None
        self._last_sent = anyio.current_time()

    async def _cancel_on_leaving(self, scope: anyio.CancelScope) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            await anyio.lowlevel.checkpoint()
        scope.cancel()

    async def _keep_alive(
        self, when_quiet: Callable[[], list[ResponsePiece]], seconds: float
    ) -> None:
        with suppress(_ClientLeft):
            while True:
                since = self._last_sent
                await anyio.sleep_until(since + seconds)
                if since == self._last_sent:
                    self._last_sent = anyio.current_time()
                    if not self._is_sending_piece:
                        await self._send_keep_alive(when_quiet())

    async def _send_keep_alive(self, pieces: list[ResponsePiece]) -> None:
        sent = self._keep_alive_sent = anyio.Event()
        try:
            for piece in pieces:
                await self.send(piece)
        finally:
            self._keep_alive_sent = None
            sent.set()


async def _within(
    scope: anyio.CancelScope, work: Callable[..., Awaitable[None]], *arguments: object
) -> None:
    with scope:
        await work(*arguments)


class _ClientLeft(Exception):
    pass
