"""Encodes a request for Bedrock's Converse."""

from __future__ import annotations

import re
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
from streamhooks.wires.bedrock.decode import NAME
from streamhooks.wires.claude import may_bind_thinking
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    alternating_turns,
    image_data,
    sampling_fields,
    system_text,
    wire_data_of,
    with_extra,
    without_stale_reasoning,
)

_RETIRED_TOOL_DESCRIPTION = "No longer available. Do not call it."
# Models of makers other than Anthropic and Amazon, whose tool results get no `status`.
_TAKES_NO_STATUS = re.compile(r"(?!.*(?:anthropic|amazon)\.).*\.")


def encode(request: Request, target: Target) -> tuple[str, Json]:
    if may_bind_thinking(target.model):
        request = without_stale_reasoning(request)
    system = system_text(request)
    settings = sampling_fields(
        request,
        NAME,
        max_tokens="maxTokens",
        temperature="temperature",
        top_p="topP",
        stop="stopSequences",
    )
    tools = request.tools or _retired_tools(request)
    encode_part = partial(_encode_part, with_status=not _TAKES_NO_STATUS.match(target.model))
    body = {
        "system": [{"text": system}] if system else None,
        "messages": [
            {"role": role, "content": blocks}
            for role, blocks in alternating_turns(request, NAME, encode_part, thinking_first=True)
        ],
        "toolConfig": {"tools": [_encode_tool(tool) for tool in tools]} if tools else None,
        "inferenceConfig": settings or None,
    }
    method = "converse-stream" if target.streaming else "converse"
    return f"/model/{quote(target.model, safe='')}/{method}", with_extra(body, request)


def _retired_tools(request: Request) -> list[Tool]:
    """Declare the tools that the history has called: without any tools, its calls are refused."""
    names = dict.fromkeys(call.name for message in request.messages for call in message.tool_calls)
    return [Tool(name=name, description=_RETIRED_TOOL_DESCRIPTION) for name in names]


def _encode_tool(tool: Tool) -> Json:
    spec = {"name": tool.name, "inputSchema": {"json": tool.parameters}}
    return {"toolSpec": without_none({**spec, "description": tool.description or None})}


def _encode_part(part: Part, *, with_status: bool) -> Json | None:
    wire_data = wire_data_of(part, NAME) or {}
    match part:
        case TextPart() if part.text.strip():  # a blank block is refused
            return {"text": part.text}
        case ReasoningPart() if wire_data.get("redacted"):
            return {"reasoningContent": {"redactedContent": part.signature}}
        case ReasoningPart() if part.signature:
            reasoning = {"text": part.text, "signature": part.signature}
            return {"reasoningContent": {"reasoningText": reasoning}}
        case ImagePart():
            source = {"bytes": image_data(part, NAME)}
            return {"image": {"format": part.media_type.removeprefix("image/"), "source": source}}
        case ToolCall():
            call = {"toolUseId": part.id, "name": part.name, "input": part.arguments}
            kind = "server_tool_use" if part.provider_executed else None
            return {"toolUse": without_none({**call, "type": kind})}
        case ToolResult(provider_executed=True):
            return {"toolResult": {**wire_data, "content": part.output}}
        case ToolResult():
            return {"toolResult": _tool_result(part, with_status=with_status)}
    return None


def _tool_result(part: ToolResult, *, with_status: bool) -> Json:
    result: Json = {"toolUseId": part.call_id}
    if part.text.strip():
        result["content"] = [{"text": part.text}]
    else:  # a blank block of text is refused
        result["content"] = [{"json": {"output": part.text}}]
    if with_status:
        result["status"] = "error" if part.is_error else "success"
    return result
