"""An upstream that answers any request on any API with a short stream, and keeps connections."""

from __future__ import annotations

import asyncio
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from benchmarks.histories import PATHS, Json
from benchmarks.processes import free_port, listening
from benchmarks.replies import events_for

REPLY = "Done"


def _events(*objects: Json) -> bytes:
    def event(data: Json) -> str:
        name = f"event: {data['type']}\n" if "type" in data else ""
        return f"{name}data: {json.dumps(data)}\n\n"

    return "".join(map(event, objects)).encode()


def _responses() -> bytes:
    part = {"type": "output_text", "text": REPLY, "annotations": []}
    item = {"id": "msg_1", "type": "message", "role": "assistant", "content": []}
    done = item | {"status": "completed", "content": [part]}
    response = {"id": "resp_1", "object": "response", "model": "m", "output": []}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    completed = response | {"status": "completed", "output": [done]}
    return _events(
        {"type": "response.created", "response": response | {"status": "in_progress"}},
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.content_part.added", **place, "part": part | {"text": ""}},
        {"type": "response.output_text.delta", **place, "delta": REPLY},
        {"type": "response.output_text.done", **place, "text": REPLY},
        {"type": "response.content_part.done", **place, "part": part},
        {"type": "response.output_item.done", "output_index": 0, "item": done},
        {"type": "response.completed", "response": completed},
    )


def _anthropic() -> bytes:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "role": "assistant", "model": "m", "content": [], "usage": usage}
    return _events(
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": REPLY}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    )


def _gemini() -> bytes:
    content = {"role": "model", "parts": [{"text": REPLY}]}
    return _events({"candidates": [{"content": content, "finishReason": "STOP"}]})


_BODIES = {
    PATHS["chat"]: b"".join(events_for(REPLY)),
    PATHS["responses"]: _responses(),
    PATHS["anthropic"]: _anthropic(),
    PATHS["gemini"]: _gemini(),
}
_HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"


async def _serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError, asyncio.IncompleteReadError):
        while True:
            head = await reader.readuntil(b"\r\n\r\n")
            length = re.search(rb"(?i)content-length: (\d+)", head)
            await reader.readexactly(int(length[1]) if length else 0)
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
