"""A conversation, in terms that no vendor owns.

`provider_data` on a part is what a wire needs to send that part back (ids, signatures, field
names), under the wire's name. Other wires ignore it, and it never holds a copy of the text.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, model_validator

ProviderData: TypeAlias = dict[str, Any] | None
PLACE = "place"  # in `provider_data`: where in a relayed request the part stood


class Frozen(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )


class TextPart(Frozen):
    type: Literal["text"] = "text"
    text: str
    citations: tuple[dict[str, Any], ...] = ()
    provider_data: ProviderData = None


class ReasoningPart(Frozen):
    type: Literal["reasoning"] = "reasoning"
    text: str
    signature: str | None = None
    provider_data: ProviderData = None


class ImagePart(Frozen):
    """An image, as base64 `data` with its `media_type`, or as a `url`."""

    type: Literal["image"] = "image"
    data: str | None = Field(default=None, repr=False)
    media_type: str = "image/png"
    url: str | None = None
    provider_data: ProviderData = None

    @model_validator(mode="after")
    def _has_one_source(self) -> ImagePart:
        if (self.data is None) == (self.url is None):
            raise ValueError("an image needs either data or a url")
        return self

    @classmethod
    def from_url(cls, url: str) -> ImagePart:
        header, marker, data = url.partition(";base64,")
        if marker and header.startswith("data:"):
            return cls(data=data, media_type=header.removeprefix("data:"))
        return cls(url=url)

    def to_url(self) -> str:
        return self.url or f"data:{self.media_type};base64,{self.data}"


class ToolCall(Frozen):
    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: dict[str, Any] = {}
    provider_executed: bool = False
    provider_data: ProviderData = None


class ToolResult(Frozen):
    """The answer to the call whose id is `call_id`. `output` is text or JSON data."""

    type: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str = ""
    output: Any = None
    is_error: bool = False
    provider_executed: bool = False
    provider_data: ProviderData = None

    @property
    def text(self) -> str:
        """The output as the model reads it."""
        if isinstance(self.output, str):
            return self.output
        return json.dumps(self.output, ensure_ascii=False)


Part: TypeAlias = Annotated[
    TextPart | ReasoningPart | ImagePart | ToolCall | ToolResult, Field(discriminator="type")
]


class Message(Frozen):
    """`content` may be given as a string. OpenAI-style dicts are read too."""

    role: Literal["system", "user", "assistant", "tool"]
    content: tuple[Part, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _read_shorthands(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields = {key: value for key, value in data.items() if value is not None}
        content = fields.get("content", ())
        if not isinstance(content, list | tuple):
            content = [content] if content != "" else []
        parts = [_read_part(part) for part in content]
        if "tool_call_id" in fields:
            output = "".join(part["text"] for part in parts if "text" in part)
            call_id, name = fields.pop("tool_call_id"), fields.pop("name", "")
            parts = [ToolResult(call_id=call_id, name=name, output=output)]
        parts += map(_read_tool_call, fields.pop("tool_calls", ()))
        if fields.get("role") == "developer":
            fields["role"] = "system"
        return {**fields, "content": parts}

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.content if isinstance(part, TextPart))

    @property
    def reasoning(self) -> str:
        return "".join(part.text for part in self.content if isinstance(part, ReasoningPart))

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The calls that are the client's to run."""
        calls = (part for part in self.content if isinstance(part, ToolCall))
        return tuple(call for call in calls if not call.provider_executed)

    @property
    def tool_results(self) -> tuple[ToolResult, ...]:
        """The results that the client gave."""
        results = (part for part in self.content if isinstance(part, ToolResult))
        return tuple(result for result in results if not result.provider_executed)

    def to_dicts(self) -> list[dict[str, Any]]:
        """As OpenAI-style messages: one, or one for each tool result. Reasoning is left out."""
        if self.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
                for result in self.tool_results
            ]
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.role == "user" and any(isinstance(part, ImagePart) for part in self.content):
            message["content"] = [
                {"type": "text", "text": part.text}
                if isinstance(part, TextPart)
                else {"type": "image_url", "image_url": {"url": part.to_url()}}
                for part in self.content
                if isinstance(part, TextPart | ImagePart)
            ]
        if self.tool_calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": compact_json(call.arguments)},
                }
                for call in self.tool_calls
            ]
        return [message]

    def map_text(self, rewrite: Callable[[str], str]) -> Message:
        """A copy with `rewrite` applied to its text and to the strings in calls and results."""
        parts = tuple(_map_part(part, rewrite) for part in self.content)
        return self.model_copy(update={"content": parts})


def text_message(role: Literal["system", "user", "assistant"], text: str) -> Message:
    return Message(role=role, content=(TextPart(text=text),))


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _read_part(part: Any) -> Any:
    match part:
        case str():
            return {"type": "text", "text": part}
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return ImagePart.from_url(url)
    return part


def _read_tool_call(call: Any) -> ToolCall:
    match call:
        case {"id": call_id, "function": {"name": name, "arguments": arguments}}:
            if isinstance(arguments, str):
                arguments = json.loads(arguments or "{}")
            return ToolCall(id=call_id, name=name, arguments=arguments)
    raise ValueError("a tool call needs an id, and a function with a name and arguments")


def _map_part(part: Part, rewrite: Callable[[str], str]) -> Part:
    match part:
        case TextPart() | ReasoningPart() if (text := rewrite(part.text)) != part.text:
            # A signature or citation was for the old text.
            place = isinstance(part, TextPart) and (part.provider_data or {}).get(PLACE)
            return type(part)(text=text, provider_data={PLACE: place} if place else None)
        case ToolCall():
            return part.model_copy(update={"arguments": _map_strings(part.arguments, rewrite)})
        case ToolResult(provider_executed=False):
            return part.model_copy(update={"output": _map_strings(part.output, rewrite)})
    return part


def _map_strings(value: Any, rewrite: Callable[[str], str]) -> Any:
    match value:
        case str():
            return rewrite(value)
        case dict():
            return {key: _map_strings(item, rewrite) for key, item in value.items()}
        case list() | tuple():
            return [_map_strings(item, rewrite) for item in value]
    return value
