"""Encodes a request for Cohere's chat API, whose messages are much like OpenAI's."""

from __future__ import annotations

from streamhooks.types.messages import Message, ReasoningPart
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Target
from streamhooks.wires.cohere.decode import NAME
from streamhooks.wires.encoding import SAMPLING, sampling_fields, wire_data_of, with_extra
from streamhooks.wires.openai_chat.encode import encode_messages, encode_tool

_SETTING_NAMES = {name: name for name in SAMPLING} | {
    "top_p": "p",
    "top_k": "k",
    "stop": "stop_sequences",
}


def encode(request: Request, target: Target) -> tuple[str, Json]:
    body = {
        "model": target.model,
        "messages": encode_messages(request, _assistant_entry),
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        **sampling_fields(request, NAME, **_SETTING_NAMES),
    }
    return "/chat", with_extra(body, request)


def _assistant_entry(message: Message) -> Json:
    (entry,) = message.to_dicts()
    entry["content"] = [
        {"type": "thinking", "thinking": part.text}
        for part in message.content
        if isinstance(part, ReasoningPart) and wire_data_of(part, NAME) is not None
    ]
    if message.text:
        entry["content"].append({"type": "text", "text": message.text})
    return entry
