"""Sorts rules by the place where they apply, and compiles those that can share an automaton."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from streamhooks.matching import Matcher
from streamhooks_rules.calls import FinishedCall
from streamhooks_rules.rule import Rule

# Characters of pattern. A long list of words is compiled once, and not again for each place.
_LARGE = 10_000


class RuleSet:
    """Rules whose patterns are matched together. `rule_of` has the rule of each pattern."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rule_of: list[Rule] = []
        self._conditions: set[int] = set()
        for rule in rules:
            first = len(self.rule_of)
            self._conditions.update(range(first, first + len(rule.conditions)))
            self.rule_of += [rule] * len(rule.patterns)
        patterns = [pattern for rule in rules for pattern in rule.patterns]
        self.matcher = rules[0].matcher if len(rules) == 1 else Matcher(patterns)

    def matching_whole(self, call: FinishedCall) -> list[Rule]:
        """Those with a condition that matches the call's JSON. Words would match its keys."""
        if not self._conditions:
            return []
        scan = self.matcher.scan()
        matches = scan.feed(call.compact_json) + scan.finish()
        return [self.rule_of[m.pattern] for m in matches if m.pattern in self._conditions]


@dataclass(frozen=True, slots=True)
class Plan:
    """What to look for in one kind of passage."""

    rules: tuple[Rule, ...]
    holding: tuple[RuleSet, ...]
    observing: tuple[RuleSet, ...]  # warnings and shadows, which hold nothing back
    bare_questions: tuple[Rule, ...]  # which are asked about every passage
    reads_paths: bool


class Plans:
    """A plan for text, for reasoning, for each tool that a rule names, and for all other tools."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rule_set = cache(RuleSet)
        self._file_rules = [rule for rule in rules if rule.files]
        tools = {None, *(tool for rule in rules for tool in rule.scope.tool_names)}
        places = [("text", None), ("reasoning", None), *(("tool_input", tool) for tool in tools)]
        self._plans = {
            place: self._plan([rule for rule in rules if rule.covers(*place)], *place)
            for place in places
        }

    def for_passage(self, channel: str, tool: str | None) -> Plan:
        return self._plans.get((channel, tool and tool.lower())) or self._plans[channel, None]

    def file_rules(self, tool: str) -> list[Rule]:
        return [rule for rule in self._file_rules if rule.guards_files_of(tool)]

    def _plan(self, rules: list[Rule], channel: str, tool: str | None) -> Plan:
        groups: defaultdict[object, list[Rule]] = defaultdict(list)
        for rule in rules:
            if sum(map(len, rule.patterns)) > _LARGE:
                groups[rule].append(rule)
            elif rule.patterns:
                groups[rule.holds(channel), rule.shadow].append(rule)
        sets = [self._rule_set(tuple(group)) for group in groups.values()]
        holding = tuple(each for each in sets if each.rule_of[0].holds(channel))
        observing = tuple(each for each in sets if each not in holding)
        reads_paths = bool(self._file_rules) or any(
            rule.globs or rule.ast_patterns or rule.scope.required_globs(tool) for rule in rules
        )
        bare_questions = tuple(rule for rule in rules if rule.is_only_a_question)
        return Plan(tuple(rules), holding, observing, bare_questions, reads_paths)
