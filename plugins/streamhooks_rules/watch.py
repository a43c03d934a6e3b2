"""Matches rules against one passage, and says how far it may be released."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from streamhooks import Delta, Passage, StreamhooksError
from streamhooks.matching import Match, PassageScan
from streamhooks_rules.calls import FinishedCall, Gates, is_removed
from streamhooks_rules.plan import Plans, RuleSet
from streamhooks_rules.rule import Rule

logger = logging.getLogger("streamhooks")


class Hit(NamedTuple):
    rule: Rule
    span: tuple[int, int] | None = None  # None if it has no span in the passage, or none yet


@contextmanager
def sparing_shadow(rule: Rule) -> Iterator[None]:
    """A rule in shadow changes nothing, even by failing."""
    try:
        yield
    except StreamhooksError as error:
        if not rule.shadow:
            raise
        logger.warning("shadow rule %r failed with %s", rule.name, type(error).__name__)


class Watch:
    """A hit waits in `_waiting` for a path that lets its rule in, or for the judge."""

    def __init__(self, plans: Plans, first: Delta) -> None:
        self._channel = first.type
        self._plan = plan = plans.for_passage(first.type, first.tool.name if first.tool else None)
        self._holding = [(each, _scan_for(each)) for each in plan.holding]
        self._observing = [(each, _scan_for(each)) for each in plan.observing]
        self._gates = Gates(first.tool.name) if first.tool else None
        self._file_rules = plans.file_rules(first.tool.name) if first.tool else []
        self._waiting: dict[Rule, list[Hit]] = {}
        self._fired: set[Rule] = set()
        self._unfiltered = [rule for rule in plan.rules if _is_only_a_question(rule)]
        held_whole = not first.tool and any(rule.holds(first.type) for rule in self._unfiltered)
        self._kept_from = 0 if held_whole else None  # for hits that wait
        self.hold: int | None = None
        self.text = ""  # for the judge, once finished

    def feed(self, delta: Delta) -> list[Hit]:
        has_new_path = self._plan.reads_paths and self._gates and self._gates.feed(delta)
        hits = self._on_new_path() if has_new_path else []
        hold = self._kept_from
        for rules, scan in self._holding:
            before = scan.safe
            if matches := scan.feed(delta):
                hits += self._sort(_hits(rules, matches), keep_from=before)
                hold = _earlier(hold, self._kept_from)
            if pending := scan.pending:
                sure = (rules.rule_of[pattern] for pattern in sorted(pending))
                hits += [Hit(rule) for rule in sure if self._aborts_at_once(rule)]
            if hold is None or scan.safe < hold:
                hold = scan.safe
        if self._observing:
            hits += self._observe(delta)
        if self._file_rules and any(rule.holds("tool_input") for rule in self._file_rules):
            assert self._gates is not None
            end = delta.offset + len(delta.text)
            hold = _earlier(hold, end if self._gates.paths else 0)
        self.hold = hold
        return hits

    def finish(self, passage: Passage) -> tuple[list[Hit], list[Hit]]:
        """The last hits, and those that count only if the judge says yes."""
        call = FinishedCall(passage) if passage.tool else None
        hits: list[Hit] = []
        for rules, scan in (*self._holding, *self._observing):
            with sparing_shadow(rules.rule_of[0]):
                hits += self._sort(_hits(rules, scan.finish()))
                if call and any(rules.reads_json):
                    whole = rules.matcher.scan()
                    matches = whole.feed(call.compact_json) + whole.finish()
                    hits += self._first(
                        [rules.rule_of[m.pattern] for m in matches if rules.reads_json[m.pattern]]
                    )
        if call and self._gates:
            for rule in self._plan.rules:
                with sparing_shadow(rule):
                    asks = rule.ast_patterns and self._gates.admit(rule)
                    if asks and call.sources.match(rule.ast_patterns, self._gates.paths):
                        hits += self._first([rule])
        if not self._unfiltered and not self._waiting:
            return hits, []
        self.text = (call and call.compact_json) or passage.before + passage.text
        self._waiting |= {rule: [Hit(rule)] for rule in self._unfiltered}
        asking = [rule for rule in self._waiting if rule.question and self._admits(rule)]
        return hits, [self._to_the_end(rule, len(passage.text)) for rule in asking]

    def _to_the_end(self, rule: Rule, end: int) -> Hit:
        """The judge's yes is about the passage, and not only about the prefilter's match."""
        return Hit(rule, (min(hit.span[0] if hit.span else 0 for hit in self._waiting[rule]), end))

    def _observe(self, delta: Delta) -> list[Hit]:
        hits, working = [], []
        for rules, scan in self._observing:
            with sparing_shadow(rules.rule_of[0]):
                hits += self._sort(_hits(rules, scan.feed(delta)))
                working.append((rules, scan))
        self._observing = working
        return hits

    def _on_new_path(self) -> list[Hit]:
        assert self._gates is not None
        hits = []
        for rule in [*self._waiting, *self._file_rules]:
            with sparing_shadow(rule):
                if rule in self._waiting and not rule.question and self._admits(rule):
                    hits += self._waiting.pop(rule)
                if rule in self._file_rules and self._names_its_file(rule):
                    hits += self._first([rule])
        return hits

    def _names_its_file(self, rule: Rule) -> bool:
        gates = self._gates
        return bool(
            gates and rule.files and gates.matches(rule.files) and gates.matches(rule.globs)
        )

    def _admits(self, rule: Rule) -> bool:
        if self._gates is None or self._gates.admit(rule):
            return True
        return rule in self._file_rules and self._names_its_file(rule)

    def _aborts_at_once(self, rule: Rule) -> bool:
        return (
            not rule.question and rule.action_on(self._channel) != "redact" and self._admits(rule)
        )

    def _first(self, rules: list[Rule]) -> list[Hit]:
        """Hits for those of `rules` that have had none."""
        return self._sort([Hit(rule) for rule in dict.fromkeys(rules) if rule not in self._fired])

    def _sort(self, hits: list[Hit], keep_from: int | None = None) -> list[Hit]:
        """Those that count at once. The others wait, and the passage with them."""
        ready = []
        for hit in hits:
            self._fired.add(hit.rule)
            if not hit.rule.question and self._admits(hit.rule):
                ready.append(hit)
            else:
                self._waiting.setdefault(hit.rule, []).append(hit)
                if keep_from is not None:
                    start = hit.span[0] if hit.span and not self._gates else keep_from
                    self._kept_from = _earlier(self._kept_from, start)
        return ready


def _scan_for(rules: RuleSet) -> PassageScan:
    return PassageScan(rules.matcher, skip=is_removed)


def _hits(rules: RuleSet, matches: list[Match]) -> list[Hit]:
    return [Hit(rules.rule_of[match.pattern], (match.start, match.end)) for match in matches]


def _is_only_a_question(rule: Rule) -> bool:
    return bool(rule.question and not (rule.patterns or rule.ast_patterns or rule.files))


def _earlier(one: int | None, other: int | None) -> int | None:
    return other if one is None else one if other is None else min(one, other)
