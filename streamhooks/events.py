"""The events of a run. Providers yield the block events too, and may leave their defaults."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, ClassVar, TypeAlias

from pydantic import TypeAdapter, ValidationError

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


class Event:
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
class StartEvent(Event):
    """The first event of a run. `model` is the name that was asked for."""

    type: ClassVar[str] = "start"
    provider: str | None = None
    model: str | None = None


@dataclass(frozen=True, slots=True)
class TextStart(Event):
    type: ClassVar[str] = "text_start"
    index: int


@dataclass(frozen=True, slots=True)
class TextDelta(Event):
    type: ClassVar[str] = "text_delta"
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class TextEnd(Event):
    type: ClassVar[str] = "text_end"
    index: int
    text: str = ""
    citations: tuple[dict[str, Any], ...] = ()
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ReasoningStart(Event):
    type: ClassVar[str] = "reasoning_start"
    index: int


@dataclass(frozen=True, slots=True)
class ReasoningDelta(Event):
    type: ClassVar[str] = "reasoning_delta"
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class ReasoningEnd(Event):
    type: ClassVar[str] = "reasoning_end"
    index: int
    text: str = ""
    signature: str | None = None
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ToolInputStart(Event):
    type: ClassVar[str] = "tool_input_start"
    index: int
    id: str
    name: str
    provider_executed: bool = False


@dataclass(frozen=True, slots=True)
class ToolInputDelta(Event):
    type: ClassVar[str] = "tool_input_delta"
    index: int
    text: str


@dataclass(frozen=True, slots=True)
class ToolInputEnd(Event):
    """A complete call, from an attempt that has passed. A cut or malformed call gets none."""

    type: ClassVar[str] = "tool_input_end"
    index: int
    id: str = ""
    name: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    provider_executed: bool = False
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ImageStart(Event):
    type: ClassVar[str] = "image_start"
    index: int


@dataclass(frozen=True, slots=True)
class ImageDelta(Event):
    """The next piece of the image's base64."""

    type: ClassVar[str] = "image_delta"
    index: int
    data: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class ImageEnd(Event):
    type: ClassVar[str] = "image_end"
    index: int
    data: str = field(default="", repr=False)
    media_type: str = "image/png"
    provider_data: ProviderData = None


@dataclass(frozen=True, slots=True)
class ToolResultEvent(Event):
    """`index` is set for a tool that the provider ran, whose result is a block of the reply."""

    type: ClassVar[str] = "tool_result"
    result: ToolResult
    index: int | None = None


@dataclass(frozen=True, slots=True)
class ToolErrorEvent(Event):
    """A call has failed. The error result that the model gets comes next."""

    type: ClassVar[str] = "tool_error"
    id: str
    name: str
    message: str


@dataclass(frozen=True, slots=True)
class AbortedEvent(Event):
    """A plugin stopped the attempt. `channel` is the type of the delta, or "request"."""

    type: ClassVar[str] = "aborted"
    plugin: str
    reason: str
    channel: str
    attempt: int


@dataclass(frozen=True, slots=True)
class RetryEvent(Event):
    """Attempt `attempt` begins. Unless `context` is "resume", drop this step's output."""

    type: ClassVar[str] = "retry"
    attempt: int
    context: str


@dataclass(frozen=True, slots=True)
class StepEndEvent(Event):
    type: ClassVar[str] = "step_end"
    step: int = 1
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True, slots=True)
class DoneEvent(Event):
    type: ClassVar[str] = "done"
    result: Result


@dataclass(frozen=True, slots=True)
class ErrorEvent(Event):
    type: ClassVar[str] = "error"
    result: Result

    @property
    def error(self) -> StreamhooksError:
        assert self.result.error is not None
        return self.result.error


Output: TypeAlias = str | Event | Report
"""What a provider yields. A string is a delta of text."""


def _quicken(cls: Any) -> None:
    """A frozen dataclass sets its fields by name, which shows in those made for every delta."""
    set_index, set_text = cls.index.__set__, cls.text.__set__

    @wraps(cls.__init__)
    def initialise(self: Event, index: int, text: str) -> None:
        set_index(self, index)
        set_text(self, text)

    cls.__init__ = initialise


_quicken(TextDelta)
_quicken(ReasoningDelta)
_quicken(ToolInputDelta)

_CLASSES: dict[str, type[Event]] = {
    cls.type: cls
    for cls in vars().copy().values()
    if isinstance(cls, type) and issubclass(cls, Event) and cls is not Event
}


@cache
def _adapter(kind: str) -> TypeAdapter[Event]:
    return TypeAdapter(_CLASSES[kind])


def validate_fields(kind: str, fields: dict[str, Any]) -> Event:
    return _adapter(kind).validate_python(fields)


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
