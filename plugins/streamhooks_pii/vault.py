"""The placeholders of one run, and what they stand for."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from streamhooks import Request

PLACEHOLDER = re.compile(r"\[(?:EMAIL|PHONE|CARD|IBAN|SSN|IP)_[0-9]{1,9}\]")

Find = Callable[[str], Iterable[tuple[str, int, int]]]  # kinds and spans, by start


class Vault:
    """Numbers values as they first appear, so a history that only grows keeps its placeholders."""

    def __init__(self, find: Find, request: Request) -> None:
        self._find = find
        self._masked: dict[str, str] = {}  # each step sends the whole history again
        self._placeholders: dict[str, str] = {}
        self._counters: defaultdict[str, itertools.count[int]] = defaultdict(
            lambda: itertools.count(1)
        )
        # What only looks like a placeholder in the prompt must come back as it was typed.
        typed = [m.text for m in request.messages if m.role in ("user", "system")]
        self._typed = set(PLACEHOLDER.findall("\n".join([request.system or "", *typed])))
        self.values: dict[str, str] = {}

    def mask(self, text: str) -> str:
        if text not in self._masked:
            spans: list[tuple[str, int, int]] = []
            for kind, start, end in self._find(text):
                if spans and start < spans[-1][2]:
                    kind, start, earlier_end = spans.pop()
                    end = max(end, earlier_end)
                spans.append((kind, start, end))
            pieces, position = [], 0
            for kind, start, end in spans:
                pieces += [text[position:start], self._placeholder(kind, text[start:end])]
                position = end
            self._masked[text] = "".join([*pieces, text[position:]])
        return self._masked[text]

    def restore(self, text: str) -> str:
        return PLACEHOLDER.sub(lambda found: self.values.get(found[0], found[0]), text)

    def _placeholder(self, kind: str, value: str) -> str:
        if value not in self._placeholders:
            names = (f"[{kind.upper()}_{number}]" for number in self._counters[kind])
            name = next(name for name in names if name not in self._typed)
            self._placeholders[value], self.values[name] = name, value
        return self._placeholders[value]
