"""Mends the place where a resumed attempt joins the text that was released before it.

A model that is asked for the rest of its reply often says some of it again first.
"""

from __future__ import annotations

import re

from streamhooks._util.text_buffer import common_start
from streamhooks.events import Event, TextDelta
from streamhooks.matching.prose import FENCE, SENTENCE_END, CodeFences

_SHORTEST_REPEAT = 16
_LONGEST_END_REPEAT = 4096
_LONGEST_PREAMBLE = 240
_JSON_OPENING = re.compile(r'\s*\[?\s*\{\s*"\w')
_FENCE_LINE = re.compile(rf"^{FENCE.pattern}\n", re.MULTILINE)


class RepeatTrimmer:
    """After a resume, drops an exact repeat of the start or the end of the released text."""

    def __init__(self, released: str) -> None:
        # A shorter repeat may be chance, unless it is the opening of a JSON object.
        self._shortest = _SHORTEST_REPEAT
        if _JSON_OPENING.match(released):
            self._shortest = min(len(released), _SHORTEST_REPEAT)
        self.done = len(released) < self._shortest
        self._released = released
        self._end = released[-_LONGEST_END_REPEAT:]
        self._pieces: list[str] = []
        self._length = 0
        self._follows_start = True
        self._index = 0

    def rewrite(self, delta: TextDelta) -> list[Event]:
        self._index = delta.index
        self._follows_start &= self._released.startswith(delta.text, self._length)
        self._pieces.append(delta.text)
        self._length += len(delta.text)
        if self._follows_start and self._length < len(self._released):
            return []
        # A place with room for a repeat that is both long enough and longer than this.
        place = self._end.find("".join(self._pieces))
        if 0 <= place <= len(self._end) - max(_SHORTEST_REPEAT, self._length + 1):
            return []
        return self.flush()

    def flush(self) -> list[Event]:
        text = "".join(self._pieces)
        if not text:
            return []
        self.done = True
        self._pieces.clear()
        sizes = range(min(len(text), len(self._end)), _SHORTEST_REPEAT - 1, -1)
        of_end = next((size for size in sizes if self._end.endswith(text[:size])), 0)
        rest = text[max(of_end, self._repeat_of_start(text)) :]
        return [TextDelta(self._index, rest)] if rest else []

    def _repeat_of_start(self, text: str) -> int:
        """If the text goes on differently, the word or the sentence in which it does is kept."""
        size = common_start(text, self._released)
        if size < self._shortest:
            return 0
        if size in (len(text), len(self._released)):
            return size
        is_between_sentences = re.search(rf"(?:{SENTENCE_END})\s*\Z", self._end[-16:])
        ends = re.finditer(SENTENCE_END if is_between_sentences else r"\W", text[:size])
        return max((end.end() for end in ends), default=0)


class ReopenedCode:
    """After a resume inside a block of code, deals with a model that opens the block again.

    If the new block repeats the code so far, all before the rest of the code is dropped. If it is
    other code, the old block is closed, so that the new one is not shown inside it.
    """

    def __init__(self, released: str) -> None:
        self._marker, self._code = _open_block(released)
        self.done = not self._marker
        self._preamble = ""  # up to the end of the new fence, once that has come
        self._repeated: int | None = None  # how much of the code has come again since
        self._index = 0

    def rewrite(self, delta: TextDelta) -> list[Event]:
        self._index = delta.index
        text = delta.text
        if self._repeated is None:
            self._preamble += text
            fence = _FENCE_LINE.search(self._preamble)
            if fence is None and len(self._preamble) <= _LONGEST_PREAMBLE:
                return []
            if fence is None or fence.start() > _LONGEST_PREAMBLE or not self._reopens(fence):
                return self.flush()
            self._preamble, text = self._preamble[: fence.end()], self._preamble[fence.end() :]
            self._repeated = 0
        expected = self._code[self._repeated : self._repeated + len(text)]
        if not text.startswith(expected):
            return self._finish(self._as_new_block() + text)
        self._repeated += len(expected)
        return self._finish(text[len(expected) :]) if self._repeated == len(self._code) else []

    def flush(self) -> list[Event]:
        if not self._preamble:
            return []
        return self._finish(self._preamble if self._repeated is None else self._as_new_block())

    def _reopens(self, fence: re.Match[str]) -> bool:
        """A bare fence closes the block, and one of another length or kind is part of the code."""
        return fence["marker"] == self._marker and bool(fence["language"].strip())

    def _as_new_block(self) -> str:
        line_end = "" if self._code.endswith("\n") else "\n"
        return f"{line_end}{self._marker}\n\n{self._preamble}{self._code[: self._repeated]}"

    def _finish(self, text: str) -> list[Event]:
        self.done = True
        return [TextDelta(self._index, text)] if text else []


def _open_block(text: str) -> tuple[str, str]:
    """The marker of the block of code in which the text ends, and that block's code so far."""
    fences, code_start = CodeFences(), 0
    for fence in _FENCE_LINE.finditer(text):
        if not fences.open:
            code_start = fence.end()
        fences.feed(fence[0])
    return fences.open, text[code_start:]
