"""Finds text that ends in one piece over and over.

Only a window of recent text is kept, and it is looked at on fixed offsets. So the work for a
character is bounded, and the verdict does not depend on where the deltas were cut.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

LONGEST_PIECE = 4096

_EVERY = 64
_PROBE = 32
_MOST_CANDIDATES = 16
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\x[0-9a-fA-F]{2}|\\.|\b0x[0-9a-fA-F]+")
_CELL_BORDER = re.compile("[|\u2502\u2551]")


@dataclass(frozen=True, slots=True)
class Thresholds:
    repeats: int = 4
    characters: int = 500
    layout_characters: int = 10_000


class Repetition:
    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._size = max(
            LONGEST_PIECE * thresholds.repeats, thresholds.characters, thresholds.layout_characters
        )
        self._window = ""
        self._unread = ""
        self._found = False

    def feed(self, text: str) -> bool:
        """Whether a loop has just been found. Each loop is reported once."""
        text = self._unread + text
        whole = len(text) - len(text) % _EVERY
        self._unread = text[whole:]
        news = False
        for start in range(0, whole, _EVERY):
            if len(self._window) > 2 * self._size:
                self._window = self._window[-self._size :]
            self._window += text[start : start + _EVERY]
            was_found, self._found = self._found, self._ends_in_loop()
            news |= self._found and not was_found
        return news

    def _ends_in_loop(self) -> bool:
        window, limits = self._window, self._thresholds
        # The length of the piece is the distance to an earlier place of the last few characters.
        probe, end = window[-_PROBE:], len(window) - 1
        for _ in range(_MOST_CANDIDATES):
            place = window.rfind(probe, max(len(window) - _PROBE - LONGEST_PIECE, 0), end)
            if place < 0:
                break
            period, end = len(window) - _PROBE - place, place + _PROBE - 1
            if self._repeats(period, max(period * limits.repeats, limits.characters)):
                is_layout = _is_layout(window[-period:])
                return not is_layout or self._repeats(period, limits.layout_characters)
        return False

    def _repeats(self, period: int, length: int) -> bool:
        window = self._window
        return length <= len(window) and window.endswith(window[-length:-period])


def _is_layout(piece: str) -> bool:
    """Rules, padding, rows of numbers and the rows of a table repeat without being a loop."""
    piece = _ESCAPE.sub(_unescape, _turned(_turned(piece, "0x"), "\\"))
    lines = _turned(piece, "\n").split("\n")
    if len(lines) > 1 and all(_CELL_BORDER.search(line) for line in lines if line.strip()):
        return True
    return len(set(filter(str.isalpha, piece))) < 2


def _turned(piece: str, start: str) -> str:
    """A loop has no beginning, so its piece may have been cut in the middle of anything."""
    place = (piece * 2).find(start)
    return piece[place:] + piece[:place] if place > 0 else piece


def _unescape(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else "\n" if escape[0] == "\\n" else ""
