"""The ready plugin for patterns."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Literal, TypeAlias, get_args

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError, require_known
from streamhooks.hooks.arguments import Channel, Delta, Passage
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Abort, Flag, Hold, Replace, Verdict
from streamhooks.matching import Match, Matcher, PassageScan

Action = Literal["retry", "stop", "redact", "warn"]
Pattern: TypeAlias = str | re.Pattern[str]

DEFAULT_CORRECTION = "Your reply broke a content rule and was stopped. Answer in a different way."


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


class Guard:
    """Keeps matches of `patterns` from the consumer, holding back only what may become one.

    `validate(text)` may reject a candidate. In tool input, decoded strings are matched, and
    "redact" acts as "retry", since arguments are never edited silently.
    """

    def __init__(
        self,
        patterns: Pattern | Detector | Iterable[Pattern | Detector],
        *,
        on: Channel | Iterable[Channel] = ("text", "tool_input"),
        action: Action = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        validate: Callable[[str], object] | None = None,
        name: str | None = None,
    ) -> None:
        self._channels = checked_channels(on)
        self._detectors = [
            item if isinstance(item, Detector) else Detector("", item) for item in as_list(patterns)
        ]
        if not self._detectors:
            raise ConfigError("a Guard needs at least one pattern")
        require_known("action", action, get_args(Action))
        for check in (validate, *(detector.locate for detector in self._detectors)):
            if inspect.iscoroutinefunction(check) or not callable(check or bool):
                raise ConfigError("validate and locate must be functions, and cannot be async")
        if not isinstance(replacement, str) or not isinstance(correction, str | None):
            raise ConfigError("replacement and correction must be strings")
        self.name = name
        self._matcher = Matcher([detector.pattern for detector in self._detectors])
        self._action = action
        self._correction = correction or DEFAULT_CORRECTION
        self._replacement = replacement
        self._validate = validate
        # An abort need not wait for a greedy match to end, unless its text is to be checked.
        self._unchecked = {n for n, d in enumerate(self._detectors) if not (validate or d.locate)}

    @hookimpl
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Verdict | list[Verdict] | None:
        scan = state.get("scan")
        if scan is None:
            if delta.type not in self._channels:
                return None
            scan = state["scan"] = PassageScan(self._matcher)
        matches = scan.feed(delta)
        if matches or scan.pending:
            return self._answer(scan, matches, delta.type)
        return None if self._action == "warn" else Hold(scan.safe)

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: dict[str, Any]) -> list[Verdict] | None:
        scan = state.get("scan")
        return self._judge(scan.finish(), passage.type) if scan else None

    def find(self, text: str) -> list[Match]:
        """What this guard would act on in a finished text, in order. Matches may overlap."""
        scan = self._matcher.scan()
        found = self._confirmed(scan.feed(text) + scan.finish())
        return sorted(found, key=lambda match: (match.start, -match.end))

    def _answer(
        self, scan: PassageScan, matches: list[Match], channel: Channel
    ) -> Verdict | list[Verdict] | None:
        verdicts = self._judge(matches, channel)
        if not verdicts and self._aborts(channel) and (sure := self._unchecked & scan.pending):
            return self._verdict(min(sure), channel)
        if self._action == "warn":
            return verdicts or None
        return [*verdicts, Hold(scan.safe)] if verdicts else Hold(scan.safe)

    def _aborts(self, channel: Channel) -> bool:
        return self._action != "warn" and (self._action != "redact" or channel == "tool_input")

    def _judge(self, matches: list[Match], channel: Channel) -> list[Verdict]:
        matches = self._confirmed(matches)
        if self._aborts(channel):
            matches = matches[:1]
        elif self._action == "redact":
            matches = [match for match in matches if match.end > 0]  # the others are out already
        return [self._verdict(match.pattern, channel, match.start, match.end) for match in matches]

    def _confirmed(self, candidates: list[Match]) -> list[Match]:
        matches = [match for candidate in candidates for match in self._located(candidate)]
        return [m for m in matches if self._validate(m.text)] if self._validate else matches

    def _located(self, candidate: Match) -> list[Match]:
        locate, text = self._detectors[candidate.pattern].locate, candidate.text
        if locate is None:
            return [candidate]
        spans = list(locate(text))
        if not all(0 <= start < end <= len(text) for start, end in spans):
            raise ConfigError("locate gave a span that is empty or outside its text")
        base = candidate.end - len(text)  # below 0 if the candidate began in `before`
        return [
            replace(candidate, start=max(base + start, 0), end=base + end, text=text[start:end])
            for start, end in spans
        ]

    def _verdict(self, pattern: int, channel: Channel, start: int = 0, end: int = 0) -> Verdict:
        detector = self._detectors[pattern]
        # By number, because a literal pattern is the very text that it blocks.
        reason = f"matched {detector.name or f'pattern {pattern}'}"
        data = {"pattern": detector.name or pattern}
        if self._action == "warn":
            return Flag(reason, data=data)
        if not self._aborts(channel):
            own = detector.replacement
            return Replace(start, end, self._replacement if own is None else own, reason=reason)
        final = self._action == "stop"
        correction = None if final else self._correction
        return Abort(reason, correction=correction, final=final, data=data)


def checked_channels(on: Channel | Iterable[Channel]) -> frozenset[Channel]:
    channels = as_list(on)
    if not channels:
        raise ConfigError("`on` needs at least one channel")
    for channel in channels:
        require_known("channel", channel, get_args(Channel))
    return frozenset(channels)
