"""Finds the values that a run has met, wherever else they stand.

A restored value may come back where no detector would know it, as a bare SSN does.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, TypeAlias

from streamhooks_pii.spans import Span, Work

_FEW = 32  # up to so many values, it is quicker to look for each than to use an index
_WORTH_AN_INDEX = 10_000  # characters, where each text counts for some more
_OVERHEAD_OF_A_TEXT = 500
_LENGTH_CLASSES = (12, 6, 2, 1)
_PROBES_A_STEP = 2048
_CHARACTERS_A_STEP = 500_000  # for `in`
_MOST_SEARCHES = 8


class Version(NamedTuple):
    """Stands for the first `length` values of a run, and quotes none of them."""

    length: int
    digest: bytes


NO_VALUES = Version(0, b"")


class KnownValues:
    """The values in the order in which they were met. `digest` makes a key of some texts.

    A history that grows gives the same values again, and then perhaps more. So a text that an
    earlier run has searched for one `version` need only be searched for the values after that.
    A value of one of the `word_kinds` does not count inside a longer word.
    """

    def __init__(self, digest: Callable[..., bytes], word_kinds: Container[str]) -> None:
        self.version = NO_VALUES
        self._digest = digest
        self._word_kinds = word_kinds
        self._kinds: dict[str, str] = {}  # by value
        self._digests = {NO_VALUES.digest}  # of all versions
        self._searches: dict[Version, Search] = {}

    def add(self, kind: str, value: str) -> None:
        """A value keeps its first kind."""
        if value in self._kinds:
            return
        self._kinds[value] = kind
        digest = self._digest(self.version.digest.hex(), kind, value)
        self.version = Version(len(self._kinds), digest)
        self._digests.add(digest)
        self._searches.clear()

    def search_after(self, version: Version) -> Search:
        """A search for the values that `version` lacks, or else for all of them."""
        if version not in self._searches:
            # Each search may build an index, so their number is bounded.
            if version.digest not in self._digests or len(self._searches) >= _MOST_SEARCHES:
                version = NO_VALUES
            if version not in self._searches:
                values = dict(islice(self._kinds.items(), version.length, None))
                self._searches[version] = Search(values, self._word_kinds, version == NO_VALUES)
        return self._searches[version]


class Search:
    """Finds every place of some values, also where they overlap. `values` has their kinds."""

    def __init__(
        self, values: Mapping[str, str], word_kinds: Container[str], is_for_all: bool
    ) -> None:
        self._word_kinds = word_kinds
        self.values = values
        self.is_for_all = is_for_all
        self._parts: list[_OneByOne | _Index] = [_OneByOne(list(values))]
        self._left_without_index = _WORTH_AN_INDEX

    def spans_in(self, text: str) -> Work[list[Span]]:
        if self._left_without_index > 0:
            self._left_without_index -= len(text) + _OVERHEAD_OF_A_TEXT
            if self._left_without_index <= 0:
                self._parts = yield from _parts_for(list(self.values))
        spans = []
        for part in self._parts:
            for start, end in (yield from part.places_in(text)):
                kind = self.values[text[start:end]]
                if kind not in self._word_kinds or _is_a_word(text, start, end):
                    spans.append((kind, start, end))
                yield
        return spans


_Places: TypeAlias = list[tuple[int, int]]


def _parts_for(values: Sequence[str]) -> Work[list[_OneByOne | _Index]]:
    parts: list[_OneByOne | _Index] = []
    for shortest in _LENGTH_CLASSES:
        members = [value for value in values if len(value) >= shortest]
        values = [value for value in values if len(value) < shortest]
        if len(members) > _FEW:
            index = _Index(shortest)
            for value in members:
                index.add(value)
                yield
            parts.append(index)
        elif members:
            parts.append(_OneByOne(members))
    return parts


class _OneByOne:
    def __init__(self, values: Sequence[str]) -> None:
        self._values = values

    def places_in(self, text: str) -> Work[_Places]:
        places = []
        count = max(_CHARACTERS_A_STEP // (len(text) + _OVERHEAD_OF_A_TEXT), 1)
        for first in range(0, len(self._values), count):
            for value in [value for value in self._values[first : first + count] if value in text]:
                start = -1
                while (start := text.find(value, start + 1)) >= 0:
                    places.append((start, start + len(value)))
                    yield
            yield
        return places


class _Index:
    """Looks at a few characters every `stride`, so that one such probe falls inside any value.

    A regular expression would not do, since `re` keeps its patterns after the run.
    """

    def __init__(self, shortest: int) -> None:
        self._width = shortest // 2 + 1
        self._stride = shortest - self._width + 1
        self._values: set[str] = set()
        # For what a probe may see, how far into a value that is, and the length of the value.
        # These are tuples, as many sets would make the garbage collector pause for long.
        self._shapes: dict[str, tuple[tuple[int, int], ...]] = {}

    def add(self, value: str) -> None:
        self._values.add(value)
        for offset in range(self._stride):
            seen = value[offset : offset + self._width]
            shapes = self._shapes.get(seen, ())
            if (offset, len(value)) not in shapes:
                self._shapes[seen] = *shapes, (offset, len(value))

    def places_in(self, text: str) -> Work[_Places]:
        places = []
        shapes, width = self._shapes, self._width
        probes = range(0, len(text), self._stride)
        for first in range(0, len(probes), _PROBES_A_STEP):
            step = probes[first : first + _PROBES_A_STEP]
            for at in [at for at in step if text[at : at + width] in shapes]:
                for offset, length in shapes[text[at : at + width]]:
                    start, end = at - offset, at - offset + length
                    if start >= 0 and end <= len(text) and text[start:end] in self._values:
                        places.append((start, end))
                yield
            yield
        return places


def _is_a_word(text: str, start: int, end: int) -> bool:
    return not _is_within_word(text, start) and not _is_within_word(text, end)


def _is_within_word(text: str, offset: int) -> bool:
    """Only letters that have a case count, since scripts without one may have no spaces either."""
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) == 2 and all(letter.lower() != letter.upper() for letter in pair)
