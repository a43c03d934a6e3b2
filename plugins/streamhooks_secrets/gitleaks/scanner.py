"""The rules of a gitleaks.toml as a scanner.

Whether a match counts may depend on what follows it: a keyword, the rest of its line, or the match
of a required rule. It is held until that is known.
"""

from __future__ import annotations

import io
import re
from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from streamhooks import ConfigError
from streamhooks.matching import Match, Matcher
from streamhooks.policy import Hit
from streamhooks_secrets.gitleaks import judging
from streamhooks_secrets.gitleaks.config import Config
from streamhooks_secrets.gitleaks.schema import Required, Rule

_LINE_REACH = 2000  # how much of a long line an allowlist sees, on each side of a match


class _Candidate(NamedTuple):
    rule: Rule
    match: Match
    hit: Hit
    secret: str


class GitleaksScanner:
    """`is_secret` has the last word on each value."""

    def __init__(self, config: Config, is_secret: Callable[[str], bool]) -> None:
        self._rules = config.rules
        self._is_secret = is_secret
        try:
            self._matcher = Matcher([rule.regex for rule in self._rules])
        except ConfigError:
            _name_the_rule_at_fault(config)
            raise

    def scan(self) -> GitleaksScan:
        return GitleaksScan(self._rules, self._matcher, self._is_secret)

    def find(self, text: str) -> list[Hit]:
        """The hits in a finished text."""
        scan = self.scan()
        return [*scan.feed(text), *scan.finish()]


def _name_the_rule_at_fault(config: Config) -> None:
    for rule in config.rules:
        try:
            Matcher(rule.regex)
        except ConfigError as error:
            raise ConfigError(f"{config.origin_of(rule)}: {error}") from None


class GitleaksScan:
    def __init__(
        self, rules: Sequence[Rule], matcher: Matcher, is_secret: Callable[[str], bool]
    ) -> None:
        self._rules = rules
        self._scan = matcher.scan()
        self._is_secret = is_secret
        self._text = _Text()
        self._undecided: deque[_Candidate] = deque()
        self._places: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)  # by rule
        self._composite: list[_Candidate] = []
        self._held_from: int | None = None  # the least start of all that has had to wait

    @property
    def safe(self) -> int:
        safe = self._scan.safe
        return safe if self._held_from is None else min(safe, self._held_from)

    def feed(self, text: str) -> list[Hit]:
        self._text.add(text)
        self._take(self._scan.feed(text))
        return self._decide(has_ended=False)

    def finish(self) -> list[Hit]:
        self._take(self._scan.finish())
        hits = self._decide(has_ended=True)
        for candidate in self._composite:
            if all(self._is_near(candidate, part) for part in candidate.rule.required):
                hits.append(candidate.hit)
        return hits

    def _take(self, matches: Sequence[Match]) -> None:
        for match in matches:
            rule = self._rules[match.pattern]
            start, end = judging.secret_in(match.text, rule)
            secret = match.text[start:end]
            if secret and judging.is_random_enough(secret, rule) and self._is_secret(secret):
                hit = Hit(rule.id, match.start + start, match.start + end)
                self._undecided.append(_Candidate(rule, match, hit, secret))
                if self._held_from is None or hit.start < self._held_from:
                    self._held_from = hit.start

    def _decide(self, *, has_ended: bool) -> list[Hit]:
        hits = []
        while self._undecided and (has_ended or self._can_be_decided(self._undecided[0])):
            candidate = rule, match, hit, _ = self._undecided.popleft()
            if not self._counts(candidate):
                continue
            self._places[rule.id].append(self._text.line_and_column(match.start))
            if rule.skipreport:
                continue
            if rule.required:
                self._composite.append(candidate)
            else:
                hits.append(hit)
        if not self._undecided and not self._composite:
            self._held_from = None
        return hits

    def _can_be_decided(self, candidate: _Candidate) -> bool:
        rule = candidate.rule
        needs_line = any(allowlist.regextarget == "line" for allowlist in rule.allowlists)
        if needs_line and not self._text.has_line_after(candidate.hit.end):
            return False
        return self._has_keyword(rule)

    def _has_keyword(self, rule: Rule) -> bool:
        return not rule.keywords or any(map(self._text.has_word, rule.keywords))

    def _counts(self, candidate: _Candidate) -> bool:
        rule, match, hit, secret = candidate
        line = self._text.lines_around(hit.start, hit.end)
        return self._has_keyword(rule) and not any(
            judging.is_allowed(allowlist, secret=secret, match=match.text, line=line)
            for allowlist in rule.allowlists
        )

    def _is_near(self, candidate: _Candidate, part: Required) -> bool:
        line, column = self._text.line_and_column(candidate.match.start)
        places = self._places[part.id]
        first, last = 0, len(places)
        if part.withinlines is not None:
            first = bisect_left(places, (line - part.withinlines, 0))
            last = bisect_left(places, (line + part.withinlines + 1, 0))
        reach = part.withincolumns
        return any(reach is None or abs(places[n][1] - column) <= reach for n in range(first, last))


class _Text:
    """All that a scan was fed, kept so that the work stays linear in its length."""

    def __init__(self) -> None:
        self._buffer = io.StringIO(newline="")
        self._length = 0
        self._line_breaks = [-1]
        self._words_found: set[str] = set()
        self._searched_to: dict[str, int] = {}

    def add(self, text: str) -> None:
        self._line_breaks += (self._length + found.start() for found in re.finditer("\n", text))
        self._buffer.seek(self._length)
        self._length += self._buffer.write(text)

    def has_word(self, word: str) -> bool:
        """In any letter case."""
        if word not in self._words_found:
            start = max(self._searched_to.get(word, 0) - len(word), 0)
            self._searched_to[word] = self._length
            if word in self._slice(start, self._length).lower():
                self._words_found.add(word)
        return word in self._words_found

    def line_and_column(self, offset: int) -> tuple[int, int]:
        line = bisect_left(self._line_breaks, offset)
        return line, offset - self._line_breaks[line - 1]

    def has_line_after(self, offset: int) -> bool:
        """Whether the rest of the line has come."""
        return self._line_breaks[-1] >= offset or self._length >= offset + _LINE_REACH

    def lines_around(self, start: int, end: int) -> str:
        before = self._slice(max(start - _LINE_REACH, 0), start).rpartition("\n")[2]
        after = self._slice(end, end + _LINE_REACH).partition("\n")[0]
        return before + self._slice(start, end) + after

    def _slice(self, start: int, end: int) -> str:
        self._buffer.seek(start)
        return self._buffer.read(end - start)
