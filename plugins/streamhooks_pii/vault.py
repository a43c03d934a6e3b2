"""The placeholders of one run, and what they stand for."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from streamhooks import Request

PLACEHOLDER = re.compile(r"\[(?:EMAIL|PHONE|CARD|IBAN|SSN|IP)_[0-9]{1,9}\]")

_PREFIX_LENGTH = 6  # known values are indexed by this many of their first characters

Span: TypeAlias = tuple[str, int, int]  # the kind of a value, its start and its end
Find: TypeAlias = Callable[[str], Iterable[Span]]  # gives the spans in a text, by start


class Vault:
    """Swaps personal data for placeholders such as `[EMAIL_1]`, and back.

    Values are numbered as they first appear, so a history that only grows keeps its placeholders.
    `values` maps each placeholder to the value that it stands for.
    """

    def __init__(self, find: Find, request: Request) -> None:
        self.values: dict[str, str] = {}
        self._find = find
        self._placeholders: dict[str, str] = {}  # by value
        self._lengths_by_prefix: dict[str, set[int]] = {}
        # Each step sends the whole history again, so what was found in a text is kept.
        self._spans_by_text: dict[str, list[Span]] = {}
        self._counters: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(1)
        )
        # What only looks like a placeholder in the prompt must come back as it was typed.
        typed = [message.text for message in request.messages if message.role in ("user", "system")]
        self._reserved = set(PLACEHOLDER.findall("\n".join([request.system or "", *typed])))

    def mask(self, request: Request) -> Request:
        """Return a copy of `request` with a placeholder for each value."""
        # Learn all values first, so that one found in a late message is masked in early ones too.
        request.map_text(self._learn_values)
        return request.map_text(self._mask_text)

    def restore(self, text: str) -> str:
        """Put the values back. A placeholder that this vault did not issue stays as it is."""
        return PLACEHOLDER.sub(lambda found: self.values.get(found[0], found[0]), text)

    def _learn_values(self, text: str) -> str:
        """Give each value in `text` a placeholder. Returns `text` unchanged, for `map_text`."""
        if text not in self._spans_by_text:
            self._spans_by_text[text] = list(self._find(text))
            for kind, start, end in self._spans_by_text[text]:
                self._placeholder_for(kind, text[start:end])
        return text

    def _mask_text(self, text: str) -> str:
        spans = _merge_overlapping([*self._spans_by_text[text], *self._known_values_in(text)])
        pieces = []
        position = 0
        for kind, start, end in spans:
            pieces.append(text[position:start])
            pieces.append(self._placeholder_for(kind, text[start:end]))
            position = end
        pieces.append(text[position:])
        return "".join(pieces)

    def _known_values_in(self, text: str) -> Iterator[Span]:
        """Find the values that already have a placeholder.

        A restored value may come back where no detector would know it, as a bare SSN does.
        """
        if not self._lengths_by_prefix:
            return
        for start in range(len(text)):
            for length in self._lengths_by_prefix.get(text[start : start + _PREFIX_LENGTH], ()):
                if placeholder := self._placeholders.get(text[start : start + length]):
                    kind = placeholder.removeprefix("[").partition("_")[0]
                    yield kind, start, start + len(self.values[placeholder])

    def _placeholder_for(self, kind: str, value: str) -> str:
        """Return the placeholder of a value, issuing the next free one if it has none."""
        if value not in self._placeholders:
            candidates = (f"[{kind.upper()}_{number}]" for number in self._counters[kind])
            placeholder = next(name for name in candidates if name not in self._reserved)
            self._placeholders[value] = placeholder
            self.values[placeholder] = value
            self._lengths_by_prefix.setdefault(value[:_PREFIX_LENGTH], set()).add(len(value))
        return self._placeholders[value]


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
