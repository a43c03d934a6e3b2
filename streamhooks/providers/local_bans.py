"""Keeps the local model from writing some strings, however it would cut them into tokens."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol


class Rewindable(Protocol):
    """What this needs of `Generation`."""

    finish_reason: str | None

    def next_text(self) -> str: ...

    def mark(self) -> Any: ...

    def choose_again(self, mark: Any) -> None: ...


class _Token(NamedTuple):
    mark: Any
    text: str


class Banning:
    """Holds back the tokens that may begin a banned string. If they do, the first is chosen again.

    To refuse only the last token would be simpler, but the model would then write the same word
    with a letter missing. This way it takes another path from where the word began.
    """

    def __init__(self, generation: Rewindable, strings: Sequence[str], prefill: str) -> None:
        self._generation = generation
        self._strings = strings
        self._longest = max(map(len, strings))
        self._before = prefill[-self._longest :]  # the end of the text that is sure to stay
        self._held: list[_Token] = []

    def next_text(self) -> str:
        """Compute one token, and return the text that is now sure to stay."""
        mark = self._generation.mark()
        self._held.append(_Token(mark, self._generation.next_text()))
        text = self._before + "".join(token.text for token in self._held)
        if starts := [start for start in self._starts_in(text) if start >= 0]:
            first = self._tokens_before(min(starts))
            self._generation.choose_again(self._held[first].mark)
            del self._held[first:]
            text = ""  # nothing more has become sure
        if self._generation.finish_reason is not None:
            return self._take(len(self._held))
        return self._take(self._tokens_before(self._first_possible_start(text)))

    def _starts_in(self, text: str) -> Iterator[int]:
        """Not of a string that lies wholly in the prefill, since nothing can be done about that."""
        for string in self._strings:
            yield text.find(string, max(len(self._before) - len(string) + 1, 0))

    def _first_possible_start(self, text: str) -> int:
        for start in range(max(len(text) - self._longest, 0), len(text)):
            if any(string.startswith(text[start:]) for string in self._strings):
                return start
        return len(text)

    def _tokens_before(self, offset: int) -> int:
        """How many held tokens end at or before an offset. One without text goes with the next."""
        ends = accumulate(len(token.text) for token in self._held)
        whole = [
            count
            for count, (end, token) in enumerate(zip(ends, self._held, strict=True), 1)
            if token.text and len(self._before) + end <= offset
        ]
        return max(whole, default=0)

    def _take(self, count: int) -> str:
        text = "".join(token.text for token in self._held[:count])
        del self._held[:count]
        self._before = (self._before + text)[-self._longest :]
        return text
