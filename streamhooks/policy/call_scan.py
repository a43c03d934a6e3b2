"""Scans what a tool call does: a view for one scanner, and a scan that several can share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

from streamhooks.calls.shapes import Place
from streamhooks.errors import ConfigError
from streamhooks.hooks.arguments import Delta, ToolInfo
from streamhooks.matching.json_escapes import StringOffsets
from streamhooks.matching.matcher import Match, Matcher
from streamhooks.matching.passage_scan import allowance_for
from streamhooks.matching.pieces import Piece, Reader
from streamhooks.matching.scans import F, TextScan
from streamhooks.matching.view_scan import ViewScan
from streamhooks.policy.call_parts import CallPart
from streamhooks.policy.call_reader import CallReader
from streamhooks.policy.call_record import CallRecord, PieceOfString


class CallText:
    """A view of what a tool call adds and runs. Other passages are seen as they stand.

    Each string is a text of its own, but what an edit removes or only quotes is left out. Of a
    patch it gives the added lines without their signs. A script is held until it has ended, and
    then what it writes to files is given too.
    """

    def reader(self) -> Reader:
        raise ConfigError("CallText needs the call itself, so it must be the first view")


class _Replay:
    """Gives one scan the pieces that a `CallReader` has just read."""

    def __init__(self, call: CallRecord, wants: Callable[[CallPart], bool]) -> None:
        self.part = CallPart("other", "")  # of the piece that is being scanned
        self._call = call
        self._wants = wants
        self._is_wanted = False

    @property
    def safe(self) -> int:
        return self._call.safe

    def feed(self, text: str = "") -> Iterator[Piece]:
        for piece, part in self._call.pieces:
            if part is not self.part:
                self.part, self._is_wanted = part, self._wants(part)
            if self._is_wanted:
                yield piece

    finish = feed


class _ScanOfParts(ViewScan[F], Generic[F]):
    def __init__(
        self,
        call: CallRecord,
        new_scan: Callable[[], TextScan[F]],
        wants: Callable[[CallPart], bool] = lambda part: True,
    ) -> None:
        self._call = call
        self._replay = _Replay(call, wants)
        # The last piece begins at `_piece_start` of the scan's text. From there on, that text is
        # the same as the decoded `_string`, which is `_shift` ahead.
        self._piece_start = self._shift = 0
        self._string = StringOffsets()
        self._held_from = self._raw_held_from = -1  # the offset that was last looked up
        super().__init__(self._replay, new_scan)

    def feed(self, text: str) -> Sequence[F]:
        call, scan = self._call, self._scan
        more = call.more
        if more is None:
            found = super().feed(text)
            self.safe = min(self.safe, call.safe)  # code is scanned as it comes, yet is held
            return found
        if scan is None:
            self.safe = call.safe
            return ()
        offsets, found = self._offsets, ()
        if more:
            offsets.length += len(more)
            if found := scan.feed(more):
                found = self._placed(found)
            if scan.unfinished or self.unfinished:
                self.unfinished = self._placed(scan.unfinished)
        safe = scan.safe
        if safe >= offsets.length:
            self.safe = call.safe
            return found
        if safe != self._held_from:
            self._held_from = safe
            if safe >= self._piece_start:
                self._raw_held_from = self._string.raw_start(safe + self._shift)
            else:
                self._raw_held_from = offsets.raw_start(safe)
        safe = self._raw_held_from
        if safe > self.safe:
            self.safe = safe if safe < call.safe else call.safe
        return found

    def _take(self, piece: Piece) -> Sequence[F]:
        self._held_from = -1
        if isinstance(piece, PieceOfString):
            self._piece_start = 0 if self._scan is None else self._offsets.length
            self._string, self._shift = piece.offsets, piece.base - self._piece_start
        return super()._take(piece)

    def _placed(self, found: Iterable[F]) -> list[F]:
        placed = super()._placed(found)
        end = self._call.unsure_from.get(self._replay.part)
        return placed if end is None else [one for one in placed if one.start < end]


class ScanOfCall(_ScanOfParts[F]):
    """The scan behind `CallText`, which reads the call for itself."""

    def __init__(self, tool: ToolInfo, new_scan: Callable[[], TextScan[F]]) -> None:
        self._call_reader = CallReader(tool.name, tool.signatures, holds_code=True)
        super().__init__(self._call_reader.record, new_scan)

    def feed(self, text: str) -> Sequence[F]:
        self._call_reader.feed(text)
        return super().feed(text)

    def finish(self) -> list[F]:
        self._call_reader.finish()
        return super().finish()


@dataclass(frozen=True, slots=True)
class PartMatch:
    """A match of pattern number `pattern`, with its offsets in the passage."""

    pattern: int
    start: int
    end: int
    part: CallPart


class _ScanWithParts(_ScanOfParts[Any]):
    def _placed(self, found: Iterable[Match]) -> list[PartMatch]:
        part = self._replay.part
        return [PartMatch(one.pattern, one.start, one.end, part) for one in super()._placed(found)]


class CallScan:
    """Reads a call once, as `CallText` does, for a plugin that must know where each match lies.

    Give each delta to `feed` first, and then to each scan that `scan` has made. The same goes for
    `finish`. With `holds_code` false, a script is held only from the start of a patch in it.
    """

    def __init__(self, first: Delta, *, holds_code: bool = True) -> None:
        assert first.tool is not None
        self._first = first
        self._reader = CallReader(first.tool.name, first.tool.signatures, holds_code=holds_code)
        self._record = self._reader.record

    @property
    def safe(self) -> int:
        """Nothing more will be learned of the text before this offset, except for its paths."""
        return self._record.safe

    @property
    def is_an_edit(self) -> bool:
        """Whether the tool is known to write or edit files."""
        return bool(self._record.signature.kinds - {"bash"})

    @property
    def may_call_tools(self) -> bool:
        return self._record.signature.has_javascript

    @property
    def patches(self) -> Iterable[str]:
        """Each patch so far with its headers and signs, but without the old lines."""
        return self._record.without_old_lines.values()

    @property
    def parts(self) -> Sequence[CallPart]:
        return self._record.parts

    def scan(self, matcher: Matcher, wants: Callable[[CallPart], bool]) -> TextScan[Any]:
        """A scan of the parts that `wants` accepts. Each of its matches has its `part`."""
        new_scan = partial(matcher.scan_within, allowance_for(matcher, self._first))
        return _ScanWithParts(self._record, new_scan, wants)

    def feed(self, text: str) -> Sequence[CallPart]:
        """Return the parts that are new, or that have got a path or a kind."""
        return self._reader.feed(text)

    def finish(self) -> Sequence[CallPart]:
        return self._reader.finish()

    def without_old_text(self, arguments: Any) -> Any:
        """The finished call's arguments, without what its edits remove or only quote."""
        return self._without_old_text(arguments, ())

    def _without_old_text(self, value: Any, place: Place) -> Any:
        if isinstance(value, str):
            return self._record.without_old_lines.get(place, value)
        if isinstance(value, list):
            return [self._without_old_text(item, (*place, n)) for n, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        return {
            key: self._without_old_text(item, (*place, key))
            for key, item in value.items()
            if self._record.signature.role_at((key,)) != "old"
        }
