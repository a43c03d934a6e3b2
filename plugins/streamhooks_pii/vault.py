"""The placeholders of one run, and what they stand for. The secrets plugin uses this too."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeAlias

from streamhooks import Message, ReasoningPart, Request
from streamhooks_pii.escapes import Reading, as_written

_PREFIX_LENGTH = 6  # known values are indexed by this many of their first characters
_WORD_PREFIX_LENGTH = 2  # and those that are words, by this many

Span: TypeAlias = tuple[str, int, int]  # the kind of a value, its start and its end
Find: TypeAlias = Callable[[str], Iterable[Span]]  # gives the spans in a text


class Naming(Protocol):
    """How the placeholders of one plugin are made, and a `pattern` that matches them all."""

    pattern: re.Pattern[str]

    def candidates(self, kind: str, value: str) -> Iterator[str]:
        """Placeholders for a value. The first that stands for no other value is taken."""


class Vault:
    """Swaps the values that `find` finds for placeholders, and back.

    `values` maps each placeholder to the value that it stands for. A value that was found once is
    masked wherever else it stands, unless it is very short or one of `ordinary_words`. A value of
    one of the `word_kinds`, such as a name, is masked there however short, but only as a word.
    Values are looked for in what `read` makes of each text.
    """

    def __init__(
        self,
        find: Find,
        naming: Naming,
        ordinary_words: Iterable[str] = (),
        *,
        word_kinds: Iterable[str] = (),
        read: Callable[[str], Reading] = as_written,
    ) -> None:
        self.values: dict[str, str] = {}
        self._find = find
        self._read = read
        self._naming = naming
        self._ordinary_words = frozenset(ordinary_words)
        self._word_kinds = frozenset(word_kinds)
        self._placeholders: dict[str, str] = {}  # by value
        self._kinds: dict[str, str] = {}  # by value, for those that are masked everywhere
        self._lengths_by_prefix: dict[str, set[int]] = {}
        self._word_lengths_by_prefix: dict[str, set[int]] = {}
        # Each step sends the whole history again, so what was found in a text is kept.
        self._spans_by_text: dict[str, list[Span]] = {}

    def __contains__(self, value: object) -> bool:
        return value in self._placeholders

    def unread(self, request: Request) -> list[str]:
        """The texts in `request` for which `learn` would call `find`."""
        texts: dict[str, str] = {}
        _map_unsigned_text(request, lambda text: texts.setdefault(text, text))
        readings = (self._read(raw).text for raw in texts)
        return [text for text in readings if text not in self._spans_by_text]

    def learn(self, request: Request) -> None:
        """Give each value in `request` a placeholder."""
        _map_unsigned_text(request, self._learn_values)

    def mask(self, request: Request) -> Request:
        """Return a copy of `request` with a placeholder for each value."""
        self.learn(request)  # so that a value found in a late message is masked in early ones too
        return _map_unsigned_text(request, self._mask_text)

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
            if kind in self._word_kinds:
                self._kinds[value] = kind
                prefix = value[:_WORD_PREFIX_LENGTH]
                self._word_lengths_by_prefix.setdefault(prefix, set()).add(len(value))
            elif len(value) >= _PREFIX_LENGTH and value.lower() not in self._ordinary_words:
                self._kinds[value] = kind
                self._lengths_by_prefix.setdefault(value[:_PREFIX_LENGTH], set()).add(len(value))
        return self._placeholders[value]

    def _learn_values(self, raw: str) -> str:
        """Give each value in `raw` a placeholder. Returns `raw` unchanged, for `map_text`."""
        text = self._read(raw).text
        if text not in self._spans_by_text:
            self._spans_by_text[text] = list(self._find(text))
            for kind, start, end in self._spans_by_text[text]:
                self.placeholder_for(kind, text[start:end])
        return raw

    def _mask_text(self, raw: str) -> str:
        text, offsets = self._read(raw)
        spans = _merge_overlapping([*self._spans_by_text[text], *self._known_values_in(text)])
        pieces = []
        position = 0
        for kind, start, end in spans:
            pieces.append(raw[position : offsets[start]])
            pieces.append(self.placeholder_for(kind, text[start:end]))
            position = offsets[end]
        pieces.append(raw[position:])
        return "".join(pieces)

    def _known_values_in(self, text: str) -> Iterator[Span]:
        """Find the values that already have a placeholder.

        A restored value may come back where no detector would know it, as a bare SSN does.
        """
        yield from self._look_up(text, self._lengths_by_prefix, _PREFIX_LENGTH)
        words = self._look_up(text, self._word_lengths_by_prefix, _WORD_PREFIX_LENGTH)
        for kind, start, end in words:
            if not _is_within_word(text, start) and not _is_within_word(text, end):
                yield kind, start, end

    def _look_up(self, text: str, index: dict[str, set[int]], prefix_length: int) -> Iterator[Span]:
        if not index:
            return
        for start in range(len(text)):
            for length in index.get(text[start : start + prefix_length], ()):
                value = text[start : start + length]
                if kind := self._kinds.get(value):
                    yield kind, start, start + len(value)


def _is_within_word(text: str, offset: int) -> bool:
    """Only letters that have a case count, since scripts without one may have no spaces either."""
    pair = text[max(offset - 1, 0) : offset + 1]
    return len(pair) == 2 and all(letter.lower() != letter.upper() for letter in pair)


def _map_unsigned_text(request: Request, rewrite: Callable[[str], str]) -> Request:
    """Like `map_text`, but for signed reasoning.

    The provider wrote that itself, so masking it hides nothing, and would void the signature.
    """

    def mapped(message: Message) -> Message:
        parts = tuple(
            old if isinstance(old, ReasoningPart) and old.signature else new
            for old, new in zip(message.content, message.map_text(rewrite).content, strict=True)
        )
        return message.model_copy(update={"content": parts})

    system = rewrite(request.system) if request.system else request.system
    messages = tuple(map(mapped, request.messages))
    return request.model_copy(update={"system": system, "messages": messages})


def _merge_overlapping(spans: list[Span]) -> list[Span]:
    """Sort the spans, and join those that overlap. A joined span has the kind of its first."""
    merged: list[Span] = []
    for kind, start, end in sorted(spans, key=_leftmost_longest):
        if merged:
            last_kind, last_start, last_end = merged[-1]
            if start < last_end:
                merged[-1] = last_kind, last_start, max(end, last_end)
                continue
        merged.append((kind, start, end))
    return merged


def _leftmost_longest(span: Span) -> tuple[int, int]:
    _, start, end = span
    return start, -end
