"""A reply in the openai-chat format, streamed or whole."""

from __future__ import annotations

import json
from typing import Any

from benchmarks.peers.adapters import MODEL, Channel
from benchmarks.peers.replies import Reply

STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\n"
    b"connection: close\r\ntransfer-encoding: chunked\r\n\r\n"
)
REFUSAL = b"HTTP/1.1 403 Forbidden\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"
NOTE_START, NOTE_END = '{"note": "', '"}'
# A reply of reasoning alone would be an error for an agent.
AFTER_REASONING = "Done."


def opening(channel: Channel) -> bytes:
    first = _call(NOTE_START) if channel == "tool_input" else {"content": ""}
    return STREAM_HEAD + _event({"role": "assistant", **first})


def delta(channel: Channel, text: str) -> bytes:
    if channel == "tool_input":
        return _event({"tool_calls": [{"index": 0, "function": {"arguments": text}}]})
    return _event({"content" if channel == "text" else "reasoning_content": text})


def closing(channel: Channel) -> bytes:
    last = {
        "text": b"",
        "reasoning": delta("text", AFTER_REASONING),
        "tool_input": delta("tool_input", NOTE_END),
    }[channel]
    return last + _event({}, _finish(channel)) + _chunk(b"data: [DONE]\n\n") + _chunk(b"")


def whole(reply: Reply) -> bytes:
    text = "".join(reply.deltas)
    messages: dict[Channel, dict[str, Any]] = {
        "text": {"content": text},
        "reasoning": {"content": AFTER_REASONING, "reasoning_content": text},
        "tool_input": {"content": None, **_call(NOTE_START + text + NOTE_END)},
    }
    message = {"role": "assistant", **messages[reply.channel]}
    body = _json("chat.completion", message=message, finish_reason=_finish(reply.channel))
    head = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\n"
    return head + b"content-length: %d\r\n\r\n%s" % (len(body), body)


def _call(arguments: str) -> dict[str, Any]:
    function = {"name": "save", "arguments": arguments}
    return {"tool_calls": [{"index": 0, "id": "call_a", "type": "function", "function": function}]}


def _finish(channel: Channel) -> str:
    return "tool_calls" if channel == "tool_input" else "stop"


def _event(fields: dict[str, Any], finish: str | None = None) -> bytes:
    data = _json("chat.completion.chunk", delta=fields, finish_reason=finish)
    return _chunk(b"data: %s\n\n" % data)


def _json(kind: str, **choice: object) -> bytes:
    body = {
        "id": "chatcmpl-0123456789abcdefghijklmnopqrs",
        "object": kind,
        "created": 1_700_000_000,
        "model": MODEL,
        "system_fingerprint": "fp_0123456789",
        "choices": [{"index": 0, "logprobs": None, **choice}],
    }
    return json.dumps(body, separators=(",", ":")).encode()


def _chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)
