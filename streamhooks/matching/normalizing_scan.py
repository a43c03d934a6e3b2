"""Matches a text both as it is written and as it is read.

The reading alone would not do: it has no `__init__` and no `*args`, and it makes one word of
`a*b`. But two scans cost twice as much, and most text reads just as it is written. So there is one
scan until a reading departs from the text. That scan is then *forked*, and the forks are dropped
once they are in the same state as the first again.

What must always be true:

1. The matches are those of separate scans of the whole text, one for each reading and one for the
   text itself. When a fork is made or dropped has no effect on them.
2. A match that lies within another of the same pattern is not reported, since it is the same one
   in another reading. So while there are forks, a match waits until every scan is past its start.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from heapq import heappop, heappush
from itertools import count
from operator import attrgetter

from streamhooks._util.fast_paths import fast_path
from streamhooks.matching.matcher import Match, Scan
from streamhooks.matching.normalizing_reader import Emphasis, NormalizingReader, Reading
from streamhooks.matching.pieces import Piece
from streamhooks.matching.scans import TextScan, moved
from streamhooks.matching.view_scan import ViewScan

#: Puts a scan inside one that has the last word on its matches.
Confirm = Callable[[Scan], TextScan[Match]]

_START = attrgetter("start")
_END = attrgetter("end")


class NormalizingScan:
    """`readings` has, for each way to read the text, the patterns that are matched in it.

    Text in which `special` finds nothing reads as it is written, in all of them.
    """

    def __init__(
        self,
        scan: Scan,
        readings: Mapping[Reading, Set[int]],
        accentable: str,
        special: re.Pattern[str],
        confirm: Confirm,
    ) -> None:
        self.safe = 0
        self.unfinished: Sequence[Match] = ()
        self._scan = scan
        self._written = confirm(scan)
        self._readings = readings
        self._accentable = accentable
        self._find_special = special.search
        self._confirm = confirm
        self._unread = ""  # what the readers cannot judge yet, so that no scan has had it
        self._latest = " "  # ends in the last character that was read
        self._readers: list[NormalizingReader] = []  # none while the text is plain
        self._forks: list[_Fork] = []
        self._matches = _MatchQueue()

    def feed(self, text: str) -> list[Match]:
        found = self._feed_plain(text)
        return self._read(text, is_last=False) if found is None else found

    def finish(self) -> list[Match]:
        return self._read("", is_last=True)

    @fast_path
    def _feed_plain(self, text: str) -> list[Match] | None:
        """Plain text reads as it is written, so it needs no reader."""
        if self._readers or self._find_special(text):
            return None
        if self._accentable:
            text = self._unread + text
            if text[-1:] in self._accentable:
                text, self._unread = text[:-1], text[-1:]
            else:
                self._unread = ""
        if text:
            self._latest = text
        written = self._written
        found = written.feed(text)
        self.safe = written.safe
        self.unfinished = written.unfinished
        if found:
            self._matches.add(found)
            return self._matches.take()
        return []

    def _read(self, text: str, *, is_last: bool) -> list[Match]:
        start = self._scan.length
        unread = self._unread + text
        if not self._readers:
            text = unread
            self._readers = [
                NormalizingReader(reading, self._accentable, start, self._latest[-1])
                for reading in self._readings
            ]
        pieces = []
        end = start + len(unread)
        for reader in self._readers:
            pieces.append(reader.feed(text, is_last=is_last))
            if reader.safe < end:
                end = reader.safe
        written, self._unread = unread[: end - start], unread[end - start :]

        reads_as_written = self._reads_as_written(written, end, pieces)
        if not self._forks and not reads_as_written:
            self._forks = [
                _Fork(self._scan, reader, patterns, self._confirm)
                for reader, patterns in zip(self._readers, self._readings.values(), strict=True)
            ]
        found = self._scan_all(written, pieces, is_last)
        if reads_as_written:  # or the forks would most likely be needed again at once
            self._drop_what_is_not_needed()
        return found

    def _reads_as_written(self, written: str, end: int, pieces: list[list[Piece]]) -> bool:
        """Whether every reader has read to `end`, and has given just the text that is written."""
        for number, reader in enumerate(self._readers):
            its_pieces = pieces[number]
            if reader.safe != end or len(its_pieces) != (1 if written else 0):
                return False
            for piece in its_pieces:
                if piece.text != written or piece.end != end or piece.start != end - len(written):
                    return False
        return True

    def _scan_all(self, written: str, pieces: list[list[Piece]], is_last: bool) -> list[Match]:
        found = self._written.feed(written)
        if is_last:
            found = [*found, *self._written.finish()]
        safe, unfinished = self._written.safe, self._written.unfinished
        for number, fork in enumerate(self._forks):
            if its_matches := fork.take(pieces[number], is_last):
                found = [*found, *its_matches]
            if fork.unfinished:
                unfinished = [*unfinished, *fork.unfinished]
            if fork.safe < safe:
                safe = fork.safe
        self.safe, self.unfinished = safe, unfinished
        if not found and not self._matches.waiting:
            return []
        self._matches.add(found)
        taken = self._matches.take(before=safe if self._forks and not is_last else None)
        self.unfinished = [*self._matches.waiting.values(), *unfinished]
        return taken

    def _drop_what_is_not_needed(self) -> None:
        if self._matches.waiting:
            return
        for fork in self._forks:
            if not fork.agrees_with(self._scan):
                return
        self._forks = []
        if len(self._unread) > 1 or self._find_special(self._unread):
            return
        previous = self._readers[0].previous
        if all(each.previous == previous and not each.is_in_long_run for each in self._readers):
            self._readers = []
            self._latest = previous


class _MatchQueue:
    """Gives out the matches of several scans in order, without those that lie within another."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, int, int, int, Match]] = []
        self._arrivals = count()
        self.waiting: dict[int, Match] = {}  # the last match of each pattern that has any in it
        self._covered_to: dict[int, int] = {}  # by pattern

    def add(self, matches: Iterable[Match]) -> None:
        for match in matches:
            entry = match.start, -match.end, match.pattern, next(self._arrivals), match
            heappush(self._heap, entry)
            if match.start >= self.waiting.get(match.pattern, match).start:
                self.waiting[match.pattern] = match

    def take(self, before: int | None = None) -> list[Match]:
        """Those that begin before an offset, or all of them."""
        taken = []
        while self._heap and (before is None or self._heap[0][0] < before):
            match = heappop(self._heap)[-1]
            if self.waiting.get(match.pattern) is match:
                del self.waiting[match.pattern]
            if match.end > self._covered_to.get(match.pattern, 0):
                self._covered_to[match.pattern] = match.end
                taken.append(match)
        return taken


class _GivenPieces:
    """Stands in for a reader that has been fed already."""

    def __init__(self) -> None:
        self.safe = 0
        self.pieces: Sequence[Piece] = ()

    def feed(self, text: str) -> Sequence[Piece]:
        return self.pieces

    def finish(self) -> Sequence[Piece]:
        return ()


class _ContinuedViewScan(ViewScan[Match]):
    """Its scan has already had the text of `so_far`."""

    def __init__(self, reader: _GivenPieces, scan: TextScan[Match], so_far: Piece) -> None:
        super().__init__(reader, lambda: scan)
        self._scan = scan
        self._offsets.add(so_far)


class _Fork:
    """The scan of one reading, from where that departs from the text. Its offsets are raw ones.

    A match that has only one of a pair of markers in it, as in `**Acme** Corp`, is made to cover
    the other too if that is next to it. A redaction then leaves no stray marker.
    """

    def __init__(
        self, scan: Scan, reader: NormalizingReader, patterns: Set[int], confirm: Confirm
    ) -> None:
        self.safe = scan.safe
        self.unfinished: Sequence[Match] = ()
        self._reader = reader
        self._patterns = patterns
        self._scan, context = scan.fork()
        self._given = _GivenPieces()
        so_far = Piece(context, scan.length - len(context), scan.length)
        self._view_scan = _ContinuedViewScan(self._given, confirm(self._scan), so_far)
        self._emphasis: list[Emphasis] = []
        self._open_ended: list[Match] = []  # a marker may yet follow these

    def take(self, pieces: Sequence[Piece], is_last: bool) -> list[Match]:
        """Scan what the reader has just given, and return the matches that are now final."""
        view_scan = self._view_scan
        self._emphasis += self._reader.emphasis
        self._given.pieces, self._given.safe = pieces, self._reader.safe
        found = view_scan.feed("")
        if not (found or is_last or self._emphasis or self._open_ended or view_scan.unfinished):
            self.safe, self.unfinished = view_scan.safe, ()
            return []
        found = [*self._open_ended, *found, *(view_scan.finish() if is_last else ())]
        final, self._open_ended = [], []
        for match in self._own(found):
            if not is_last and match.end == self._reader.safe and self._emphasis_within(match):
                self._open_ended.append(match)
            else:
                final.append(self._balanced(match))
        self.unfinished = [*self._open_ended, *self._own(view_scan.unfinished)]
        safe = min([view_scan.safe, *(match.start for match in self._open_ended)])
        del self._emphasis[: bisect_left(self._emphasis, safe, key=_END)]
        if self._emphasis and self._emphasis[0].end == safe:
            safe = self._emphasis[0].start
        self.safe = safe
        return final

    def agrees_with(self, scan: Scan) -> bool:
        """Whether `scan` will find the same as this, for as long as both get the same text."""
        is_settled = not self._emphasis and not self._open_ended
        return is_settled and self.safe == scan.safe and self._scan.is_in_state_of(scan)

    def _own(self, matches: Iterable[Match]) -> list[Match]:
        return [match for match in matches if match.pattern in self._patterns]

    def _emphasis_within(self, match: Match) -> range:
        """As indices of `_emphasis`."""
        first = bisect_left(self._emphasis, match.start, key=_START)
        return range(first, bisect_left(self._emphasis, match.end, key=_START))

    def _balanced(self, match: Match) -> Match:
        within = self._emphasis_within(match)
        if not within:
            return match
        markers = [self._emphasis[index].markers for index in within]
        start, end = match.start, match.end
        for neighbour in self._emphasis[max(within.start - 1, 0) : within.stop + 1]:
            if markers.count(neighbour.markers[::-1]) % 2:
                if neighbour.end == match.start:
                    start = neighbour.start
                elif neighbour.start == match.end:
                    end = neighbour.end
        return moved(match, start, end)
