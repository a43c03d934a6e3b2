"""Reads and rewrites a relayed request for Chat Completions.

The blocks of a message are its content parts and then its `tool_calls`. A tool's result is a
message of its own, so there the whole entry is the block.
"""

from __future__ import annotations

from collections.abc import Iterator

from streamhooks._util.fast_paths import fast_path
from streamhooks.relay.content import (
    arguments_as_text,
    call_from_text,
    is_plain_text,
    string_or_blocks,
    text_of,
    with_text,
)
from streamhooks.relay.failures import uncheckable
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.request_json import may_be_deep
from streamhooks.relay.request_reader import ReadBlock, tool_from_definition
from streamhooks.types.messages import ImagePart, Part, TextPart, ToolCall, ToolResult
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without
from streamhooks.wires.encoding import SAMPLING
from streamhooks.wires.openai_chat.encode import encode_tool

_OUR_ROLES = {"developer": "system", "function": "tool"}
_OLDER_CALL = "function_call"  # a message's field, and the mark of the block that stands for it


class ChatRequestAdapter(RequestAdapter):
    setting_names = {name: (name,) for name in SAMPLING} | {
        "max_tokens": ("max_completion_tokens", "max_tokens")
    }
    upstream_only_fields = ("functions", "web_search_options")

    def refuse_uncheckable(self, body: Json) -> None:
        if body.get("n") not in (None, 1):
            raise uncheckable("n", "more than one choice")
        if body.get("audio") or "audio" in str(body.get("modalities")):
            raise uncheckable("audio", "speech")
        tools = body.get("tools")
        if isinstance(tools, list) and any(_is_custom_tool(tool) for tool in tools):
            raise uncheckable("tools", "a custom tool in chat completions")

    def _history_entries(self) -> list[Json]:
        return list(self.body["messages"])

    @fast_path
    def _is_usual(self, entry: Json) -> bool | None:
        role, content = entry["role"], entry.get("content")
        if content is not None and not is_plain_text(content):
            return None
        if role == "tool":
            call_id, name = entry.get("tool_call_id"), entry.get("name", "")
            return (isinstance(call_id, str) and isinstance(name, str)) or None
        if role not in ("user", "assistant") or _OLDER_CALL in entry:
            return None
        return all(map(_is_usual_call, entry.get("tool_calls") or ())) or None

    def _read_entry(self, entry: Json) -> Iterator[ReadBlock]:
        role: str = _OUR_ROLES.get(entry["role"]) or entry["role"]
        content = entry.get("content")
        if role == "tool":
            call_id = entry.get("tool_call_id") or ""
            name = entry.get("name") or ""
            result = ToolResult(call_id=call_id, name=name, output=text_of(content))
            yield ReadBlock(role, entry, result)
            return
        if isinstance(content, str):
            content = [{"type": "text", "text": content}]
        blocks = [*(content or ()), *(entry.get("tool_calls") or ())]
        if entry.get(_OLDER_CALL):
            blocks.append({"function": entry[_OLDER_CALL], _OLDER_CALL: True})
        for block in blocks or [{}]:
            yield _read_block(role, block)

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        match part:
            case TextPart():
                return old | {"type": "text", "text": part.text}
            case ImagePart():
                old_image = old.get("image_url")
                image = old_image if isinstance(old_image, dict) else {}
                return old | {"type": "image_url", "image_url": image | {"url": part.to_url()}}
            case ToolCall():
                arguments = arguments_as_text(part, old.get("function", {}).get("arguments"))
                function = {"name": part.name, "arguments": arguments}
                return old | {"id": part.id, "type": "function", "function": function}
            case ToolResult():
                entry = old or {"role": "tool", "tool_call_id": part.call_id}
                return entry | {"content": with_text(old.get("content"), part.text, "text")}
        return None

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        results = [block for block in blocks if "role" in block]
        calls = [block for block in blocks if "function" in block]
        content = [block for block in blocks if "role" not in block and "function" not in block]
        if not calls and not content:
            return results
        old_role = old.get("role", "")
        entry: Json
        if role == "tool":  # what was added beside a result can only be said by the user
            entry = {"role": "user"}
        elif role == _OUR_ROLES.get(old_role, old_role):
            entry = without(old, "tool_calls", _OLDER_CALL)
        else:
            entry = {"role": role}
        entry["content"] = string_or_blocks(content, old.get("content")) or None
        for call in calls:
            if _OLDER_CALL in call:
                entry[_OLDER_CALL] = call["function"]
            else:
                entry.setdefault("tool_calls", []).append(call)
        return [*results, entry]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        if system:
            entries = [{"role": "system", "content": system}, *entries]
        return {"messages": entries}

    def _read_tool(self, raw: Json) -> Tool | None:
        return tool_from_definition(raw["function"], "parameters") if "function" in raw else None

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        new = encode_tool(tool)
        return old | new | {"function": old.get("function", {}) | new["function"]}


def _is_custom_tool(tool: object) -> bool:
    return isinstance(tool, dict) and tool.get("type") == "custom"


def _is_usual_call(block: Json) -> bool:
    match block:
        case {"id": str(), "function": {"name": str(), "arguments": str(arguments)}}:
            return not may_be_deep(arguments)
    return False


def _read_block(role: str, block: Json) -> ReadBlock:
    match block:
        case {"type": "text", "text": str(text)}:
            return ReadBlock(role, block, TextPart(text=text))
        case {"image_url": {"url": str(url)} | str(url)}:
            return ReadBlock(role, block, ImagePart.from_url(url))
        case {"function": {"name": str(name)} as function}:
            call, is_stand_in = call_from_text(
                block.get("id") or "", name, function.get("arguments")
            )
            return ReadBlock(role, block, call, is_stand_in)
    return ReadBlock(role, block, None)
