"""Encodes a request for OpenAI's Responses.

The history is a flat list of items. The assistant's are rebuilt from their parts and from what the
decoder kept with each: the item's *labels*, such as its id, and the reasoning that it followed.
"""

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
from streamhooks.wires.encoding import (
    sampling_fields,
    sendable_parts,
    system_text,
    wire_data_of,
    with_extra,
)
from streamhooks.wires.openai_responses.decode import NAME, custom_tool_names

_DOES_NOT_REASON = re.compile(r"gpt-[34]|chatgpt-")  # and may refuse to be asked for reasoning


def encode(request: Request, target: Target) -> tuple[str, Json]:
    if request.extra.get("background") and not target.streaming:
        raise ConfigError("a background response can be checked only as a stream")
    custom_names = custom_tool_names(request)
    # A `Tool` with the name of a custom tool only supplies its handler.
    functions = [tool for tool in request.tools if tool.name not in custom_names]
    body = {
        "model": target.model,
        "instructions": system_text(request),
        "input": _input_items(request, custom_names),
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in functions] or None,
        **sampling_fields(
            request, NAME, max_tokens="max_output_tokens", temperature="temperature", top_p="top_p"
        ),
    }
    if not (_DOES_NOT_REASON.match(target.model) or "sonar" in target.quirks):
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


def _input_items(request: Request, custom_names: set[str]) -> list[Json]:
    items: list[Json] = []
    call_types: dict[str, str] = {}  # by call id, since an output's type must match its call's
    for role, parts in sendable_parts(request, NAME):
        if role == "assistant":
            new_items = _assistant_items(parts)
            call_types |= {item["call_id"]: item["type"] for item in new_items if "call_id" in item}
            items += new_items
        else:
            items += _user_items(parts, call_types, custom_names)
    return items


def _user_items(
    parts: list[Part], call_types: dict[str, str], custom_names: set[str]
) -> list[Json]:
    items: list[Json] = []
    content: list[Json] = []
    for part in parts:
        match part:
            case ToolResult():
                output = {"call_id": part.call_id, "output": part.text}
                # After `previous_response_id` the call is not in the history, so its name decides.
                by_name = "custom_tool_call" if part.name in custom_names else "function_call"
                call_type = call_types.get(part.call_id, by_name)
                items.append({"type": f"{call_type}_output", **output})
            case TextPart():
                content.append({"type": "input_text", "text": part.text})
            case ImagePart():
                content.append(
                    {"type": "input_image", "image_url": part.to_url(), "detail": "auto"}
                )
    if content:
        items.append({"type": "message", "role": "user", "content": content})
    return items


def _assistant_items(parts: list[Part]) -> list[Json]:
    """Rebuild the items of one reply.

    The server refuses reasoning without the item that followed it, and the other way round. So
    reasoning is sent only before an item with an id, and an item whose reasoning is gone loses
    its id.
    """
    items: list[Json] = []
    items_by_id: dict[object, Json] = {}
    pending_reasoning: list[Json] = []
    for part in parts:
        wire_data = wire_data_of(part, NAME) or {}
        if isinstance(part, ReasoningPart):
            pending_reasoning.append(_reasoning_item(part, wire_data))
            continue
        if _merge_into_call(part, wire_data, items_by_id):
            continue

        labels = wire_data.get("item", {})
        known_ids = [*items_by_id, *(reasoning.get("id") for reasoning in pending_reasoning)]
        if "follows" in wire_data and wire_data["follows"] not in known_ids:
            labels = without(labels, "id")
        if item := _assistant_item(part, labels):
            new_items = [*pending_reasoning, item] if "id" in item else [item]
            items += new_items
            items_by_id |= {new["id"]: new for new in new_items if "id" in new}
        pending_reasoning = []
    return items


def _merge_into_call(part: Part, wire_data: Json, items_by_id: dict[object, Json]) -> bool:
    """Put a hosted tool's output back into the item of its call, and say if `part` was such.

    If the call is not being sent, its output is dropped.
    """
    if isinstance(part, ToolResult) and not wire_data.get("whole"):
        call = items_by_id.get(part.call_id, {})
        call.update(without(part.output, "sources"))
        return True
    if isinstance(part, ImagePart):
        call = items_by_id.get(wire_data.get("call", ""), {})
        call["result"] = part.data
        return True
    return False


def _assistant_item(part: Part, labels: Json) -> Json | None:
    match part:
        case TextPart() if "id" in labels:
            text = {"type": "output_text", "text": part.text, "annotations": list(part.citations)}
            message = {"type": "message", "role": "assistant", "status": "completed"}
            return {**message, **labels, "content": [text]}
        case TextPart() if part.text:
            return {"type": "message", "role": "assistant", **labels, "content": part.text}
        case ToolCall() if labels.get("type") == "custom_tool_call":
            text_input = part.arguments.get("input", "")
            return {**labels, "call_id": part.id, "name": part.name, "input": text_input}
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


def _reasoning_item(part: ReasoningPart, wire_data: Json) -> Json:
    """Cut the text up again into the summary and content parts that it arrived in."""
    item: Json = {"type": "reasoning", **wire_data["item"], "summary": []}
    start = 0
    for section, size in wire_data["layout"]:
        kind = "summary_text" if section == "summary" else "reasoning_text"
        item.setdefault(section, []).append({"type": kind, "text": part.text[start : start + size]})
        start += size
    return without_none({**item, "encrypted_content": part.signature})
