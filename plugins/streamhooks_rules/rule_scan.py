"""Matches rules against one passage.

The policy core finds the matches, and says how far the text is safe. What rules add is that a match
may not count yet. It can wait for a path that fits the rule's globs, or for the judge's answer to
the rule's question. The passage is then held from that match on.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from streamhooks import Delta, Passage, StreamhooksError
from streamhooks.matching import Match
from streamhooks.policy import scan_passage
from streamhooks_rules.calls import NEW_STRINGS, FinishedCall, PathFilter
from streamhooks_rules.plan import Plans, RuleSet
from streamhooks_rules.rule import Rule

logger = logging.getLogger("streamhooks")

_NOWHERE = sys.maxsize  # as an offset to hold from


class RuleHit(NamedTuple):
    rule: Rule
    span: tuple[int, int] | None = None  # `None` if it is about the call as a whole


@contextmanager
def sparing_shadow(rule: Rule) -> Iterator[None]:
    """A rule in shadow changes nothing, even by failing."""
    try:
        yield
    except StreamhooksError as error:
        if not rule.shadow:
            raise
        logger.warning("shadow rule %r failed with %s", rule.name, type(error).__name__)


class RuleScan:
    """After each `feed`, `safe` is the offset from which the passage must be held."""

    def __init__(self, plans: Plans, first: Delta) -> None:
        tool = first.tool.name if first.tool else None
        view = NEW_STRINGS if first.tool else None
        self.safe = 0
        self._channel = first.type
        self._plan = plan = plans.for_passage(first.type, tool)
        self._holding = [
            (rules, scan_passage(rules.matcher, first, view=view)) for rules in plan.holding
        ]
        self._observing = [
            (rules, scan_passage(rules.matcher, first, view=view)) for rules in plan.observing
        ]
        self._path_filter = None if tool is None else PathFilter(tool)
        self._file_rules = [] if tool is None else plans.file_rules(tool)
        self._waits_for_a_path = any(rule.holds(first.type) for rule in self._file_rules)
        self._call: FinishedCall | None = None
        self._fired: set[Rule] = set()
        self._waiting: dict[Rule, list[RuleHit]] = {}
        self._waiting_from = _NOWHERE
        if tool is None and any(rule.holds(first.type) for rule in plan.bare_questions):
            self._waiting_from = 0

    def feed(self, delta: Delta) -> list[RuleHit]:
        """The hits that count now."""
        text = delta.text
        hits = self._read_paths(delta) if self._plan.reads_paths else []
        safe = _NOWHERE
        for rules, scan in self._holding:
            if matches := scan.feed(text):
                hits += self._counting(_hits(rules, matches), hold=True)
            if scan.unfinished:
                hits += filter(self._aborts_at_once, _hits(rules, scan.unfinished))
            if scan.safe < safe:
                safe = scan.safe
        if self._observing:
            hits += self._observe(text)
        if self._waiting_from < safe:
            safe = self._waiting_from
        self.safe = 0 if self._waits_for_a_path else safe
        return hits

    def finish(self, passage: Passage) -> list[RuleHit]:
        """The last hits that count. Those in `suspects` count only if the judge says yes."""
        self._call = FinishedCall(passage) if passage.tool else None
        hits: list[RuleHit] = []
        for rules, scan in (*self._holding, *self._observing):
            with sparing_shadow(rules.rule_of[0]):
                hits += self._counting(_hits(rules, scan.finish()))
                hits += filter(self._aborts_at_once, _hits(rules, scan.unfinished))
                if self._call is not None:
                    hits += self._first_hits(rules.matching_whole(self._call))
        if self._call is not None:
            hits += self._match_syntax_trees(self._call)
        return hits

    def suspects(self, passage: Passage) -> list[RuleHit]:
        """Each runs to the passage's end, since the judge's yes is about more than the match."""
        waiting = self._waiting | {rule: [RuleHit(rule)] for rule in self._plan.bare_questions}
        suspects = []
        for rule, hits in waiting.items():
            if rule.question and self._is_admitted(rule):
                start = min(hit.span[0] if hit.span else 0 for hit in hits)
                suspects.append(RuleHit(rule, (start, len(passage.text))))
        return suspects

    def text_for_the_judge(self, passage: Passage) -> str:
        if self._call is not None and self._call.compact_json:
            return self._call.compact_json
        return passage.before + passage.text

    def _observe(self, text: str) -> list[RuleHit]:
        """A set of rules in shadow that fails is dropped for the rest of the passage."""
        hits, working = [], []
        for rules, scan in self._observing:
            with sparing_shadow(rules.rule_of[0]):
                hits += self._counting(_hits(rules, scan.feed(text)))
                working.append((rules, scan))
        self._observing = working
        return hits

    def _read_paths(self, delta: Delta) -> list[RuleHit]:
        """The hits that count because of a path that this delta completes."""
        if self._path_filter is None or not self._path_filter.feed(delta):
            return []
        self._waits_for_a_path = False
        hits = []
        for rule in [*self._waiting, *self._file_rules]:
            with sparing_shadow(rule):
                if rule in self._waiting and self._counts_at_once(rule):
                    hits += self._waiting.pop(rule)
                if rule in self._file_rules and self._path_filter.names_file_of(rule):
                    hits += self._first_hits([rule])
        return hits

    def _match_syntax_trees(self, call: FinishedCall) -> list[RuleHit]:
        assert self._path_filter is not None
        hits = []
        for rule in self._plan.rules:
            with sparing_shadow(rule):
                applies = rule.ast_patterns and self._path_filter.admits(rule)
                if applies and call.sources.match(rule.ast_patterns, self._path_filter.paths):
                    hits += self._first_hits([rule])
        return hits

    def _is_admitted(self, rule: Rule) -> bool:
        paths = self._path_filter
        if paths is None or paths.admits(rule):
            return True
        return rule in self._file_rules and paths.names_file_of(rule)

    def _counts_at_once(self, rule: Rule) -> bool:
        return not rule.question and self._is_admitted(rule)

    def _aborts_at_once(self, hit: RuleHit) -> bool:
        rule = hit.rule
        return self._counts_at_once(rule) and rule.action_on(self._channel).aborts(self._channel)

    def _first_hits(self, rules: Iterable[Rule]) -> list[RuleHit]:
        """Hits on the whole call, for those of `rules` that have had no other."""
        fresh = [rule for rule in dict.fromkeys(rules) if rule not in self._fired]
        return self._counting(map(RuleHit, fresh))

    def _counting(self, hits: Iterable[RuleHit], *, hold: bool = False) -> list[RuleHit]:
        """Those that count at once. The others wait, and with `hold` the passage waits too."""
        ready = []
        for hit in hits:
            self._fired.add(hit.rule)
            if self._counts_at_once(hit.rule):
                ready.append(hit)
                continue
            self._waiting.setdefault(hit.rule, []).append(hit)
            if hold and hit.span is not None:
                self._waiting_from = min(self._waiting_from, hit.span[0])
        return ready


def _hits(rules: RuleSet, matches: Iterable[Match]) -> list[RuleHit]:
    return [RuleHit(rules.rule_of[match.pattern], (match.start, match.end)) for match in matches]
