"""Text as a reader sees it: the view, and a matcher that judges text that way too."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias, get_args

from streamhooks.errors import require_known
from streamhooks.matching.backtracking import Allowance
from streamhooks.matching.folding import accented_letters
from streamhooks.matching.matcher import Matcher, Scan
from streamhooks.matching.normalizing_reader import (
    WIDE_PUNCTUATION,
    NormalizingReader,
    Reading,
    special_characters,
)
from streamhooks.matching.normalizing_scan import Confirm, NormalizingScan
from streamhooks.matching.pieces import Reader
from streamhooks.matching.tree import Tree
from streamhooks.matching.widening import (
    accentable_letters,
    tells_alphabets_apart,
    unnoticed_folds,
    widened,
)

Accents: TypeAlias = Literal["keep", "ignore"]

_ROOM_AT_A_SEAM = 256
_ANY_READING = Reading(markdown=False, ignores_accents=False)  # all fold punctuation alike


@dataclass(frozen=True, slots=True, kw_only=True)
class Normalized:
    """A view of text as a reader sees it.

    It is in NFKC, without invisible characters, and with letters that look like ASCII ones folded
    into those. With `markdown`, emphasis is left out and escapes are decoded, except in tool
    input. With `accents="ignore"`, accents are left out.

    A scanner behind this view sees nothing else. For patterns use `Guard(normalize=True)`, which
    also matches the text as it is written.
    """

    accents: Accents = "keep"
    markdown: bool = True

    def __post_init__(self) -> None:
        require_known("accents", self.accents, get_args(Accents))

    def reader(self) -> Reader:
        accentable = "" if self.accents == "ignore" else "".join(accented_letters())
        return NormalizingReader(_reading_of(self), accentable)

    @staticmethod
    def matcher(
        patterns: Iterable[str | re.Pattern[str]], views: Sequence[Normalized | None]
    ) -> Matcher:
        """A scanner for `scan_passage` that matches each pattern as written and through its view.

        `views` has an item for each pattern, which is `None` if that is only matched as written.
        Its scans have `feed`, `finish` and `safe`.
        """
        return NormalizingMatcher(patterns, views) if any(views) else Matcher(patterns)


def _reading_of(view: Normalized) -> Reading:
    return Reading(view.markdown, ignores_accents=view.accents == "ignore")


class NormalizingMatcher(Matcher):
    """All patterns share one automaton, however each of them is to be read."""

    def __init__(
        self, patterns: Iterable[str | re.Pattern[str]], views: Sequence[Normalized | None]
    ) -> None:
        self._views = views
        self._readings: dict[Reading, set[int]] = {}
        self._accentable = ""
        # Folding these would have all Chinese text scanned twice, and mostly to no end.
        self._unfolded = WIDE_PUNCTUATION
        super().__init__(patterns)
        if self._backtrackers:  # a backreference tells any two characters apart
            self._unfolded = frozenset()
        self._readings = {
            reading._replace(unfolded=self._unfolded): numbers
            for reading, numbers in self._readings.items()
        }
        self._special = special_characters(self._unfolded)
        # What is left out of a reading takes up room in the text too.
        self.seam_width = self.lookbehind + _ROOM_AT_A_SEAM

    def _prepared(self, number: int, tree: Tree) -> Tree:
        view = self._views[number]
        if view is not None:
            tree = self._fitted(number, tree, view)
        if self._unfolded:
            self._unfolded = unnoticed_folds(tree, self._unfolded, _ANY_READING)
        return tree

    def _fitted(self, number: int, tree: Tree, view: Normalized) -> Tree:
        reading = _reading_of(view)._replace(folds_look_alikes=not tells_alphabets_apart(tree))
        self._readings.setdefault(reading, set()).add(number)
        tree = widened(tree, reading)
        if not reading.ignores_accents:
            self._accentable = "".join(sorted({*self._accentable, *accentable_letters(tree)}))
        return tree

    @cached_property
    def without_markdown(self) -> NormalizingMatcher:
        """The same, for tool input. It shares the automaton."""
        readings: dict[Reading, set[int]] = {}
        for reading, patterns in self._readings.items():
            readings.setdefault(reading._replace(markdown=False), set()).update(patterns)
        other = copy.copy(self)
        other._readings = readings  # noqa: SLF001 (a copy of this object)
        return other

    def scan(self) -> NormalizingScan:  # type: ignore[override]
        return self.scan_within(Allowance())

    def scan_within(  # type: ignore[override]
        self, allowance: Allowance, confirm: Confirm = lambda scan: scan
    ) -> NormalizingScan:
        scan = Scan(self, allowance)
        return NormalizingScan(scan, self._readings, self._accentable, self._special, confirm)
