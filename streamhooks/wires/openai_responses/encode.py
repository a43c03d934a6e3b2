from __future__ import annotations

import re

from streamhooks.errors import ConfigError
from streamhooks.types.messages import (
    ImagePart,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    ToolResult,
    compact_json,
)
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, Target, without, without_none
from streamhooks.wires.encoding import own_data, sampling, sendable_parts, system_text, with_extra
from streamhooks.wires.openai_responses.decode import NAME

_DOES_NOT_REASON = re.compile(r"gpt-[34]|chatgpt-")  # and may refuse to be asked for reasoning


def encode(request: Request, target: Target) -> tuple[str, Json]:
    if request.extra.get("background") and not target.streaming:
        raise ConfigError("a background response can be checked only as a stream")
    items: list[Json] = []
    for role, parts in sendable_parts(request, NAME):
        items += _output_items(parts) if role == "assistant" else _input_items(parts)
    body = {
        "model": target.model,
        "instructions": system_text(request),
        "input": items,
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        **sampling(
            request, NAME, max_tokens="max_output_tokens", temperature="temperature", top_p="top_p"
        ),
    }
    if not _DOES_NOT_REASON.match(target.model):
        body["include"] = ["reasoning.encrypted_content"]
    if "never_stores" in target.quirks:
        body |= {"store": False, "instructions": body["instructions"] or ""}
    return "/responses", with_extra(body, request)


def encode_tool(tool: Tool) -> Json:
    return {
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.parameters,
        "strict": False,  # strict mode refuses optional parameters
    }


def _input_items(parts: list[Part]) -> list[Json]:
    items: list[Json] = []
    content: list[Json] = []
    for part in parts:
        match part:
            case ToolResult():
                output = {"call_id": part.call_id, "output": part.text}
                items.append({"type": "function_call_output", **output})
            case TextPart():
                content.append({"type": "input_text", "text": part.text})
            case ImagePart():
                content.append(
                    {"type": "input_image", "image_url": part.to_url(), "detail": "auto"}
                )
    return [*items, {"type": "message", "role": "user", "content": content}] if content else items


def _output_items(parts: list[Part]) -> list[Json]:
    """The server refuses reasoning without the item that followed it, and the other way round."""
    items: list[Json] = []
    waiting: list[Json] = []  # reasoning that is sent only if an item with an id comes next
    sent: dict[object, Json] = {}
    for part in parts:
        own = own_data(part, NAME) or {}
        labels = own.get("item", {})
        match part:
            case ReasoningPart():
                waiting.append(_reasoning(part, own))
                continue
            case ToolResult() if not own.get("whole"):
                sent.get(part.call_id, {}).update(without(part.output, "sources"))
                continue
            case ImagePart():
                sent.get(own.get("call", ""), {})["result"] = part.data
                continue
        if "follows" in own and own["follows"] not in (*sent, *(r.get("id") for r in waiting)):
            labels = without(labels, "id")
        if item := _output_item(part, labels):
            batch = [*waiting, item] if "id" in item else [item]
            items += batch
            sent |= {each["id"]: each for each in batch if "id" in each}
        waiting = []
    return items


def _output_item(part: Part, labels: Json) -> Json | None:
    match part:
        case TextPart() if "id" in labels:
            text = {"type": "output_text", "text": part.text, "annotations": list(part.citations)}
            message = {"type": "message", "role": "assistant", "status": "completed"}
            return {**message, **labels, "content": [text]}
        case TextPart() if part.text:
            return {"type": "message", "role": "assistant", **labels, "content": part.text}
        case ToolCall(provider_executed=False):
            call = {
                "call_id": part.id,
                "name": part.name,
                "arguments": compact_json(part.arguments),
            }
            return {"type": "function_call", **labels, **call}
        case ToolCall() if "id" in labels and labels["type"] == "mcp_call":
            return {**labels, "arguments": compact_json(part.arguments)}
        case ToolCall() if "id" in labels:
            return {**labels, **part.arguments}
        case ToolResult():
            return dict(part.output)
    return None


def _reasoning(part: ReasoningPart, own: Json) -> Json:
    item: Json = {"type": "reasoning", **own["item"], "summary": []}
    start = 0
    for place, size in own["layout"]:
        kind = "summary_text" if place == "summary" else "reasoning_text"
        item.setdefault(place, []).append({"type": kind, "text": part.text[start : start + size]})
        start += size
    return without_none({**item, "encrypted_content": part.signature})
