"""Detects a loop: text that ends in the same piece, repeated over and over.

Only a window of recent text is kept, and it is checked at fixed offsets. So the work for a
character is bounded, and the verdict does not depend on where the deltas were cut.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

LONGEST_PIECE = 4096

_CHECK_INTERVAL = 64
_PROBE_LENGTH = 32
_MOST_CANDIDATES = 16
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\x[0-9a-fA-F]{2}|\\.|\b0x[0-9a-fA-F]+")
_CELL_BORDER = re.compile("[|\u2502\u2551]")


@dataclass(frozen=True, slots=True)
class Thresholds:
    """How much repetition is a loop.

    A piece must come `repeats` times in a row, over at least `characters`. A piece that is only
    layout must also fill `layout_characters`.
    """

    repeats: int = 4
    characters: int = 500
    layout_characters: int = 10_000


class Repetition:
    """Watches one passage for loops."""

    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._window_size = max(
            LONGEST_PIECE * thresholds.repeats, thresholds.characters, thresholds.layout_characters
        )
        self._window = ""
        self._unchecked = ""
        self._in_loop = False

    def feed(self, text: str) -> bool:
        """Take more text, and return whether a loop was just found. Each is reported once."""
        text = self._unchecked + text
        checked_length = len(text) - len(text) % _CHECK_INTERVAL
        self._unchecked = text[checked_length:]
        found_new_loop = False
        for start in range(0, checked_length, _CHECK_INTERVAL):
            if len(self._window) > 2 * self._window_size:
                self._window = self._window[-self._window_size :]
            self._window += text[start : start + _CHECK_INTERVAL]
            was_in_loop = self._in_loop
            self._in_loop = self._ends_in_loop()
            if self._in_loop and not was_in_loop:
                found_new_loop = True
        return found_new_loop

    def _ends_in_loop(self) -> bool:
        window = self._window
        thresholds = self._thresholds
        # In a loop the last few characters also occur one period earlier. So the distance to each
        # earlier occurrence is a candidate for the period, and the nearest is tried first.
        probe = window[-_PROBE_LENGTH:]
        probe_start = len(window) - _PROBE_LENGTH
        search_start = max(probe_start - LONGEST_PIECE, 0)
        search_end = len(window) - 1
        for _ in range(_MOST_CANDIDATES):
            occurrence = window.rfind(probe, search_start, search_end)
            if occurrence < 0:
                break
            period = probe_start - occurrence
            if self._is_periodic(period, max(period * thresholds.repeats, thresholds.characters)):
                if _is_layout(window[-period:]):
                    return self._is_periodic(period, thresholds.layout_characters)
                return True
            search_end = occurrence + _PROBE_LENGTH - 1
        return False

    def _is_periodic(self, period: int, length: int) -> bool:
        """Return whether the last `length` characters repeat every `period` characters."""
        window = self._window
        return length <= len(window) and window.endswith(window[-length:-period])


def _is_layout(piece: str) -> bool:
    """Return whether a piece is layout, which repeats without being a loop.

    Horizontal rules, padding, rows of numbers and the rows of a table are.
    """
    # The letters in escapes and in hexadecimal numbers are not words.
    piece = _rotated_to(piece, "0x")
    piece = _rotated_to(piece, "\\")
    piece = _ESCAPE.sub(_unescape, piece)
    lines = _rotated_to(piece, "\n").split("\n")
    if len(lines) > 1 and all(_CELL_BORDER.search(line) for line in lines if line.strip()):
        return True
    distinct_letters = set(filter(str.isalpha, piece))
    return len(distinct_letters) < 2


def _rotated_to(piece: str, start: str) -> str:
    """Rotate `piece` so that it begins with `start`, if it has that.

    A loop has no beginning, so its piece may have been cut in the middle of an escape or a line.
    """
    place = (piece * 2).find(start)
    return piece[place:] + piece[:place] if place > 0 else piece


def _unescape(escape: re.Match[str]) -> str:
    """Decode a Unicode escape or an escaped newline, and drop any other match of `_ESCAPE`."""
    if escape[1]:
        return chr(int(escape[1], 16))
    return "\n" if escape[0] == "\\n" else ""
