"""Reads and rewrites a relayed request for Anthropic's Messages.

The system prompt stands beside the messages. If it is a list of blocks, it is treated as a first
entry, so that each block keeps its other fields. Tool results are blocks of a user's message.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from streamhooks._util.fast_paths import fast_path
from streamhooks.relay.anthropic.documents import (
    has_documents,
    text_of_documents,
    with_text_of_documents,
)
from streamhooks.relay.content import is_plain_text, string_or_blocks, text_of, with_text
from streamhooks.relay.request_adapter import UNSIGNED, RequestAdapter
from streamhooks.relay.request_reader import ReadBlock, tool_from_definition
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
from streamhooks.wires.anthropic.history import as_blocks
from streamhooks.wires.codec import Json, without

_TOP_LEVEL_SYSTEM = "top_level_system"  # marks the entry that stands for the body's `system`


class AnthropicRequestAdapter(RequestAdapter):
    setting_names = {
        "max_tokens": ("max_tokens",),
        "temperature": ("temperature",),
        "top_p": ("top_p",),
        "top_k": ("top_k",),
        "stop": ("stop_sequences",),
    }
    upstream_only_fields = ("mcp_servers", "container")

    def refuse_uncheckable(self, body: Json) -> None:
        """All that this API can reply with is checked."""

    def _system_prompt(self) -> str | None:
        system = self.body.get("system")
        return system if isinstance(system, str) else None

    def _history_entries(self) -> list[Json]:
        entries = list(self.body["messages"])
        system = self.body.get("system")
        if system and isinstance(system, list):
            entries.insert(0, {"role": "system", "content": system, _TOP_LEVEL_SYSTEM: True})
        return entries

    def _without_unsigned(self, entries: list[Json]) -> list[Json]:
        kept = []
        for entry in entries:
            content = entry["content"]
            if not content or not isinstance(content, list):
                kept.append(entry)
                continue
            remaining = [block for block in content if block.get("signature") != UNSIGNED]
            if len(remaining) == len(content):
                kept.append(entry)
            elif remaining:
                kept.append(entry | {"content": remaining})
        return kept

    @fast_path
    def _is_usual(self, entry: Json) -> bool | None:
        if entry.get("role") not in ("user", "assistant"):
            return None
        content = entry["content"]
        return isinstance(content, str) or all(map(_is_usual_block, content)) or None

    def _read_entry(self, entry: Json) -> Iterator[ReadBlock]:
        for block in as_blocks(entry["content"]) or [{}]:
            if has_documents([block]):
                text = TextPart(text=text_of_documents([block]))
                yield ReadBlock(entry["role"], block, text, is_stand_in=True)
                continue
            part = _read_block(block)
            role = "tool" if isinstance(part, ToolResult) else entry["role"]
            yield ReadBlock(role, block, part)

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        if isinstance(part, TextPart) and has_documents([old]):
            if written := with_text_of_documents([old], part.text):
                return written[0]
            old = {}  # it becomes plain text, so that none of its old text is left
        new = encode_part(part)
        if not new:
            return None
        if isinstance(part, ToolResult):
            new["content"] = _result_content(old.get("content"), part.text)
            if not part.is_error and "is_error" not in old:
                new = without(new, "is_error")
        return without(old, "citations") | new

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        entry = dict(old)
        if role == "system" and not old:
            entry[_TOP_LEVEL_SYSTEM] = True
        entry["role"] = "user" if role == "tool" else role
        entry["content"] = string_or_blocks(blocks)
        return [entry]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        instructions = as_blocks(system or [])
        messages: list[Json] = []
        for entry in entries:
            if _TOP_LEVEL_SYSTEM in entry:
                instructions += as_blocks(entry["content"])
            else:
                messages.append(entry)
        was_list = isinstance(self.body.get("system"), list)
        written_system = instructions if was_list else string_or_blocks(instructions)
        return {"system": written_system or None, "messages": messages}

    def _read_tool(self, raw: Json) -> Tool | None:
        return tool_from_definition(raw, "input_schema") if "input_schema" in raw else None

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        return old | encode_tool(tool)


def _result_content(old: Any, text: str) -> Any:
    if not has_documents(old):
        return with_text(old, text, "text")
    if written := with_text_of_documents(old, text):
        return written
    return with_text([block for block in old if not has_documents([block])], text, "text")


def _is_usual_block(block: Json) -> bool:
    match block:
        case {"type": "text", "text": str()}:
            return True
        case {"type": "tool_use", "id": str(), "name": str(), "input": dict()}:
            return True
        case {"type": "tool_result", "tool_use_id": str(), "content": content}:
            return is_plain_text(content)
        case {"type": "thinking", "thinking": str(), "signature": str()}:
            return True
    return False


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
            content = block.get("content")
            output = (
                text_of_documents(block["content"]) if has_documents(content) else text_of(content)
            )
            return ToolResult(call_id=call_id, output=output, is_error=bool(block.get("is_error")))
    return None
