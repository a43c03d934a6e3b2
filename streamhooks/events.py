"""The events of a run. Providers yield the block events too, and may leave their defaults."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeAlias

from pydantic import TypeAdapter, ValidationError

from streamhooks._util.fast_paths import fast_init
from streamhooks.errors import ConfigError, StreamhooksError, describe_invalid
from streamhooks.types.messages import ProviderData, ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Result, Usage

__all__ = [
    "AbortedEvent",
    "DoneEvent",
    "ErrorEvent",
    "Event",
    "ImageDelta",
    "ImageEnd",
    "ImageStart",
    "ReasoningDelta",
    "ReasoningEnd",
    "ReasoningStart",
    "RetryEvent",
    "StartEvent",
    "StepEndEvent",
    "TextDelta",
    "TextEnd",
    "TextStart",
    "ToolErrorEvent",
    "ToolInputDelta",
    "ToolInputEnd",
    "ToolInputStart",
    "ToolResultEvent",
    "event_from_json",
]


class BaseEvent:
    """Something that happened in a run. `type` says what, and so which fields the event has."""

    __slots__ = ()
    type: ClassVar[str]

    @property
    def is_start(self) -> bool:
        return self.type.endswith("start")

    @property
    def is_delta(self) -> bool:
        return self.type.endswith("delta")

    @property
    def is_terminal(self) -> bool:
        return self.type in ("done", "error")

    def to_json(self) -> str:
        """One line of ASCII, so that model text cannot act on a terminal or split a log line."""
        fields = _adapter(self.type).dump_python(self)
        return json.dumps({"type": self.type, **fields}, default=repr, separators=(",", ":"))


@dataclass(frozen=True, slots=True)
class StartEvent(BaseEvent):
    """The first event of a run. `model` is the name that was asked for."""

    type: ClassVar[Literal["start"]] = "start"
    provider: str | None = None
    model: str | None = None


@dataclass(frozen=True, slots=True)
class TextStart(BaseEvent):
    """A block of text begins. No `index` is used twice in a run."""

    type: ClassVar[Literal["text_start"]] = "text_start"
    index: int


@fast_init
@dataclass(frozen=True, slots=True)
class TextDelta(BaseEvent):
    """The next piece of a block of text, as the plugins have released it."""

    type: ClassVar[Literal["text_delta"]] = "text_delta"
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class TextEnd(BaseEvent):
    """A block of text is complete. `text` is all of its released deltas."""

    type: ClassVar[Literal["text_end"]] = "text_end"
    index: int
    text: str = ""
    citations: tuple[dict[str, Any], ...] = ()
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ReasoningStart(BaseEvent):
    """A block of the model's reasoning begins."""

    type: ClassVar[Literal["reasoning_start"]] = "reasoning_start"
    index: int


@fast_init
@dataclass(frozen=True, slots=True)
class ReasoningDelta(BaseEvent):
    """The next piece of a block of reasoning, as the plugins have released it."""

    type: ClassVar[Literal["reasoning_delta"]] = "reasoning_delta"
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningEnd(BaseEvent):
    """A block of reasoning is complete. If it was edited or cut, it has no `signature`."""

    type: ClassVar[Literal["reasoning_end"]] = "reasoning_end"
    index: int
    text: str = ""
    signature: str | None = None
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ToolInputStart(BaseEvent):
    """A tool call begins. `provider_executed` says that the provider runs the tool itself."""

    type: ClassVar[Literal["tool_input_start"]] = "tool_input_start"
    index: int
    id: str
    name: str
    provider_executed: bool = False


@fast_init
@dataclass(frozen=True, slots=True)
class ToolInputDelta(BaseEvent):
    """The next fragment of a call's arguments, which are JSON once they are complete."""

    type: ClassVar[Literal["tool_input_delta"]] = "tool_input_delta"
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class ToolInputEnd(BaseEvent):
    """A complete call, from an attempt that has passed. A cut or malformed call gets none."""

    type: ClassVar[Literal["tool_input_end"]] = "tool_input_end"
    index: int
    id: str = ""
    name: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    provider_executed: bool = False
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ImageStart(BaseEvent):
    """A generated image begins. Images are not checked."""

    type: ClassVar[Literal["image_start"]] = "image_start"
    index: int


@dataclass(frozen=True, slots=True)
class ImageDelta(BaseEvent):
    """The next piece of the image's base64."""

    type: ClassVar[Literal["image_delta"]] = "image_delta"
    index: int
    data: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ImageEnd(BaseEvent):
    """An image is complete. `data` is all of it, in base64."""

    type: ClassVar[Literal["image_end"]] = "image_end"
    index: int
    data: str = field(default="", repr=False)
    media_type: str = "image/png"
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ToolResultEvent(BaseEvent):
    """`index` is set for a tool that the provider ran, whose result is a block of the reply."""

    type: ClassVar[Literal["tool_result"]] = "tool_result"
    result: ToolResult
    index: int | None = None


@dataclass(frozen=True, slots=True)
class ToolErrorEvent(BaseEvent):
    """A call has failed. The error result that the model gets comes next."""

    type: ClassVar[Literal["tool_error"]] = "tool_error"
    id: str
    name: str
    message: str


@dataclass(frozen=True, slots=True)
class AbortedEvent(BaseEvent):
    """A plugin stopped the attempt. `channel` is the type of the delta, or "request"."""

    type: ClassVar[Literal["aborted"]] = "aborted"
    plugin: str
    reason: str
    channel: str
    attempt: int


@dataclass(frozen=True, slots=True)
class RetryEvent(BaseEvent):
    """Attempt `attempt` begins. Unless `context` is "resume", drop this step's output."""

    type: ClassVar[Literal["retry"]] = "retry"
    attempt: int
    context: str


@dataclass(frozen=True, slots=True)
class StepEndEvent(BaseEvent):
    """A reply has passed and its tools have run. `usage` is that of all its attempts."""

    type: ClassVar[Literal["step_end"]] = "step_end"
    step: int = 1
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True, slots=True)
class DoneEvent(BaseEvent):
    """The last event of a run that succeeded."""

    type: ClassVar[Literal["done"]] = "done"
    result: Result


@dataclass(frozen=True, slots=True)
class ErrorEvent(BaseEvent):
    """The last event of a run that failed. Iterating further raises `error`."""

    type: ClassVar[Literal["error"]] = "error"
    result: Result

    @property
    def error(self) -> StreamhooksError:
        assert self.result.error is not None
        return self.result.error


# A type checker can narrow a union by `event.type`, and cannot narrow a base class. At run time
# `Event` is the base class, so that `isinstance` is quick and `Event.to_json` exists.
if TYPE_CHECKING:
    Event: TypeAlias = (
        StartEvent
        | TextStart
        | TextDelta
        | TextEnd
        | ReasoningStart
        | ReasoningDelta
        | ReasoningEnd
        | ToolInputStart
        | ToolInputDelta
        | ToolInputEnd
        | ImageStart
        | ImageDelta
        | ImageEnd
        | ToolResultEvent
        | ToolErrorEvent
        | AbortedEvent
        | RetryEvent
        | StepEndEvent
        | DoneEvent
        | ErrorEvent
    )
else:
    Event = BaseEvent

Output: TypeAlias = str | Event | Report
"""What a provider yields. A string is a delta of text."""


_CLASSES: dict[str, type[BaseEvent]] = {
    cls.type: cls
    for cls in vars().copy().values()
    if isinstance(cls, type) and issubclass(cls, BaseEvent) and cls is not BaseEvent
}


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    return TypeAdapter(_CLASSES[kind])


def validate_fields(kind: str, fields: dict[str, Any]) -> Event:
    """The event of type `kind` with these fields, if they have the right types."""
    event: Event = _adapter(kind).validate_python(fields)
    return event


def event_from_json(text: str | bytes) -> Event:
    """The inverse of `Event.to_json`."""
    try:
        fields = json.loads(text)
    except ValueError as error:
        raise ConfigError(f"not an event: {error}") from None
    kind = fields.pop("type", None) if isinstance(fields, dict) else None
    if not isinstance(kind, str) or kind not in _CLASSES:
        raise ConfigError(f"not an event: unknown type {kind!r}")
    try:
        event = validate_fields(kind, fields)
    except ValidationError as error:
        raise ConfigError(f"not a {kind} event: {describe_invalid(error)}") from None
    if isinstance(event, ErrorEvent) and event.result.error is not None:
        event.error.result = event.result
    return event
