"""A conversation, in terms that no vendor owns.

`provider_data` on a part is what a wire needs to send that part back (ids, signatures, field
names), under the wire's name. Other wires ignore it, and it never holds a copy of the text.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, model_validator

from streamhooks.calls import reading
from streamhooks.calls.command import Command
from streamhooks.calls.effects import FileEdit
from streamhooks.calls.known_tools import BUILT_IN, Signatures

ProviderData: TypeAlias = dict[str, Any] | None
PLACE = "place"  # in `provider_data`: where in a relayed request the part stood


class Frozen(BaseModel):
    """The base of our pydantic models: immutable, and strict about unknown fields."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )


class TextPart(Frozen):
    """Text in a message. `citations` are the sources that the provider gave for it."""

    type: Literal["text"] = "text"
    text: str
    citations: tuple[dict[str, Any], ...] = ()
    provider_data: ProviderData = None


class ReasoningPart(Frozen):
    """The model's reasoning before or between the parts of its reply.

    `signature` is the provider's proof that the text is unchanged, which some providers need in
    order to take it back. Reasoning that was edited or cut has none.
    """

    type: Literal["reasoning"] = "reasoning"
    text: str
    signature: str | None = None
    provider_data: ProviderData = None


class ImagePart(Frozen):
    """An image: either base64 `data` with its `media_type`, or a `url`, but not both."""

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
        """Create an image from a URL. A base64 `data:` URL is unpacked into `data`."""
        header, marker, data = url.partition(";base64,")
        if marker and header.startswith("data:"):
            return cls(data=data, media_type=header.removeprefix("data:"))
        return cls(url=url)

    def to_url(self) -> str:
        """Return the image's URL, or its data as a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.data}"


class ToolCall(Frozen):
    """The model's request to run the tool `name` with `arguments`.

    The `ToolResult` that answers it has its `id` as `call_id`. `provider_executed` is true for a
    tool that the provider runs itself, such as a web search. Such a call is never run here.
    """

    type: Literal["tool_call"] = "tool_call"
    id: str
    name: str
    arguments: dict[str, Any] = {}
    provider_executed: bool = False
    provider_data: ProviderData = None
    _signatures: Signatures = PrivateAttr(BUILT_IN)

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        """What the call adds to files and takes out of them, whatever its tool calls that.

        For a call that has a script or JavaScript, this and `commands` need the `shell` extra, and
        raise `ConfigError` without it.
        """
        return tuple(reading.edits_of(self._signatures, self.name, self.arguments))

    @property
    def commands(self) -> tuple[Command, ...]:
        """Each simple command that the call may run, also behind `sudo`, `bash -c` and the like."""
        scripts = reading.scripts_of(self._signatures, self.name, self.arguments)
        return tuple(command for script in scripts for command in script.commands)

    @property
    def only_edits(self) -> bool:
        """Whether the tool is known to do nothing with its arguments but edit files.

        It is false for a shell command that writes a file, and for a tool without a `ToolShape`.
        """
        return reading.only_edits(self._signatures, self.name, self.arguments)


def with_signatures(call: ToolCall, signatures: Signatures) -> ToolCall:
    """The same call, read with the shapes that a client's plugins have added."""
    if signatures is BUILT_IN:
        return call
    call = call.model_copy()
    call._signatures = signatures  # noqa: SLF001
    return call


class ToolResult(Frozen):
    """The answer to the `ToolCall` whose id is `call_id`.

    `output` is text or JSON data. `is_error` tells the model that the call failed, and
    `provider_executed` is true if the provider ran the tool itself.
    """

    type: Literal["tool_result"] = "tool_result"
    call_id: str
    name: str = ""
    output: Any = None
    is_error: bool = False
    provider_executed: bool = False
    provider_data: ProviderData = None

    @property
    def text(self) -> str:
        """The output as the model reads it: a string as it is, and anything else as JSON."""
        if isinstance(self.output, str):
            return self.output
        return json.dumps(self.output, ensure_ascii=False)


Part: TypeAlias = Annotated[
    TextPart | ReasoningPart | ImagePart | ToolCall | ToolResult, Field(discriminator="type")
]


_Prose = TypeVar("_Prose", bound=TextPart | ReasoningPart)


class Message(Frozen):
    """One turn of a conversation: a `role`, and the parts that make up its `content`.

    `content` may be given as a string, as one part or as a list of either, and is stored as a
    tuple of parts:

        Message(role="user", content="Hello")
        Message(role="user", content=["What is this?", ImagePart.from_url(url)])

    OpenAI-style fields are read too: `tool_calls`, `tool_call_id`, `image_url` parts and the role
    "developer". A message is immutable; make a changed one with `model_copy` or `map_text`.
    """

    role: Literal["system", "user", "assistant", "tool"]
    content: tuple[Part, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _read_shorthands(cls, data: Any) -> Any:
        """Turn plain strings and OpenAI-style fields into parts."""
        if not isinstance(data, Mapping):
            return data
        fields = {key: value for key, value in data.items() if value is not None}
        content = fields.get("content", ())
        if not isinstance(content, list | tuple):
            content = [content] if content != "" else []
        parts = [_read_part(part) for part in content]
        if "tool_call_id" in fields:
            output = "".join(map(_text_of, parts))
            call_id = fields.pop("tool_call_id")
            name = fields.pop("name", "")
            parts = [ToolResult(call_id=call_id, name=name, output=output)]
        parts += map(_read_tool_call, fields.pop("tool_calls", ()))
        if fields.get("role") == "developer":
            fields["role"] = "system"
        return {**fields, "content": parts}

    @property
    def text(self) -> str:
        """All text parts, joined. Reasoning and tool results are not included."""
        return "".join(part.text for part in self.content if isinstance(part, TextPart))

    @property
    def reasoning(self) -> str:
        """The text of all reasoning parts, joined."""
        return "".join(part.text for part in self.content if isinstance(part, ReasoningPart))

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        """The tool calls for the client to run, without those that the provider ran."""
        calls = (part for part in self.content if isinstance(part, ToolCall))
        return tuple(call for call in calls if not call.provider_executed)

    @property
    def tool_results(self) -> tuple[ToolResult, ...]:
        """The tool results that the client gave, without those from the provider's own tools."""
        results = (part for part in self.content if isinstance(part, ToolResult))
        return tuple(result for result in results if not result.provider_executed)

    def to_dicts(self) -> list[dict[str, Any]]:
        """Return the message as OpenAI-style dicts, leaving out reasoning.

        A tool message gives one dict for each result. Any other message gives a single dict.
        """
        if self.role == "tool":
            return [
                {"role": "tool", "tool_call_id": result.call_id, "content": result.text}
                for result in self.tool_results
            ]
        message: dict[str, Any] = {"role": self.role, "content": self.text}
        if self.role == "user" and any(isinstance(part, ImagePart) for part in self.content):
            message["content"] = [
                _part_as_dict(part)
                for part in self.content
                if isinstance(part, TextPart | ImagePart)
            ]
        if self.tool_calls:
            message["tool_calls"] = [_tool_call_as_dict(call) for call in self.tool_calls]
        return [message]

    def map_text(self, rewrite: Callable[[str], str]) -> Message:
        """Return a copy with `rewrite` applied to all of its text.

        That covers text, reasoning, and the string values in tool arguments and in the client's
        tool results. A part whose text changes loses its signature and its citations.
        """
        parts = tuple(_map_part(part, rewrite) for part in self.content)
        return self.model_copy(update={"content": parts})


def text_message(role: Literal["system", "user", "assistant"], text: str) -> Message:
    return Message(role=role, content=(TextPart(text=text),))


def compact_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _part_as_dict(part: TextPart | ImagePart) -> dict[str, Any]:
    if isinstance(part, TextPart):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": part.to_url()}}


def _tool_call_as_dict(call: ToolCall) -> dict[str, Any]:
    function = {"name": call.name, "arguments": compact_json(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def _read_part(part: Any) -> Any:
    match part:
        case str():
            return {"type": "text", "text": part}
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            return ImagePart.from_url(url)
    return part


def _text_of(part: Any) -> Any:
    match part:
        case TextPart(text=text) | {"text": text}:
            return text
    return ""


def _read_tool_call(call: Any) -> ToolCall:
    match call:
        case {"id": call_id, "function": {"name": name, "arguments": arguments}}:
            if isinstance(arguments, str):
                arguments = json.loads(arguments or "{}")
            return ToolCall(id=call_id, name=name, arguments=arguments)
    raise ValueError("a tool call needs an id, and a function with a name and arguments")


def _map_part(part: Part, rewrite: Callable[[str], str]) -> Part:
    match part:
        case TextPart() | ReasoningPart():
            return with_text(part, rewrite(part.text))
        case ToolCall():
            return part.model_copy(update={"arguments": _map_strings(part.arguments, rewrite)})
        case ToolResult(provider_executed=False):
            return part.model_copy(update={"output": _map_strings(part.output, rewrite)})
    return part


def with_text(part: _Prose, text: str) -> _Prose:
    """Replace the text of a part, and drop the signature and citations of the old text."""
    if text == part.text:
        return part
    provider_data = None
    if isinstance(part, TextPart) and part.provider_data and part.provider_data.get(PLACE):
        provider_data = {PLACE: part.provider_data[PLACE]}
    return type(part)(text=text, provider_data=provider_data)


def _map_strings(value: Any, rewrite: Callable[[str], str]) -> Any:
    match value:
        case str():
            return rewrite(value)
        case dict():
            return {key: _map_strings(item, rewrite) for key, item in value.items()}
        case list() | tuple():
            return [_map_strings(item, rewrite) for item in value]
    return value
