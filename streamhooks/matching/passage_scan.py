"""Runs a matcher over the deltas of one passage, as a plugin needs it."""

from __future__ import annotations

from collections.abc import Callable, Set
from dataclasses import replace
from typing import TYPE_CHECKING

from streamhooks.matching.backtracking import Allowance
from streamhooks.matching.json_strings import Path
from streamhooks.matching.matcher import Match, Matcher, Scan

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
        self._allowance = Allowance()  # one for all the strings of a call
        self._scan: Scan | None = None
        self._path: Path | None = None  # of the string being scanned
        # What to add to the scan's offsets from its `safe` on to get the passage's, if that is all
        # there is to do: there is no seam, and in tool input no escape from there on.
        self._shift: int | None = None
        # A second scan that begins in `before`. One alone would not do: a reader sees "blue",
        # a tool call and "print(" both as one word and as two.
        self._seam: Scan | None = None
        self._seam_length = 0
        # Matches that lie in `before`, but that only this passage made certain: "cat" + " ".
        self._completed: dict[int, int] = {}
        self._seen: set[Match] = set()

    def feed(self, delta: Delta) -> list[Match]:
        scan, shift = self._scan, self._shift
        if scan is not None and shift is not None:
            text = delta.text
            is_literal = self._path is None or not ('"' in text or "\\" in text)
            if is_literal and scan._glide(text):
                self.safe = scan.safe + shift
                return []
        self._shift = None
        matches = self._feed_prose(delta) if delta.tool is None else self._feed_strings(delta)
        self.pending = self._pending()
        return matches

    def _pending(self) -> Set[int]:
        ends = self._scan.pending if self._scan else {}
        if self._completed:
            ends |= self._completed
        if self._seam:
            ends |= {n: end for n, end in self._seam.pending.items() if end > self._seam_length}
        return ends.keys()

    def _feed_prose(self, delta: Delta) -> list[Match]:
        if self._scan is None:
            self._scan = self._matcher.scan()
            if delta.before:
                self._seam, self._seam_length = self._matcher.scan(), len(delta.before)
                self._seam.feed(delta.before)
        matches = self._scan.feed(delta.text)
        self.safe = self._scan.safe
        if self._seam is not None:
            matches = self._without_repeats(self._from_seam(self._seam.feed(delta.text)) + matches)
            seam_safe = self._seam.safe - self._seam_length
            self.safe = max(min(self.safe, seam_safe), 0)
            if seam_safe >= self._matcher._lookbehind:
                self._seam = None  # from here on, `before` is out of every pattern's sight
        else:
            self._shift = 0
            if matches and self._seen:
                matches = self._without_repeats(matches)
        return matches

    def finish(self) -> list[Match]:
        matches = self._in_string(self._scan.finish()) if self._scan else []
        if self._seam is not None:
            matches = self._from_seam(self._seam.finish()) + matches
        self.pending = self._pending()
        return self._without_repeats(matches)

    def _feed_strings(self, delta: Delta) -> list[Match]:
        matches: list[Match] = []
        for piece in delta.strings:
            if self._scan is None:
                if self._skip and self._skip(piece.path):
                    continue
                self._scan, self._path = Scan(self._matcher, self._allowance), piece.path
            if found := self._scan.feed(piece.text):
                matches += self._in_string(found)
            if piece.final:
                matches += self._in_string(self._scan.finish())
                self._scan = None
        scan, end = self._scan, delta.offset + len(delta.text)
        if scan is None or self._path is None:
            self.safe = end
        else:
            safe = delta.raw_offset(self._path, scan.safe)
            self.safe = max(self.safe, safe)
            if end - safe == scan._text.length - scan.safe:
                self._shift = safe - scan.safe
        return matches

    def _in_string(self, matches: list[Match]) -> list[Match]:
        return matches if self._path is None else [replace(m, path=self._path) for m in matches]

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
