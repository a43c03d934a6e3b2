"""Runs a matcher over the deltas of one passage, for a plugin that gives its own verdicts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from streamhooks.matching.backtracking import Allowance
from streamhooks.matching.json_escapes import Path
from streamhooks.matching.json_strings import StringPiece
from streamhooks.matching.matcher import Match, Matcher
from streamhooks.matching.pieces import Piece
from streamhooks.matching.scans import TextScan
from streamhooks.matching.seam_scan import SeamScan
from streamhooks.matching.view_scan import ViewScan


class DeltaLike(Protocol):
    """A `Delta`, or a stand-in for one, such as one whose `strings` are in lower case."""

    @property
    def text(self) -> str: ...

    @property
    def offset(self) -> int: ...

    @property
    def before(self) -> str: ...

    @property
    def tool(self) -> object: ...

    @property
    def strings(self) -> Sequence[StringPiece]: ...

    def raw_offset(self, path: Path, offset: int) -> int: ...


def allowance_for(scanner: object, delta: object) -> Allowance:
    """The backtracking time that `scanner` has left in the attempt that `delta` is part of."""
    allowance: Allowance = getattr(delta, "allowances", {}).setdefault(scanner, Allowance())
    return allowance


class PassageScan:
    """Like a `Scan`, but fed with deltas, and with `safe` ready to be passed to `Hold`.

    In text and reasoning it also finds a match that begins in `delta.before`; `start` is then 0.
    In tool input it matches each decoded string by itself, except where `skip(path)` is true; a
    match then has its `path`, and offsets into that string. `streamhooks.policy.scan_passage`
    does the same for any scanner, with all offsets in the passage, and is faster in tool input.
    """

    def __init__(self, matcher: Matcher, *, skip: Callable[[Path], bool] | None = None) -> None:
        self.safe = 0
        self._matcher = matcher
        self._strings = _StringsOfDeltas(skip)
        self._scan: TextScan[Match] | None = None

    @property
    def pending(self) -> Set[int]:
        """The patterns sure to have a match that is not yet reported, or lies in `before`."""
        return {match.pattern for match in self._scan.unfinished} if self._scan else set()

    def feed(self, delta: DeltaLike) -> list[Match]:
        """Take the next delta, and return the matches whose spans are now final."""
        if self._scan is None:
            self._scan = self._open(delta)
        self._strings.delta = delta
        matches = self._scan.feed(delta.text)
        self.safe = self._scan.safe
        return _in_the_passage(matches) if matches else []

    def finish(self) -> list[Match]:
        """End the passage, and return the remaining matches."""
        return _in_the_passage(self._scan.finish()) if self._scan else []

    def _open(self, first: DeltaLike) -> TextScan[Match]:
        new_scan = partial(self._matcher.scan_within, allowance_for(self._matcher, first))
        if first.tool is not None:
            return _ScanByPath(self._strings, new_scan)
        if first.before:
            return SeamScan(new_scan, first.before, self._matcher.lookbehind, lambda _: True)
        return new_scan()


def _in_the_passage(matches: Iterable[Match]) -> list[Match]:
    return [match for match in matches if match.end > 0]


@dataclass(slots=True)
class _PieceOfDelta(Piece):
    """It has no span of its own, since the delta maps its offsets."""

    string: StringPiece = field(kw_only=True)
    delta: DeltaLike = field(kw_only=True)

    def in_step_from(self) -> None:
        return None

    def raw_start(self, offset: int) -> int:
        return self.delta.raw_offset(self.string.path, self.string.offset + offset)


class _StringsOfDeltas:
    """A reader that takes its pieces from `delta.strings`, which all plugins share."""

    delta: DeltaLike

    def __init__(self, skip: Callable[[Path], bool] | None) -> None:
        self.safe = 0
        self.path: Path = ()  # of the piece that is being scanned
        self._skip = skip

    def feed(self, text: str) -> Iterable[Piece]:
        delta = self.delta
        self.safe = delta.offset + len(text)
        for string in delta.strings:
            if self._skip and self._skip(string.path):
                continue
            self.path = string.path
            if not string.final:  # an escape that is cut may be the start of a match
                self.safe = delta.raw_offset(string.path, string.offset + len(string.text))
            yield _PieceOfDelta(string.text, 0, 0, string.final, string=string, delta=delta)

    def finish(self) -> Iterable[Piece]:
        return ()


class _ScanByPath(ViewScan[Match]):
    """Its matches keep their offsets into the decoded string, and say which string that is."""

    def __init__(self, strings: _StringsOfDeltas, new_scan: Callable[[], TextScan[Match]]) -> None:
        super().__init__(strings, new_scan)
        self._strings = strings

    def _placed(self, found: Iterable[Match]) -> list[Match]:
        return [replace(match, path=self._strings.path) for match in found]
