"""An upstream that answers any request on any API with a short stream, and keeps connections.

A chat request for the model "paced" gets a stream that goes on until the client leaves. One
for the model "long" gets the reply that the upstream was started with.
"""

from __future__ import annotations

import asyncio
import json
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from benchmarks.histories import PATHS
from benchmarks.processes import free_port, listening
from benchmarks.replies import events_for

REPLY = "Done"
PACE = 0.005


_WIRES = ("openai-chat", "openai-responses", "anthropic", "gemini")
_BODIES = {
    path: b"".join(events_for(REPLY, wire=wire))
    for path, wire in zip(PATHS.values(), _WIRES, strict=True)
}
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
_PACED = re.compile(rb'"model": ?"paced"')
_LONG = re.compile(rb'"model": ?"long"')


async def _stream_for_ever(writer: asyncio.StreamWriter) -> None:
    delta = {"id": "c", "model": "m", "choices": [{"index": 0, "delta": {"content": "la, "}}]}
    event = f"data: {json.dumps(delta)}\n\n".encode()
    writer.write(_HEAD)
    while True:
        writer.write(b"%x\r\n%s\r\n" % (len(event), event))
        await writer.drain()
        await asyncio.sleep(PACE)


async def _serve(
    long_reply: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    with suppress(OSError, asyncio.IncompleteReadError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: (\d+)", head)
            request = await reader.readexactly(int(length[1]) if length else 0)
            if _PACED.search(request, 0, 1000):
                await _stream_for_ever(writer)
            body = _BODIES[head.split()[1].decode()]
            if _LONG.search(request, 0, 1000):
                body = long_reply
            writer.write(_HEAD + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
    writer.close()


async def _main(port: int, long_reply: bytes) -> None:
    serve = partial(_serve, long_reply)
    await (await asyncio.start_server(serve, "127.0.0.1", port, limit=1 << 22)).serve_forever()


@contextmanager
def running_upstream(long_reply: bytes = b"") -> Iterator[str]:
    """Its URL. It runs in a process of its own."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "reply")
        file.write_bytes(long_reply)
        with listening(port, sys.executable, "-m", "benchmarks.short_replies", port, file):
            yield f"http://127.0.0.1:{port}"


if __name__ == "__main__":
    asyncio.run(_main(int(sys.argv[1]), Path(sys.argv[2]).read_bytes()))
