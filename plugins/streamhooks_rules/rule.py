"""One rule."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from streamhooks import ConfigError, Retry
from streamhooks.matching import Matcher
from streamhooks_rules.front_matter import Line
from streamhooks_rules.paths import Globs
from streamhooks_rules.scope import Scope

Action = Literal["retry", "stop", "redact", "warn"]
CONTEXTS = ("discard", "keep", "resume")  # where rules disagree, the earliest wins
INTERRUPTED = {
    "always": ("text", "reasoning", "tool_input"),
    "prose-only": ("text", "reasoning"),
    "tool-only": ("tool_input",),
    "never": (),
}

# As in write, write_file, MultiEdit and str_replace_editor, but not in credit.
_WRITES = re.compile(r"(?i:(?<![a-z])(?:over|multi)?(?:write|edit))|Write|Edit")


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Rule:
    """Make one with `Rule.from_text`. Only `name`, `description` and `action` are public."""

    name: str
    origin: str
    description: str
    body: str
    enabled: bool
    shadow: bool
    # What sets it off.
    conditions: tuple[Line, ...]
    patterns: tuple[str, ...]  # the conditions, and the words
    word_file: Path | None
    matcher: Matcher
    files: Globs | None  # the conditions that are globs
    ast_patterns: tuple[str, ...]
    question: Line | None
    # Where.
    scope: Scope
    globs: Globs | None
    # What happens then.
    action: Action
    interrupt_mode: str
    replacement: str
    retry: Retry
    # For `streamhooks check`.
    must_match: tuple[Line, ...]
    must_pass: tuple[Line, ...]
    warnings: tuple[Line, ...]

    @classmethod
    def from_text(cls, text: str, *, name: str = "unnamed") -> Rule:
        """Read a rule from what a rule file would hold."""
        from streamhooks_rules.reading import parse_rule  # which imports this module

        rule = parse_rule(text, name=name, origin=name, folder=Path())
        if rule is None:
            raise ConfigError(f"{name}: no rule here; its front matter needs a condition or words")
        return rule

    def __repr__(self) -> str:
        return f"<Rule {self.name!r}>"  # its patterns may be the very text that it blocks

    def covers(self, channel: str, tool: str | None) -> bool:
        """Whether it may apply here. In a call, the paths have the last word."""
        if channel == "tool_input":
            return self.scope.path_gate(tool) != []
        return channel in self.scope.channels and self.globs is None

    def guards_files_of(self, tool: str) -> bool:
        """Whether its conditions that are globs apply to this tool."""
        named = tool.lower() in self.scope.tool_names
        return self.files is not None and (named or bool(_WRITES.search(tool)))

    def action_on(self, channel: str) -> Action:
        if self.action == "redact" and channel != "tool_input":
            return "redact"  # which interrupts nothing
        if channel not in INTERRUPTED[self.interrupt_mode]:
            return "warn"
        return "retry" if self.action == "redact" else self.action

    def holds(self, channel: str) -> bool:
        return not self.shadow and self.action_on(channel) != "warn"
