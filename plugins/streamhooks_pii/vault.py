"""The placeholders of one run, and what they stand for."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from streamhooks import Request

PLACEHOLDER = re.compile(r"\[(?:EMAIL|PHONE|CARD|IBAN|SSN|IP)_[0-9]{1,9}\]")

_SHORTEST = 6

Find = Callable[[str], Iterable[tuple[str, int, int]]]  # kinds and spans, by start


class Vault:
    """Numbers values as they first appear, so a history that only grows keeps its placeholders."""

    def __init__(self, find: Find, request: Request) -> None:
        self._find = find
        self._lengths: dict[str, set[int]] = {}  # of the values, by how they begin
        self._found: dict[
            str, list[tuple[str, int, int]]
        ] = {}  # each step sends the whole history again
        self._placeholders: dict[str, str] = {}
        self._counters: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(1)
        )
        # What only looks like a placeholder in the prompt must come back as it was typed.
        typed = [m.text for m in request.messages if m.role in ("user", "system")]
        self._typed = set(PLACEHOLDER.findall("\n".join([request.system or "", *typed])))
        self.values: dict[str, str] = {}

    def mask(self, request: Request) -> Request:
        request.map_text(self._learn)
        return request.map_text(self._masked)

    def _learn(self, text: str) -> str:
        if text not in self._found:
            self._found[text] = list(self._find(text))
            for kind, start, end in self._found[text]:
                self._placeholder(kind, text[start:end])
        return text

    def _masked(self, text: str) -> str:
        spans: list[tuple[str, int, int]] = []
        for kind, start, end in sorted([*self._found[text], *self._known_in(text)], key=_by_place):
            if spans and start < spans[-1][2]:
                kind, start, earlier_end = spans.pop()
                end = max(end, earlier_end)
            spans.append((kind, start, end))
        pieces, position = [], 0
        for kind, start, end in spans:
            pieces += [text[position:start], self._placeholder(kind, text[start:end])]
            position = end
        return "".join([*pieces, text[position:]])

    def _known_in(self, text: str) -> Iterator[tuple[str, int, int]]:
        """A restored value may come back where no detector would know it, as a bare SSN does."""
        for start in range(len(text)) if self._lengths else ():
            for length in self._lengths.get(text[start : start + _SHORTEST], ()):
                if name := self._placeholders.get(text[start : start + length]):
                    yield name[1:].partition("_")[0], start, start + len(self.values[name])

    def restore(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda found: self.values.get(found[0], found[0]), text)

    def _placeholder(self, kind: str, value: str) -> str:
        if value not in self._placeholders:
            names = (f"[{kind.upper()}_{number}]" for number in self._counters[kind])
            name = next(name for name in names if name not in self._typed)
            self._placeholders[value], self.values[name] = name, value
            self._lengths.setdefault(value[:_SHORTEST], set()).add(len(value))
        return self._placeholders[value]


def _by_place(span: tuple[str, int, int]) -> tuple[int, int]:
    return span[1], -span[2]
