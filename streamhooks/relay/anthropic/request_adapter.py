from __future__ import annotations

from collections.abc import Iterator

from streamhooks.relay.request_adapter import (
    UNSIGNED,
    RequestAdapter,
    function_tool,
    simplest,
    text_of,
    with_text,
)
from streamhooks.types.messages import (
    ImagePart,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    ToolResult,
)
from streamhooks.types.tools import Tool
from streamhooks.wires.anthropic.decode import NAME
from streamhooks.wires.anthropic.encode import encode_part, encode_tool
from streamhooks.wires.codec import Json, without

_TOP = "top_level_system"  # marks the entry that stands for the body's `system`


class AnthropicRequestAdapter(RequestAdapter):
    settings = {name: (name,) for name in ("max_tokens", "temperature", "top_p", "top_k")} | {
        "stop": ("stop_sequences",)
    }
    needs_upstream = ("mcp_servers", "container")

    def refuse_uncheckable(self, body: Json) -> None:
        """All that this API can reply with is checked."""

    def wants_structure(self) -> bool:
        config = self.body.get("output_config")
        wanted = isinstance(config, dict) and config.get("format")
        return bool(wanted or self.body.get("output_format"))

    def _system(self) -> str | None:
        return system if isinstance(system := self.body.get("system"), str) else None

    def entries(self) -> list[Json]:
        system = self.body.get("system")
        is_list = system and isinstance(system, list)
        first = [{"role": "system", "content": system, _TOP: True}] if is_list else []
        return [*first, *self.body["messages"]]

    def _without_unsigned(self, entries: list[Json]) -> list[Json]:
        kept = []
        for entry in entries:
            if isinstance(content := entry["content"], list) and content:
                signed = [block for block in content if block.get("signature") != UNSIGNED]
                kept += [entry | {"content": signed}] if signed else []
            else:
                kept.append(entry)
        return kept

    def _read_entry(self, entry: Json) -> Iterator[tuple[str, Json, Part | None]]:
        for block in _as_blocks(entry["content"]) or [{}]:
            part = _read_block(block)
            yield "tool" if isinstance(part, ToolResult) else entry["role"], block, part

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        new = encode_part(part)
        if new and isinstance(part, ToolResult):
            new["content"] = with_text(old.get("content"), part.text, "text")
            new = new if part.is_error or "is_error" in old else without(new, "is_error")
        return new and without(old, "citations") | new

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        mark = {_TOP: True} if role == "system" and not old else {}
        return [old | mark | {"role": role.replace("tool", "user"), "content": simplest(blocks)}]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        instructions = _as_blocks(system or [])
        messages: list[Json] = []
        for entry in entries:
            if _TOP in entry:
                instructions += _as_blocks(entry["content"])
            elif messages and messages[-1]["role"] == entry["role"] == "user":
                # A correction joins the results before it.
                content = [*_as_blocks(messages[-1]["content"]), *_as_blocks(entry["content"])]
                messages[-1] = messages[-1] | {"content": content}
            else:
                messages.append(entry)
        was_list = isinstance(self.body.get("system"), list)
        return {
            "system": (instructions if was_list else simplest(instructions)) or None,
            "messages": messages,
        }

    def _read_tool(self, raw: Json) -> Tool | None:
        return function_tool(raw, "input_schema") if "input_schema" in raw else None

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        return old | encode_tool(tool)


def _as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _read_block(block: Json) -> Part | None:
    match block:
        case {"type": "text", "text": str(text)}:
            return TextPart(text=text)
        case {"type": "image", "source": {"type": "base64"} as source}:
            return ImagePart(data=source["data"], media_type=source["media_type"])
        case {"type": "image", "source": {"type": "url", "url": url}}:
            return ImagePart(url=url)
        case {"type": "thinking", "thinking": text}:
            return ReasoningPart(
                text=text, signature=block.get("signature"), provider_data={NAME: {}}
            )
        case {"type": "redacted_thinking", "data": data}:
            return ReasoningPart(text="", signature=data, provider_data={NAME: {"redacted": True}})
        case {"type": "tool_use", "id": call_id, "name": name}:
            return ToolCall(id=call_id, name=name, arguments=block.get("input") or {})
        case {"type": "tool_result", "tool_use_id": call_id}:
            output, failed = text_of(block.get("content")), bool(block.get("is_error"))
            return ToolResult(call_id=call_id, output=output, is_error=failed)
    return None
