"""Sorts rules by the place where they apply, and compiles those that can share an automaton."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

from streamhooks.matching import Matcher
from streamhooks.policy import Normalized
from streamhooks_rules.rule import Rule
from streamhooks_rules.scope import SCREENED

# Characters of pattern. A long list of words is compiled once, and not again for each place.
_LARGE = 10_000

_SPACE = r"(?:\\s[*+?]?| [*?]?)?"
# A quote beside JSON's punctuation, or an escape as JSON spells it.
_FOR_JSON = re.compile(rf'"\)?{_SPACE}\\?[:,}}\]](?<!"\])|[:{{\[]{_SPACE}\\?"(?<!\[")|\\\\[nt"]')
# The sign of an added line, or a header.
_FOR_PATCH = re.compile(r"(?:\^|\\n)(?:\\\+|\[\+\])|\bFile:")


class Subset(NamedTuple):
    """A matcher of tool input for a few patterns of a `RuleSet`, and their numbers in that."""

    matcher: Matcher
    numbers: list[int]


class RuleSet:
    """Rules whose patterns are matched together. `rule_of` has the rule of each pattern."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.rule_of: list[Rule] = []
        self.conditions: dict[int, str] = {}  # by number, the patterns that are not words
        for rule in rules:
            self.conditions |= enumerate((line.text for line in rule.conditions), len(self.rule_of))
            self.rule_of += [rule] * len(rule.patterns)
        self._patterns = [pattern for rule in rules for pattern in rule.patterns]
        self._views = [view for rule in rules for view in rule.views]
        if len(rules) == 1:
            self.matcher = rules[0].matcher
        else:
            self.matcher = Normalized.matcher(self._patterns, self._views)

    @cached_property
    def for_json(self) -> Subset | None:
        """The conditions that are written for the JSON of a call."""
        return self._conditions_with(_FOR_JSON)

    @cached_property
    def for_patch(self) -> Subset | None:
        """The conditions that are written for the signs and headers of a patch."""
        return self._conditions_with(_FOR_PATCH)

    def _conditions_with(self, sign: re.Pattern[str]) -> Subset | None:
        numbers = [number for number, text in self.conditions.items() if sign.search(text)]
        if not numbers:
            return None
        patterns = [self._patterns[number] for number in numbers]
        views = [self._views[number] for number in numbers]
        return Subset(Normalized.matcher(patterns, views).without_markdown, numbers)


@dataclass(frozen=True, slots=True)
class Plan:
    """What to look for in one kind of passage."""

    rules: tuple[Rule, ...]
    holding: tuple[RuleSet, ...]
    observing: tuple[RuleSet, ...]  # warnings and shadows, which hold nothing back
    bare_questions: tuple[Rule, ...]  # which are asked about every passage
    forbidding: tuple[Rule, ...]  # which a file, a tool or a command breaks without any match
    holds_code: bool  # whether a rule can judge a script only when that has ended


class Plans:
    """A plan for each kind of prose, for each tool that a rule names, and for all other tools."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self._rule_set = cache(RuleSet)
        tools = {None, *(tool for rule in rules for tool in rule.scope.tool_names)}
        places = [("tool_input", tool) for tool in tools]
        places += [(channel, None) for channel in ("text", "reasoning", *SCREENED)]
        self._plans = {
            (channel, tool): self._plan([r for r in rules if r.covers(channel, tool)], channel)
            for channel, tool in places
        }
        on_calls = [rule for rule in rules if rule.scope.tool_names or rule.files]
        self.for_any_tool = self._plan(on_calls, "tool_input")

    def for_passage(self, channel: str, tool: str | None) -> Plan:
        return self._plans.get((channel, tool and tool.lower())) or self._plans[channel, None]

    def _plan(self, rules: list[Rule], channel: str) -> Plan:
        groups: defaultdict[object, list[Rule]] = defaultdict(list)
        for rule in rules:
            if sum(map(len, rule.patterns)) > _LARGE:
                groups[rule].append(rule)
            elif rule.patterns:
                groups[rule.holds(channel), rule.shadow].append(rule)
        sets = [self._rule_set(tuple(group)) for group in groups.values()]
        holding = tuple(each for each in sets if each.rule_of[0].holds(channel))
        return Plan(
            rules=tuple(rules),
            holding=holding,
            observing=tuple(each for each in sets if each not in holding),
            bare_questions=tuple(rule for rule in rules if rule.is_only_a_question),
            forbidding=tuple(rule for rule in rules if rule.needs_no_match),
            holds_code=any(rule.holds(channel) and rule.needs_whole_scripts for rule in rules),
        )
