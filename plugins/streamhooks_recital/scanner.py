"""The scanner that finds copies of a prompt."""

from __future__ import annotations

from dataclasses import dataclass

from streamhooks.policy import Hit
from streamhooks_recital.excerpts import Excerpts
from streamhooks_recital.words import Word, WordReader

_LABEL = "system-prompt"


@dataclass(frozen=True, slots=True)
class CopyScanner:
    """With `whole`, a hit waits for the end of the copy. Without, it comes once it is certain."""

    excerpts: Excerpts
    whole: bool

    def scan(self) -> CopyScan:
        return CopyScan(self.excerpts, self.whole)


class CopyScan:
    """Follows the prompt from each word of the text, for as long as an excerpt goes on that way.

    No candidate outlives an excerpt, so the work for a word does not grow with the text, however
    often the prompt repeats itself.
    """

    def __init__(self, excerpts: Excerpts, whole: bool) -> None:
        self.safe = 0
        self._excerpts = excerpts
        self._whole = whole
        self._reader = WordReader()
        self._candidates: list[tuple[int, str]] = []  # the start and the letters, oldest first
        self._copies: list[Hit] = []  # not reported yet, in order and apart

    def feed(self, text: str) -> list[Hit]:
        for word in self._reader.feed(text):
            self._take(word)
        undecided = self._first_undecided()
        hits = []
        if self._copies:
            hits = [copy for copy in self._copies if copy.end <= undecided or not self._whole]
            del self._copies[: len(hits)]
        self.safe = min(undecided, self._copies[0].start) if self._copies else undecided
        return hits

    def finish(self) -> list[Hit]:
        for word in self._reader.finish():
            self._take(word)
        return self._copies

    def _take(self, word: Word) -> None:
        if not word.letters:
            return
        alive = []
        for start, earlier in (*self._candidates, (word.start, "")):
            letters = earlier + word.letters
            if self._excerpts.any_ends_in(letters, len(word.letters)):
                self._add_copy(start, word.end)
            elif self._excerpts.any_begins_with(letters):
                alive.append((start, letters))
        self._candidates = alive

    def _add_copy(self, start: int, end: int) -> None:
        while self._copies and self._copies[-1].end > start:
            start = min(start, self._copies.pop().start)
        self._copies.append(Hit(_LABEL, start, end))

    def _first_undecided(self) -> int:
        """Where the oldest candidate begins that the unfinished word has not ruled out."""
        reader, excerpts = self._reader, self._excerpts
        pending = reader.pending
        if not pending:
            return self._candidates[0][0] if self._candidates else reader.length
        if self._candidates and reader.pending_may_vanish:
            return self._candidates[0][0]
        for start, earlier in (*self._candidates, (reader.pending_start, "")):
            letters = earlier + pending
            if excerpts.any_begins_with(letters) or excerpts.any_ends_in(letters, len(pending)):
                return start
        return reader.length
