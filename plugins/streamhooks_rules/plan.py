"""Sorts rules by the place where they apply, and compiles those that can share an automaton."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from streamhooks.matching import Matcher
from streamhooks_rules.rule import Rule

# Characters of pattern. A long list of words is compiled once, and not again for each place.
_LARGE = 10_000


class RuleSet:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rule_of = [rule for rule in rules for _ in rule.patterns]
        # Not for words, which would match the keys.
        self.reads_json = [n < len(r.conditions) for r in rules for n in range(len(r.patterns))]
        patterns = [pattern for rule in rules for pattern in rule.patterns]
        self.matcher = rules[0].matcher if len(rules) == 1 else Matcher(patterns)


@dataclass(frozen=True, slots=True)
class Plan:
    """What to look for in one kind of passage."""

    rules: tuple[Rule, ...]
    holding: tuple[RuleSet, ...]
    observing: tuple[RuleSet, ...]  # warnings and shadows, which hold nothing back
    reads_paths: bool


class Plans:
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
        for rule in filter(lambda rule: rule.patterns, rules):
            alone = sum(map(len, rule.patterns)) > _LARGE
            groups[rule if alone else (rule.holds(channel), rule.shadow)].append(rule)
        sets = [self._rule_set(tuple(group)) for group in groups.values()]
        holding = tuple(each for each in sets if each.rule_of[0].holds(channel))
        observing = tuple(each for each in sets if each not in holding)
        reads_paths = bool(self._file_rules) or any(
            rule.globs or rule.ast_patterns or rule.scope.path_gate(tool) for rule in rules
        )
        return Plan(tuple(rules), holding, observing, reads_paths)
