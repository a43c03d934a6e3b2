"""What a view makes of raw text, and the way back from there to raw offsets."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol


@dataclass(slots=True)
class Piece:
    """`text` is to be judged in place of the raw text from `start` to `end`.

    If the two are equally long, they correspond character by character. If not, a hit on any part
    of `text` covers the whole raw span. `final` ends one text, so that no hit runs on into the
    next piece.
    """

    text: str = field(repr=False)
    start: int
    end: int
    final: bool = False

    def raw_start(self, offset: int) -> int:
        """Where a hit that begins at `offset` of `text` begins in the raw text."""
        return self.start + offset if len(self.text) == self.end - self.start else self.start

    def raw_end(self, offset: int) -> int:
        """Where a hit that ends at `offset` of `text` ends in the raw text."""
        return self.start + offset if len(self.text) == self.end - self.start else self.end


class Reader(Protocol):
    """The state of a view for one raw text, whose offsets count from the first `feed`."""

    @property
    def safe(self) -> int:
        """All raw text before this offset has been given out as pieces, or left out for good."""

    def feed(self, text: str, /) -> Iterable[Piece]:
        """Take more raw text, and return the pieces that are now known, in order."""

    def finish(self) -> Iterable[Piece]:
        """End the raw text, and return the remaining pieces."""


class View(Protocol):
    """Says what is to be judged of a raw text. It keeps no state, and serves many texts at once."""

    def reader(self) -> Reader: ...


class OffsetMap:
    """Maps offsets in one judged text back through the pieces that it was made of."""

    __slots__ = ("_offsets", "_pieces", "_shift", "length")

    def __init__(self) -> None:
        self.length = 0
        self._offsets: list[int] = []
        self._pieces: list[Piece] = []
        # While the text runs in step with the raw text, how far behind it is. One piece can then
        # stand for all that follow, so text that is read as it is written takes no memory here.
        self._shift: int | None = None

    def add(self, piece: Piece) -> None:
        size = len(piece.text)
        shift = piece.start - self.length if size == piece.end - piece.start else None
        if shift is None or shift != self._shift:
            self._offsets.append(self.length)
            self._pieces.append(piece)
            self._shift = shift
        self.length += size

    def add_unchanged(self, text: str, raw_end: int) -> None:
        """Add text that is the raw text, up to the offset `raw_end`."""
        length = self.length + len(text)
        if raw_end - length == self._shift:
            self.length = length
        else:
            self.add(Piece(text, raw_end - len(text), raw_end))

    def raw_start(self, offset: int) -> int:
        if self._shift is not None and offset >= self._offsets[-1]:
            return offset + self._shift
        index = bisect_right(self._offsets, offset, 1) - 1
        return self._pieces[index].raw_start(offset - self._offsets[index])

    def raw_end(self, offset: int) -> int:
        index = bisect_left(self._offsets, offset, 1) - 1
        return self._pieces[index].raw_end(offset - self._offsets[index])

    def forget_before(self, offset: int) -> None:
        """Free the pieces that lie wholly before `offset`."""
        count = bisect_right(self._offsets, offset) - 1
        if count > 0:
            del self._offsets[:count], self._pieces[:count]
