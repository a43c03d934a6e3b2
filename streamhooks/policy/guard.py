"""The ready policy for patterns."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError
from streamhooks.hooks.arguments import Delta, Passage, Place
from streamhooks.hooks.verdicts import Verdict
from streamhooks.matching import Match
from streamhooks.matching.normalized import Accents, Normalized
from streamhooks.matching.pieces import View
from streamhooks.matching.scans import TextScan
from streamhooks.policy.action import ActionName
from streamhooks.policy.detectors import Detector, Detectors, Pattern
from streamhooks.policy.passages import through_views
from streamhooks.policy.policy import Policy


class Guard(Policy):
    r"""Keeps matches of `patterns` from the consumer, holding back only what may become one.

        Guard([r"\bprint\("], correction="Use the logger.")

    A pattern is a regular expression or a `Detector`. `validate(text)` may reject a candidate, by
    a checksum for instance. With `avoid_match`, a retry is told to avoid the words that matched;
    turn it off if a misspelling of them would be a leak too.

    With `normalize`, the patterns also match the text as a reader sees it: after NFKC, without
    invisible characters or Markdown emphasis, and with look-alike letters folded.
    `accents="ignore"` does that and leaves out accents too. The other options are those of
    `streamhooks.policy.Policy`.
    """

    def __init__(
        self,
        patterns: Pattern | Detector | Iterable[Pattern | Detector],
        *,
        on: Place | Iterable[Place] = ("text", "tool_input"),
        view: View | Iterable[View] | None = None,
        action: ActionName = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        validate: Callable[[str], object] | None = None,
        name: str | None = None,
        avoid_match: bool = True,
        normalize: bool = False,
        accents: Accents = "keep",
    ) -> None:
        self._detectors = [
            item if isinstance(item, Detector) else Detector("", item) for item in as_list(patterns)
        ]
        if not self._detectors:
            raise ConfigError("a Guard needs at least one pattern")
        normalized = Normalized(accents=accents) if normalize or accents != "keep" else None
        scanner = Detectors(self._detectors, validate, normalized)
        super().__init__(
            scanner,
            on=on,
            view=view,
            action=action,
            correction=correction,
            replacement=replacement,
            name=name,
        )
        # A caller's own code may judge the same text differently next time.
        has_own_code = validate or self._views or any(each.locate for each in self._detectors)
        self.cache_screening = type(self) is Guard and not has_own_code
        self._avoids_match = avoid_match
        self._new_scan = through_views(self._views, scanner.scan)

    def scan(self) -> TextScan[Match]:
        """Like `find`, for a text that is given in pieces: `feed` it each, and then `finish`."""
        return self._new_scan()

    def find(self, text: str) -> list[Match]:
        """What this guard would act on in a finished text, in order. Matches may overlap."""
        scan = self._new_scan()
        found = [*scan.feed(text), *scan.finish()]
        if not self._views:  # a match in normalised text is given as it is written
            found = [replace(match, text=text[match.start : match.end]) for match in found]
        return sorted(found, key=lambda match: (match.start, -match.end))

    def _verdict(self, hit: Match, place: Delta | Passage) -> Verdict | None:
        detector = self._detectors[hit.pattern]
        action = self._action
        if detector.replacement is not None and action.name == "redact":
            action = replace(action, replacement=detector.replacement)
        # A pattern without a name goes by its number, since it may be the very text that it blocks.
        return action.verdict(
            f"matched {detector.name or hit.label}",
            place.type,
            rule=detector.name or None,
            span=(hit.start, hit.end),
            data={"pattern": detector.name or hit.pattern},
            avoid_in=place if self._avoids_match else None,
        )
