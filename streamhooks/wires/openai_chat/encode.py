"""Encodes a request for Chat Completions."""

from __future__ import annotations

from collections.abc import Callable

from streamhooks.types.messages import Message, ReasoningPart
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    SAMPLING,
    require_single_reply,
    sampling_fields,
    wire_data_of,
    with_extra,
)
from streamhooks.wires.openai_chat.decode import NAME


def encode(request: Request, target: Target) -> tuple[str, Json]:
    require_single_reply(request.extra.get("n"), "n")
    quirks = target.quirks
    body = {
        "model": target.model,
        "messages": encode_messages(request, _assistant_entry),
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        **sampling_fields(request, NAME, **_setting_names(quirks)),
    }
    if target.streaming and "no_stream_options" not in quirks:
        body["stream_options"] = {"include_usage": True}
    return "/chat/completions", with_extra(body, request)


def _setting_names(quirks: frozenset[str]) -> dict[str, str]:
    names = {name: name for name in SAMPLING}
    # OpenAI's reasoning models refuse the old name, and many other servers know no other.
    if "max_completion_tokens" in quirks:
        names["max_tokens"] = "max_completion_tokens"
    if "random_seed" in quirks:
        names["seed"] = "random_seed"
    return names


def encode_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def encode_messages(request: Request, encode_assistant: Callable[[Message], Json]) -> list[Json]:
    """Encode the history. Wires of this shape differ only in how they write the assistant."""
    entries = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        if message.role != "assistant":
            entries += message.to_dicts()
        elif message.text or message.tool_calls:  # an empty turn is refused
            entries.append(encode_assistant(message))
    return entries


def _assistant_entry(message: Message) -> Json:
    """Encode the assistant's turn, with its reasoning in the field that it arrived in."""
    (entry,) = message.to_dicts()
    for call, encoded in zip(message.tool_calls, entry.get("tool_calls", ()), strict=True):
        encoded.update(wire_data_of(call, NAME) or {})
    thinking = []
    for part in message.content:
        wire_data = wire_data_of(part, NAME)
        if not isinstance(part, ReasoningPart) or not wire_data:
            continue
        field = wire_data["field"]
        if field == "content":
            thinking.append({"type": "text", "text": part.text})
        elif field == "reasoning_details":
            entry.setdefault(field, []).append(_reasoning_detail(part, wire_data["detail"]))
        else:
            entry[field] = entry.get(field, "") + part.text
    if thinking:
        entry["content"] = [{"type": "thinking", "thinking": thinking}]
        if message.text:
            entry["content"].append({"type": "text", "text": message.text})
    return entry


def _reasoning_detail(part: ReasoningPart, detail: Json) -> Json:
    field = "summary" if detail.get("type") == "reasoning.summary" else "text"
    text = None if "data" in detail else part.text  # an encrypted detail has no text
    return {**detail, **without_none({field: text, "signature": part.signature})}
