"""What a rule file says, once it has been read."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from streamhooks import Retry
from streamhooks.matching import Matcher
from streamhooks.policy import CommandPattern, Normalized
from streamhooks_rules.front_matter import Line
from streamhooks_rules.paths import Globs
from streamhooks_rules.scope import Scope

ActionName = Literal["retry", "stop", "redact", "warn"]
CONTEXTS = ("discard", "keep", "resume")  # where rules disagree, the earliest wins
# For each `interruptMode`, the channels on which a rule may abort.
INTERRUPTED = {
    "always": ("text", "reasoning", "tool_input", "input", "tool_result"),
    "prose-only": ("text", "reasoning", "input"),
    "tool-only": ("tool_input", "tool_result"),
    "never": (),
}


@dataclass(frozen=True, slots=True, kw_only=True, eq=False, repr=False)
class RuleDefinition:
    name: str
    origin: str
    description: str
    body: str
    enabled: bool
    shadow: bool
    # What sets it off.
    conditions: tuple[Line, ...]
    patterns: tuple[str, ...]  # the conditions, and the words
    views: tuple[Normalized | None, ...]  # for each pattern, how it is normalised, if it is
    word_file: Path | None
    matcher: Matcher
    files: Globs | None  # the conditions that are globs
    matches_anything: bool  # a condition such as `.*`
    commands: tuple[CommandPattern, ...]
    ast_patterns: tuple[str, ...]
    question: Line | None
    # Where.
    scope: Scope
    globs: Globs | None
    # What happens then.
    action: ActionName
    interrupt_mode: str
    replacement: str
    retry: Retry
    avoids_match: bool
    fallback: str | None
    # For `streamhooks check`.
    must_match: tuple[Line, ...]
    must_pass: tuple[Line, ...]
    warnings: tuple[Line, ...]
    only_commands_and_content: bool = False  # and not a call's other strings
