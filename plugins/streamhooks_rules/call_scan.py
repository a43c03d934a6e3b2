"""Matches rules against one tool call."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from streamhooks import Delta, Passage
from streamhooks.policy import CallPart, CallScan
from streamhooks_rules.calls import CallFilter
from streamhooks_rules.plan import Plans, RuleSet
from streamhooks_rules.rule import Rule
from streamhooks_rules.rule_scan import RuleHit, RuleScan, sparing_shadow
from streamhooks_rules.syntax_trees import Sources
from streamhooks_rules.whole_call import WholeCall


class CallRuleScan(RuleScan):
    """A match counts once its part of the call is known to be in the rule's scope."""

    def __init__(self, plans: Plans, first: Delta) -> None:
        assert first.tool is not None
        tool = first.tool.name
        plan = plans.for_passage(first.type, tool)
        self._call = CallScan(first, holds_code=plan.holds_code)
        if self._call.may_call_tools:
            plan = plans.for_any_tool
        self._filter = CallFilter(tool)
        self._whole: WholeCall | None = None
        self._fired: set[Rule] = set()
        self._unplaced: dict[CallPart, dict[Rule, list[RuleHit]]] = {}  # waiting for a path
        self._waits_for_a_path = any(
            rule.forbids_files and (self._call.is_an_edit or rule.guards_files_of(tool))
            for rule in plan.forbidding
            if rule.holds(first.type)
        )
        super().__init__(plan, first)

    def feed(self, text: str) -> list[RuleHit]:
        if not self._plan.rules:
            return super().feed(text)
        if changed := self._call.feed(text):
            hits = [
                *self._placed_by(changed),
                *super().feed(text),
                *self._forbidden(changed),
            ]
        else:
            hits = RuleScan.feed(self, text)  # which is quicker than `super()`
        if self._waits_for_a_path:
            self.safe = 0
        elif self._plan.holds_code and self._call.safe < self.safe:
            self.safe = self._call.safe
        return hits

    async def finish(self, passage: Passage) -> list[RuleHit]:
        if not self._plan.rules:
            return []
        changed = self._call.finish()
        hits = self._placed_by(changed)
        hits += await super().finish(passage)
        hits += self._forbidden(changed)
        self._whole = whole = WholeCall(passage.text, self._call)
        for rules, _ in (*self._holding, *self._observing):
            if rules.conditions:  # words would match the keys
                with sparing_shadow(rules.rule_of[0]):
                    hits += self._first_hits(self._in_syntax(rules, await whole.matching(rules)))
        return hits + self._in_syntax_trees(whole)

    def text_for_the_judge(self, passage: Passage) -> str:
        return (self._whole and self._whole.compact_json) or passage.text

    def _open_scan(self, rules: RuleSet, first: Delta) -> Any:
        def wants(part: CallPart) -> bool:
            return any(self._filter.may_judge(rule, part) for rule in rules.rules)

        return self._call.scan(rules.matcher.without_markdown, wants)

    def _hits(self, rules: RuleSet, matches: Iterable[Any]) -> list[RuleHit]:
        return [RuleHit(rules.rule_of[m.pattern], (m.start, m.end), m.part) for m in matches]

    def _bare_questions(self) -> dict[Rule, list[RuleHit]]:
        hits = (hit for rule in self._plan.bare_questions for hit in self._on_the_call(rule))
        return {hit.rule: [hit] for hit in hits}

    def _aborts_at_once(self, hit: RuleHit) -> bool:
        assert hit.part is not None
        return super()._aborts_at_once(hit) and self._filter.judges(hit.rule, hit.part)

    def _counting(self, hits: Iterable[RuleHit]) -> list[RuleHit]:
        ready = []
        for hit in hits:
            rule, _, part = hit
            assert part is not None
            if self._filter.judges(rule, part):
                # What a script writes has often been found in the script itself.
                ready += self._first_hits([hit]) if part.is_derived else self._fire([hit])
            elif self._filter.may_judge(rule, part):
                self._unplaced.setdefault(part, {}).setdefault(rule, []).append(hit)
                if not (part.is_derived and part.role == "command"):  # a script may have left
                    self._hold_from(hit)
        return ready

    def _fire(self, hits: list[RuleHit]) -> list[RuleHit]:
        self._fired.update(hit.rule for hit in hits)
        return super()._counting(hits)

    def _first_hits(self, hits: Iterable[RuleHit]) -> list[RuleHit]:
        """Only for rules that have had no other hit in this call."""
        return [each for hit in hits if hit.rule not in self._fired for each in self._fire([hit])]

    def _placed_by(self, changed: Sequence[CallPart]) -> list[RuleHit]:
        """The hits that were waiting for the path or the kind that their part has now got."""
        hits = []
        for part in changed:
            waiting = self._unplaced.get(part, {})
            for rule in list(waiting):
                with sparing_shadow(rule):
                    if self._filter.judges(rule, part):
                        hits += self._fire(waiting.pop(rule))
        return hits

    def _forbidden(self, changed: Sequence[CallPart]) -> list[RuleHit]:
        """The hits that need no match: on a file, a tool or a command."""
        hits = []
        for part in changed if self._plan.forbidding else ():
            if next(part.paths, None) is not None:
                self._waits_for_a_path = False
            for rule in self._plan.forbidding:
                with sparing_shadow(rule):
                    if rule not in self._fired and self._filter.is_forbidden(rule, part):
                        hits += self._fire([RuleHit(rule, part.span, part)])
        return hits

    def _on_the_call(self, rule: Rule) -> list[RuleHit]:
        """A hit on the call as a whole, if any part of it is in the rule's scope."""
        with sparing_shadow(rule):
            parts = [part for part in self._call.parts if self._filter.admits(rule, part)]
            parts.sort(key=lambda part: part.role != "added")  # which can name the file
            return [RuleHit(rule, None, part) for part in parts[:1]]
        return []

    def _in_syntax(self, rules: RuleSet, found: list[tuple[int, bool]]) -> Iterator[RuleHit]:
        for number, is_for_syntax in dict.fromkeys(found):
            rule = rules.rule_of[number]
            if is_for_syntax or not rule.is_about_files:
                yield from self._on_the_call(rule)

    def _in_syntax_trees(self, whole: WholeCall) -> list[RuleHit]:
        rules = [rule for rule in self._plan.rules if rule.ast_patterns]
        hits = []
        for part in self._call.parts if rules and whole.compact_json else ():
            if part.role not in ("added", "other"):
                continue
            sources = Sources(part.texts)
            for rule in rules:
                with sparing_shadow(rule):
                    applies = rule not in self._fired and self._filter.judges(rule, part)
                    if applies and sources.match(rule.ast_patterns, part.paths):
                        hits += self._fire([RuleHit(rule, None, part)])
        return hits
