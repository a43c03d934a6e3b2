"""What a view makes of raw text, and the way back from there to raw offsets."""

from __future__ import annotations

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

_NOWHERE = sys.maxsize
_TRIM_EVERY = 64  # pieces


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

    def in_step_from(self) -> int | None:
        """The offset from which `text` runs in step with the raw text, if it ever does."""
        return 0 if len(self.text) == self.end - self.start else None

    def raw_start(self, offset: int) -> int:
        """Where a hit that begins at `offset` of `text` begins in the raw text."""
        return self.start if self.in_step_from() is None else self.start + offset

    def raw_end(self, offset: int) -> int:
        """Where a hit that ends at `offset` of `text` ends in the raw text."""
        return self.end if self.in_step_from() is None else self.start + offset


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


class Offsets(Protocol):
    """The way back from one judged text to the raw text."""

    def raw_start(self, offset: int) -> int: ...

    def raw_end(self, offset: int) -> int: ...


class OffsetMap:
    """Maps offsets in one judged text back through the pieces that it was made of.

    From `in_step_from` on, the text runs in step with the raw text, which is `shift` ahead. One
    piece stands for all of that stretch, so text that is read as it is written takes no memory.
    """

    __slots__ = ("_offsets", "_pieces", "in_step_from", "length", "shift")

    def __init__(self) -> None:
        self.length = 0
        self.in_step_from = _NOWHERE
        self.shift = 0
        self._offsets: list[int] = []
        self._pieces: list[Piece] = []

    def add(self, piece: Piece, needed_from: int = 0) -> None:
        """Add the next piece. No offset before `needed_from` will be asked about again."""
        start = self.length
        self.length += len(piece.text)
        shift = piece.end - self.length
        in_step_from = piece.in_step_from()
        if in_step_from == 0 and shift == self.shift and self.in_step_from != _NOWHERE:
            return
        self.shift = shift
        self.in_step_from = _NOWHERE if in_step_from is None else start + in_step_from
        self._offsets.append(start)
        self._pieces.append(piece)
        if len(self._offsets) % _TRIM_EVERY == 0:
            unneeded = bisect_right(self._offsets, needed_from, 1) - 1
            del self._offsets[:unneeded], self._pieces[:unneeded]

    def raw_start(self, offset: int) -> int:
        if offset >= self.in_step_from:
            return offset + self.shift
        index = bisect_right(self._offsets, offset, 1) - 1
        return self._pieces[index].raw_start(offset - self._offsets[index])

    def raw_end(self, offset: int) -> int:
        index = bisect_left(self._offsets, offset, 1) - 1
        return self._pieces[index].raw_end(offset - self._offsets[index])
