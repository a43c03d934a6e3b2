"""Reads and rewrites a relayed request for OpenAI's Responses.

The entries are the items of `input`. A message has a list of blocks. Any other item, such as
reasoning, a call or a call's output, is itself the one block of its entry.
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
from streamhooks.relay.request_adapter import UNSIGNED, RequestAdapter
from streamhooks.relay.request_json import may_be_deep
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
from streamhooks.wires.codec import Json, without
from streamhooks.wires.openai_responses.encode import encode_tool

# How the types of a message's blocks begin, as opposed to the types of items.
_CONTENT_TYPE_PREFIXES = ("input_", "output_", "refusal", "text")
# By type of call, the field that holds its input. The plugins see that as its one argument.
_INPUT_FIELDS = {
    "custom_tool_call": "input",
    "apply_patch_call": "operation",
    "shell_call": "action",
    "local_shell_call": "action",
}


class ResponsesRequestAdapter(RequestAdapter):
    setting_names = {
        "max_tokens": ("max_output_tokens",),
        "temperature": ("temperature",),
        "top_p": ("top_p",),
    }
    upstream_only_fields = ("previous_response_id", "conversation", "prompt")

    def refuse_uncheckable(self, body: Json) -> None:
        if body.get("background"):
            raise uncheckable("background", "a response that is made in the background")
        if body.get("audio") or "audio" in str(body.get("modalities")):
            raise uncheckable("audio", "speech")

    def _system_prompt(self) -> str | None:
        instructions = self.body.get("instructions")
        return instructions if isinstance(instructions, str) else None

    def _history_entries(self) -> list[Json]:
        given = self.body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def _without_unsigned(self, entries: list[Json]) -> list[Json]:
        """Drop unsigned reasoning, and detach the items that followed it in the same turn.

        The server refuses an item by its id if the reasoning that led to it is missing. So those
        items lose their id, and a hosted call, which is nothing without its id, is dropped.
        """
        kept = []
        lost_reasoning = False
        for entry in entries:
            if entry.get("type") == "reasoning":
                lost_reasoning = entry.get("encrypted_content") == UNSIGNED
                if not lost_reasoning:
                    kept.append(entry)
                continue
            if entry.get("role") == "user":
                lost_reasoning = False
            if not lost_reasoning:
                kept.append(entry)
            elif entry.get("type", "message") == "message" or "call_id" in entry:
                kept.append(without(entry, "id"))
            elif not str(entry["type"]).endswith("_call"):
                kept.append(entry)
        return kept

    @fast_path
    def _is_usual(self, entry: Json) -> bool | None:
        if _is_message(entry):
            has_usual_role = entry["role"] in ("user", "assistant")
            return (has_usual_role and is_plain_text(entry["content"])) or None
        match entry:
            case {"type": "function_call", "call_id": str(), "name": str(), "arguments": str(text)}:
                return not may_be_deep(text) or None
            case {"type": "function_call_output", "call_id": str(call_id), "output": output}:
                return (call_id != "" and is_plain_text(output)) or None
            case {"type": "reasoning"}:
                return True
        return None

    def _read_entry(self, entry: Json) -> Iterator[ReadBlock]:
        if not _is_message(entry):
            kind = entry.get("type") or "item_reference"
            is_from_model = kind == "reasoning" or kind.endswith("_call")
            part, is_stand_in = _read_call(entry) or (_read_item(entry), False)
            yield ReadBlock("assistant" if is_from_model else "tool", entry, part, is_stand_in)
            return
        role = _role_of(entry)
        content = entry["content"]
        blocks = [_text_block(content, role)] if isinstance(content, str) else content
        for block in blocks or [{}]:
            yield ReadBlock(role, block, _read_block(block))

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        match part:
            case TextPart():
                block = _text_block(part.text, role) | without(old, "text")
                if "annotations" in block:
                    block["annotations"] = []  # they refer to the old text
                return block
            case ImagePart():
                return {"detail": "auto", **old, "type": "input_image", "image_url": part.to_url()}
            case ToolCall() if old.get("type") in _INPUT_FIELDS:
                field = _INPUT_FIELDS[old["type"]]
                return old | {field: part.arguments.get(field, "")}
            case ToolCall():
                arguments = arguments_as_text(part, old.get("arguments"))
                call = {"name": part.name, "arguments": arguments}
                return old | {"type": "function_call", "call_id": part.id} | call
            case ToolResult() if old.get("type") == "shell_call_output":
                if isinstance(part.output, list):
                    return old | {"output": part.output}
                last_command = old["output"][-1] | {"stdout": part.text, "stderr": ""}
                return old | {"output": [last_command]}
            case ToolResult():
                item = old or {"type": "function_call_output", "call_id": part.call_id}
                return item | {"output": with_text(old.get("output"), part.text, "input_text")}
        return None

    def _without_output(self, result: Json) -> Json:
        if result["type"] == "shell_call_output":  # only text, beside an outcome that it must have
            return result
        return without(result, "output")

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        content = [block for block in blocks if _is_content(block)]
        items = [block for block in blocks if not _is_content(block)]
        if not content:
            return items
        if _is_message(old) and _role_of(old) == role:
            message = dict(old)
        else:
            message = {"type": "message", "role": "user" if role == "tool" else role}
        written = string_or_blocks(content, old.get("content"))
        message["content"] = content if "id" in message else written
        # The assistant's text comes before its calls, and the user's after their results.
        return [message, *items] if role == "assistant" else [*items, message]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        fields: Json = {"input": entries}
        if system != self._system_prompt():
            fields["instructions"] = system
        return fields

    def _read_tool(self, raw: Json) -> Tool | None:
        return tool_from_definition(raw, "parameters") if raw.get("type") == "function" else None

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        new = encode_tool(tool)
        if not old:
            return new
        return old | without(new, "strict")  # that choice stays the client's


def _is_message(entry: Json) -> bool:
    return "role" in entry and entry.get("type", "message") == "message"


def _role_of(message: Json) -> str:
    role: str = message["role"].replace("developer", "system")
    return role


def _is_content(block: Json) -> bool:
    kind: str = block.get("type", "")
    return kind.startswith(_CONTENT_TYPE_PREFIXES)


def _text_block(text: str, role: str) -> Json:
    return {"type": "output_text" if role == "assistant" else "input_text", "text": text}


def _read_block(block: Json) -> Part | None:
    match block:
        case {"text": str(text)}:
            return TextPart(text=text)
        case {"type": "input_image", "image_url": str(url)}:
            return ImagePart.from_url(url)
    return None


def _read_call(item: Json) -> tuple[ToolCall, bool] | None:
    """Return the call that the client ran, and whether it is only a stand-in."""
    match item:
        case {"type": "function_call", "call_id": call_id, "name": name}:
            return call_from_text(call_id, name, item.get("arguments"))
        case {"type": str(kind)} if kind in _INPUT_FIELDS:
            field = _INPUT_FIELDS[kind]
            call_id = item.get("call_id") or item.get("id") or ""
            name = item.get("name") or kind.removesuffix("_call")
            return ToolCall(id=call_id, name=name, arguments={field: item.get(field)}), True
    return None


def _read_item(item: Json) -> Part | None:
    match item:
        case {"type": "reasoning"}:
            return ReasoningPart(text="")  # only its server can use it, and only as it is
        case {"type": "shell_call_output", "call_id": call_id, "output": output}:
            return ToolResult(call_id=call_id, output=output)
        case {"type": "function_call_output", "call_id": call_id, "output": dict(output)}:
            return ToolResult(call_id=call_id, output=text_of(output))
        case {"type": str(kind), "output": str() | list() as output} if kind.endswith("_output"):
            return ToolResult(call_id=item.get("call_id") or item["id"], output=text_of(output))
    return None
