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
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import (
    image_data,
    own_data,
    sampling,
    system_text,
    turns,
    with_extra,
)

_RETIRED = "No longer available. Do not call it."
_TAKES_NO_STATUS = re.compile(r"(?!.*(?:anthropic|amazon)\.).*\.")  # a model of any other maker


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
    # Calls in the history are refused unless some tools are declared.
    called = dict.fromkeys(call.name for message in request.messages for call in message.tool_calls)
    tools = request.tools or [Tool(name=name, description=_RETIRED) for name in called]
    encode_part = partial(_block, status=not _TAKES_NO_STATUS.match(target.model))
    body = {
        "system": [{"text": system}] if system else None,
        "messages": [
            {"role": role, "content": blocks}
            for role, blocks in turns(request, NAME, encode_part, thinking_first=True)
        ],
        "toolConfig": {"tools": list(map(_tool, tools))} if tools else None,
        "inferenceConfig": settings or None,
    }
    method = "converse-stream" if target.streaming else "converse"
    return f"/model/{quote(target.model, safe='')}/{method}", with_extra(body, request)


def _tool(tool: Tool) -> Json:
    spec = {"name": tool.name, "inputSchema": {"json": tool.parameters}}
    return {"toolSpec": without_none({**spec, "description": tool.description or None})}


def _block(part: Part, *, status: bool) -> Json | None:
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
            outcome = {"status": "error" if part.is_error else "success"} if status else {}
            return {"toolResult": {"toolUseId": part.call_id, "content": content, **outcome}}
    return None
