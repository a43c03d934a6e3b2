from __future__ import annotations

from collections.abc import Iterator

from streamhooks.relay.failures import uncheckable
from streamhooks.relay.request_adapter import (
    RequestAdapter,
    arguments_of,
    function_tool,
    simplest,
    text_of,
    with_text,
)
from streamhooks.types.messages import ImagePart, Part, TextPart, ToolCall, ToolResult, compact_json
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without
from streamhooks.wires.encoding import SAMPLING
from streamhooks.wires.openai_chat.encode import encode_tool

_ROLES = {"developer": "system", "function": "tool"}


class ChatRequestAdapter(RequestAdapter):
    settings = {name: (name,) for name in SAMPLING} | {
        "max_tokens": ("max_completion_tokens", "max_tokens")
    }
    needs_upstream = ("functions", "web_search_options")

    def refuse_uncheckable(self, body: Json) -> None:
        if body.get("n") not in (None, 1):
            raise uncheckable("n", "more than one choice")
        if body.get("audio") or "audio" in str(body.get("modalities")):
            raise uncheckable("audio", "speech")
        tools = body.get("tools") if isinstance(body.get("tools"), list) else None
        if any(isinstance(tool, dict) and tool.get("type") == "custom" for tool in tools or ()):
            raise uncheckable("tools", "a custom tool in chat completions")

    def wants_structure(self) -> bool:
        return self.body.get("response_format") not in (None, {"type": "text"})

    def entries(self) -> list[Json]:
        return list(self.body["messages"])

    def _read_entry(self, entry: Json) -> Iterator[tuple[str, Json, Part | None]]:
        role: str = _ROLES.get(entry["role"]) or entry["role"]
        content = entry.get("content")
        if role == "tool":
            call_id, name = entry.get("tool_call_id") or "", entry.get("name") or ""
            yield role, entry, ToolResult(call_id=call_id, name=name, output=text_of(content))
            return
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
        for block in [*blocks, *(entry.get("tool_calls") or ())] or [{}]:
            yield role, block, _read_block(block)

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        match part:
            case TextPart():
                return old | {"type": "text", "text": part.text}
            case ImagePart():
                image = old.get("image_url") if isinstance(old.get("image_url"), dict) else None
                return old | {
                    "type": "image_url",
                    "image_url": (image or {}) | {"url": part.to_url()},
                }
            case ToolCall():
                function = {"name": part.name, "arguments": compact_json(part.arguments)}
                return old | {"id": part.id, "type": "function", "function": function}
            case ToolResult():
                content = with_text(old.get("content"), part.text, "text")
                return (old or {"role": "tool", "tool_call_id": part.call_id}) | {
                    "content": content
                }
        return None

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        results = [block for block in blocks if "role" in block]
        calls = [block for block in blocks if "function" in block]
        content = [block for block in blocks if "role" not in block and "function" not in block]
        if not calls and not content:
            return results
        same_role = _ROLES.get(old.get("role", ""), old.get("role")) == role != "tool"
        entry: Json = (
            without(old, "tool_calls") if same_role else {"role": role.replace("tool", "user")}
        )
        entry["content"] = simplest(content) or None
        return [*results, entry | ({"tool_calls": calls} if calls else {})]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        return {
            "messages": [*([{"role": "system", "content": system}] if system else []), *entries]
        }

    def _read_tool(self, raw: Json) -> Tool | None:
        return function_tool(raw["function"], "parameters") if "function" in raw else None

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        new = encode_tool(tool)
        return old | new | {"function": old.get("function", {}) | new["function"]}


def _read_block(block: Json) -> Part | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return TextPart(text=text)
        case {"image_url": {"url": str(url)} | str(url)}:
            return ImagePart.from_url(url)
        case {"function": {"name": str(name)} as function}:
            if (arguments := arguments_of(function.get("arguments"))) is not None:
                return ToolCall(id=block.get("id") or "", name=name, arguments=arguments)
    return None
