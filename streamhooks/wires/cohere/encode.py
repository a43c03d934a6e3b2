from __future__ import annotations

from streamhooks.types.messages import Message, ReasoningPart
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Target
from streamhooks.wires.cohere.decode import NAME
from streamhooks.wires.encoding import SAMPLING, own_data, sampling, with_extra
from streamhooks.wires.openai_chat.encode import encode_messages, encode_tool

_SETTINGS = {name: name for name in SAMPLING} | {
    "top_p": "p",
    "top_k": "k",
    "stop": "stop_sequences",
}


def encode(request: Request, target: Target) -> tuple[str, Json]:
    body = {
        "model": target.model,
        "messages": encode_messages(request, _assistant),
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        **sampling(request, NAME, **_SETTINGS),
    }
    return "/chat", with_extra(body, request)


def _assistant(message: Message) -> Json:
    (entry,) = message.to_dicts()
    entry["content"] = [
        {"type": "thinking", "thinking": part.text}
        for part in message.content
        if isinstance(part, ReasoningPart) and own_data(part, NAME) is not None
    ]
    if message.text:
        entry["content"].append({"type": "text", "text": message.text})
    return entry
