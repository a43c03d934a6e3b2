"""Matches a set of rules against one passage."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamhooks import Delta, Passage
from streamhooks.matching import Match, Matcher, PassageScan
from streamhooks_rules.rule import Rule

# What an edit removes is not matched, or a rule against it could never be obeyed.
_REMOVED_TEXT = frozenset(["old_string", "oldString", "oldText", "old_text", "old_str"])


class Hit(NamedTuple):
    rule: Rule
    match: Match | None  # None if it is certain but has no span in the passage


class RuleSet:
    """Rules that share one automaton."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rule_of = [rule for rule in rules for _ in rule.patterns]
        self.matcher = Matcher([pattern for rule in rules for pattern in rule.patterns])


class Watch:
    def __init__(self, rules: RuleSet) -> None:
        self._rules = rules
        self._fired: set[Rule] = set()
        self.scan = PassageScan(rules.matcher, skip=lambda path: not _REMOVED_TEXT.isdisjoint(path))

    def feed(self, delta: Delta) -> list[Hit]:
        matches = self.scan.feed(delta)
        return self._hits(matches) if matches else []

    def certain(self) -> list[Hit]:
        """The rules that are sure to match, though their spans may still grow."""
        return [Hit(self._rules.rule_of[pattern], None) for pattern in sorted(self.scan.pending)]

    def finish(self, passage: Passage) -> list[Hit]:
        hits = self._hits(self.scan.finish())
        if passage.tool is not None:
            scan = self._rules.matcher.scan()
            matches = scan.feed(_compact_json(passage.text)) + scan.finish()
            rules = dict.fromkeys(self._rules.rule_of[match.pattern] for match in matches)
            hits += [Hit(rule, None) for rule in rules if rule not in self._fired]
        return hits

    def _hits(self, matches: list[Match]) -> list[Hit]:
        hits = [Hit(self._rules.rule_of[match.pattern], match) for match in matches]
        self._fired.update(hit.rule for hit in hits)
        return hits


def _compact_json(text: str) -> str:
    """Nothing for a call that is not JSON: it cannot run, and its strings have been matched."""
    try:
        value = json.loads(text or "{}", object_hook=_without_removed_text)
    except ValueError:
        return ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _without_removed_text(members: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in members.items() if key not in _REMOVED_TEXT}
