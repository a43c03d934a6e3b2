"""The model's server, on loopback in a process of its own. It plays a reply and keeps the times."""

from __future__ import annotations

import json
import multiprocessing
import select
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, wait

from benchmarks.peers import wire
from benchmarks.peers.quiet import wait_for_quiet
from benchmarks.peers.replies import SECOND_REPLY, Reply, cut


@dataclass
class Play:
    """One call by a consumer. Its first request gets `reply`, and any other a clean one."""

    reply: Reply
    consumers: list[int]  # process ids
    requests: int = 0
    streamed: bool = False
    # These are of the first request, by a clock that all processes share.
    sent: list[float] = field(default_factory=list)
    finished: float | None = None
    closed: float | None = None


@dataclass(frozen=True)
class Upstream:
    url: str
    _pipe: Connection

    def begin(self, play: Play) -> None:
        self._pipe.send(play)
        self._pipe.recv()

    def end(self) -> Play:
        """What happened, once each reply has been sent or its connection closed."""
        self._pipe.send(None)
        play: Play = self._pipe.recv()
        return play


@contextmanager
def serving() -> Iterator[Upstream]:
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs,), daemon=True)
    process.start()
    theirs.close()
    try:
        with ours:
            yield Upstream(f"http://127.0.0.1:{ours.recv()}", ours)
    finally:
        process.terminate()
        process.join()


def _serve(pipe: Connection) -> None:
    listener = socket.create_server(("127.0.0.1", 0))
    pipe.send(listener.getsockname()[1])
    play = Play(Reply([]), [])
    answering: list[threading.Thread] = []
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if listener in wait([listener, pipe]):
                connection, _ = listener.accept()
                answering.append(threading.Thread(target=_answer, args=(connection, play)))
                answering[-1].start()
                continue
            play = pipe.recv() or play  # `end` sends None
            while answering:
                answering.pop().join()
            pipe.send(play)


def _answer(connection: socket.socket, play: Play) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    connection.settimeout(30)
    with connection, connection.makefile("rb") as request, suppress(OSError):
        target = request.readline().decode().rpartition(" ")[0]
        length = 0
        while line := request.readline().strip().lower():
            if line.startswith(b"content-length:"):
                length = int(line.partition(b":")[2])
        body = request.read(length)
        if target != "POST /v1/chat/completions":
            # A request for another host names it in place of a path.
            if target and " /" not in target:
                print(f"refused a call to the outside: {target}", file=sys.stderr)
            connection.sendall(wire.REFUSAL)
            return
        play.requests += 1
        if play.requests > 1:
            play = Play(Reply(cut(SECOND_REPLY)), [])
        play.streamed = bool(json.loads(body).get("stream"))
        if not play.streamed:
            connection.sendall(wire.whole(play.reply))
            return
        try:
            _stream(connection, play)
        except ConnectionError:
            play.closed = time.monotonic()


def _stream(connection: socket.socket, play: Play) -> None:
    reply = play.reply
    events = [wire.delta(reply.channel, text) for text in reply.deltas]
    connection.sendall(wire.opening(reply.channel))
    for index, event in enumerate(events):
        if index in reply.stepped:
            wait_for_quiet(play.consumers)
        elif reply.pause and index >= reply.stepped.stop:
            _pause(connection, reply.pause)
        play.sent.append(time.monotonic())
        connection.sendall(event)
    if reply.stepped:
        wait_for_quiet(play.consumers)
    play.finished = time.monotonic()
    connection.sendall(wire.closing(reply.channel))


def _pause(connection: socket.socket, seconds: float) -> None:
    # The request has been read, so the socket is readable only once the client has closed it.
    if select.select([connection], [], [], seconds)[0]:
        raise ConnectionResetError
