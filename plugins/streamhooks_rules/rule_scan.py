"""Matches rules against one passage.

The policy core finds the matches, and says how far the text is safe. What rules add is that a match
may not count yet. It can wait for the judge's answer to the rule's question, or in a call for a
path that fits the rule's globs. The passage is then held from that match on.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from streamhooks import Delta, Passage, StreamhooksError
from streamhooks.policy import CallPart, scan_passage
from streamhooks_rules.plan import Plan, RuleSet
from streamhooks_rules.rule import Rule

logger = logging.getLogger("streamhooks")

NOWHERE = sys.maxsize  # as an offset to hold from


class RuleHit(NamedTuple):
    rule: Rule
    span: tuple[int, int] | None = None  # `None` if it is about the call as a whole
    part: CallPart | None = None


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
    """For text and reasoning. After each `feed`, the passage must be held from `safe` on."""

    def __init__(self, plan: Plan, first: Delta) -> None:
        self.safe = 0
        self._channel = first.type
        self._plan = plan
        self._holding = [(rules, self._open_scan(rules, first)) for rules in plan.holding]
        self._observing = [(rules, self._open_scan(rules, first)) for rules in plan.observing]
        self._suspects: dict[Rule, list[RuleHit]] = {}
        self._waiting_from = NOWHERE
        if first.tool is None and any(rule.holds(first.type) for rule in plan.bare_questions):
            self._waiting_from = 0

    def feed(self, text: str) -> list[RuleHit]:
        """The hits that count now."""
        hits: list[RuleHit] = []
        safe = NOWHERE
        for rules, scan in self._holding:
            if matches := scan.feed(text):
                hits += self._counting(self._hits(rules, matches))
            if scan.unfinished:
                hits += filter(self._aborts_at_once, self._hits(rules, scan.unfinished))
            if scan.safe < safe:
                safe = scan.safe
        if self._observing:
            hits += self._observe(text)
        self.safe = self._waiting_from if self._waiting_from < safe else safe
        return hits

    async def finish(self, passage: Passage) -> list[RuleHit]:
        """The last hits that count. Those in `suspects` count only if the judge says yes."""
        hits: list[RuleHit] = []
        for rules, scan in (*self._holding, *self._observing):
            with sparing_shadow(rules.rule_of[0]):
                hits += self._counting(self._hits(rules, scan.finish()))
                hits += filter(self._aborts_at_once, self._hits(rules, scan.unfinished))
        return hits

    def suspects(self, passage: Passage) -> list[RuleHit]:
        """Each runs to the passage's end, since the judge's yes is about more than the match."""
        suspects = []
        for rule, hits in (self._suspects | self._bare_questions()).items():
            start = min(hit.span[0] if hit.span else 0 for hit in hits)
            suspects.append(RuleHit(rule, (start, len(passage.text)), hits[0].part))
        return suspects

    def text_for_the_judge(self, passage: Passage) -> str:
        return passage.before + passage.text

    def _observe(self, text: str) -> list[RuleHit]:
        """A set of rules in shadow that fails is dropped for the rest of the passage."""
        hits, working = [], []
        for rules, scan in self._observing:
            with sparing_shadow(rules.rule_of[0]):
                hits += self._counting(self._hits(rules, scan.feed(text)))
                working.append((rules, scan))
        self._observing = working
        return hits

    def _hold_from(self, hit: RuleHit) -> None:
        if hit.span is not None and hit.rule.holds(self._channel):
            self._waiting_from = min(self._waiting_from, hit.span[0])

    # The scan of a call changes these.

    def _open_scan(self, rules: RuleSet, first: Delta) -> Any:
        return scan_passage(rules.matcher, first)

    def _hits(self, rules: RuleSet, matches: Iterable[Any]) -> list[RuleHit]:
        return [RuleHit(rules.rule_of[one.pattern], (one.start, one.end)) for one in matches]

    def _bare_questions(self) -> dict[Rule, list[RuleHit]]:
        return {rule: [RuleHit(rule)] for rule in self._plan.bare_questions}

    def _aborts_at_once(self, hit: RuleHit) -> bool:
        return not hit.rule.question and hit.rule.action_on(self._channel).aborts(self._channel)

    def _counting(self, hits: Iterable[RuleHit]) -> list[RuleHit]:
        """Those that count at once. The others wait for the judge."""
        ready = []
        for hit in hits:
            if hit.rule.question:
                self._suspects.setdefault(hit.rule, []).append(hit)
                self._hold_from(hit)
            else:
                ready.append(hit)
        return ready
