"""Warns of a rule that cannot fire, because it is for tools that the model does not have."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches

from streamhooks import RunInfo
from streamhooks.policy import offered_tools
from streamhooks_rules.front_matter import Line, entries, split_document
from streamhooks_rules.rule import Rule
from streamhooks_rules.scope import SCREENED, parse_scope, split_tokens

logger = logging.getLogger("streamhooks")

# Tools of the coding agents that neither write nor run anything, and so have no known shape.
_READING_TOOLS = (
    "read",
    "read_file",
    "grep",
    "glob",
    "ls",
    "find",
    "task",
    "webfetch",
    "websearch",
)
_WORDS_FOR = {
    "input": (
        "input",
        "prompt",
        "user",
        "user_input",
        "user_prompt",
        "user_message",
        "human",
        "request",
        "query",
        "question",
    ),
    "tool_result": ("tool_result", "tool_output", "tool_response", "result", "observation"),
    "text": ("answer", "completion", "message", "content", "model", "bot"),
    "tool": ("tool_input", "tool_use", "function", "function_call", "arguments"),
}
_MEANT = {word: scope for scope, words in _WORDS_FOR.items() for word in words}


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


def mistyped_scopes(document: str, is_known_tool: Callable[[str], bool]) -> Iterator[Line]:
    """Warn of each bare name in the scope of a valid rule file that is no known tool."""
    scopes = [
        entry for entry in entries(split_document(document)[0]) if entry.key.lower() == "scope"
    ]
    for token in split_tokens(line for entry in scopes for line in entry.tokens()):
        if ":" in token.text.partition("(")[0]:
            continue
        for name in parse_scope([token]).tool_names:
            if name is None or name in (*SCREENED, *_READING_TOOLS) or is_known_tool(name):
                continue
            advice = f"if it is one, write tool:{name}"
            if close := get_close_matches(name, _MEANT, n=1, cutoff=0.8):
                advice = f"did you mean {_MEANT[close[0]]}? For a tool, write tool:{name}"
            yield Line(token.number, f"scope {name!r} is taken for the name of a tool; {advice}")


def _needed_tools(rule: Rule) -> set[str]:
    """The tools of which the rule needs one, if its scope names any."""
    if rule.scope.channels & SCREENED:  # which it applies to, whatever the tools
        return set()
    names = {name for name in rule.scope.tool_names if name is not None}
    if None not in rule.scope.tool_names:
        return set() if rule.files else names
    only_commands = not (rule.patterns or rule.ast_patterns or rule.files or rule.matches_anything)
    return {"bash"} if rule.commands and only_commands else set()
