"""Scans what a view makes of a text, and reports in offsets of the raw text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, cast

from streamhooks.matching.excerpts import Excerpt
from streamhooks.matching.json_escapes import StringOffsets
from streamhooks.matching.json_reader import JsonReader
from streamhooks.matching.pieces import OffsetMap, Offsets, Piece, Reader
from streamhooks.matching.scans import F, TextScan, moved


class ViewScan(Generic[F]):
    """Each text that `reader` gives gets a scan of its own, from `new_scan`.

    This is a scan itself, which is how views compose.
    """

    def __init__(self, reader: Reader, new_scan: Callable[[], TextScan[F]]) -> None:
        self.safe = 0
        self.unfinished: Sequence[F] = ()
        self._reader = reader
        self._new_scan = new_scan
        self._scan: TextScan[F] | None = None  # of the text that is open
        self._offsets: OffsetMap | StringOffsets = OffsetMap()

    def feed(self, text: str) -> Sequence[F]:
        found: list[F] = []
        for piece in self._reader.feed(text):
            found += self._take(piece)
        scan = self._scan
        if scan is None or scan.safe >= self._offsets.length:
            safe = self._reader.safe
        else:
            safe = self._offsets.raw_start(scan.safe)
        if safe > self.safe:
            self.safe = safe
        if scan is not None and (scan.unfinished or self.unfinished):
            self.unfinished = self._placed(scan.unfinished)
        return found

    def finish(self) -> list[F]:
        found = [each for piece in self._reader.finish() for each in self._take(piece)]
        return found + self._end_text()

    def _take(self, piece: Piece) -> Sequence[F]:
        scan = self._scan
        if scan is None:
            scan = self._scan = self._new_scan()
            self._offsets = self._new_offsets()
        self._offsets.add(piece, scan.safe)
        found = scan.feed(piece.text)
        if found:
            found = self._placed(found)
        return [*found, *self._end_text()] if piece.final else found

    def _new_offsets(self) -> OffsetMap | StringOffsets:
        return OffsetMap()

    def _end_text(self) -> list[F]:
        scan, self._scan = self._scan, None
        self.unfinished = ()
        return self._placed(scan.finish()) if scan else []

    def _placed(self, found: Iterable[F]) -> list[F]:
        return [_in_raw_text(one, self._offsets) for one in found]


class _ScanOfStrings(ViewScan[F]):
    """The usual fragment of JSON is more of the same string, and needs no piece."""

    _reader: JsonReader
    _offsets: StringOffsets

    def feed(self, text: str) -> Sequence[F]:
        scan, offsets = self._scan, self._offsets
        if scan is None or (more := self._reader.read_within_string(text, offsets)) is None:
            return super().feed(text)
        if not more:  # it has only begun an escape
            return ()
        was_safe = scan.safe
        found = scan.feed(more)
        safe = scan.safe
        if safe >= offsets.in_step_from:
            safe += offsets.shift
        elif safe > was_safe:
            safe = offsets.raw_start(safe)
        else:
            safe = self.safe
        if safe > self.safe:
            self.safe = safe
        if scan.unfinished or self.unfinished:
            self.unfinished = self._placed(scan.unfinished)
        return self._placed(found) if found else ()

    def _new_offsets(self) -> StringOffsets:
        return StringOffsets()


def scan_through(reader: Reader, new_scan: Callable[[], TextScan[F]]) -> ViewScan[F]:
    """The `ViewScan` that suits `reader`."""
    if isinstance(reader, JsonReader):
        return _ScanOfStrings(reader, new_scan)
    return ViewScan(reader, new_scan)


def _in_raw_text(found: F, offsets: Offsets) -> F:
    if isinstance(found, Excerpt):
        return cast(F, found.through(offsets))
    return moved(found, offsets.raw_start(found.start), offsets.raw_end(found.end))
