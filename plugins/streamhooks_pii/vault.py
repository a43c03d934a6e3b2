"""The placeholders of one run, and what they stand for. The secrets plugin uses this too.

An agent sends its whole history with each request, so a plugin's vaults share a cache of where
the values in a text stand. What must always be true:

1. An entry has kinds, offsets and keyed digests, and no text. Values and placeholders are worked
   out anew in each run, from the run's own request.
2. An entry is what a search would give: `detected` follows from the text alone, and `repeats`
   from the text and the values of `searched_for`. So no result depends on what the cache has.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Protocol

from streamhooks import Request
from streamhooks.policy import TextCache
from streamhooks_pii import escapes
from streamhooks_pii.escapes import Reading
from streamhooks_pii.known_values import NO_VALUES, KnownValues, Search, Version
from streamhooks_pii.request_texts import texts_of, with_texts
from streamhooks_pii.spans import Find, Span, Work, merge_overlapping

MOST_REMEMBERED = 100_000  # texts and spans together

_SHORTEST_REPEAT = 6
_QUICK_LOOK_VALUES = 32
_QUICK_LOOK_CHARACTERS = 4_000_000  # what `in` reads in a few milliseconds


class Naming(Protocol):
    """How the placeholders of one plugin are made, and a `pattern` that matches them all."""

    pattern: re.Pattern[str]

    def candidates(self, kind: str, value: str) -> Iterator[str]:
        """Placeholders for a value. The first that stands for no other value is taken."""


class Places(NamedTuple):
    """Where the values in one text stand, as offsets into the raw text."""

    has_escapes: bool
    detected: tuple[Span, ...]
    repeats: tuple[Span, ...] = ()
    searched_for: Version = NO_VALUES


def new_cache() -> TextCache[Places]:
    """For the vaults that have the same `find`."""
    return TextCache(MOST_REMEMBERED)


@dataclass(slots=True)
class _Text:
    """One text of the run, however often it is sent."""

    raw: str
    key: bytes
    places: Places | None
    learned: Sequence[Span] = ()  # the values that `places.detected` gave
    reading: Reading | None = None

    @property
    def has_values(self) -> bool:
        return bool(self.learned or (self.places and self.places.repeats))


class Vault:
    """Swaps the values that `find` finds for placeholders, and back.

    `values` maps each placeholder to the value that it stands for. A value that was found once is
    masked wherever else it stands, unless it is very short or one of `ordinary_words`. A value of
    one of the `word_kinds`, such as a name, is masked there however short, but only as a word.

    `find` must give the same for a text in every run. `split` may make several values of one that
    it found, and may depend on the run. With `decodes_json`, escapes in a document hide no value.
    """

    def __init__(
        self,
        find: Find,
        cache: TextCache[Places],
        naming: Naming,
        ordinary_words: Iterable[str] = (),
        *,
        word_kinds: Iterable[str] = (),
        split: Callable[[str, Span], Iterable[Span]] | None = None,
        decodes_json: bool = False,
    ) -> None:
        self.values: dict[str, str] = {}
        self._find = find
        self._cache = cache
        self._naming = naming
        self._ordinary_words = frozenset(ordinary_words)
        self._word_kinds = frozenset(word_kinds)
        self._split = split
        self._decodes_json = decodes_json
        self._placeholders: dict[str, str] = {}  # by value
        self._known = KnownValues(cache.key, self._word_kinds)
        self._texts: dict[bytes, _Text] = {}  # by key

    def __contains__(self, value: object) -> bool:
        return value in self._placeholders

    def unread(self, request: Request) -> Work[list[str]]:
        """The texts in `request` for which `mask` would call `find`."""
        unread = {}
        for raws in _texts_by_message(request):
            for text in map(self._text_for, raws):
                if text.places is None:
                    unread[text.key] = (yield from self._read(text)).text
                yield
        return list(unread.values())

    def mask(
        self, request: Request, prepare: Callable[[Request], Work[Request]] | None = None
    ) -> Work[Request]:
        """Return a copy of `request` with a placeholder for each value.

        `prepare` may change the request once its values are known, and before they are masked.
        """
        # All are learned first, so that a value in a late message is masked in early ones too.
        by_message = yield from self._learn(request)
        if prepare is not None and (prepared := (yield from prepare(request))) is not request:
            request = prepared
            by_message = yield from self._learn(request)
        yield from self._find_repeats(chain.from_iterable(by_message))

        system = request.system
        if system:
            system = (yield from self._masked(by_message[0])).get(system, system)
        messages = []
        for message, texts in zip(request.messages, by_message[1:], strict=True):
            if any(text.has_values for text in texts):
                masked = yield from self._masked(texts)
                messages.append(with_texts(message, _swapping(masked)))
            else:
                messages.append(message)
        return request.model_copy(update={"system": system, "messages": tuple(messages)})

    def restore(self, text: str) -> str:
        """Put the values back. A placeholder that this vault did not issue stays as it is."""
        return self._naming.pattern.sub(lambda found: self.values.get(found[0], found[0]), text)

    def placeholder_for(self, kind: str, value: str) -> str:
        """Return the placeholder of a value, issuing the next free one if it has none."""
        if value not in self._placeholders:
            candidates = self._naming.candidates(kind, value)
            placeholder = next(name for name in candidates if name not in self.values)
            self._placeholders[value] = placeholder
            self.values[placeholder] = value
        return self._placeholders[value]

    def add(self, kind: str, value: str) -> None:
        """Give a value a placeholder, and mask it wherever it stands."""
        self.placeholder_for(kind, value)
        is_rare = len(value) >= _SHORTEST_REPEAT and value.lower() not in self._ordinary_words
        if is_rare or kind in self._word_kinds:
            self._known.add(kind, value)

    def _text_for(self, raw: str) -> _Text:
        key = self._cache.key(raw)
        text = self._texts.get(key)
        if text is None:
            text = self._texts[key] = _Text(raw, key, self._cache.get(key))
        return text

    def _learn(self, request: Request) -> Work[list[list[_Text]]]:
        """Give each value a placeholder. Returns the texts as `_texts_by_message` has them."""
        by_message = []
        for raws in _texts_by_message(request):
            texts = []
            for text in map(self._text_for, raws):
                if text.places is None:
                    yield from self._detect(text)
                if text.places and text.places.detected and not text.learned:
                    yield from self._learn_values(text, text.places.detected)
                texts.append(text)
                yield
            by_message.append(texts)
        return by_message

    def _detect(self, text: _Text) -> Work[None]:
        reading = yield from self._read(text)
        detected = yield from reading.in_raw_text((yield from self._find(reading.text)))
        self._remember(text, Places(reading.has_escapes, tuple(detected)))

    def _learn_values(self, text: _Text, detected: Sequence[Span]) -> Work[None]:
        spans = detected
        if self._split is not None:
            spans = []
            for span in detected:
                spans += self._split(text.raw, span)
                yield
        for kind, start, end in spans:
            self.add(kind, _value_at(text, start, end))
            yield
        text.learned = spans

    def _find_repeats(self, texts: Iterable[_Text]) -> Work[None]:
        version = self._known.version
        for text in texts:
            places = text.places
            assert places is not None
            if places.searched_for == version:
                continue
            search = self._known.search_after(places.searched_for)
            repeats = () if search.is_for_all else places.repeats
            if _may_have(text.raw, search, has_escapes=places.has_escapes):
                repeats += yield from self._search(text, search)
            self._remember(text, Places(places.has_escapes, places.detected, repeats, version))
            yield

    def _search(self, text: _Text, search: Search) -> Work[tuple[Span, ...]]:
        assert text.places is not None
        reading = yield from self._read(text)
        found = yield from reading.in_raw_text((yield from search.spans_in(reading.text)))
        # Without `split`, what was detected is masked as it is, and need not be kept twice.
        masked_anyway = set(text.places.detected if found and self._split is None else ())
        return tuple(span for span in found if span not in masked_anyway)

    def _remember(self, text: _Text, places: Places) -> None:
        text.places = places
        self._cache.put(text.key, places, 1 + len(places.detected) + len(places.repeats))

    def _read(self, text: _Text) -> Work[Reading]:
        if text.reading is None:
            if text.places is None:
                has_escapes = self._decodes_json and escapes.is_json_with_escapes(text.raw)
            else:
                has_escapes = text.places.has_escapes
            if has_escapes:
                text.reading = yield from escapes.read_decoded(text.raw)
            else:
                text.reading = Reading(text.raw)
        return text.reading

    def _masked(self, texts: Iterable[_Text]) -> Work[dict[str, str]]:
        """The masked form of each text that has a value."""
        masked = {}
        for text in texts:
            assert text.places is not None
            if not text.has_values:
                continue
            pieces = []
            position = 0
            for kind, start, end in merge_overlapping([*text.learned, *text.places.repeats]):
                pieces.append(text.raw[position:start])
                pieces.append(self.placeholder_for(kind, _value_at(text, start, end)))
                position = end
                yield
            masked[text.raw] = "".join([*pieces, text.raw[position:]])
        return masked


def _texts_by_message(request: Request) -> Iterator[list[str]]:
    """The system prompt comes first, as if it were a message."""
    yield [request.system] if request.system else []
    yield from map(texts_of, request.messages)


def _swapping(masked: dict[str, str]) -> Callable[[str], str]:
    return lambda text: masked.get(text, text)


def _value_at(text: _Text, start: int, end: int) -> str:
    value = text.raw[start:end]
    return escapes.decoded(value) if text.places and text.places.has_escapes else value


def _may_have(raw: str, search: Search, *, has_escapes: bool) -> bool:
    """A quick look, which spares decoding the old texts for the few values of a new message."""
    count = len(search.values)
    if count > _QUICK_LOOK_VALUES or count * len(raw) > _QUICK_LOOK_CHARACTERS:
        return True
    for value in search.values:
        if value in raw:
            return True
    return has_escapes and escapes.may_hide(raw, search.values)
