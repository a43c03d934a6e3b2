"""What hooks may answer."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias, get_args

from streamhooks._util.fast_paths import fast_init
from streamhooks.errors import ConfigError

Context: TypeAlias = Literal["discard", "keep", "resume"]
CONTEXTS: tuple[Context, ...] = get_args(Context)  # where plugins disagree, the earliest wins


@dataclass(frozen=True, slots=True)
class Abort:
    """Stop the attempt: drop this delta and all that is held, and close the connection.

    `correction` asks for a retry with that message for the model, and `avoid` is as in `Retry`.
    `final` forbids a retry, whoever asks. If there is none, `fallback` ends the reply in place of
    an error. `reason`, `data`, `rule`, `span` and `score` are published as a `Finding`, so none of
    them may quote what is blocked.
    """

    action: ClassVar[Literal["abort"]] = "abort"
    reason: str
    _: KW_ONLY
    correction: str | None = None
    avoid: Sequence[str] = field(default=(), repr=False)
    final: bool = False
    fallback: str | None = None
    data: Any = None
    rule: str | None = None
    span: tuple[int, int] | None = None
    score: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "avoid", _checked_avoid(self.avoid))
        check_fallback(self.fallback)
        _check_details(self.rule, self.span, self.score)


@fast_init
@dataclass(frozen=True, slots=True)
class Hold:
    """Keep the passage back from offset `start`.

    The hold stays until this plugin returns another or `Release()`, or the passage ends.
    """

    start: int


@dataclass(frozen=True, slots=True)
class Release:
    """Lift this plugin's hold."""


@dataclass(frozen=True, slots=True)
class Replace:
    """Release `text` in place of a span of the passage that has not been released yet.

    It is not for tool input. `reason`, `rule` and `score` are published as a `Finding`. With
    `is_plain_text`, a passage that `is_json` stays valid: `text` is escaped or quoted as it needs.
    """

    action: ClassVar[Literal["replace"]] = "replace"
    start: int
    end: int
    text: str
    _: KW_ONLY
    reason: str = "replaced"
    rule: str | None = None
    score: float | None = None
    is_plain_text: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        _check_details(self.rule, None, self.score)

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.end


@dataclass(frozen=True, slots=True)
class Flag:
    """Publish a `Finding` with these fields, and change nothing."""

    action: ClassVar[Literal["flag"]] = "flag"
    reason: str
    _: KW_ONLY
    data: Any = None
    rule: str | None = None
    span: tuple[int, int] | None = None
    score: float | None = None

    def __post_init__(self) -> None:
        _check_details(self.rule, self.span, self.score)


def _check_details(rule: object, span: object, score: object) -> None:
    """They go into logs, metrics and JSON, which a value of another type would break."""
    if not isinstance(rule, str | None):
        raise ConfigError(f"a verdict's rule is a name, not {type(rule).__name__}")
    if span is not None and not (type(span) is tuple and list(map(type, span)) == [int, int]):
        raise ConfigError("a verdict's span is a tuple of two offsets")
    if score is not None and not (isinstance(score, int | float) and math.isfinite(score)):
        raise ConfigError("a verdict's score is a finite number")


@dataclass(frozen=True, slots=True)
class Pending:
    """Keep the passage back from `start`, while `await check()` runs beside the stream.

    `check` answers as a hook would, but for `Hold` and `Release`, and its offsets are the
    passage's. If it fails, or takes longer than a hook may, the run ends in an error. With a
    `start` of `None` no text waits, though the attempt does not pass before the answer.
    """

    start: int | None
    check: Callable[[], Awaitable[Verdict | Sequence[Verdict] | None]]

    def __post_init__(self) -> None:
        if not callable(self.check):
            getattr(self.check, "close", lambda: None)()  # a coroutine would warn as well
            raise ConfigError("Pending takes the function to call, not the result of a call")


@dataclass(frozen=True, slots=True)
class Shadow:
    """Record `verdict` as a finding that is not enforced, as if this plugin were in shadow."""

    verdict: Abort | Replace | Flag | Pending


@dataclass(frozen=True, slots=True)
class Deadline:
    """From `stream_request`: carry out `abort` if the attempt lasts `seconds`, even in silence."""

    seconds: float
    abort: Abort

    def __post_init__(self) -> None:
        if not isinstance(self.seconds, int | float) or math.isnan(self.seconds):
            raise ConfigError(f"a deadline is a number of seconds, not {self.seconds!r}")
        if not isinstance(self.abort, Abort):
            raise ConfigError("a deadline needs the Abort to carry out")


@dataclass(frozen=True, slots=True)
class Deny:
    """Do not run this call. The model gets `reason` as an error result."""

    action: ClassVar[Literal["deny"]] = "deny"
    reason: str


@dataclass(frozen=True, slots=True)
class Retry:
    """From `stream_aborted`: ask for another attempt, with `message` as a correction.

    `context` says what becomes of the text released so far. "discard" starts over, "keep" starts
    over and shows the model that text, and "resume" carries on from it. `max_retries` bounds the
    retries of this step, which are 3 unless a plugin names a number.

    `avoid` has strings that the step's further attempts must not write. A provider that can ban
    them while it samples does so, and elsewhere the correction has to do. They are never published.
    """

    message: str | None = None
    _: KW_ONLY
    context: Context | None = None
    max_retries: int | None = None
    avoid: Sequence[str] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "avoid", _checked_avoid(self.avoid))
        if not isinstance(self.message, str | None):
            raise ConfigError("the message of a retry must be a string")
        if self.context is not None and self.context not in CONTEXTS:
            raise ConfigError(f"context must be one of {', '.join(CONTEXTS)}, not {self.context!r}")
        check_max_retries(self.max_retries)


def _checked_avoid(avoid: Any) -> tuple[str, ...]:
    """One string is taken as one, and not as its characters."""
    is_list = isinstance(avoid, Iterable) and not isinstance(avoid, str)
    strings = tuple(avoid) if is_list else (avoid,)
    if not all(isinstance(string, str) and string for string in strings):
        raise ConfigError("avoid is a list of strings, none of them empty")
    return strings


def check_fallback(text: object) -> None:
    if not isinstance(text, str | None):
        raise ConfigError(f"a fallback is a string, not {type(text).__name__}")


def check_max_retries(count: object) -> None:
    if count is not None and (type(count) is not int or count < 0):
        raise ConfigError(f"max_retries must be a whole number from 0, not {count!r}")


def verdicts_in(answer: object) -> Sequence[object]:
    """A hook answers with one verdict or a list of them. They are still to be checked."""
    return answer if isinstance(answer, list | tuple) else [answer]


Verdict: TypeAlias = Abort | Hold | Release | Replace | Flag | Pending | Shadow
