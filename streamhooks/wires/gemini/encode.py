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
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    own_data,
    refuse_several,
    sampling,
    system_text,
    turns,
    with_extra,
)
from streamhooks.wires.gemini.decode import NAME

# Gemini 3 refuses an unsigned call, and takes this word for one that it did not write.
_NOT_FROM_GEMINI = "skip_thought_signature_validator"


def encode(request: Request, target: Target) -> tuple[str, Json]:
    encode_part = partial(_part, ids="no_call_ids" not in target.quirks)
    system = system_text(request)
    functions = [
        {
            "name": tool.name,
            "description": tool.description,
            "parametersJsonSchema": tool.parameters,
        }
        for tool in request.tools
    ]
    body: Json = {
        "systemInstruction": {"parts": [{"text": system}]} if system else None,
        "contents": [
            {"role": "model" if role == "assistant" else role, "parts": parts}
            for role, parts in turns(request, NAME, encode_part)
        ],
        "tools": [{"functionDeclarations": functions}] if functions else None,
        "generationConfig": sampling(
            request,
            NAME,
            max_tokens="maxOutputTokens",
            temperature="temperature",
            top_p="topP",
            top_k="topK",
            presence_penalty="presencePenalty",
            frequency_penalty="frequencyPenalty",
            seed="seed",
            stop="stopSequences",
        ),
    }
    body = with_extra(body, request)
    refuse_several(body.get("generationConfig", {}).get("candidateCount"), "candidateCount")
    resource = target.model if "/" in target.model else f"models/{target.model}"
    method = "streamGenerateContent?alt=sse" if target.streaming else "generateContent"
    return f"/{quote(resource, safe='/@')}:{method}", body


def _part(part: Part, *, ids: bool) -> Json | None:
    own = own_data(part, NAME) or {}
    signature = part.signature if isinstance(part, ReasoningPart) else own.get("signature")
    fields: Json
    match part:
        case TextPart() if part.text or signature:
            fields = {"text": part.text}
        case ReasoningPart():
            fields = {"text": part.text, "thought": True}
        case ImagePart(url=None):
            blob = {"mimeType": part.media_type, "data": part.data}
            fields = {"inlineData": blob, "thought": own.get("thought")}
        case ImagePart():
            fields = {"fileData": {"mimeType": part.media_type, "fileUri": part.url}}
        case ToolCall(provider_executed=True):
            fields = {own["key"]: part.arguments}
        case ToolResult(provider_executed=True):
            fields = {own["key"]: part.output}
        case ToolCall():
            call = {"id": part.id if ids else None, "name": part.name, "args": part.arguments}
            fields = {"functionCall": without_none(call)}
            signature = _NOT_FROM_GEMINI if own_data(part, NAME) is None else signature
        case ToolResult():
            response = {"error" if part.is_error else "output": part.output}
            result = {"id": part.call_id if ids else None, "name": part.name, "response": response}
            fields = {"functionResponse": without_none(result)}
        case _:
            return None
    return without_none({**fields, "thoughtSignature": signature})
