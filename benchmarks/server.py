"""Serves one reply on loopback, from another process, whose CPU is not counted."""

from __future__ import annotations

import multiprocessing
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


def _serve(listener: socket.socket, events: list[bytes], chunked: bool, pause: float) -> None:
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n"
    if chunked:
        writes = [head + b"transfer-encoding: chunked\r\n\r\n"]
        writes += [b"%x\r\n%s\r\n" % (len(event), event) for event in (*events, b"")]
    else:
        body = b"".join(events)
        writes = [head + b"content-length: %d\r\n\r\n" % len(body) + body]
    while True:
        connection, _ = listener.accept()
        if pause:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with connection, connection.makefile("rb") as request, suppress(OSError):
            length = 0
            while line := request.readline().strip().lower():
                if line.startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
            request.read(length)
            for data in writes:
                connection.sendall(data)
                if pause:
                    time.sleep(pause)


@contextmanager
def serving(events: list[bytes], *, chunked: bool, pause: float = 0) -> Iterator[str]:
    """The base URL. `chunked`: one HTTP chunk an event, or else the reply as one body.

    `pause` is the seconds after each chunk.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, events, chunked, pause))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.join()
