"""What a run comes to."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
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
        return Usage(
            _add_counts(self.input_tokens, other.input_tokens),
            _add_counts(self.output_tokens, other.output_tokens),
            _add_counts(self.cached_tokens, other.cached_tokens),
            _add_counts(self.reasoning_tokens, other.reasoning_tokens),
        )


def _add_counts(one: int | None, other: int | None) -> int | None:
    if one is None and other is None:
        return None
    return (one or 0) + (other or 0)


def _data_to_json(data: Any) -> Any:
    """A plugin's data may be anything. What JSON cannot hold is written as its `repr`."""
    try:
        return json.loads(json.dumps(data, default=repr, allow_nan=False))
    except (TypeError, ValueError):
        return repr(data)


@dataclass(frozen=True, slots=True)
class Finding:
    """Something that a plugin did or, if not `enforced`, would have done. It quotes no text.

    `type` is the channel, "input", "tool_result", "request" or "tool_call". `rule` is the name of
    the rule or detector, `span` is where in the passage it applied, `score` is how sure a scanner
    was, and `tool` is the name of the tool whose call it is about. Each of those is `None` where it
    does not apply. `step` and `attempt` count from 1.
    """

    plugin: str
    action: Literal["abort", "replace", "deny", "flag"]
    reason: str
    type: str
    attempt: int
    enforced: bool = True
    data: Annotated[Any, PlainSerializer(_data_to_json)] = None
    rule: str | None = None
    span: tuple[int, int] | None = None
    score: float | None = None
    step: int | None = None  # `None` only if it was read from event JSON that has none
    tool: str | None = None


def ends_attempt(finding: Finding) -> bool:
    """An abort over a tool's result only keeps that result from the model."""
    return finding.enforced and finding.action == "abort" and finding.type != "tool_result"


def error_to_dict(error: StreamhooksError | None) -> dict[str, Any] | None:
    """An error as JSON data: the nearest of our public classes, with that class's fields."""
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
            if not (isinstance(cls, type) and issubclass(cls, StreamhooksError)):
                cls = StreamhooksError  # a kind of a later release
            error: StreamhooksError = cls(message)
            vars(error).update({key: data[key] for key in vars(error) if key in data})
            return error
    raise ValueError("an error needs a kind and a message")


@dataclass(frozen=True, slots=True)
class Result:
    """What a run came to, whether it succeeded or not. If not, `error` says why.

    `message` is what the consumer kept of the last step, and `text` is its text. `messages` is the
    whole history, ready to send again. `findings` has all that the plugins did.
    """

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
    def blocked(self) -> bool:
        """Whether an abort ended the run, be it with `StreamAbortedError` or with a fallback."""
        if self.error is not None:
            return isinstance(self.error, errors.StreamAbortedError)
        aborts = filter(ends_attempt, self.findings)
        return len({(abort.step, abort.attempt) for abort in aborts}) > self.retries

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
