"""What hooks may answer."""

from __future__ import annotations

import math
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args

from streamhooks._util.fast_paths import fast_init
from streamhooks.errors import ConfigError

Context: TypeAlias = Literal["discard", "keep", "resume"]
CONTEXTS: tuple[Context, ...] = get_args(Context)  # where plugins disagree, the earliest wins


@dataclass(frozen=True, slots=True)
class Abort:
    """Stop the attempt, and drop this delta and all that is held.

    `reason` is published, so it must not quote what it blocks. `correction` asks for a retry with
    that message. `final` forbids a retry, whoever asks.
    """

    reason: str
    _: KW_ONLY
    correction: str | None = None
    final: bool = False
    data: Any = None


@fast_init
@dataclass(frozen=True, slots=True)
class Hold:
    """Keep the passage back from `start`, until this plugin moves the hold or releases it."""

    start: int


@dataclass(frozen=True, slots=True)
class Release:
    """Lift this plugin's hold."""


@dataclass(frozen=True, slots=True)
class Replace:
    """Release `text` in place of a span of the passage that has not been released yet."""

    start: int
    end: int
    text: str
    _: KW_ONLY
    reason: str = "replaced"


@dataclass(frozen=True, slots=True)
class Flag:
    """Record a finding, and change nothing."""

    reason: str
    _: KW_ONLY
    data: Any = None


@dataclass(frozen=True, slots=True)
class Shadow:
    """Record `verdict` as a finding that is not enforced, as if this plugin were in shadow."""

    verdict: Abort | Replace | Flag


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

    reason: str


@dataclass(frozen=True, slots=True)
class Retry:
    """Ask for another attempt, with `message` as a correction for the model."""

    message: str | None = None
    _: KW_ONLY
    context: Context | None = None
    max_retries: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.message, str | None):
            raise ConfigError("the message of a retry must be a string")
        if self.context is not None and self.context not in CONTEXTS:
            raise ConfigError(f"context must be one of {', '.join(CONTEXTS)}, not {self.context!r}")
        check_max_retries(self.max_retries)


def check_max_retries(count: object) -> None:
    if count is not None and (type(count) is not int or count < 0):
        raise ConfigError(f"max_retries must be a whole number from 0, not {count!r}")


Verdict: TypeAlias = Abort | Hold | Release | Replace | Flag | Shadow
