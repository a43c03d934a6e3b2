"""Encodes a request for Gemini's generateContent."""

from __future__ import annotations

from functools import partial
from urllib.parse import quote

from streamhooks.types.messages import (
    ImagePart,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    ToolResult,
)
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    alternating_turns,
    require_single_reply,
    sampling_fields,
    system_text,
    wire_data_of,
    with_extra,
)
from streamhooks.wires.gemini.decode import NAME

# Gemini 3 refuses an unsigned call, and takes this word for one that it did not write.
_PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"

SETTING_NAMES = {
    "max_tokens": "maxOutputTokens",
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "seed": "seed",
    "stop": "stopSequences",
}


def encode(request: Request, target: Target) -> tuple[str, Json]:
    encode_one = partial(encode_part, with_call_ids="no_call_ids" not in target.quirks)
    system = system_text(request)
    functions = [encode_tool(tool) for tool in request.tools]
    body: Json = {
        "systemInstruction": {"parts": [{"text": system}]} if system else None,
        "contents": [
            {"role": "model" if role == "assistant" else role, "parts": parts}
            for role, parts in alternating_turns(request, NAME, encode_one)
        ],
        "tools": [{"functionDeclarations": functions}] if functions else None,
        "generationConfig": sampling_fields(request, NAME, **SETTING_NAMES),
    }
    body = with_extra(body, request)
    require_single_reply(body.get("generationConfig", {}).get("candidateCount"), "candidateCount")
    resource = target.model if "/" in target.model else f"models/{target.model}"
    method = "streamGenerateContent?alt=sse" if target.streaming else "generateContent"
    return f"/{quote(resource, safe='/@')}:{method}", body


def encode_tool(tool: Tool) -> Json:
    return {
        "name": tool.name,
        "description": tool.description,
        "parametersJsonSchema": tool.parameters,
    }


def encode_part(part: Part, *, with_call_ids: bool) -> Json | None:
    wire_data = wire_data_of(part, NAME) or {}
    fields = _part_fields(part, wire_data, with_call_ids=with_call_ids)
    if fields is None:
        return None
    return without_none({**fields, "thoughtSignature": _signature(part)})


def _part_fields(part: Part, wire_data: Json, *, with_call_ids: bool) -> Json | None:
    match part:
        case TextPart() if part.text or wire_data.get("signature"):
            return {"text": part.text}
        case ReasoningPart():
            return {"text": part.text, "thought": True}
        case ImagePart(url=None):
            blob = {"mimeType": part.media_type, "data": part.data}
            return {"inlineData": blob, "thought": wire_data.get("thought")}
        case ImagePart():
            return {"fileData": {"mimeType": part.media_type, "fileUri": part.url}}
        case ToolCall(provider_executed=True):
            return {wire_data["key"]: part.arguments}
        case ToolResult(provider_executed=True):
            return {wire_data["key"]: part.output}
        case ToolCall():
            call_id = part.id if with_call_ids else None
            call = {"id": call_id, "name": part.name, "args": part.arguments}
            return {"functionCall": without_none(call)}
        case ToolResult():
            call_id = part.call_id if with_call_ids else None
            response = {"error" if part.is_error else "output": part.output}
            result = {"id": call_id, "name": part.name, "response": response}
            return {"functionResponse": without_none(result)}
    return None


def _signature(part: Part) -> str | None:
    if isinstance(part, ReasoningPart):
        return part.signature
    wire_data = wire_data_of(part, NAME)
    if wire_data is not None:
        return wire_data.get("signature")
    return _PLACEHOLDER_SIGNATURE if isinstance(part, ToolCall) else None
