"""Finds what spans the seam between a passage and the text that was released before it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Generic

from streamhooks.matching.scans import F, Found, TextScan, moved


class SeamScan(Generic[F]):
    """Scans a passage twice: by itself, and joined to `before`.

    One scan would not do. A reader sees "blue", a tool call and "print(" both as one word and as
    two. Offsets are the passage's, so what begins in `before` begins at 0, and what lies wholly in
    it ends at 0 too. The joined scan stops once it is `lookbehind` characters past the seam, since
    the two agree from there on. If that distance is not known, it never stops.

    Something may lie wholly in `before`, and be reported only now. If `before` alone has it too,
    it is no news. But after a resume the passage that it is in never ended, so nobody has acted on
    it. It is therefore `unfinished`, which is enough for an abort, if `may_be_unjudged` agrees.
    """

    def __init__(
        self,
        new_scan: Callable[[], TextScan[F]],
        before: str,
        lookbehind: int | None,
        may_be_unjudged: Callable[[F], bool],
    ) -> None:
        self.safe = 0
        self.unfinished: Sequence[F] = ()
        self._new_scan = new_scan
        self._before = before
        self._lookbehind = lookbehind
        self._may_be_unjudged = may_be_unjudged
        self._alone = new_scan()
        joined = new_scan()
        joined.feed(before)  # what this finds has been dealt with in its own passage
        self._joined: TextScan[F] | None = joined
        # What lies in `before`, but became certain only in this passage: "cat", and then a space.
        self._completed: list[F] = []
        self._reported: set[tuple[str, int, int]] = set()

    def feed(self, text: str) -> list[F]:
        found = self._alone.feed(text)
        safe = self._alone.safe
        if self._joined is not None:
            found = [*self._from_joined(self._joined.feed(text)), *found]
            joined_safe = self._joined.safe - len(self._before)
            safe = max(min(safe, joined_safe), 0)
        self.safe = safe
        fresh = self._without_repeats(found) if found else []
        self._update_unfinished()
        if self._joined and self._lookbehind is not None and joined_safe >= self._lookbehind:
            self._joined = None
        return fresh

    def finish(self) -> list[F]:
        across = self._from_joined(self._joined.finish()) if self._joined else []
        found = self._without_repeats([*across, *self._alone.finish()])
        self._update_unfinished()
        return found

    def _from_joined(self, found: Iterable[F]) -> list[F]:
        news = []
        for each in found:
            is_earlier = each.end <= len(self._before)
            if is_earlier and self._may_be_unjudged(each):
                self._completed.append(self._shifted(each))
            if not is_earlier or _key(each) not in self._found_in_before:
                news.append(self._shifted(each))
        return news

    @cached_property
    def _found_in_before(self) -> set[tuple[str, int, int]]:
        """What its own passage reported as it ended."""
        scan = self._new_scan()
        return {_key(each) for each in (*scan.feed(self._before), *scan.finish())}

    def _shifted(self, found: F) -> F:
        seam = len(self._before)
        return moved(found, max(found.start - seam, 0), max(found.end - seam, 0))

    def _update_unfinished(self) -> None:
        self.unfinished = self._alone.unfinished
        if self._joined is not None or self._completed:
            joined = self._joined.unfinished if self._joined else ()
            across = [self._shifted(each) for each in joined if each.end > len(self._before)]
            self.unfinished = [*self._completed, *across, *self._alone.unfinished]

    def _without_repeats(self, found: Iterable[F]) -> list[F]:
        fresh = []
        for each in found:
            if _key(each) not in self._reported:
                self._reported.add(_key(each))
                fresh.append(each)
        return fresh


def _key(found: Found) -> tuple[str, int, int]:
    return found.label, found.start, found.end
