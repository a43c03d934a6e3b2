"""Cuts text into sentences or lines, for a check that needs each of them whole."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Literal, TypeAlias

from streamhooks._util.text_buffer import TextBuffer
from streamhooks.errors import require_known
from streamhooks.matching.excerpts import Excerpt
from streamhooks.matching.prose import SENTENCE_END, SENTENCE_END_REACH

UnitName: TypeAlias = Literal["sentence", "line", "passage"]

_ENDS = {"sentence": SENTENCE_END, "line": r"\n", "passage": r"(?!)"}
_CONTEXT_LENGTH = 4096


class Units:
    """Its scans give an excerpt for every unit that is not blank."""

    def __init__(self, every: UnitName) -> None:
        require_known("unit", every, _ENDS)
        self._ends = re.compile(_ENDS[every])

    def scan(self, before: str = "") -> UnitScan:
        """The first unit takes up the sentence that `before` left unfinished."""
        return UnitScan(self._ends, before)


class UnitScan:
    unfinished: Sequence[Excerpt] = ()

    def __init__(self, ends: re.Pattern[str], before: str) -> None:
        self.safe = 0
        self._ends = ends
        self._text = TextBuffer()
        self._text.append(before)
        self._seam = len(before)
        finished = (end.end() for end in re.finditer(SENTENCE_END, before + " "))
        self._start = min(max(finished, default=0), self._seam)  # of the open unit, in `_text`

    def feed(self, text: str) -> list[Excerpt]:
        search_from = max(self._text.length - SENTENCE_END_REACH, self._start)
        base = max(search_from - SENTENCE_END_REACH, 0)
        self._text.append(text)
        ends = self._ends.finditer(self._text.slice(base, self._text.length), search_from - base)
        return self._cut_at([base + end.end() for end in ends])

    def finish(self) -> list[Excerpt]:
        return self._cut_at([self._text.length])

    def _cut_at(self, ends: list[int]) -> list[Excerpt]:
        units = []
        for end in ends:
            start, self._start = self._start, end
            self.safe = end - self._seam
            text = self._text.slice(start, end)
            if text.strip():
                before = partial(self._text.slice, max(start - _CONTEXT_LENGTH, 0), start)
                origin = start - self._seam
                starts, stops = range(origin, self.safe), range(origin + 1, self.safe + 1)
                units.append(Excerpt(text, before, starts, stops))
        return units
