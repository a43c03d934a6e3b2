from __future__ import annotations

from urllib.parse import quote

from streamhooks.messages import ImagePart, Part, ReasoningPart, TextPart, ToolCall, ToolResult
from streamhooks.request import Request
from streamhooks.tools import Tool
from streamhooks.wires.bedrock.decode import NAME
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    image_data,
    own_data,
    sampling,
    system_text,
    turns,
    with_extra,
)


def encode(request: Request, target: Target) -> tuple[str, Json]:
    system = system_text(request)
    settings = sampling(
        request,
        NAME,
        max_tokens="maxTokens",
        temperature="temperature",
        top_p="topP",
        stop="stopSequences",
    )
    body = {
        "system": [{"text": system}] if system else None,
        "messages": [
            {"role": role, "content": blocks} for role, blocks in turns(request, NAME, _block)
        ],
        "toolConfig": {"tools": list(map(_tool, request.tools))} if request.tools else None,
        "inferenceConfig": settings or None,
    }
    method = "converse-stream" if target.streaming else "converse"
    return f"/model/{quote(target.model, safe='')}/{method}", with_extra(body, request)


def _tool(tool: Tool) -> Json:
    spec = {"name": tool.name, "inputSchema": {"json": tool.parameters}}
    return {"toolSpec": without_none({**spec, "description": tool.description or None})}


def _block(part: Part) -> Json | None:
    own = own_data(part, NAME) or {}
    match part:
        case TextPart() if part.text.strip():  # a blank block is refused
            return {"text": part.text}
        case ReasoningPart() if own.get("redacted"):
            return {"reasoningContent": {"redactedContent": part.signature}}
        case ReasoningPart() if part.signature:
            thought = {"text": part.text, "signature": part.signature}
            return {"reasoningContent": {"reasoningText": thought}}
        case ImagePart():
            source = {"bytes": image_data(part, NAME)}
            return {"image": {"format": part.media_type.removeprefix("image/"), "source": source}}
        case ToolCall():
            call = {"toolUseId": part.id, "name": part.name, "input": part.arguments}
            kind = "server_tool_use" if part.provider_executed else None
            return {"toolUse": without_none({**call, "type": kind})}
        case ToolResult(provider_executed=True):
            return {"toolResult": {**own, "content": part.output}}
        case ToolResult():
            content = (
                [{"text": part.text}] if part.text.strip() else [{"json": {"output": part.text}}]
            )
            status = "error" if part.is_error else "success"
            return {"toolResult": {"toolUseId": part.call_id, "content": content, "status": status}}
    return None
