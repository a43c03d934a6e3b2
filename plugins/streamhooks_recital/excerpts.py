"""Indexes the excerpts of a prompt that are just too long to be copied."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby

from streamhooks_recital.words import WORD, Word, words_of


class Excerpts:
    """From each word of `prompt`, the shortest stretch that has more than `limit` words.

    An excerpt is kept as its letters alone, so that it does not matter where a copy puts its gaps.
    The words of the phrases in `allow`, and those inside `tags`, do not count.
    """

    def __init__(self, prompt: str, limit: int, allow: Sequence[str], tags: Sequence[str]) -> None:
        most = limit * WORD
        self._last_word_sizes: dict[str, int] = {}
        for stretch in _guarded_stretches(prompt, most, allow, tags):
            self._last_word_sizes.update(_excerpts_of(stretch, most))
        self._sorted = sorted(self._last_word_sizes)
        self._shortest = min(map(len, self._sorted), default=0)

    def __bool__(self) -> bool:
        return bool(self._sorted)

    def any_begins_with(self, letters: str) -> bool:
        place = bisect_left(self._sorted, letters)
        return place < len(self._sorted) and self._sorted[place].startswith(letters)

    def any_ends_in(self, letters: str, last_word_size: int) -> bool:
        """Whether `letters` begin with an excerpt that ends in their last word."""
        if len(letters) < self._shortest:
            return False
        if letters in self._last_word_sizes:
            return True
        # "cat" is not copied by "category", but "the cat" is by "thecatsat".
        word_start = len(letters) - last_word_size
        return any(
            self._last_word_sizes.get(letters[: word_start + size], size) < size
            for size in range(1, last_word_size)
        )


def _excerpts_of(words: list[Word], most: int) -> Iterator[tuple[str, int]]:
    """The letters of each, and the size of its last word."""
    letters = "".join(word.letters for word in words)
    offsets = [0, *accumulate(len(word.letters) for word in words)]
    weights = [0, *accumulate(word.weight for word in words)]
    # A number counts only between two words, since nothing shows that it was copied.
    edges = [place for place, word in enumerate(words) if word.letters and word.weight]
    lasts = iter(edges)
    last = next(lasts, None)
    for first in edges:
        while last is not None and weights[last + 1] - weights[first] <= most:
            last = next(lasts, None)
        if last is None:
            return
        yield letters[offsets[first] : offsets[last + 1]], len(words[last].letters)


def _guarded_stretches(
    prompt: str, most: int, allow: Sequence[str], tags: Sequence[str]
) -> Iterator[list[Word]]:
    """The prompt's words, cut at each long stretch of allowed text.

    A short one only loses its weight. Otherwise, allowing a name that the prompt often mentions
    would leave pieces that are all too short to be guarded.
    """
    words = _with_one_number_in_a_row(words_of(prompt))
    is_allowed = bytearray(len(prompt))
    for start, end in (*_phrase_spans(words, allow), *_tag_spans(prompt, tags)):
        is_allowed[start:end] = b"\1" * (end - start)
    stretch: list[Word] = []
    for allowed, group in groupby(words, key=lambda word: is_allowed[word.start]):
        run = list(group)
        if not allowed:
            stretch += run
        elif sum(word.weight for word in run) <= most:
            stretch += [word._replace(weight=0) for word in run]
        else:
            yield stretch
            stretch = []
    yield stretch


def _with_one_number_in_a_row(words: list[Word]) -> list[Word]:
    """Or the two words around a row of numbers would make an excerpt by themselves."""
    return [word for place, word in enumerate(words) if word.letters or words[place - 1].letters]


def _phrase_spans(words: list[Word], phrases: Sequence[str]) -> Iterator[tuple[int, int]]:
    if not phrases:
        return
    words = [word for word in words if word.letters]
    letters = "".join(word.letters for word in words)
    offsets = accumulate((len(word.letters) for word in words), initial=0)
    word_at = {offset: place for place, offset in enumerate(offsets)}
    for phrase in phrases:
        for found in re.finditer(re.escape(letters_of(phrase)), letters):
            if found.start() in word_at and found.end() in word_at:
                yield words[word_at[found.start()]].start, words[word_at[found.end()] - 1].end


def _tag_spans(prompt: str, tags: Sequence[str]) -> Iterator[tuple[int, int]]:
    """A closing tag pairs with the nearest opening one, since a prompt may also mention the tag."""
    for tag in tags:
        start = None
        for found in re.finditer(rf"<(/?){re.escape(tag)}(?:\s[^<>]*)?>", prompt, re.IGNORECASE):
            if not found[1]:
                start = found.start()
            elif start is not None:
                yield start, found.end()
                start = None


def letters_of(text: str) -> str:
    return "".join(word.letters for word in words_of(text))
