"""Scans what a view makes of a text, and reports in offsets of the raw text."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, cast

from streamhooks._util.fast_paths import fast_path
from streamhooks.matching.excerpts import Excerpt
from streamhooks.matching.json_reader import JsonReader
from streamhooks.matching.pieces import OffsetMap, Piece, Reader
from streamhooks.matching.scans import F, TextScan, moved


class ViewScan(Generic[F]):
    """Each text that `reader` gives gets a scan of its own, from `new_scan`.

    This is a scan itself, which is how views compose.
    """

    def __init__(self, reader: Reader, new_scan: Callable[[], TextScan[F]]) -> None:
        self.safe = 0
        self.unfinished: Sequence[F] = ()
        self._reader = reader
        self._json_reader = reader if isinstance(reader, JsonReader) else None
        self._new_scan = new_scan
        self._scan: TextScan[F] | None = None  # of the text that is open
        self._offsets = OffsetMap()

    def feed(self, text: str) -> Sequence[F]:
        found = self._feed_within_string(text)
        if found is None:
            found = [each for piece in self._reader.feed(text) for each in self._take(piece)]
        scan = self._scan
        offsets = self._offsets
        if scan is None or scan.safe >= offsets.length:
            safe = self._reader.safe
        elif scan.safe >= offsets.in_step_from:
            safe = scan.safe + offsets.shift
        else:
            safe = offsets.raw_start(scan.safe)
        if safe > self.safe:
            self.safe = safe
        if scan is not None and (scan.unfinished or self.unfinished):
            self.unfinished = self._placed(scan.unfinished)
        return found

    @fast_path
    def _feed_within_string(self, text: str) -> Sequence[F] | None:
        """The usual fragment of JSON is more of the same string."""
        reader = self._json_reader
        scan = self._scan
        if reader is None or scan is None:
            return None
        if reader.is_in_value and '"' not in text and "\\" not in text:
            # It needs no piece, since the end of every piece of JSON is in step with the raw text.
            size = len(text)
            reader.safe += size
            self._offsets.length += size
        elif piece := reader.read_within_string(text):
            self._offsets.add(piece, scan.safe)
            text = piece.text
        else:
            return None
        found = scan.feed(text)
        return self._placed(found) if found else found

    def finish(self) -> list[F]:
        found = [each for piece in self._reader.finish() for each in self._take(piece)]
        return found + self._end_text()

    def _take(self, piece: Piece) -> Sequence[F]:
        scan = self._scan
        if scan is None:
            scan = self._scan = self._new_scan()
            self._offsets = OffsetMap()
        self._offsets.add(piece, scan.safe)
        found = scan.feed(piece.text)
        if found:
            found = self._placed(found)
        return [*found, *self._end_text()] if piece.final else found

    def _end_text(self) -> list[F]:
        scan, self._scan = self._scan, None
        self.unfinished = ()
        return self._placed(scan.finish()) if scan else []

    def _placed(self, found: Iterable[F]) -> list[F]:
        return [_in_raw_text(one, self._offsets) for one in found]


def _in_raw_text(found: F, offsets: OffsetMap) -> F:
    if isinstance(found, Excerpt):
        return cast(F, found.through(offsets))
    return moved(found, offsets.raw_start(found.start), offsets.raw_end(found.end))
