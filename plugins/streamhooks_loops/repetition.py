"""Detects a loop: text that ends in the same piece, repeated over and over.

Only a window of recent text is kept, and it is checked at fixed offsets. So the work for a
character is bounded, and the verdict does not depend on where the deltas were cut.
"""

from __future__ import annotations

from dataclasses import dataclass

from streamhooks_loops.layout import Kind, kind_of

LONGEST_PIECE = 4096

_CHECK_INTERVAL = 64
_PROBE_LENGTH = 32
_MOST_CANDIDATES = 16
_MARKUP_FACTOR = 4  # a page may well have a dozen equal cards, however long each is


@dataclass(frozen=True, slots=True)
class Thresholds:
    """How much repetition is a loop.

    A piece must come `repeats` times in a row, over at least `characters`. A piece that is only
    layout must also fill `layout_characters`. So must markup, which has to come more often too.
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
        self._last_piece = ""
        self._last_kind: Kind = "prose"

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
                return self._has_run_away(period)
            search_end = occurrence + _PROBE_LENGTH - 1
        return False

    def _has_run_away(self, period: int) -> bool:
        """Return whether repeats that would be a loop in prose are too many for their kind."""
        kind = self._kind_of(self._window[-period:])
        if kind == "prose":
            return True
        length = self._thresholds.layout_characters
        if kind == "markup":
            length = max(length, period * self._thresholds.repeats * _MARKUP_FACTOR)
            self._window_size = max(self._window_size, length)
        return self._is_periodic(period, length)

    def _kind_of(self, piece: str) -> Kind:
        """While a piece goes on repeating, each check sees another rotation of it."""
        if len(piece) != len(self._last_piece) or piece not in self._last_piece * 2:
            self._last_piece, self._last_kind = piece, kind_of(piece)
        return self._last_kind

    def _is_periodic(self, period: int, length: int) -> bool:
        """Return whether the last `length` characters repeat every `period` characters."""
        window = self._window
        return length <= len(window) and window.endswith(window[-length:-period])
