from __future__ import annotations

from collections.abc import Sequence
from itertools import takewhile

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
    own_data,
    sampling,
    sendable_parts,
    system_text,
    with_extra,
)
from streamhooks.wires.gemini_interactions.decode import NAME, history_digest


def encode(request: Request, target: Target) -> tuple[str, Json]:
    messages = list(sendable_parts(request, NAME))
    previous = None if request.extra.get("store") is False else _stored_as(request.messages)
    if previous:
        messages = list(takewhile(lambda turn: turn[0] == "user", messages[::-1]))[::-1]
    tools = [
        {
            "type": "function",
            "name": t.name,
            "description": t.description,
            "parameters": t.parameters,
        }
        for t in request.tools
    ]
    settings = sampling(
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
        "previous_interaction_id": previous,
        "input": [step for role, parts in messages for step in _steps(role, parts)],
        "stream": target.streaming,
        "tools": tools or None,
        "generation_config": settings or None,
    }
    return "/interactions" + "?alt=sse" * target.streaming, with_extra(body, request)


def _stored_as(history: Sequence[Message]) -> str | None:
    """The interaction whose calls are being answered, if the server's copy of it equals ours.

    It differs after a correction, a redaction, or any change to the earlier messages.
    """
    replies = [number for number, message in enumerate(history) if message.role == "assistant"]
    if not replies or replies[-1] == len(history) - 1:
        return None
    notes = [own_data(part, NAME) or {} for part in history[replies[-1]].content]
    stored: Json = next((note["stored"] for note in notes if "stored" in note), {})
    # An edited part has lost its note, and a dropped one leaves a gap.
    whole = {note.get("index") for note in notes} == set(range(stored.get("steps", 0)))
    return (
        stored.get("id")
        if whole and stored.get("asked") == history_digest(history[: replies[-1]])
        else None
    )


def _steps(role: Role, parts: list[Part]) -> list[Json]:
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
    step = (own_data(part, NAME) or {}).get("step", {})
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
