"""Tells a rule from another document, and knows the keys of its front matter."""

from __future__ import annotations

import re
from difflib import get_close_matches

from streamhooks_rules.front_matter import Entry, Line, Problem, entries

_TRIGGERS = ("condition", "ttsr_trigger", "words", "astCondition", "question")
_PLACES = ("scope", "globs")
_EFFECTS = ("action", "interruptMode", "replacement", "context", "maxRetries", "shadow", "enabled")
_OTHERS = ("description", "examples", "agents", "alwaysApply", "name")

_ONLY_IN_RULES = re.compile(r"(patterns?|regex|action|max.?retries|interrupt.?mode)\s*:", re.I)
_TRIGGER_LINE = re.compile(r"^[ \t]*(?:condition|ttsr_trigger|words)[ \t]*:", re.MULTILINE)


def _folded(key: str) -> str:
    return re.sub(r"[-_ ]", "", key).lower()


_KEYS = {_folded(key): key for key in (*_TRIGGERS, *_PLACES, *_EFFECTS, *_OTHERS)}
# Far from any key in spelling, but written in the belief that they do something.
_MEANT = {
    "pattern": "condition",
    "patterns": "condition",
    "regex": "condition",
    "disabled": "enabled",
    "retries": "maxRetries",
    "replace": "replacement",
}


def rule_entries(lines: list[Line], body: str) -> tuple[dict[str, Entry], list[Entry]] | None:
    """The entries under their usual names, and the unknown ones. `None` if this is no rule."""
    if not lines:
        _refuse_stray_trigger(body)
    if not any(_may_be_trigger(line.text) for line in lines):
        for line in lines:
            if key := _ONLY_IN_RULES.match(line.text):
                raise Problem(line.number, f"{key[1]} is here, but no condition or words")
        return None
    found = entries(lines)
    is_rule = any(_KEYS.get(_folded(entry.key)) in _TRIGGERS for entry in found)
    known: dict[str, Entry] = {}
    unknown = []
    for entry in found:
        name = _KEYS.get(_folded(entry.key))
        if name is None:
            meant = _meant_by(entry.key)
            if meant and (is_rule or meant in _TRIGGERS):
                raise Problem(entry.line, f"unknown key {entry.key!r}; did you mean {meant!r}?")
            unknown.append(entry)
        elif is_rule and known.setdefault(name, entry) is not entry:
            raise Problem(entry.line, f"{entry.key} is given twice; put its values in a list")
    return (known, unknown) if is_rule else None


def _meant_by(key: str) -> str | None:
    close = get_close_matches(_folded(key), _KEYS, 1, 0.8)
    return _MEANT.get(_folded(key)) or (_KEYS[close[0]] if close else None)


def _may_be_trigger(line: str) -> bool:
    word = re.search(r"[\w-]+", line)
    return bool(word and get_close_matches(_folded(word[0]), list(map(_folded, _TRIGGERS)), 1, 0.8))


def _refuse_stray_trigger(text: str) -> None:
    head = text.partition("```")[0]  # a README may show a rule in a code block
    if (stray := _TRIGGER_LINE.search(head)) and not stray[0].startswith(("    ", "\t")):
        line = head.count("\n", 0, stray.start()) + 1
        raise Problem(line, "front matter must open the file, between two lines of ---")
