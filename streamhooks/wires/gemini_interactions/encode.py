"""Encodes a request for Google's Interactions.

The history is a flat list of steps. Where the server's stored copy of the last reply is still
right, the request names that interaction and holds only what has come since.
"""

from __future__ import annotations

from collections.abc import Sequence

from streamhooks.types.messages import (
    ImagePart,
    Message,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    ToolResult,
)
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    Role,
    sampling_fields,
    sendable_parts,
    system_text,
    wire_data_of,
    with_extra,
)
from streamhooks.wires.gemini_interactions.decode import NAME, history_digest


def encode(request: Request, target: Target) -> tuple[str, Json]:
    messages = list(sendable_parts(request, NAME))
    previous_id = None
    if request.extra.get("store") is not False:
        previous_id = _stored_interaction_id(request.messages)
    if previous_id:
        messages = _after_last_reply(messages)
    tools = [
        {
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.parameters,
        }
        for tool in request.tools
    ]
    settings = sampling_fields(
        request,
        NAME,
        max_tokens="max_output_tokens",
        temperature="temperature",
        top_p="top_p",
        seed="seed",
        stop="stop_sequences",
    )
    body = {
        "model": target.model,
        "system_instruction": system_text(request),
        "previous_interaction_id": previous_id,
        "input": [step for role, parts in messages for step in _steps(role, parts)],
        "stream": target.streaming,
        "tools": tools or None,
        "generation_config": settings or None,
    }
    path = "/interactions?alt=sse" if target.streaming else "/interactions"
    return path, with_extra(body, request)


def _stored_interaction_id(history: Sequence[Message]) -> str | None:
    """Name the interaction whose calls are being answered, if the server's copy equals ours.

    The copies differ after a correction, a redaction, or any change to the earlier messages.
    """
    replies = [number for number, message in enumerate(history) if message.role == "assistant"]
    if not replies or replies[-1] == len(history) - 1:
        return None
    last_reply = replies[-1]
    wire_data = [wire_data_of(part, NAME) or {} for part in history[last_reply].content]
    stored: Json = next((data["stored"] for data in wire_data if "stored" in data), {})
    # An edited part has lost its wire data, and a dropped one leaves a gap in the indexes.
    if {data.get("index") for data in wire_data} != set(range(stored.get("steps", 0))):
        return None
    if stored.get("asked") != history_digest(history[:last_reply]):
        return None
    return stored.get("id")


def _after_last_reply(messages: list[tuple[Role, list[Part]]]) -> list[tuple[Role, list[Part]]]:
    start = len(messages)
    while start > 0 and messages[start - 1][0] == "user":
        start -= 1
    return messages[start:]


def _steps(role: Role, parts: list[Part]) -> list[Json]:
    """Neighbouring text and images share a step. Any other part is a step of its own."""
    steps: list[Json] = []
    kind = "model_output" if role == "assistant" else "user_input"
    for part in parts:
        if not isinstance(part, TextPart | ImagePart):
            steps.append(without_none(_step(part)))
        elif isinstance(part, ImagePart) or part.text:
            if not steps or steps[-1]["type"] != kind:
                steps.append({"type": kind, "content": []})
            steps[-1]["content"].append(_content(part))
    return steps


def _content(part: TextPart | ImagePart) -> Json:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    image = {"type": "image", "mime_type": part.media_type, "data": part.data, "uri": part.url}
    return without_none(image)


def _step(part: ReasoningPart | ToolCall | ToolResult) -> Json:
    step = (wire_data_of(part, NAME) or {}).get("step", {})
    if isinstance(part, ReasoningPart):
        summary = [{"type": "text", "text": part.text}] if part.text else None
        return {"type": "thought", "signature": part.signature, "summary": summary}
    if isinstance(part, ToolCall):
        if part.provider_executed:
            return {**step, "arguments": part.arguments or None}
        call = {"id": part.id, "name": part.name, "arguments": part.arguments}
        return {"type": "function_call", **step, **call}
    if part.provider_executed:
        return {**step, "result": part.output}
    result = {"call_id": part.call_id, "name": part.name, "result": part.text}
    return {"type": "function_result", **result, "is_error": part.is_error or None}
