"""Requests such as a coding agent sends, on each API that the proxy relays."""

from __future__ import annotations

import json
from typing import Any, NamedTuple, TypeAlias

from benchmarks.texts import code, prose

Json: TypeAlias = dict[str, Any]

PATHS = {
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:streamGenerateContent?alt=sse",
}

_SAID_LENGTH = 80


class Turn(NamedTuple):
    """One message. Its `kind` is "user", "assistant", "call" or "result"."""

    kind: str
    text: str
    call_id: str


def agent_turns(messages: int, size: int = 0) -> list[Turn]:
    """A question, a call, its result and an answer, over and over.

    The results are source code, and share about `size` characters. No two texts are the same.
    """
    said, read = prose(), code()
    result_length = max(_SAID_LENGTH, size // max(1, messages // 4))
    turns = []
    for number in range(messages):
        kind = ("user", "call", "result", "assistant")[number % 4]
        source, length = (read, result_length) if kind == "result" else (said, _SAID_LENGTH)
        start = number // 4 * length % len(source)
        text = source[start : start + length]
        text += source * ((length - len(text)) // len(source))
        text += source[: length - len(text)]
        turns.append(Turn(kind, f"{number}: {text}", f"call_{number // 4}"))
    return turns


def request_body(api: str, turns: list[Turn]) -> bytes:
    """A request for a stream, to be posted to `PATHS[api]`."""
    body: Json = {"model": "m", "stream": True}
    match api:
        case "chat":
            body["messages"] = list(map(_chat_message, turns))
        case "responses":
            body["input"] = list(map(_responses_item, turns))
        case "anthropic":
            body |= {"max_tokens": 1000, "messages": list(map(_anthropic_message, turns))}
        case _:
            body = {"contents": list(map(_gemini_content, turns))}
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()


def _arguments(turn: Turn) -> Json:
    return {"path": f"src/{turn.call_id}.py", "why": turn.text}


def _chat_message(turn: Turn) -> Json:
    if turn.kind == "call":
        function = {"name": "read", "arguments": json.dumps(_arguments(turn))}
        call = {"id": turn.call_id, "type": "function", "function": function}
        return {"role": "assistant", "content": None, "tool_calls": [call]}
    if turn.kind == "result":
        return {"role": "tool", "tool_call_id": turn.call_id, "content": turn.text}
    return {"role": turn.kind, "content": turn.text}


def _responses_item(turn: Turn) -> Json:
    if turn.kind == "call":
        call = {"name": "read", "arguments": json.dumps(_arguments(turn))}
        return {"type": "function_call", "call_id": turn.call_id} | call
    if turn.kind == "result":
        return {"type": "function_call_output", "call_id": turn.call_id, "output": turn.text}
    kind = "input_text" if turn.kind == "user" else "output_text"
    return {"type": "message", "role": turn.kind, "content": [{"type": kind, "text": turn.text}]}


def _anthropic_message(turn: Turn) -> Json:
    if turn.kind == "call":
        call = {"type": "tool_use", "id": turn.call_id, "name": "read", "input": _arguments(turn)}
        return {"role": "assistant", "content": [call]}
    if turn.kind == "result":
        result = {"type": "tool_result", "tool_use_id": turn.call_id, "content": turn.text}
        return {"role": "user", "content": [result]}
    return {"role": turn.kind, "content": [{"type": "text", "text": turn.text}]}


def _gemini_content(turn: Turn) -> Json:
    if turn.kind == "call":
        call = {"name": "read", "args": _arguments(turn)}
        return {"role": "model", "parts": [{"functionCall": call}]}
    if turn.kind == "result":
        result = {"name": "read", "response": {"output": turn.text}}
        return {"role": "user", "parts": [{"functionResponse": result}]}
    return {"role": "user" if turn.kind == "user" else "model", "parts": [{"text": turn.text}]}
