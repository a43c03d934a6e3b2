"""Encodes a request for Ollama's chat API."""

from __future__ import annotations

from streamhooks.types.messages import ImagePart, Message
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Target
from streamhooks.wires.encoding import (
    SAMPLING,
    image_data,
    sampling_fields,
    sendable_parts,
    system_text,
    with_extra,
)
from streamhooks.wires.ollama.decode import NAME
from streamhooks.wires.openai_chat.encode import encode_tool

_OPTION_NAMES = {name: name for name in SAMPLING} | {"max_tokens": "num_predict"}


def encode(request: Request, target: Target) -> tuple[str, Json]:
    system = system_text(request)
    messages: list[Json] = [{"role": "system", "content": system}] if system else []
    for role, parts in sendable_parts(request, NAME):
        messages += _entries(Message(role=role, content=tuple(parts)))
    body = {
        "model": target.model,
        "messages": messages,
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        "options": sampling_fields(request, NAME, **_OPTION_NAMES) or None,
    }
    return "/api/chat", with_extra(body, request)


def _entries(message: Message) -> list[Json]:
    """Each tool result is an entry of its own, and the rest of the message is one more."""
    results = [
        {"role": "tool", "tool_name": result.name, "content": result.text}
        for result in message.tool_results
    ]
    if len(results) == len(message.content):
        return results
    optional = {
        "thinking": message.reasoning,
        "images": [
            image_data(part, NAME) for part in message.content if isinstance(part, ImagePart)
        ],
        "tool_calls": [
            {"function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ],
    }
    present = {key: value for key, value in optional.items() if value}
    return [*results, {"role": message.role, "content": message.text, **present}]
