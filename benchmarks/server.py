"""Serves one openai-chat reply on loopback, from another process, whose CPU is not counted."""

from __future__ import annotations

import json
import multiprocessing
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

TEXT_PER_DELTA = 4


def events_for(text: str, *, as_call: bool = False) -> list[bytes]:
    """`as_call`: the text is the arguments of a tool call."""

    def event(delta: dict[str, Any], finish: str | None = None) -> bytes:
        chunk = {
            "id": "chatcmpl-0123456789abcdefghijklmnopqrs",
            "object": "chat.completion.chunk",
            "created": 1_700_000_000,
            "model": "benchmark",
            "system_fingerprint": "fp_0123456789",
            "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}],
        }
        return f"data: {json.dumps(chunk, separators=(',', ':'))}\n\n".encode()

    pieces = (text[at : at + TEXT_PER_DELTA] for at in range(0, len(text), TEXT_PER_DELTA))
    deltas: list[dict[str, Any]]
    if as_call:
        first = {"id": "call_1", "type": "function", "function": {"name": "write", "arguments": ""}}
        calls: list[Any] = [first, *({"function": {"arguments": piece}} for piece in pieces)]
        deltas = [{"tool_calls": [{"index": 0, **call}]} for call in calls]
    else:
        deltas = [{"content": piece} for piece in pieces]
    return [*map(event, deltas), event({}, "stop"), b"data: [DONE]\n\n"]


def _serve(listener: socket.socket, events: list[bytes], chunked: bool) -> None:
    head = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n"
    if chunked:
        writes = [head + b"transfer-encoding: chunked\r\n\r\n"]
        writes += [b"%x\r\n%s\r\n" % (len(event), event) for event in (*events, b"")]
    else:
        body = b"".join(events)
        writes = [head + b"content-length: %d\r\n\r\n" % len(body) + body]
    while True:
        connection, _ = listener.accept()
        with connection, connection.makefile("rb") as request, suppress(OSError):
            length = 0
            while line := request.readline().strip().lower():
                if line.startswith(b"content-length:"):
                    length = int(line.partition(b":")[2])
            request.read(length)
            for data in writes:
                connection.sendall(data)


@contextmanager
def serving(events: list[bytes], *, chunked: bool) -> Iterator[str]:
    """The base URL. `chunked`: one HTTP chunk an event, or else the reply as one body."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.Process(target=_serve, args=(listener, events, chunked))
        process.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            process.terminate()
            process.join()
