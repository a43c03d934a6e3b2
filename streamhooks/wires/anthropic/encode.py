"""Encodes a request for Anthropic's Messages."""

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
from streamhooks.wires.claude import may_bind_thinking
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    alternating_turns,
    sampling_fields,
    system_text,
    wire_data_of,
    with_extra,
    without_stale_reasoning,
)

DEFAULT_MAX_TOKENS = 8192  # the API has no default of its own


def encode(request: Request, target: Target) -> tuple[str, Json]:
    if may_bind_thinking(target.model):
        request = without_stale_reasoning(request)
    body = {
        "model": target.model,
        "system": system_text(request),
        "messages": [
            {"role": role, "content": blocks}
            for role, blocks in alternating_turns(request, NAME, encode_part, thinking_first=True)
        ],
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        "max_tokens": DEFAULT_MAX_TOKENS,
        **sampling_fields(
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
    """Return the content block for a part, or `None` if the API would refuse it."""
    wire_data = wire_data_of(part, NAME)
    match part:
        case TextPart() if part.text.strip():  # a blank block is refused
            block: Json = {"type": "text", "text": part.text}
            if part.citations and wire_data is not None:  # another wire's have another shape
                block["citations"] = list(part.citations)
            return block
        case ReasoningPart() if wire_data and wire_data.get("redacted"):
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
            return {"type": "tool_use", **(wire_data or {}), **call}
        case ToolResult(provider_executed=True):
            return without_none({**(wire_data or {}), "content": part.output})
        case ToolResult():
            result = {"tool_use_id": part.call_id, "content": part.text, "is_error": part.is_error}
            return {"type": "tool_result", **result}
    return None
