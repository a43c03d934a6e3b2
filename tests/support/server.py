"""An HTTP server on a real socket, which plays scripted replies and notices closes."""

import json
import os
import select
import socket
import struct
import threading
from contextlib import suppress
from dataclasses import dataclass, field

PATIENCE = 10  # seconds; only a failing test waits this long


@dataclass
class Reply:
    """`then` is "end", "hang" (until the client closes), "cut", "reset" or "drop"."""

    chunks: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})
    then: str = "end"


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes
    connection: socket.socket
    earlier_still_open: int  # other connections that the client had not closed at this point

    @property
    def json(self):
        return json.loads(self.body)


def json_reply(body, status=200, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(
        [json.dumps(body).encode()], status, {"content-type": "application/json", **headers}
    )


def is_closed(connection, wait=0.0):
    if connection.fileno() < 0:  # we have reset it
        return True
    if not select.select([connection], [], [], wait)[0]:
        return False
    try:
        return connection.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT) == b""
    except BlockingIOError:  # the connection's own thread has just read a request
        return False
    except ConnectionError:
        return True


class Server:
    def __init__(self):
        self.replies = []
        self.requests = []
        self.connections = []
        self._threads = []
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def play(self, *replies):
        """The last reply answers all further requests."""
        self.replies = list(replies)
        return self

    def __enter__(self):
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()
        return self

    def __exit__(self, *exc_info):
        with suppress(OSError):
            socket.create_connection(self._stop_accepting()).close()
        self._acceptor.join(PATIENCE)
        for connection in self.connections:
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        for thread in self._threads:
            thread.join(PATIENCE)
        for each in (self._listener, *self.connections):
            each.close()

    def _stop_accepting(self):
        self.replies = None
        return self._listener.getsockname()

    def _accept(self):
        while True:
            connection, _ = self._listener.accept()
            if self.replies is None:
                connection.close()
                return
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.connections.append(connection)
            self._threads.append(threading.Thread(target=self._serve, args=[connection]))
            self._threads[-1].start()

    def _serve(self, connection):
        with connection.makefile("rb") as stream, suppress(OSError):
            while line := stream.readline():
                headers = {}
                while header := stream.readline().strip().decode():
                    name, _, value = header.partition(":")
                    headers[name.lower()] = value.strip()
                body = stream.read(int(headers.get("content-length", 0)))
                others = [each for each in self.connections if each is not connection]
                still_open = sum(not is_closed(each) for each in others)
                request = Received(line.split()[1].decode(), headers, body, connection, still_open)
                self.requests.append(request)
                reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
                self._answer(connection, reply(request) if callable(reply) else reply)

    def _answer(self, connection, reply):
        if reply.then != "drop":
            headers = {**reply.headers, "transfer-encoding": "chunked"}
            head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
            connection.sendall(f"HTTP/1.1 {reply.status} Status\r\n{head}\r\n".encode())
        for chunk in filter(None, reply.chunks):
            connection.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        if reply.then == "end":
            connection.sendall(b"0\r\n\r\n")
        elif reply.then == "reset":
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            os.close(connection.detach())
            raise ConnectionResetError
        elif reply.then != "hang":
            connection.shutdown(socket.SHUT_RDWR)
