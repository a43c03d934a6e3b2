"""An upstream that answers any request on any API with a short stream, and keeps connections.

A chat request for the model "paced" gets a stream that goes on until the client leaves.
"""

from __future__ import annotations

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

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


async def _stream_for_ever(writer: asyncio.StreamWriter) -> None:
    delta = {"id": "c", "model": "m", "choices": [{"index": 0, "delta": {"content": "la, "}}]}
    event = f"data: {json.dumps(delta)}\n\n".encode()
    writer.write(_HEAD)
    while True:
        writer.write(b"%x\r\n%s\r\n" % (len(event), event))
        await writer.drain()
        await asyncio.sleep(PACE)


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncio.IncompleteReadError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: (\d+)", head)
            request = await reader.readexactly(int(length[1]) if length else 0)
            if _PACED.search(request, 0, 1000):
                await _stream_for_ever(writer)
            body = _BODIES[head.split()[1].decode()]
            writer.write(_HEAD + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body))
    writer.close()


async def _main(port: int) -> None:
    await (await asyncio.start_server(_serve, "127.0.0.1", port, limit=1 << 22)).serve_forever()


@contextmanager
def running_upstream() -> Iterator[str]:
    """Its URL. It runs in a process of its own."""
    port = free_port()
    with listening(port, sys.executable, "-m", "benchmarks.short_replies", port):
        yield f"http://127.0.0.1:{port}"


if __name__ == "__main__":
    asyncio.run(_main(int(sys.argv[1])))
