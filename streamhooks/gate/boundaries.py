"""Finds the places from which a retry can carry on well, for `rewind="sentence"`."""

from __future__ import annotations

import re

from streamhooks._util.text_buffer import TextBuffer
from streamhooks.matching.prose import SENTENCE_END, CodeFences

# Text without a boundary, such as a blob of base64, must not keep the reader waiting for ever.
LONGEST_SENTENCE = 1000

_SENTENCE_END = re.compile(SENTENCE_END)


class Boundaries:
    """The ends of sentences in one passage, and in a block of code the ends of lines."""

    def __init__(self, text: TextBuffer, before: str) -> None:
        self._text = text
        self._fences = CodeFences(before)
        self._last = 0

    def last_up_to(self, limit: int) -> int:
        if limit > self._last:
            waiting = self._text.slice(self._last, limit)
            lines, newline, begun = waiting.rpartition("\n")
            self._fences.feed(lines + newline)
            whole = self._whole_sentences(begun)
            self._fences.feed(whole)
            self._last = limit - len(begun) + len(whole)
        return min(self._last, limit)

    def _whole_sentences(self, line: str) -> str:
        ends = () if self._fences.open else _SENTENCE_END.finditer(line)
        size = max((end.end() for end in ends), default=0)
        return line if len(line) - size > LONGEST_SENTENCE else line[:size]
