"""What a run comes to."""

from __future__ import annotations

import json
from dataclasses import astuple, dataclass, field
from typing import Annotated, Any, Literal

from pydantic import PlainSerializer, PlainValidator

from streamhooks import errors
from streamhooks.errors import StreamhooksError
from streamhooks.types.messages import Message, ToolCall


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts as reported; `None` is unreported. The last two are parts of the first two."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    reasoning_tokens: int | None = None

    def __add__(self, other: Usage) -> Usage:
        pairs = zip(astuple(self), astuple(other), strict=True)
        return Usage(*(b if a is None else a + (b or 0) for a, b in pairs))


def _data_to_json(data: Any) -> Any:
    """A plugin's data may be anything. What JSON cannot hold is written as its `repr`."""
    try:
        return json.loads(json.dumps(data, default=repr, allow_nan=False))
    except (TypeError, ValueError):
        return repr(data)


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that a plugin did or, if not `enforced`, would have done."""

    plugin: str
    action: Literal["abort", "replace", "deny", "flag"]
    reason: str
    type: str
    attempt: int
    enforced: bool = True
    data: Annotated[Any, PlainSerializer(_data_to_json)] = None


def error_to_dict(error: StreamhooksError | None) -> dict[str, Any] | None:
    if error is None:
        return None
    ours = next(cls for cls in type(error).__mro__ if cls.__module__ == errors.__name__)
    details = {key: getattr(error, key) for key in vars(ours("")) if key != "result"}
    return {"kind": ours.__name__, "message": str(error), **details}


def error_from_dict(data: Any) -> StreamhooksError | None:
    if data is None or isinstance(data, StreamhooksError):
        return data
    match data:
        case {"kind": str(kind), "message": str(message)}:
            cls = getattr(errors, kind, None)
            known = isinstance(cls, type) and issubclass(cls, StreamhooksError)
            error: StreamhooksError = cls(message) if cls and known else StreamhooksError(message)
            vars(error).update({key: data[key] for key in vars(error) if key in data})
            return error
    raise ValueError("an error needs a kind and a message")


@dataclass(frozen=True, slots=True)
class Result:
    """`message` is what the consumer kept of the last step; `messages` is the whole history."""

    message: Message
    messages: tuple[Message, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    usage: Usage = Usage()
    provider: str | None = None
    model: str | None = None
    message_id: str | None = None
    response_id: str | None = None
    retries: int = 0
    findings: tuple[Finding, ...] = ()
    error: Annotated[
        StreamhooksError | None, PlainValidator(error_from_dict), PlainSerializer(error_to_dict)
    ] = field(default=None, hash=False)

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def reasoning(self) -> str:
        return self.message.reasoning

    @property
    def pending_tool_calls(self) -> tuple[ToolCall, ...]:
        """Those of `tool_calls` that have no result: answer them before going on."""
        answered = {result.call_id for last in self.messages[-1:] for result in last.tool_results}
        return tuple(call for call in self.tool_calls if call.id not in answered)

    def __eq__(self, other: object) -> bool:
        # Exceptions compare by identity, which a result read back from JSON cannot have.
        return isinstance(other, Result) and self._values() == other._values()

    def _values(self) -> list[Any]:
        values = [getattr(self, name) for name in self.__dataclass_fields__ if name != "error"]
        return [*values, error_to_dict(self.error)]
