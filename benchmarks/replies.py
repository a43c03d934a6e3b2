"""A reply as the events that each provider sends, with the fields that its recordings have."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any

Json = dict[str, Any]

TEXT_PER_DELTA = 4
# Gemini sends a sentence or so in each event.
_TEXT_PER_GEMINI_EVENT = 80
_TOOL = "write"


def events_for(
    text: str, *, wire: str = "openai-chat", as_call: bool = False, delta_size: int | None = None
) -> list[bytes]:
    """`as_call`: the text is the arguments of a tool call. `delta_size` is in characters."""
    size = delta_size or (_TEXT_PER_GEMINI_EVENT if wire == "gemini" else TEXT_PER_DELTA)
    pieces = [text[at : at + size] for at in range(0, len(text), size)]
    return [event.encode() for event in _WRITERS[wire](pieces, as_call)]


def _compact(data: Json) -> str:
    return json.dumps(data, separators=(",", ":"), ensure_ascii=False)


def _named(data: Json) -> str:
    return f"event: {data['type']}\ndata: {_compact(data)}\n\n"


def _padding(number: int) -> str:
    """OpenAI pads each event, so that its size does not tell the length of its text."""
    return f"{number * 0x9E3779B97F4A7C15:016x}"[-1 - number % 15 :]


def _openai_chat(pieces: list[str], as_call: bool) -> Iterator[str]:
    deltas: list[Json]
    if as_call:
        first = {"id": "call_1", "type": "function", "function": {"name": _TOOL, "arguments": ""}}
        calls: list[Any] = [first, *({"function": {"arguments": piece}} for piece in pieces)]
        deltas = [{"tool_calls": [{"index": 0, **call}]} for call in calls]
    else:
        deltas = [{"content": piece} for piece in pieces]
    for number, delta in enumerate([*deltas, {}]):
        finish = None if delta else "stop"
        chunk = {
            "id": "chatcmpl-0123456789abcdefghijklmnopqrs",
            "object": "chat.completion.chunk",
            "created": 1_700_000_000,
            "model": "benchmark",
            "service_tier": "default",
            "system_fingerprint": "fp_0123456789",
            "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}],
            "usage": None,
            "obfuscation": _padding(number),
        }
        yield f"data: {_compact(chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _openai_responses(pieces: list[str], as_call: bool) -> Iterator[str]:
    item_events = list(_call_item(pieces) if as_call else _message_item(pieces))
    response = {"id": "resp_1", "object": "response", "created_at": 1_700_000_000, "model": "m"}
    usage = {"input_tokens": 9, "output_tokens": len(pieces), "total_tokens": 9 + len(pieces)}
    first = {**response, "status": "in_progress", "output": []}
    last = {**response, "status": "completed", "output": [item_events[-1]["item"]], "usage": usage}
    events = [
        {"type": "response.created", "response": first},
        *({**event, "output_index": 0} for event in item_events),
        {"type": "response.completed", "response": last},
    ]
    for number, event in enumerate(events):
        if "delta" in event:
            event["obfuscation"] = _padding(number)
        yield _named({**event, "sequence_number": number})


def _message_item(pieces: list[str]) -> Iterator[Json]:
    text = "".join(pieces)
    item = {"id": "msg_" + "0a" * 25, "type": "message", "role": "assistant"}
    place = {"item_id": item["id"], "content_index": 0}
    part = {"type": "output_text", "annotations": [], "logprobs": [], "text": text}
    begun = {**item, "status": "in_progress", "content": []}
    yield {"type": "response.output_item.added", "item": begun}
    yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
    for piece in pieces:
        yield {"type": "response.output_text.delta", **place, "delta": piece, "logprobs": []}
    yield {"type": "response.output_text.done", **place, "text": text, "logprobs": []}
    yield {"type": "response.content_part.done", **place, "part": part}
    done = {**item, "status": "completed", "content": [part]}
    yield {"type": "response.output_item.done", "item": done}


def _call_item(pieces: list[str]) -> Iterator[Json]:
    text = "".join(pieces)
    item = {"id": "fc_" + "0a" * 25, "type": "function_call", "call_id": "call_1", "name": _TOOL}
    place = {"item_id": item["id"]}
    begun = {**item, "status": "in_progress", "arguments": ""}
    yield {"type": "response.output_item.added", "item": begun}
    for piece in pieces:
        yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
    yield {"type": "response.function_call_arguments.done", **place, "arguments": text}
    done = {**item, "status": "completed", "arguments": text}
    yield {"type": "response.output_item.done", "item": done}


def _anthropic(pieces: list[str], as_call: bool) -> Iterator[str]:
    block: Json
    if as_call:
        block = {"type": "tool_use", "id": "toolu_1", "name": _TOOL, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
    else:
        block = {"type": "text", "text": ""}
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces]
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": []}
    usage = {"input_tokens": 9, "output_tokens": 1}
    stop = {"stop_reason": "tool_use" if as_call else "end_turn", "stop_sequence": None}
    yield _named({"type": "message_start", "message": {**message, "usage": usage}})
    yield _named({"type": "content_block_start", "index": 0, "content_block": block})
    for number, delta in enumerate(deltas):
        event = _named({"type": "content_block_delta", "index": 0, "delta": delta})
        # Anthropic pads with spaces before the last brace.
        yield event.removesuffix("}\n\n") + " " * (number % 16) + "}\n\n"
    yield _named({"type": "content_block_stop", "index": 0})
    yield _named({"type": "message_delta", "delta": stop, "usage": {"output_tokens": len(pieces)}})
    yield _named({"type": "message_stop"})


def _gemini(pieces: list[str], as_call: bool) -> Iterator[str]:
    """A call comes whole, in one event. Only Vertex can stream one, and only if asked to."""
    parts: list[Json]
    if as_call:
        parts = [{"functionCall": {"name": _TOOL, "args": json.loads("".join(pieces))}}]
    else:
        parts = [{"text": piece} for piece in pieces]
    for number, part in enumerate(parts, 1):
        candidate: Json = {"content": {"parts": [part], "role": "model"}, "index": 0}
        if number == len(parts):
            candidate["finishReason"] = "STOP"
        chunk = {
            "candidates": [candidate],
            "usageMetadata": {
                "promptTokenCount": 9,
                "candidatesTokenCount": 20 * number,
                "totalTokenCount": 9 + 20 * number,
                "promptTokensDetails": [{"modality": "TEXT", "tokenCount": 9}],
            },
            "modelVersion": "benchmark",
            "responseId": "0123456789abcdefghijklm",
        }
        yield f"data: {json.dumps(chunk, separators=(',', ': '), ensure_ascii=False)}\r\n\r\n"


_WRITERS: dict[str, Callable[[list[str], bool], Iterator[str]]] = {
    "openai-chat": _openai_chat,
    "openai-responses": _openai_responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
}
WIRES = tuple(_WRITERS)
