"""Translates the rule files of hookify, a plugin of Claude Code. docs/hookify.md is its page."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import regex

from streamhooks import ConfigError, LimitError
from streamhooks.matching import Matcher
from streamhooks_rules.front_matter import Entry, Line, Problem, entries, split_document
from streamhooks_rules.paths import Globs
from streamhooks_rules.rule import Rule

_FILE_NAME = re.compile(r"hookify\.(.*)\.local\.md", re.IGNORECASE)
_KEYS = {"name", "enabled", "event", "action", "pattern", "conditions", "tool_matcher"}
_PATH_SECONDS = 0.5
_FILES = frozenset(["write", "edit"])
_BASH = frozenset(["bash"])
_KINDS_OF_EVENT = {"bash": _BASH, "file": _FILES, "all": _BASH | _FILES}
_KINDS_OF_FIELD = {
    "command": _BASH,
    **dict.fromkeys(["file_path", "content", "new_text", "new_string"], _FILES),
}
_KIND_OF_TOOL = {"Bash": "bash", "Write": "write", "Edit": "edit", "MultiEdit": "edit"}
_LITERAL_OPERATORS = {
    "contains": "{}",
    "not_contains": "{}",
    "equals": r"\A{}\Z",
    "starts_with": r"\A{}",
    "ends_with": r"{}\Z",
}


@dataclass(frozen=True, slots=True)
class Unenforced:
    """A valid hookify rule that asks for something which rules cannot do."""

    location: str
    reason: str


class _Unsupported(Problem):
    pass


@dataclass(frozen=True, slots=True)
class _Condition:
    line: int
    field: str | None  # `None` for the key `pattern`, where the event decides
    pattern: str
    is_negated: bool = False


class _PathConditions(Globs):
    """Stands in for globs, which cannot say all that a regular expression can."""

    def __init__(self, conditions: list[_Condition]) -> None:
        super().__init__([])
        self._conditions = [(regex.compile(one.pattern), one.is_negated) for one in conditions]

    def match(self, path: str) -> bool:
        if not super().match(path):
            return False
        slashed = path.replace("\\", "/")
        # hookify sees absolute paths, so `/src/` has to fit another agent's `src/a.py` too.
        forms = {path, slashed, "/" + slashed.removeprefix("./").removeprefix("/")}
        try:
            return all(
                any(pattern.search(form, timeout=_PATH_SECONDS) for form in forms) != is_negated
                for pattern, is_negated in self._conditions
            )
        except TimeoutError:
            raise LimitError("a pattern for file_path took too long") from None


def read_hookify(file: Path, text: str) -> Rule | Unenforced | None:
    """`None` if the file is not hookify's, by its name or by its keys."""
    if not (named := _FILE_NAME.fullmatch(file.name)):
        return None
    try:
        lines, body = split_document(text)
        found = {entry.key.lower(): entry for entry in entries(lines)}
        if found.keys() & {"condition", "words", "command", "question", "astcondition"}:
            return None
        name = (found["name"].text() if "name" in found else "") or named[1]
        return replace(_translate(found, name, body), origin=str(file))
    except _Unsupported as problem:
        return Unenforced(f"{file}:{problem.line}", f"this rule is not enforced: {problem}")
    except Problem as problem:
        raise ConfigError(f"{file}:{problem.line}: {problem}") from None


def _translate(found: dict[str, Entry], name: str, body: str) -> Rule:
    if _choice(found, "enabled", ["true", "false", "yes", "no"]) in ("false", "no"):
        return _rule("enabled: false\ncondition: x", name, body)
    action = "retry" if _choice(found, "action", ["warn", "block"]) == "block" else "warn"
    event = _choice(found, "event", ["all", "bash", "file", "prompt", "stop"])
    if event not in _KINDS_OF_EVENT:
        raise _Unsupported(found["event"].line, f"only bash and file events are read, not {event}")
    conditions = _conditions(found)
    kinds = _kinds(event, conditions, found.get("tool_matcher"))
    on_path = [condition for condition in conditions if condition.field == "file_path"]
    on_text = [condition for condition in conditions if condition.field != "file_path"]
    if kinds == _BASH and all(condition.is_negated for condition in on_text):
        raise _Unsupported(on_text[0].line, "not_contains on a command needs a second condition")

    scope = ", ".join(f"tool:{kind}" for kind in sorted(kinds))
    trigger = "x" if on_text else "'.*'"
    rule = _rule(f"action: {action}\nscope: {scope}\ncondition: {trigger}", name, body)
    rule = replace(rule, only_commands_and_content=True)
    if kinds <= _FILES:
        rule = replace(rule, globs=_PathConditions(on_path))
    if on_text:
        pattern = Line(on_text[0].line, _all_of(on_text))
        try:
            matcher = Matcher([pattern.text])
        except ConfigError as error:
            raise Problem(pattern.number, str(error)) from None
        # Only `conditions` are also matched against the call's JSON, which hookify never does.
        rule = replace(rule, conditions=(), patterns=(pattern.text,), matcher=matcher)
    return replace(rule, avoids_match=False, warnings=tuple(_warnings(found, event)))


def _rule(front_matter: str, name: str, body: str) -> Rule:
    return Rule.from_text(f"---\n{front_matter}\n---\n{body}", name=name)


def _choice(found: dict[str, Entry], key: str, choices: list[str]) -> str:
    """The first of the choices is the default."""
    value = found[key].text().lower() if key in found else choices[0]
    if value not in choices:
        raise Problem(found[key].line, f"{key} is one of {', '.join(choices)}, not {value!r}")
    return value


def _conditions(found: dict[str, Entry]) -> list[_Condition]:
    if "conditions" in found and (items := _items(found["conditions"])):
        return [_condition(item) for item in items]
    if "pattern" not in found:
        raise Problem(1, "a hookify rule needs a pattern or conditions")
    return [_Condition(found["pattern"].line, None, _expression(found["pattern"]))]


def _items(conditions: Entry) -> list[list[Entry]]:
    """The entries of each `- ` item."""
    if conditions.inline.partition("#")[0].strip() not in ("", "[]"):
        raise Problem(conditions.line, "write each condition below, beginning with '- field:'")
    items: list[list[Line]] = []
    for line in conditions.below:
        text = line.text.strip()
        if line.is_blank:
            continue
        if text.startswith("-") or not items:
            items.append([])
        # hookify also takes all the keys of an item on one line.
        pairs = re.split(r",\s*(?=(?:field|operator|pattern):)", text.removeprefix("-").strip())
        items[-1] += [Line(line.number, pair) for pair in pairs if pair]
    return [entries(item) for item in items if item]


def _condition(item: list[Entry]) -> _Condition:
    found = {entry.key.lower(): entry for entry in item}
    line = item[0].line
    if len(found) < len(item) or found.keys() - {"operator"} != {"field", "pattern"}:
        raise Problem(line, "a condition has a field, an operator and a pattern, each once")
    field = found["field"].text().lower()
    if field not in _KINDS_OF_FIELD:
        raise _Unsupported(line, f"the fields are {', '.join(_KINDS_OF_FIELD)}, not {field!r}")
    operator = _choice(found, "operator", ["regex_match", *_LITERAL_OPERATORS])
    if operator == "regex_match":
        return _Condition(line, field, _expression(found["pattern"]))
    pattern = _LITERAL_OPERATORS[operator].format(re.escape(_text(found["pattern"])))
    return _Condition(line, field, pattern, is_negated=operator == "not_contains")


def _text(pattern: Entry) -> str:
    """Unless it is quoted, hookify takes the rest of the line as it stands."""
    text = pattern.inline
    if re.fullmatch(r"""(["']).*\1(?:\s+#.*)?|[|>][-+]?|[\u2018\u201c].*|""", text):
        text = pattern.text()
    if not text:
        raise Problem(pattern.line, "the pattern is empty")
    return text


def _expression(pattern: Entry) -> str:
    """hookify ignores letter case. The flags are made local, so that patterns can be joined."""
    text = _text(pattern)
    try:
        regex.compile(text)
    except (regex.error, RecursionError) as error:
        raise Problem(pattern.line, f"bad pattern: {error}") from None
    flags = re.match(r"(?:\(\?([aimsx]+)\))?", text)
    assert flags is not None
    return f"(?i{(flags[1] or '').replace('i', '')}:{text[flags.end() :]})"


def _kinds(event: str, conditions: list[_Condition], tools: Entry | None) -> frozenset[str]:
    kinds = _KINDS_OF_EVENT[event]
    for condition in conditions:
        if condition.field and not (kinds := kinds & _KINDS_OF_FIELD[condition.field]):
            raise Problem(condition.line, f"with {condition.field}, this rule could never fire")
    if tools is None or tools.text() in ("", "*"):
        return kinds
    names = tools.text().split("|")
    if others := [name for name in names if name not in _KIND_OF_TOOL]:
        raise _Unsupported(tools.line, f"the tools are {', '.join(_KIND_OF_TOOL)}, not {others[0]}")
    if not (kinds := kinds & {_KIND_OF_TOOL[name] for name in names}):
        raise Problem(tools.line, "with these tools, this rule could never fire")
    return kinds


def _all_of(conditions: list[_Condition]) -> str:
    """One pattern that matches a text of which all the conditions are true."""
    first = conditions[0]
    if len(conditions) == 1 and not first.is_negated and not regex.search(first.pattern, ""):
        return first.pattern
    looks = [rf"(?{'!' if one.is_negated else '='}[\s\S]*?{one.pattern})" for one in conditions]
    return rf"\A{''.join(looks)}[\s\S]"


def _warnings(found: dict[str, Entry], event: str) -> Iterator[Line]:
    for key, entry in found.items():
        if key not in _KEYS | {"description"}:
            yield Line(entry.line, f"unknown key {entry.key!r} has no effect")
    if event == "all":
        line = found["event"].line if "event" in found else 1
        yield Line(line, "of all events, only bash and file are enforced, not prompt or stop")
    if "pattern" in found and "conditions" in found and _items(found["conditions"]):
        yield Line(found["pattern"].line, "pattern has no effect beside conditions")
    elif "pattern" in found and " #" in _text(found["pattern"]) == found["pattern"].inline:
        yield Line(found["pattern"].line, "' #' is part of the pattern, and begins no comment")
