"""Warns of a rule that cannot fire, because it is for tools that the model does not have."""

from __future__ import annotations

import logging
from collections.abc import Iterable

from streamhooks import RunInfo
from streamhooks.policy import offered_tools
from streamhooks_rules.rule import Rule
from streamhooks_rules.scope import SCREENED

logger = logging.getLogger("streamhooks")


class UnusedScopes:
    """Each rule is settled by the first request whose tools are known: it fits, or is warned of."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        self._unsettled = [rule for rule in rules if _needed_tools(rule)]

    def check(self, run: RunInfo) -> None:
        offered = offered_tools(run) if self._unsettled else None
        if not offered:
            return
        rules, self._unsettled = self._unsettled, []
        for rule in rules:
            if offered.isdisjoint(needed := _needed_tools(rule)):
                logger.warning(
                    "rule %r is for the tool %s, and the request offers none of that name or kind",
                    rule.name,
                    " or ".join(sorted(needed)),
                )


def _needed_tools(rule: Rule) -> set[str]:
    """The tools of which the rule needs one, if its scope names any."""
    if rule.scope.channels & SCREENED:  # which it applies to, whatever the tools
        return set()
    names = {name for name in rule.scope.tool_names if name is not None}
    if None not in rule.scope.tool_names:
        return set() if rule.files else names
    only_commands = not (rule.patterns or rule.ast_patterns or rule.files or rule.matches_anything)
    return {"bash"} if rule.commands and only_commands else set()
