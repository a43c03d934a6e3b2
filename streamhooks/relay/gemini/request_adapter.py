"""Reads and rewrites a relayed request for Gemini's generateContent.

The entries are the `contents`, and their blocks are the `parts`. A system instruction of several
parts is treated as a first entry. A changed part keeps its `thoughtSignature`, which seals the
model's thoughts and not the part, and without which Gemini refuses a call.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from streamhooks._util.fast_paths import fast_path
from streamhooks.relay.failures import malformed, uncheckable
from streamhooks.relay.gemini.spelling import normalized
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.request_reader import ReadBlock
from streamhooks.relay.unread_blocks import text_in, with_text_in
from streamhooks.types.messages import (
    ImagePart,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    ToolResult,
)
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, without, without_none
from streamhooks.wires.gemini.decode import NAME
from streamhooks.wires.gemini.encode import SETTING_NAMES, encode_part, encode_tool

_SYSTEM = "top_level_system"  # marks the entry that stands for `systemInstruction`
_ENVELOPE = "generateContentRequest"


class GeminiRequestAdapter(RequestAdapter):
    setting_names = {ours: (theirs,) for ours, theirs in SETTING_NAMES.items()}
    upstream_only_fields = ("cachedContent",)

    def __init__(self, body: Json) -> None:
        super().__init__(normalized(body))

    def refuse_uncheckable(self, body: Json) -> None:
        body = normalized(without(body, "contents"))  # a plugin's `extra` may have either spelling
        config = body.get("generationConfig", {})
        if config.get("candidateCount", 1) not in (0, 1):
            raise uncheckable("candidateCount", "more than one candidate")
        if "AUDIO" in str(config.get("responseModalities")).upper():
            raise uncheckable("responseModalities", "speech")
        if _calling_config(body).get("streamFunctionCallArguments"):
            raise uncheckable("streamFunctionCallArguments", "a call that comes in parts")

    def _system_prompt(self) -> str | None:
        match self.body.get("systemInstruction"):
            case {"parts": [{"text": str(text), **others}]} if not others:
                return text
        return None

    def _history_entries(self) -> list[Json]:
        entries = list(self.body["contents"])
        parts = self.body.get("systemInstruction", {}).get("parts")
        if parts and self._system_prompt() is None:
            entries.insert(0, {"parts": parts, _SYSTEM: True})
        return entries

    @fast_path
    def _is_usual(self, entry: Json) -> bool | None:
        if entry.get("role") not in ("user", "model"):
            return None
        return all(map(_is_usual_part, entry.get("parts", ()))) or None

    def _read_entry(self, entry: Json) -> Iterator[ReadBlock]:
        role = _role_of(entry)
        for block in _taken_apart(entry.get("parts") or [{}]):
            part = _read_part(block)
            yield ReadBlock("tool" if isinstance(part, ToolResult) else role, block, part)

    def _write_block(self, part: Part, role: str, old: Json) -> Json | None:
        match part, old:
            case ToolCall(), {"functionCall": call}:
                return old | {"functionCall": call | {"name": part.name, "args": part.arguments}}
            case ToolResult(), {"functionResponse": result}:
                return old | {"functionResponse": _write_result(part, result)}
        new = encode_part(part, with_call_ids=self._has_call_ids)
        return new and without(old, "text", "inlineData", "fileData") | new

    def _without_output(self, result: Json) -> Json:
        return result | {"functionResponse": without(result["functionResponse"], "parts")}

    @cached_property
    def _has_call_ids(self) -> bool:
        """Vertex AI refuses them, so a new call or result gets one only if the client's have."""
        parts = (part for content in self.body["contents"] for part in content.get("parts", ()))
        return any("id" in part.get("functionCall", ()) for part in parts)

    def _write_entry(self, role: str, blocks: list[Json], old: Json) -> list[Json]:
        if role == "system":
            return [{"parts": blocks, _SYSTEM: True}]
        their_role = "model" if role == "assistant" else "user"
        return [without(old, _SYSTEM) | {"role": their_role, "parts": blocks}]

    def _write_history(self, system: str | None, entries: list[Json]) -> Json:
        parts = [{"text": system}] if system else []
        parts += [part for entry in entries if _SYSTEM in entry for part in entry["parts"]]
        instruction = self.body.get("systemInstruction", {}) | {"parts": parts}
        contents = [entry for entry in entries if _SYSTEM not in entry]
        return {"systemInstruction": instruction if parts else None, "contents": contents}

    def _settings(self) -> Json:
        settings: Json = self.body.get("generationConfig", {})
        return settings

    def _setting_fields(self, changed: Json) -> Json:
        return {"generationConfig": without_none(self._settings() | changed)} if changed else {}

    def _tool_entries(self) -> list[Json]:
        """One for each function, and one for whatever else a tool of the body holds."""
        entries = []
        for tool in self.body.get("tools", ()):
            entries += [{"function": each} for each in tool.get("functionDeclarations", ())]
            if hosted := without(tool, "functionDeclarations"):
                entries.append(hosted)
        return entries

    def _read_tool(self, raw: Json) -> Tool | None:
        if "function" not in raw:
            return None
        function = raw["function"]
        schema = function.get("parametersJsonSchema") or _as_json_schema(function.get("parameters"))
        fields = {"parameters": schema} if schema else {}
        return Tool(name=function["name"], description=function.get("description", ""), **fields)

    def _write_tool(self, tool: Tool, old: Json) -> Json:
        return {"function": without(old.get("function", {}), "parameters") | encode_tool(tool)}

    def _tool_fields(self, entries: list[Json]) -> Json:
        tools = [entry for entry in entries if "function" not in entry]
        if functions := [entry["function"] for entry in entries if "function" in entry]:
            return {"tools": [{"functionDeclarations": functions}, *tools]}
        config = without(self.body.get("toolConfig", {}), "functionCallingConfig")
        return {"tools": tools or None, "toolConfig": config or None}

    def _tool_choice(self) -> object:
        return str(_calling_config(self.body).get("mode", "auto")).lower()


class GeminiCountAdapter(GeminiRequestAdapter):
    """For countTokens, which takes either `contents` or a whole request in an envelope."""

    def __init__(self, body: Json) -> None:
        self._outer = normalized(body)
        if _ENVELOPE in self._outer and self._outer.get("contents"):
            raise malformed(f"give either `contents` or `{_ENVELOPE}`")
        super().__init__({"contents": []} | self._outer.get(_ENVELOPE, self._outer))

    def refuse_uncheckable(self, body: Json) -> None:
        """No reply is made."""

    def enveloped(self, body: Json) -> Json:
        if _ENVELOPE in self._outer:
            return self._outer | {_ENVELOPE: body}
        # Without the envelope, the Gemini API takes no system instruction that a plugin has added.
        return {name: value for name, value in body.items() if name in self._outer}


def _calling_config(body: Json) -> Json:
    config: Json = body.get("toolConfig", {}).get("functionCallingConfig", {})
    return config


def _role_of(entry: Json) -> str:
    if _SYSTEM in entry:
        return "system"
    return "assistant" if entry.get("role", "").lower() in ("model", "assistant") else "user"


def _taken_apart(blocks: list[Json]) -> Iterator[Json]:
    """Some servers put text and a call into one part, and their clients send that back."""
    for block in blocks:
        if "text" in block and ("functionCall" in block or "functionResponse" in block):
            if block["text"]:
                yield {key: block[key] for key in ("text", "thought") if key in block}
            yield without(block, "text", "thought")
        else:
            yield block


def _is_usual_part(block: Json) -> bool:
    if len(block) - ("thoughtSignature" in block) != 1:
        return False
    match block:
        case {"text": str()}:
            return True
        case {"functionCall": {"name": str(), "args": dict()} as call}:
            return isinstance(call.get("id", ""), str)
        case {"functionResponse": {"name": str()} as result}:
            return isinstance(result.get("id", ""), str) and "parts" not in result
    return False


def _read_part(block: Json) -> Part | None:
    signature = block.get("thoughtSignature")
    signed = {NAME: {"signature": signature}} if signature else None
    match block:
        case {"text": str(text), "thought": True}:
            return ReasoningPart(text=text, signature=signature, provider_data={NAME: {}})
        case {"text": str(text)}:
            return TextPart(text=text, provider_data=signed)
        case {"functionCall": call}:
            return ToolCall(
                id=call.get("id") or call["name"],
                name=call["name"],
                arguments=call.get("args", {}),
                provider_data=signed,
            )
        case {"functionResponse": result}:
            return _read_result(result)
        case {"inlineData": {"mimeType": str(kind), "data": data}} if kind.startswith("image/"):
            return ImagePart(data=data, media_type=kind, provider_data=signed)
    return None


def _read_result(result: Json) -> ToolResult:
    """Where calls have no ids, a result names its call by the function."""
    response = result.get("response", {})
    if files := _text_of_files(result):
        response = {"response": response, "files": files}
    key = _only_key(response)
    return ToolResult(
        call_id=result.get("id") or result["name"],
        name=result.get("name", ""),
        output=response[key] if key else response,
        is_error=key == "error",
    )


def _text_of_files(result: Json) -> str:
    """A result may have files beside its response."""
    return text_in({"parts": result.get("parts")})


def _write_result(result: ToolResult, old: Json) -> Json:
    if _text_of_files(old):
        match result.output:
            case {"response": response, "files": str(text)} if not result.is_error:
                if files := with_text_in({"parts": old["parts"]}, text):
                    return old | files | {"response": response}
        old = without(old, "parts")  # the response takes all that the plugins have left
    return old | {"response": _write_response(result, old.get("response"))}


def _write_response(result: ToolResult, old: object) -> Json:
    if result.is_error:
        return {"error": result.output}
    if isinstance(result.output, dict) and not _only_key(old):
        return result.output
    return {"output": result.output}


def _only_key(response: object) -> str | None:
    """By Google's convention, a response that has only `output` or `error` just wraps its value."""
    if isinstance(response, dict) and list(response) in (["output"], ["error"]):
        return str(next(iter(response)))
    return None


def _as_json_schema(schema: Any) -> Any:
    """Google's own kind of schema names its types in capitals."""
    if isinstance(schema, list):
        return [_as_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    converted = {key: _as_json_schema(value) for key, value in schema.items()}
    if isinstance(schema.get("type"), str):
        converted["type"] = schema["type"].lower()
    return converted
