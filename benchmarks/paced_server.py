"""An openai-chat server that streams at a pace, and stamps each delta with the time it left.

A prompt is "NUMBER DELTAS PACE". With a last "!", every tenth stream breaks the rule halfway.
"""

from __future__ import annotations

import asyncio
import gc
import json
import re
import socket
import sys
import time
from collections import Counter
from contextlib import suppress

BLOCKED = "pineapple"
_LENGTH = re.compile(rb"(?i)content-length: (\d+)")

counts: Counter[str] = Counter()


def _frame(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def _chunk(text: str | None, finish: str | None = None) -> bytes:
    choice = {"index": 0, "delta": {"content": text}, "finish_reason": finish}
    return _frame(
        f"data: {json.dumps({'id': 'c', 'model': 'm', 'choices': [choice]})}\n\n".encode()
    )


async def _stream(messages: list[dict[str, str]], writer: asyncio.StreamWriter) -> None:
    number, deltas, pace = messages[0]["content"].split()[:3]
    written = messages[1]["content"].count(";") if len(messages) > 1 else 0
    breaks = int(number) % 10 == 0 and messages[0]["content"].endswith("!") and not written
    head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked"
    writer.write(f"{head}\r\n\r\n".encode())
    for place in range(written, int(deltas)):
        await asyncio.sleep(float(pace))
        if breaks and place == int(deltas) // 2:
            writer.write(_chunk(BLOCKED[:4]) + _chunk(BLOCKED[4:] + " "))
            await asyncio.Event().wait()  # only the proxy can end this
        writer.write(_chunk(f"{number},{place},{time.monotonic():.6f};"))
    writer.write(_chunk(None, "stop") + _frame(b"data: [DONE]\n\n") + _frame(b""))


async def _counted(messages: list[dict[str, str]], writer: asyncio.StreamWriter) -> None:
    counts.update(["open", "requests"])
    try:
        await _stream(messages, writer)
    finally:
        counts["open"] -= 1


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Answers each request of one connection. Its close ends the stream that is under way."""
    streaming = None
    with suppress(OSError, asyncio.IncompleteReadError):
        while length := _LENGTH.search(await reader.readuntil(b"\r\n\r\n")):
            messages = json.loads(await reader.readexactly(int(length[1])))["messages"]
            if streaming is None:
                counts["connections"] += 1
            streaming = asyncio.create_task(_counted(messages, writer))
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + json.dumps(counts).encode())
    if streaming is not None:
        streaming.cancel()
    writer.close()


async def main(port: int) -> None:
    listener = socket.create_server(("127.0.0.1", port), backlog=4096)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    await (await asyncio.start_server(_serve, sock=listener, backlog=4096)).serve_forever()


if __name__ == "__main__":
    gc.disable()  # its pauses would count as the delay of a delta
    asyncio.run(main(int(sys.argv[1])))
