"""One rule, and how its front matter is understood."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args

from streamhooks import ConfigError, Retry, read_text_file
from streamhooks.matching import Matcher
from streamhooks_rules import patterns
from streamhooks_rules.front_matter import Entry, Line, Problem, entries, split_document
from streamhooks_rules.scope import Scope, parse_scope

Action = Literal["retry", "stop", "redact", "warn"]
CONTEXTS = ("discard", "keep", "resume")  # where rules disagree, the earliest wins

_TRIGGERS = ("condition", "ttsr_trigger", "words", "astCondition", "question")
_NOT_YET = ("globs", "interruptMode", "astCondition", "question", "shadow", "examples")
_SETTINGS = ("scope", "action", "replacement", "context", "maxRetries", "enabled", "description")
_WITHOUT_EFFECT = ("agents", "alwaysApply", "name")
_ACTIONS_THAT_USE = {
    "replacement": ("redact",),
    "context": ("retry", "redact"),
    "maxRetries": ("retry", "redact"),
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORD_FILE = re.compile(
    r".*\.(?:txt|text|list|lst|csv|tsv|md|dic|words)|\.{1,2}[/\\].*", re.IGNORECASE
)
_ONLY_IN_RULES = re.compile(r"(patterns?|regex|action|max.?retries|interrupt.?mode)\s*:", re.I)
_REGEX_LITERAL = re.compile(r"/.+/(?=.)g?i?m?s?u?")
_TRIGGER_LINE = re.compile(r"^[ \t]*(?:condition|ttsr_trigger|words)[ \t]*:", re.MULTILINE)


def _folded(key: str) -> str:
    return re.sub(r"[-_ ]", "", key).lower()


_KEYS = {_folded(key): key for key in (*_TRIGGERS, *_NOT_YET, *_SETTINGS, *_WITHOUT_EFFECT)}


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Rule:
    """Make one with `Rule.from_text`. Only `name`, `description` and `action` are public."""

    name: str
    description: str
    body: str
    action: Action
    enabled: bool
    patterns: tuple[str, ...]
    scope: Scope
    replacement: str
    retry: Retry

    @classmethod
    def from_text(cls, text: str, *, name: str = "unnamed") -> Rule:
        """Read a rule from what a rule file would hold."""
        rule = parse_rule(text, name=name, origin=name, folder=Path())
        if rule is None:
            raise ConfigError(f"{name}: no rule here; its front matter needs a condition or words")
        return rule


def parse_rule(text: str, *, name: str, origin: str, folder: Path) -> Rule | None:
    """`None` for a document without a trigger. A word list is looked for in `folder`."""
    try:
        lines, body = split_document(text)
        if not lines:
            _refuse_stray_trigger(body)
        if not any(_may_be_trigger(line.text) for line in lines):
            for line in lines:
                if key := _ONLY_IN_RULES.match(line.text):
                    raise Problem(line.number, f"{key[1]} is here, but no condition or words")
            return None
        found = _by_key(entries(lines))
        return _build(found, name, body, folder) if found else None
    except Problem as problem:
        raise ConfigError(f"{origin}:{problem.line}: {problem}") from None


def _may_be_trigger(line: str) -> bool:
    word = re.search(r"[\w-]+", line)
    return bool(word and get_close_matches(_folded(word[0]), list(map(_folded, _TRIGGERS)), 1, 0.8))


def _refuse_stray_trigger(text: str) -> None:
    head = text.partition("```")[0]  # a README may show a rule in a code block
    if (stray := _TRIGGER_LINE.search(head)) and not stray[0].startswith(("    ", "\t")):
        line = head.count("\n", 0, stray.start()) + 1
        raise Problem(line, "front matter must open the file, between two lines of ---")


def _by_key(found: list[Entry]) -> dict[str, Entry]:
    """The entries under their usual names, or none if the document is no rule."""
    is_rule = any(_KEYS.get(_folded(entry.key)) in _TRIGGERS for entry in found)
    by_key: dict[str, Entry] = {}
    for entry in found:
        key = _KEYS.get(_folded(entry.key))
        if key is None:
            close = [_KEYS[k] for k in get_close_matches(_folded(entry.key), _KEYS, 1, 0.8)]
            if close and (is_rule or close[0] in _TRIGGERS):
                raise Problem(entry.line, f"unknown key {entry.key!r}; did you mean {close[0]!r}?")
            if is_rule:
                raise Problem(entry.line, f"unknown key {entry.key!r}")
        elif is_rule:
            if key in _NOT_YET:
                raise Problem(entry.line, f"{entry.key} is not supported yet")
            if by_key.setdefault(key, entry) is not entry:
                raise Problem(entry.line, f"{entry.key} is given twice; put its values in a list")
    return by_key


def _build(found: dict[str, Entry], name: str, body: str, folder: Path) -> Rule:
    def setting(key: str, default: Any, read: Callable[[Entry], Any] = Entry.text) -> Any:
        return read(found[key]) if key in found else default

    action = setting("action", "retry", lambda entry: _choice(entry, get_args(Action)))
    for key, actions in _ACTIONS_THAT_USE.items():
        if key in found and action not in actions:
            raise Problem(found[key].line, f"{found[key].key} has no effect with action: {action}")
    description = setting("description", "", Entry.prose)
    return Rule(
        name=name,
        description=description,
        body=body,
        action=action,
        enabled=setting("enabled", True, _boolean),
        patterns=(
            *setting("condition", (), _conditions),
            *setting("ttsr_trigger", (), _conditions),
            *setting("words", (), lambda entry: _words(entry, folder)),
        ),
        scope=setting("scope", Scope(), _scope),
        replacement=setting("replacement", "[redacted]", Entry.prose),
        retry=Retry(
            body or description or f"Your reply broke the rule {name!r}. Answer in another way.",
            context=setting("context", None, lambda e: _choice(e, CONTEXTS)),
            max_retries=setting("maxRetries", None, _count),
        ),
    )


def _choice(entry: Entry, choices: tuple[str, ...]) -> str:
    value = entry.text().lower()
    if value not in choices:
        raise Problem(entry.line, f"{entry.key} is one of {', '.join(choices)}, not {value!r}")
    return value


def _boolean(entry: Entry) -> bool:
    return _BOOLEANS[_choice(entry, tuple(_BOOLEANS))]


def _count(entry: Entry) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", value := entry.text()):
        raise Problem(entry.line, f"{entry.key} is a whole number from 0, not {value!r}")
    return int(value)


def _scope(entry: Entry) -> Scope:
    scope = parse_scope(entry.items())
    if not scope.channels and not scope.tools:
        raise Problem(entry.line, "scope is empty, so the rule would never fire")
    return scope


def _list(entry: Entry) -> list[Line]:
    items = entry.items()
    if entry.is_folded():
        raise Problem(entry.line, f"begin each line under {entry.key} with '- '")
    return items


def _conditions(entry: Entry) -> list[str]:
    items = _list(entry)
    if not items:
        raise Problem(
            entry.line, f"{entry.key} is empty; a pattern that begins with # needs quotes"
        )
    for line, condition in items:
        if _REGEX_LITERAL.fullmatch(condition):
            raise Problem(line, "write /.../i as (?i)..., or a path's first slash as \\/")
        if patterns.is_glob(condition):
            raise Problem(line, f"a file glob as a condition ({condition}) is not supported yet")
    return [_checked(patterns.from_condition(condition), line) for line, condition in items]


def _words(entry: Entry, folder: Path) -> list[str]:
    words = [line for item in _list(entry) for line in item.text.split("\n")]
    if len(words) == 1 and not entry.is_list():
        path = folder / words[0].replace("\\", "/")
        if _WORD_FILE.fullmatch(words[0]) or os.path.isfile(path):
            try:
                lines = read_text_file(path).split("\n")
            except ConfigError as error:
                raise Problem(entry.line, f"word list {error}") from None
            words = [line for line in lines if not line.startswith("# ")]
        elif "," in words[0]:
            raise Problem(entry.line, "write several words as [a, b], and one phrase as ['a, b']")
    words = [word for word in words if word.strip()]
    if not words:
        raise Problem(entry.line, "the list of words is empty")
    return [_checked(patterns.from_words(words), entry.line)]


def _checked(pattern: str, line: int) -> str:
    try:
        Matcher([pattern])
    except ConfigError as error:
        raise Problem(line, str(error)) from None
    return pattern
