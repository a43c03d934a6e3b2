"""Runs a matcher over the deltas of one passage, as a plugin needs it."""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import replace
from typing import TYPE_CHECKING

from streamhooks.matching.backtracking import Allowance
from streamhooks.matching.json_strings import Path
from streamhooks.matching.matcher import Match, Matcher, Scan
from streamhooks.matching.string_scan import StringScan

if TYPE_CHECKING:
    from streamhooks.hooks.arguments import Delta


class PassageScan:
    """Like a `Scan`, but fed with deltas, and with `safe` ready to be passed to `Hold`.

    In text and reasoning it also finds a match that begins in `delta.before`; `start` is then 0.
    In tool input it matches each decoded string by itself, except where `skip(path)` is true; a
    match then has its `path`, and offsets into that string.
    """

    def __init__(self, matcher: Matcher, *, skip: Callable[[Path], bool] | None = None) -> None:
        self.safe = 0
        #: The patterns sure to have a match that is not yet reported, or lies in `before`.
        self.pending: Set[int] = frozenset()
        self._matcher = matcher
        self._skip = skip
        self._allowance = Allowance()  # unless the attempt has one for this matcher already
        self._string: StringScan | None = None
        self._prose: Scan | None = None
        # A second scan that begins in `before`. One alone would not do: a reader sees "blue",
        # a tool call and "print(" both as one word and as two.
        self._seam: Scan | None = None
        self._seam_length = 0
        # Matches that lie in `before`, but that only this passage made certain: "cat" + " ".
        self._completed: dict[int, int] = {}
        self._seen: set[Match] = set()

    def feed(self, delta: Delta) -> list[Match]:
        if self._prose is not None:
            if self._seam is None and self._prose._glide(delta.text):
                self.safe = self._prose.safe
                return []
        elif self._string is not None and (safe := self._string.glide(delta)) is not None:
            if safe > self.safe:
                self.safe = safe
            return []
        matches = self._feed_prose(delta) if delta.tool is None else self._feed_strings(delta)
        self._update_pending()
        return matches

    def finish(self) -> list[Match]:
        scan = self._prose or self._string
        matches = scan.finish() if scan else []
        if self._seam is not None:
            matches = self._from_seam(self._seam.finish()) + matches
        self._update_pending()
        return self._without_repeats(matches)

    def _new_scan(self, delta: Delta) -> Scan:
        allowance = self._allowance
        if _is_original(delta):
            allowance = delta._passage._allowances.setdefault(self._matcher, allowance)
        return Scan(self._matcher, allowance)

    def _update_pending(self) -> None:
        scan = self._string.scan if self._string else self._prose
        ends = (scan.pending if scan else {}) | self._completed
        if self._seam:
            ends |= {n: end for n, end in self._seam.pending.items() if end > self._seam_length}
        self.pending = ends.keys()

    def _feed_prose(self, delta: Delta) -> list[Match]:
        if self._prose is None:
            self._prose = self._new_scan(delta)
            if delta.before:
                self._seam, self._seam_length = self._new_scan(delta), len(delta.before)
                self._seam.feed(delta.before)
        matches = self._prose.feed(delta.text)
        self.safe = self._prose.safe
        if self._seam is not None:
            matches = self._without_repeats(self._from_seam(self._seam.feed(delta.text)) + matches)
            seam_safe = self._seam.safe - self._seam_length
            self.safe = max(min(self.safe, seam_safe), 0)
            if seam_safe >= self._matcher._lookbehind:
                self._seam = None  # from here on, `before` is out of every pattern's sight
        elif matches and self._seen:
            matches = self._without_repeats(matches)
        return matches

    def _feed_strings(self, delta: Delta) -> list[Match]:
        matches: list[Match] = []
        for piece in delta.strings:
            if self._string is None:
                if self._skip and self._skip(piece.path):
                    continue
                self._string = StringScan(
                    self._new_scan(delta), piece.path, reads_raw=_is_original(delta)
                )
            matches += self._string.feed(piece.text)
            if piece.final:
                matches += self._string.finish()
                self._string = None
        if self._string is None:
            self.safe = delta.offset + len(delta.text)
        else:
            self.safe = max(self.safe, self._string.safe_after(delta))
        return matches

    def _from_seam(self, matches: list[Match]) -> list[Match]:
        shift = self._seam_length
        self._completed |= {match.pattern: 0 for match in matches if match.end <= shift}
        return [
            replace(match, start=max(match.start - shift, 0), end=match.end - shift)
            for match in matches
            if match.end > shift
        ]

    def _without_repeats(self, matches: list[Match]) -> list[Match]:
        fresh = [match for match in dict.fromkeys(matches) if match not in self._seen]
        if self._seam is not None:
            self._seen.update(fresh)
        return fresh


def _is_original(delta: Delta) -> bool:
    """A plugin may pass a stand-in, say with its `strings` in lower case."""
    from streamhooks.hooks.arguments import Delta  # which imports this package

    return type(delta) is Delta
