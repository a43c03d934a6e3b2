"""One rule: where it applies, and what it does there."""

from __future__ import annotations

import re
from pathlib import Path

from streamhooks import ConfigError
from streamhooks.policy import Action
from streamhooks_rules.definition import INTERRUPTED, RuleDefinition
from streamhooks_rules.reading import parse_rule
from streamhooks_rules.scope import EDITS, KINDS

# As in write, write_file, MultiEdit and str_replace_editor, but not in credit.
_WRITES = re.compile(r"(?i:(?<![a-z])(?:over|multi)?(?:write|edit))|Write|Edit")


class Rule(RuleDefinition):
    """Make one with `Rule.from_text`. Only `name`, `description` and `action` are public."""

    __slots__ = ()

    @classmethod
    def from_text(cls, text: str, *, name: str = "unnamed") -> Rule:
        """Read a rule from what a rule file would hold."""
        rule = parse_rule(cls, text, name=name, origin=name, folder=Path())
        if rule is None:
            raise ConfigError(f"{name}: no rule here; its front matter needs a condition or words")
        return rule

    def __repr__(self) -> str:
        return f"<Rule {self.name!r}>"  # its patterns may be the very text that it blocks

    def covers(self, channel: str, tool: str | None) -> bool:
        """Whether it may apply here. In a call, the arguments have the last word."""
        if channel == "tool_input":
            return bool(self.files or self.scope.tool_names & {None, tool, *KINDS})
        return channel in self.scope.channels and self.globs is None

    def guards_files_of(self, tool: str) -> bool:
        """Whether any path in a call of this tool counts as written, going by the tool's name."""
        return tool.lower() in self.scope.tool_names or bool(_WRITES.search(tool))

    def action_on(self, channel: str) -> Action:
        """Its action, unless that would abort where `interruptMode` does not let it."""
        # What a rule says by default is about a reply, so it cannot stand in for a result.
        has_correction = channel != "tool_result" or self.body or self.description
        correction = self.retry.message if has_correction else None
        action = Action(self.action, correction=correction, replacement=self.replacement)
        if action.aborts(channel) and channel not in INTERRUPTED[self.interrupt_mode]:
            return Action("warn")
        return action

    def holds(self, channel: str) -> bool:
        return not self.shadow and self.action_on(channel).holds

    @property
    def is_only_a_question(self) -> bool:
        """Whether the judge is asked about every passage, with nothing to narrow them down."""
        return bool(self.question) and not (
            self.patterns or self.ast_patterns or self.needs_no_match
        )

    @property
    def needs_no_match(self) -> bool:
        """Whether a call can break it by its file, its tool or its commands."""
        return bool(self.files or self.matches_anything or self.commands)

    @property
    def forbids_files(self) -> bool:
        return bool(self.files or (self.matches_anything and self.is_about_files))

    @property
    def is_about_files(self) -> bool:
        """Whether it applies only where a path fits."""
        return self.globs is not None or not self.scope.tools

    @property
    def needs_whole_scripts(self) -> bool:
        """Whether it is about what a script does, and not only about its text."""
        by_file = self.globs or self.scope.tools_by_path or self.scope.tools & EDITS
        return bool(by_file or self.needs_no_match)
