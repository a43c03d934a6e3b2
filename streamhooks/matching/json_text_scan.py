"""Scans a reply or a tool's result that is JSON."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Generic

from streamhooks.matching.json_layout import JsonLayout
from streamhooks.matching.scans import F, TextScan


class JsonTextScan(Generic[F]):
    """Scans the text twice: string by string, decoded, and as it is written.

    The first finds what an escape would hide. The second finds a number, and what only its key
    gives away, as in `"password": "hunter2"`. A redaction turns a number into a string, so a number
    is held until it ends, and so is a hit in it.
    """

    def __init__(self, decoded: TextScan[F], written: TextScan[F], layout: JsonLayout) -> None:
        self.safe = 0
        self.unfinished: Sequence[F] = ()
        self._decoded = decoded
        self._written = written
        self._layout = layout
        self._waiting: list[F] = []
        self._reported: set[tuple[str, int, int]] = set()

    def feed(self, text: str) -> list[F]:
        layout = self._layout
        layout.feed(text)
        decoded, written = self._decoded.feed(text), self._written.feed(text)
        safe = min(self._decoded.safe, self._written.safe)
        found = []
        has_unfinished = self.unfinished or self._decoded.unfinished or self._written.unfinished
        if decoded or written or has_unfinished:  # a hit that waits is unfinished too
            found = self._take(decoded, written, layout.open_word)
            safe = min([safe, *(hit.start for hit in self._waiting)])
        self.safe = max(layout.edit_start(safe), self.safe)
        return found

    def finish(self) -> list[F]:
        return self._take(self._decoded.finish(), self._written.finish(), self._layout.length)

    def _take(self, decoded: Sequence[F], written: Sequence[F], ready_to: int) -> list[F]:
        hits = self._waiting
        for hit in (*decoded, *self._readable(written)):
            if (key := (hit.label, hit.start, hit.end)) not in self._reported:
                self._reported.add(key)
                hits.append(hit)
        hits.sort(key=lambda hit: hit.start)
        # One hit in a number stands for all of its label, or a long number would cost n².
        self._waiting = list({h.label: h for h in reversed(hits) if h.end > ready_to}.values())
        certain = self._readable(self._written.unfinished)
        self.unfinished = [*self._waiting, *self._decoded.unfinished, *certain]
        return [hit for hit in hits if hit.end <= ready_to]

    def _readable(self, hits: Sequence[F]) -> list[F]:
        """Not the "nice" of `\\nice`, which no reader sees."""
        return [hit for hit in hits if not self._layout.is_inside_escape(hit.start)]
