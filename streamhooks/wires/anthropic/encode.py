from __future__ import annotations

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
from streamhooks.wires.anthropic.decode import NAME
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import own_data, sampling, system_text, turns, with_extra

DEFAULT_MAX_TOKENS = 8192  # the API has no default of its own


def encode(request: Request, target: Target) -> tuple[str, Json]:
    body = {
        "model": target.model,
        "system": system_text(request),
        "messages": [
            {"role": role, "content": blocks}
            for role, blocks in turns(request, NAME, encode_part, thinking_first=True)
        ],
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        "max_tokens": DEFAULT_MAX_TOKENS,
        **sampling(
            request,
            NAME,
            max_tokens="max_tokens",
            temperature="temperature",
            top_p="top_p",
            top_k="top_k",
            stop="stop_sequences",
        ),
    }
    return "/messages", with_extra(body, request)


def encode_tool(tool: Tool) -> Json:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}


def encode_part(part: Part) -> Json | None:
    own = own_data(part, NAME)
    match part:
        case TextPart() if part.text.strip():  # a blank block is refused
            citations = list(part.citations) if own is not None and part.citations else None
            return without_none({"type": "text", "text": part.text, "citations": citations})
        case ReasoningPart() if own and own.get("redacted"):
            return {"type": "redacted_thinking", "data": part.signature}
        case ReasoningPart() if part.signature:
            return {"type": "thinking", "thinking": part.text, "signature": part.signature}
        case ImagePart(url=None):
            source = {"type": "base64", "media_type": part.media_type, "data": part.data}
            return {"type": "image", "source": source}
        case ImagePart():
            return {"type": "image", "source": {"type": "url", "url": part.url}}
        case ToolCall():
            call = {"id": part.id, "name": part.name, "input": part.arguments}
            return {"type": "tool_use", **(own or {}), **call}
        case ToolResult(provider_executed=True):
            return without_none({**(own or {}), "content": part.output})
        case ToolResult():
            result = {"tool_use_id": part.call_id, "content": part.text, "is_error": part.is_error}
            return {"type": "tool_result", **result}
    return None
