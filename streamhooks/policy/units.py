"""A scanner that cuts text into sentences or lines, for a check that needs each of them whole."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from streamhooks._util.text_buffer import TextBuffer
from streamhooks.errors import require_known
from streamhooks.matching import Matcher
from streamhooks.matching.prose import SENTENCE_END
from streamhooks.policy.scanner import Hit

UnitName: TypeAlias = Literal["sentence", "line", "passage"]

_ENDS = {"sentence": [SENTENCE_END], "line": [r"\n"], "passage": []}


@dataclass(frozen=True, slots=True, kw_only=True)
class Unit(Hit):
    """`text` begins at `origin`, which is below 0 if it takes up an earlier passage's sentence."""

    text: str = field(repr=False)
    origin: int


class Units:
    """Every unit that is not blank is a hit."""

    def __init__(self, every: UnitName) -> None:
        require_known("unit", every, _ENDS)
        self._ends = Matcher(_ENDS[every])

    def scan(self, before: str = "") -> UnitScan:
        """The first unit takes up the sentence that `before` left unfinished."""
        ends = (end.end() for end in re.finditer(SENTENCE_END, before + " "))
        return UnitScan(self._ends, before[max(ends, default=0) :])


class UnitScan:
    unfinished: Sequence[Unit] = ()

    def __init__(self, ends: Matcher, begun: str) -> None:
        self.safe = 0
        self._ends = ends.scan()
        self._text = TextBuffer()
        self._seam = len(begun)
        self._start = 0  # of the open unit, in `_text`
        self.feed(begun)

    def feed(self, text: str) -> list[Unit]:
        self._text.append(text)
        return self._cut_at([match.end for match in self._ends.feed(text)])

    def finish(self) -> list[Unit]:
        return self._cut_at([*(match.end for match in self._ends.finish()), self._text.length])

    def _cut_at(self, ends: list[int]) -> list[Unit]:
        units = []
        for end in ends:
            text = self._text.slice(self._start, end)
            origin = self._start - self._seam
            self._start = end
            self.safe = max(end - self._seam, 0)
            if text.strip():
                units.append(Unit("", max(origin, 0), self.safe, text=text, origin=origin))
        return units
