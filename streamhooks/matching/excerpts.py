"""A stretch of judged text that knows where each of its characters came from."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from streamhooks.matching.pieces import Offsets


@dataclass(frozen=True, slots=True)
class Excerpt:
    """A scan gives these out for a check that answers later, when its offset maps are gone.

    `starts` and `ends` have the span of each character of `text`. They are below 0 where it takes
    up an earlier passage's sentence. `before()` gives the judged text that precedes it, which is
    not copied since one large delta may have many thousands of sentences.
    """

    text: str = field(repr=False)
    before: Callable[[], str] = field(repr=False)
    starts: Sequence[int]
    ends: Sequence[int]
    label: str = ""
    score: float | None = None

    @property
    def start(self) -> int:
        return max(self.starts[0], 0)

    @property
    def end(self) -> int:
        return max(self.ends[-1], 0)

    def place(self, start: int, end: int) -> tuple[int, int]:
        """A span of `text` as a span of the passage. It is empty if all of it is out already."""
        return max(self.starts[start], 0), max(self.ends[end - 1], 0)

    def through(self, offsets: Offsets) -> Excerpt:
        """The same, in offsets of the raw text that a view has read."""
        starts = (offsets.raw_start(start) if start >= 0 else start for start in self.starts)
        ends = (offsets.raw_end(end) if end > 0 else end for end in self.ends)
        return replace(self, starts=array("q", starts), ends=array("q", ends))
