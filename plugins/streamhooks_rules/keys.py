"""Tells a rule from another document, and knows the keys of its front matter."""

from __future__ import annotations

import re
from difflib import get_close_matches

from streamhooks_rules.front_matter import Entry, Line, Problem, entries

_TRIGGERS = ("condition", "ttsr_trigger", "words", "astCondition", "question", "command")
_PLACES = ("scope", "globs")
_EFFECTS = ("action", "interruptMode", "replacement", "context", "maxRetries", "shadow", "enabled")
_OTHERS = ("description", "examples", "agents", "alwaysApply", "name")
# A file with a key that only looks like these, such as `callback`, must go on loading.
_NEVER_SUGGESTED = ("fallback", "avoidMatch", "normalize", "accents")

_SIMILARITY = 0.8  # how close to a key a word must be to count as a misspelling of it

_ONLY_IN_RULES = re.compile(r"(patterns?|regex|action|max.?retries|interrupt.?mode)\s*:", re.I)
_TRIGGER_LINE = re.compile(r"^[ \t]*(?:condition|ttsr_trigger|words)[ \t]*:", re.MULTILINE)


def _normalized(key: str) -> str:
    """Drop letter case and separators, so that `max_retries` is the same key as `maxRetries`."""
    return re.sub(r"[-_ ]", "", key).lower()


_KEYS = {_normalized(key): key for key in (*_TRIGGERS, *_PLACES, *_EFFECTS, *_OTHERS)}
_SUGGESTED = list(_KEYS)
_KEYS |= {_normalized(key): key for key in _NEVER_SUGGESTED}
_KEYS["normalise"] = "normalize"
# Far from any key in spelling, but written in the belief that they do something.
_COMMON_MISTAKES = {
    "pattern": "condition",
    "patterns": "condition",
    "regex": "condition",
    "disabled": "enabled",
    "retries": "maxRetries",
    "replace": "replacement",
}


def rule_entries(lines: list[Line], body: str) -> tuple[dict[str, Entry], list[Entry]] | None:
    """Return the known entries by their standard names, and a list of the unknown ones.

    Returns `None` for a document that is no rule. Raises `Problem` for one that was probably meant
    to be a rule, since skipping it would silently leave a policy unenforced.
    """
    if not lines:
        _refuse_stray_trigger(body)
    if not any(_may_be_trigger(line.text) for line in lines):
        _refuse_keys_of_rules(lines)
        return None
    found = entries(lines)
    is_rule = any(_standard_name(entry.key) in _TRIGGERS for entry in found)
    known: dict[str, Entry] = {}
    unknown = []
    for entry in found:
        name = _standard_name(entry.key)
        if name is None:
            meant = _intended_key(entry.key)
            if meant == "command" and is_rule:  # rules that are older than that key must load
                meant = None
            if meant and (is_rule or meant in _TRIGGERS):
                raise Problem(entry.line, f"unknown key {entry.key!r}; did you mean {meant!r}?")
            unknown.append(entry)
        elif is_rule:
            if name in known:
                raise Problem(entry.line, f"{entry.key} is given twice; put its values in a list")
            known[name] = entry
    return (known, unknown) if is_rule else None


def _standard_name(key: str) -> str | None:
    return _KEYS.get(_normalized(key))


def _intended_key(key: str) -> str | None:
    """Guess which known key the author of an unknown one had in mind."""
    key = _normalized(key)
    if key in _COMMON_MISTAKES:
        return _COMMON_MISTAKES[key]
    close = get_close_matches(key, _SUGGESTED, n=1, cutoff=_SIMILARITY)
    return _KEYS[close[0]] if close else None


def _may_be_trigger(line: str) -> bool:
    """Return whether the first word of a line is the key of a trigger, or a misspelling of one."""
    word = re.search(r"[\w-]+", line)
    if word is None:
        return False
    triggers = [_normalized(trigger) for trigger in _TRIGGERS]
    return bool(get_close_matches(_normalized(word[0]), triggers, n=1, cutoff=_SIMILARITY))


def _refuse_keys_of_rules(lines: list[Line]) -> None:
    """Raise `Problem` if front matter without a trigger has a key that only rules have."""
    for line in lines:
        if key := _ONLY_IN_RULES.match(line.text):
            raise Problem(line.number, f"{key[1]} is here, but no condition or words")


def _refuse_stray_trigger(text: str) -> None:
    """Raise `Problem` if a document without front matter has a line that looks like a trigger."""
    head = text.partition("```")[0]  # a README may show a rule in a code block
    stray = _TRIGGER_LINE.search(head)
    if stray and not stray[0].startswith(("    ", "\t")):
        line = head.count("\n", 0, stray.start()) + 1
        raise Problem(line, "front matter must open the file, between two lines of ---")
