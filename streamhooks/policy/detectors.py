"""Patterns as a scanner, with code that may have the last word on each match."""

from __future__ import annotations

import copy
import inspect
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

from streamhooks.errors import ConfigError
from streamhooks.matching.backtracking import Allowance
from streamhooks.matching.matcher import Match, Scan
from streamhooks.matching.normalized import Normalized, NormalizingMatcher
from streamhooks.matching.scans import TextScan

Pattern: TypeAlias = str | re.Pattern[str]


@dataclass(frozen=True, slots=True)
class Detector:
    """A pattern for `Guard`, with a `name` to publish in findings.

    `locate(text)` gives the spans of a candidate that count, so that a loose pattern can do the
    holding and code can decide. `replacement` takes the place of the guard's.
    """

    name: str
    pattern: Pattern = field(repr=False)
    _: KW_ONLY
    locate: Callable[[str], Iterable[tuple[int, int]]] | None = None
    replacement: str | None = None


class Detectors:
    """A scanner whose hits are the matches that `locate` and then `validate` leave.

    With `view`, the patterns are also matched in normalised text, which the checks then get.
    """

    def __init__(
        self,
        detectors: Sequence[Detector],
        validate: Callable[[str], object] | None,
        view: Normalized | None = None,
    ) -> None:
        checks = [validate, *(detector.locate for detector in detectors)]
        for check in filter(None, checks):
            if inspect.iscoroutinefunction(check) or not callable(check):
                raise ConfigError("validate and locate must be functions, and cannot be async")
        self._detectors = detectors
        self._validate = validate
        self._has_checks = any(checks)
        patterns = [detector.pattern for detector in detectors]
        self._matcher = Normalized.matcher(patterns, [view] * len(patterns))
        self.seam_width = self._matcher.seam_width

    @cached_property
    def without_markdown(self) -> Detectors:
        other = copy.copy(self)
        other._matcher = self._matcher.without_markdown  # noqa: SLF001 (a copy of this object)
        return other

    def scan(self) -> TextScan[Match]:
        return self.scan_within(Allowance())

    def scan_within(self, allowance: Allowance) -> TextScan[Match]:
        if isinstance(self._matcher, NormalizingMatcher):
            return self._matcher.scan_within(allowance, self._confirming)
        return self._confirming(self._matcher.scan_within(allowance))

    def _confirming(self, scan: Scan) -> TextScan[Match]:
        return _ConfirmingScan(scan, self) if self._has_checks else scan

    def is_checked(self, match: Match) -> bool:
        return bool(self._validate or self._detectors[match.pattern].locate)

    def confirmed(self, candidates: Iterable[Match]) -> list[Match]:
        matches = [match for candidate in candidates for match in self._located(candidate)]
        if self._validate is None:
            return matches
        return [match for match in matches if self._validate(match.text)]

    def _located(self, candidate: Match) -> list[Match]:
        locate = self._detectors[candidate.pattern].locate
        if locate is None:
            return [candidate]
        base, text = candidate.start, candidate.text
        spans = [(int(start), int(end)) for start, end in locate(text)]
        if not all(0 <= start < end <= len(text) for start, end in spans):
            raise ConfigError("locate gave a span that is empty or outside its text")
        return [
            replace(candidate, start=base + start, end=base + end, text=text[start:end])
            for start, end in spans
        ]


class _ConfirmingScan:
    def __init__(self, scan: Scan, detectors: Detectors) -> None:
        self.safe = scan.safe
        self.unfinished: Sequence[Match] = ()
        self._scan = scan
        self._detectors = detectors

    def feed(self, text: str) -> list[Match]:
        scan = self._scan
        candidates = scan.feed(text)
        self.safe = scan.safe
        if scan.unfinished or self.unfinished:
            # Code may yet reject a candidate, and it needs the whole of it to decide.
            is_checked = self._detectors.is_checked
            self.unfinished = [match for match in scan.unfinished if not is_checked(match)]
        return self._detectors.confirmed(candidates) if candidates else candidates

    def finish(self) -> list[Match]:
        self.unfinished = ()
        return self._detectors.confirmed(self._scan.finish())
