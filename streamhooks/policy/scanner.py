"""The contract of a scanner, and the checks that hold someone else's to it."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from inspect import iscoroutine
from typing import Any, Protocol, SupportsFloat

from streamhooks.errors import ConfigError
from streamhooks.matching.matcher import Match
from streamhooks.matching.scans import Found


@dataclass(frozen=True, slots=True)
class Hit:
    """Something that a scanner has found, from `start` up to `end` of the text that it was fed.

    `label` says what kind of thing it is. It is published as the finding's `rule`, so it must not
    quote the text. `score` is for a scanner that can say how sure it is.
    """

    label: str
    start: int
    end: int
    score: float | None = None


class Scan(Protocol):
    """The state of a scanner for one text, whose offsets count from the first `feed`."""

    @property
    def safe(self) -> int:
        """No hit that is still unreported can begin before this offset. The rest is held."""

    def feed(self, text: str, /) -> Iterable[Found] | None:
        """Take the next piece, and return the hits that are now complete."""

    def finish(self) -> Iterable[Found] | None:
        """End the text, and return the remaining hits."""


class Scanner(Protocol):
    """Finds things in text that arrives in pieces. It keeps no state, and serves many at once."""

    def scan(self) -> Scan:
        """A new scan, with `feed(text)`, `finish()` and `safe`."""


class CheckedScan:
    """Raises `ConfigError` for a scan that breaks the contract, since text would leak unnoticed."""

    unfinished: Sequence[Hit] = ()

    def __init__(self, scanner: Scanner) -> None:
        self.safe = 0
        self._scan = scanner.scan()
        self._length = 0
        require_stream_members(self._scan, "a scan")

    def feed(self, text: str) -> list[Hit]:
        self._length += len(text)
        hits = self._checked(self._scan.feed(text))
        safe = checked_offset(self._scan.safe, "a scan's safe")
        # What has been released cannot be held again, and what has not come is not safe yet.
        self.safe = min(max(safe, self.safe), self._length)
        return hits

    def finish(self) -> list[Hit]:
        return self._checked(self._scan.finish())

    def _checked(self, answer: Any) -> list[Hit]:
        if iscoroutine(answer):
            answer.close()
            raise ConfigError("a scan's feed and finish cannot be async; use Judge or ModelScanner")
        if not isinstance(answer, Iterable | None):
            raise ConfigError(f"a scan returned {type(answer).__name__}, not a list of hits")
        return [self._checked_hit(hit) for hit in answer or ()]

    def _checked_hit(self, answer: object) -> Hit:
        hit = checked_hit(answer, self._length)
        if hit.start < self.safe:
            raise ConfigError(
                f"a scan gave a hit at {hit.start} after it had called the text before {self.safe} "
                "safe; count offsets from the start of all that the scan was fed, and keep `safe` "
                "at the start of anything that may still become a hit"
            )
        return hit


def checked_hit(hit: object, length: int) -> Hit:
    """A hit in a text of that length."""
    if not isinstance(hit, Hit | Match):
        raise ConfigError(f"a scan gave {type(hit).__name__}, not a Hit")
    if not isinstance(hit.label, str):
        raise ConfigError("a hit's label is a string, and comes first: Hit(label, start, end)")
    if hit.score is not None and not isinstance(hit.score, SupportsFloat):
        raise ConfigError(f"a hit's score is a number, not {type(hit.score).__name__}")
    start = checked_offset(hit.start, "a hit's start")
    end = checked_offset(hit.end, "a hit's end")
    if not 0 <= start < end <= length:
        raise ConfigError(
            f"a scan gave a hit from {start} to {end}, which is empty or outside the "
            f"{length} characters that it was fed"
        )
    return Hit(hit.label, start, end, None if hit.score is None else float(hit.score))


def require_stream_members(target: object, what: str) -> None:
    """A scan and a view's reader have the same three."""
    for name in ("feed", "finish", "safe"):
        if not hasattr(target, name):
            raise ConfigError(f"{what} needs feed, finish and safe, and this has no {name}")


def checked_offset(value: Any, what: str) -> int:
    """NumPy's integers count too."""
    try:
        return operator.index(value)
    except TypeError:
        raise ConfigError(f"{what} must be a whole number, not {type(value).__name__}") from None
