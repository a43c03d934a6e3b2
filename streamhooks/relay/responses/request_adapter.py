from __future__ import annotations

from collections.abc import Iterator

from streamhooks.relay.failures import uncheckable
from streamhooks.relay.request_adapter import (
    UNSIGNED,
    RequestAdapter,
    arguments_of,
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
    compact_json,
)
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without
from streamhooks.wires.openai_responses.encode import encode_tool

_CONTENT = ("input_", "output_", "refusal", "text")  # how the types of a message's blocks begin


class ResponsesRequestAdapter(RequestAdapter):
    settings = {
        "max_tokens": ("max_output_tokens",),
        "temperature": ("temperature",),
        "top_p": ("top_p",),
    }
    needs_upstream = ("previous_response_id", "conversation", "prompt")

    def refuse_uncheckable(self, body: Json) -> None:
        if body.get("background"):
            raise uncheckable("background", "a response that is made in the background")
        if body.get("audio") or "audio" in str(body.get("modalities")):
            raise uncheckable("audio", "speech")

    def wants_structure(self) -> bool:
        text = self.body.get("text")
        return isinstance(text, dict) and text.get("format") not in (None, {"type": "text"})

    def _system(self) -> str | None:
        return text if isinstance(text := self.body.get("instructions"), str) else None

    def entries(self) -> list[Json]:
        given = self.body.get("input") or []
        return [{"role": "user", "content": given}] if isinstance(given, str) else list(given)

    def _without_unsigned(self, entries: list[Json]) -> list[Json]:
        """The server refuses an item by its id if the reasoning that led to it is missing."""
        kept, orphaned = [], False
        for entry in entries:
            if entry.get("type") == "reasoning":
                orphaned = entry.get("encrypted_content") == UNSIGNED
                kept += [] if orphaned else [entry]
            else:
                orphaned &= entry.get("role") != "user"
                needs_no_id = entry.get("type", "message") == "message" or "call_id" in entry
                if not orphaned or needs_no_id:
                    kept.append(without(entry, "id") if orphaned else entry)
                elif not str(entry["type"]).endswith("_call"):  # a hosted call is nothing without
                    kept.append(entry)
        return kept

    def _read_entry(self, entry: Json) -> Iterator[tuple[str, Json, Part | None]]:
        if not _is_message(entry):
            kind = entry.get("type") or "item_reference"
            by_model = kind == "reasoning" or kind.endswith("_call")
            yield "assistant" if by_model else "tool", entry, _read_item(entry)
            return
        role, content = entry["role"].replace("developer", "system"), entry["content"]
        blocks = [_text_block(content, role)] if isinstance(content, str) else content
        for block in blocks or [{}]:
            yield role, block, _read_block(block)

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        match part:
            case TextPart():
                cited: Json = {"annotations": []} if "annotations" in old else {}
                return _text_block(part.text, role) | without(old, "text") | cited
            case ImagePart():
                return (
                    {"detail": "auto"} | old | {"type": "input_image", "image_url": part.to_url()}
                )
            case ToolCall():
                call = {"name": part.name, "arguments": compact_json(part.arguments)}
                return old | {"type": "function_call", "call_id": part.id} | call
            case ToolResult() if old.get("type") == "shell_call_output":
                if isinstance(part.output, list):
                    return old | {"output": part.output}
                return old | {"output": [old["output"][-1] | {"stdout": part.text, "stderr": ""}]}
            case ToolResult():
                output = with_text(old.get("output"), part.text, "input_text")
                new = {"type": "function_call_output", "call_id": part.call_id}
                return (old or new) | {"output": output}
        return None

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        content = [block for block in blocks if block.get("type", "").startswith(_CONTENT)]
        items = [block for block in blocks if not block.get("type", "").startswith(_CONTENT)]
        if not content:
            return items
        same_role = _is_message(old) and old["role"].replace("developer", "system") == role
        message = old if same_role else {"type": "message", "role": role.replace("tool", "user")}
        message = message | {"content": content if "id" in message else simplest(content)}
        return [message, *items] if role == "assistant" else [*items, message]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        changed = {} if system == self._system() else {"instructions": system}
        return {"input": entries} | changed

    def _read_tool(self, raw: Json) -> Tool | None:
        return function_tool(raw, "parameters") if raw.get("type") == "function" else None

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        new = encode_tool(tool)
        return old | without(new, "strict") if old else new


def _is_message(entry: Json) -> bool:
    return "role" in entry and entry.get("type", "message") == "message"


def _text_block(text: str, role: str) -> Json:
    return {"type": "output_text" if role == "assistant" else "input_text", "text": text}


def _read_block(block: Json) -> Part | None:
    match block:
        case {"text": str(text)}:
            return TextPart(text=text)
        case {"type": "input_image", "image_url": str(url)}:
            return ImagePart.from_url(url)
    return None


def _read_item(item: Json) -> Part | None:
    match item:
        case {"type": "reasoning"}:
            return ReasoningPart(text="")  # only its server can use it, and only as it is
        case {"type": "function_call", "call_id": call_id, "name": name}:
            if (arguments := arguments_of(item.get("arguments"))) is not None:
                return ToolCall(id=call_id, name=name, arguments=arguments)
        case {"type": "shell_call_output", "call_id": call_id, "output": output}:
            return ToolResult(call_id=call_id, output=output)
        case {"type": str(kind), "output": str() | list() as output} if kind.endswith("_output"):
            return ToolResult(call_id=item.get("call_id") or item["id"], output=text_of(output))
    return None
