"""How long a paced stream through the proxy stands still while the proxy does something else.

Its upstream answers by the request's `model`: "paced" streams until the client leaves, and any
other gets a short reply.
"""

from __future__ import annotations

import asyncio
import json
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from itertools import pairwise

from benchmarks.histories import PATHS
from benchmarks.processes import free_port, listening
from benchmarks.proxies import RunningProxy
from benchmarks.replies import events_for
from benchmarks.short_replies import REPLY

_PACE = 0.005
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_MODEL = re.compile(rb'"model": ?"(\w+)"')


def longest_stall(proxy: RunningProxy, action: Callable[[], object]) -> float:
    """The most seconds between two deltas of another stream during `action`, less their pace."""
    arrivals: list[float] = []
    is_over = threading.Event()
    body = {"model": "paced", "stream": True, "messages": [{"role": "user", "content": "Go on."}]}
    with closing(HTTPConnection("127.0.0.1", proxy.port, timeout=120)) as connection:
        connection.request("POST", PATHS["chat"], json.dumps(body))
        response = connection.getresponse()
        for _ in range(20):  # until it runs at its pace
            response.readline()

        def listen() -> None:
            while response.readline():
                arrivals.append(time.monotonic())
                if is_over.is_set():
                    return

        arrivals.append(time.monotonic())
        listener = threading.Thread(target=listen)
        listener.start()
        try:
            action()
        finally:
            is_over.set()
            listener.join()
    return max(later - earlier for earlier, later in pairwise(arrivals)) - _PACE


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


async def _paced(writer: asyncio.StreamWriter) -> None:
    delta = {"id": "c", "model": "m", "choices": [{"index": 0, "delta": {"content": "la, "}}]}
    while True:
        writer.write(_chunk(f"data: {json.dumps(delta)}\n\n".encode()))
        await writer.drain()
        await asyncio.sleep(_PACE)


async def _short(writer: asyncio.StreamWriter) -> None:
    writer.write(_chunk(b"".join(events_for(REPLY))))


_ANSWERS = {b"paced": _paced}


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncio.IncompleteReadError):
        while True:
            length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
            model = _MODEL.search(await reader.readexactly(int(length[1]) if length else 0))
            writer.write(_HEAD)
            await _ANSWERS.get(model[1] if model else b"", _short)(writer)
            writer.write(_chunk(b""))
    writer.close()


async def _main(port: int) -> None:
    await (await asyncio.start_server(_serve, "127.0.0.1", port, limit=1 << 22)).serve_forever()


@contextmanager
def running_upstream() -> Iterator[str]:
    """Its URL. It runs in a process of its own."""
    port = free_port()
    with listening(port, sys.executable, "-m", "benchmarks.stalls", port):
        yield f"http://127.0.0.1:{port}"


if __name__ == "__main__":
    asyncio.run(_main(int(sys.argv[1])))
