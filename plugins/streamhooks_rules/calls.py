"""Says whether a rule is about a part of a tool call."""

from __future__ import annotations

import re
from collections.abc import Iterator

from streamhooks.policy import CallPart
from streamhooks_rules.paths import Globs
from streamhooks_rules.rule import Rule
from streamhooks_rules.scope import EDITS


class CallFilter:
    """The rules' scopes and globs, applied to the parts of one call of `tool`."""

    def __init__(self, tool: str) -> None:
        self._tool = tool

    def may_judge(self, rule: Rule, part: CallPart) -> bool:
        """Whether a match in the part counts, or would if a later argument named the right file."""
        if part.is_settled:
            return self.judges(rule, part)
        kinds = part.kinds or (EDITS if part.role == "added" else part.kinds)
        return any(_counts(rule, part, *entry) for entry in self._entries(rule, part, kinds))

    def judges(self, rule: Rule, part: CallPart) -> bool:
        """Whether a match in the part counts. With a path, a rule is about what goes into files."""
        return any(_counts(rule, part, *entry) for entry in self._fitting(rule, part))

    def admits(self, rule: Rule, part: CallPart) -> bool:
        """Whether the part puts the call as a whole in the rule's scope."""
        return any(True for _ in self._fitting(rule, part))

    def is_forbidden(self, rule: Rule, part: CallPart) -> bool:
        """Whether the part breaks the rule whatever its text is: by its file, tool or commands."""
        if (
            rule.files
            and self._writes(rule, part)
            and _fits(rule.files, part)
            and _fits(rule.globs, part)
        ):
            return True
        if rule.matches_anything:
            for name, globs in self._fitting(rule, part):
                is_named = name in (self._tool.lower(), part.tool)
                if is_named or not (globs or rule.globs) or self._writes(rule, part):
                    return True
        if part.script is None or not self.admits(rule, part):
            return False
        return any(command.fires_on(part.script) for command in rule.commands)

    def _writes(self, rule: Rule, part: CallPart) -> bool:
        if part.role == "path" and rule.guards_files_of(self._tool):
            return True
        return part.role in ("added", "path") and bool(part.kinds & EDITS) and not part.is_guessed

    def _fitting(self, rule: Rule, part: CallPart) -> Iterator[tuple[str | None, Globs | None]]:
        for name, globs in self._entries(rule, part, part.kinds):
            if _fits(globs, part) and _fits(rule.globs, part):
                yield name, globs

    def _entries(
        self, rule: Rule, part: CallPart, kinds: frozenset[str]
    ) -> list[tuple[str | None, Globs | None]]:
        names = (None, self._tool.lower(), part.tool, *kinds)
        return [(name, globs) for name, globs in rule.scope.entries if name in names]


def file_of(rule: Rule, part: CallPart) -> str | None:
    """The path of a part that a rule is about, as one short line for a correction."""
    named = [rule.files, rule.globs, *(globs for _, globs in rule.scope.entries)]
    fitting = (part.find_path(globs.match) for globs in named if globs)
    path = next(filter(None, fitting), None) or next(part.paths, None)
    return path and re.sub(r"\s+", " ", path)[-200:]


def _counts(rule: Rule, part: CallPart, name: str | None, globs: Globs | None) -> bool:
    """Whether the rule is about the part's text, by this entry of its scope."""
    if rule.only_commands_and_content:
        return part.role == "command" if name == "bash" else _is_content(part)
    return _is_content(part) or not (globs or rule.globs)


def _is_content(part: CallPart) -> bool:
    """The name of a file that is being edited is not, and nor is a remark on the edit."""
    return part.role not in ("note", "markup") and not (part.role == "path" and part.kinds)


def _fits(globs: Globs | None, part: CallPart) -> bool:
    return globs is None or part.find_path(globs.match) is not None
