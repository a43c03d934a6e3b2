"""Makes a rule of a rule file's text."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, get_args

from streamhooks import ConfigError, Retry, ToolCall, read_text_file
from streamhooks.matching import Matcher
from streamhooks.policy import CommandPattern, Normalized
from streamhooks_rules import patterns, syntax_trees
from streamhooks_rules.definition import CONTEXTS, INTERRUPTED, ActionName, RuleDefinition
from streamhooks_rules.front_matter import Entry, Line, Problem, split_document
from streamhooks_rules.keys import rule_entries
from streamhooks_rules.paths import Globs
from streamhooks_rules.scope import EDITS, SCREENED, Scope, parse_scope, split_tokens
from streamhooks_rules.word_lists import WordList, read_words

logger = logging.getLogger("streamhooks")

_ACTIONS_THAT_USE = {
    "replacement": ("redact",),
    "context": ("retry", "redact"),
    "maxRetries": ("retry", "redact"),
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_WORD_FILE = re.compile(
    r".*\.(?:txt|text|list|lst|csv|tsv|md|dic|words)|\.{1,2}[/\\].*", re.IGNORECASE
)
_WORKBOOKS = (".xlsx", ".xls", ".ods")
_REGEX_LITERAL = re.compile(r"/.+/(?=.)g?i?m?s?u?")


T = TypeVar("T")
R = TypeVar("R", bound=RuleDefinition)


def parse_rule(cls: type[R], text: str, *, name: str, origin: str, folder: Path) -> R | None:
    """`None` for a document without a trigger. A word list is looked for in `folder`."""
    try:
        lines, body = split_document(text)
        if (sorted_entries := rule_entries(lines, body)) is None:
            return None
        found, unknown = sorted_entries
        rule = _build(cls, found, name, origin, body, folder)
        _refuse_what_cannot_fire(rule, found)
        return replace(rule, warnings=(*rule.warnings, *_warnings(rule, found, unknown)))
    except Problem as problem:
        raise ConfigError(f"{origin}:{problem.line}: {problem}") from None


def _build(
    cls: type[R], found: dict[str, Entry], name: str, origin: str, body: str, folder: Path
) -> R:
    def setting(key: str, default: Any, read: Callable[[Entry], Any] = Entry.text) -> Any:
        return read(found[key]) if key in found else default

    action = setting("action", "retry", lambda entry: _choice(entry, get_args(ActionName)))
    for key, actions in _ACTIONS_THAT_USE.items():
        if key in found and action not in actions:
            raise Problem(found[key].line, f"{found[key].key} has no effect with action: {action}")
    description = setting("description", "", Entry.prose)
    written = [*setting("condition", (), _conditions), *setting("ttsr_trigger", (), _conditions)]
    files = [item for item in written if patterns.is_glob(item.text)]
    scope = setting("scope", Scope(), _scope)
    globs = setting("globs", None, _globs)
    # In prose, such a condition stays the error that any pattern for the empty string is.
    is_for_calls = globs is not None or scope.channels <= SCREENED
    anything = [item for item in written if is_for_calls and patterns.matches_anything(item.text)]
    files = [item for item in files if item not in anything]
    conditions = [
        Line(item.number, _at_line(item, patterns.from_condition))
        for item in written
        if item not in files and item not in anything
    ]
    word_file = setting("words", None, lambda entry: _word_file(entry, folder))
    words, warnings = setting("words", ((), ()), lambda entry: _words(entry, word_file))
    compiled = [*conditions, *words]
    for_conditions, for_words = _views(found)
    views = (*[for_conditions] * len(conditions), *[for_words] * len(words))
    examples = setting("examples", {}, _examples)
    return cls(
        name=name,
        origin=origin,
        description=description,
        body=body,
        enabled=setting("enabled", True, _boolean),
        shadow=setting("shadow", False, _boolean),
        conditions=tuple(conditions),
        patterns=tuple(pattern.text for pattern in compiled),
        views=views,
        word_file=word_file,
        matcher=_compile(compiled, views),
        files=Globs(split_tokens(files)) if files else None,
        matches_anything=bool(anything),
        commands=tuple(_at_line(item, _command) for item in setting("command", (), _some)),
        ast_patterns=tuple(item.text for item in setting("astCondition", (), _some)),
        question=setting("question", None, _question),
        scope=scope,
        globs=globs,
        action=action,
        interrupt_mode=setting("interruptMode", "always", _interrupt_mode),
        replacement=setting("replacement", "[redacted]", Entry.prose),
        retry=Retry(
            body or description or f"Your reply broke the rule {name!r}. Answer in another way.",
            context=setting("context", None, lambda e: _choice(e, CONTEXTS)),
            max_retries=setting("maxRetries", None, _count),
        ),
        avoids_match=setting("avoidMatch", True, _boolean),
        fallback=setting("fallback", None, Entry.prose),
        must_match=tuple(examples.get("match", ())),
        must_pass=tuple(examples.get("clean", ())),
        warnings=tuple(warnings),
    )


def _views(found: dict[str, Entry]) -> tuple[Normalized | None, Normalized | None]:
    """How the rule's conditions are normalised, and how its words are."""
    accents = _choice(found["accents"], ("keep", "ignore")) if "accents" in found else "keep"
    ignores_accents = accents == "ignore"
    view = Normalized(accents="ignore") if ignores_accents else Normalized()
    if "normalize" not in found:
        # In a rule without words, `accents` can only be meant for the conditions.
        return (view if ignores_accents and "words" not in found else None), view
    if _boolean(found["normalize"]):
        return view, view
    if ignores_accents:
        raise Problem(found["accents"].line, "accents has no effect with normalize: false")
    return None, None


def _refuse_what_cannot_fire(rule: RuleDefinition, found: dict[str, Entry]) -> None:
    for key, needs_a_call in (("globs", rule.globs), ("astCondition", rule.ast_patterns)):
        if needs_a_call and not rule.scope.tool_names and not rule.files:
            raise Problem(found[key].line, f"{key} is for tool calls, but the scope has no tool")
    if rule.commands and (rule.globs or not rule.scope.tools - EDITS):
        advice = "leave out scope and globs, or use scope: tool:bash"
        raise Problem(found["command"].line, f"a command has no file and is no text; {advice}")
    if rule.ast_patterns:
        syntax_trees.check_patterns(found["astCondition"].items(), extensions_of(rule))


def _command(text: str) -> CommandPattern:
    _ = ToolCall(id="", name="bash", arguments={"command": "true"}).commands  # needs the extra
    return CommandPattern(text)


def _at_line(item: Line, read: Callable[[str], T]) -> T:
    try:
        return read(item.text)
    except ConfigError as error:
        raise Problem(item.number, str(error)) from None


def extensions_of(rule: RuleDefinition) -> list[str]:
    """Those of the files that the rule applies to, as far as ast-grep knows them."""
    by_path = () if rule.scope.tools else rule.scope.tools_by_path
    in_scope = [source for _, globs in by_path for source in globs.sources or ["*"]]
    for globs in (rule.globs.sources if rule.globs else [], in_scope):
        if (named := syntax_trees.extensions_in(globs)) is not None:
            return named
    return list(syntax_trees.LANGUAGE_OF)


def _warnings(
    rule: RuleDefinition, found: dict[str, Entry], unknown: list[Entry]
) -> Iterator[Line]:
    for entry in unknown:
        yield Line(entry.line, f"unknown key {entry.key!r} has no effect")
    if rule.files and rule.conditions:
        advice = "to narrow the patterns to those files, move it to globs"
        yield Line(rule.conditions[0].number, f"a glob here fires by itself; {advice}")
    if rule.files and "scope" in found:
        yield Line(
            found["scope"].line, "a glob as a condition fires on writes outside the scope too"
        )
    if any(re.search(r"\$[a-z]", pattern) for pattern in rule.ast_patterns):
        yield Line(found["astCondition"].line, "only $UPPER_CASE names stand for any code")
    if rule.globs and "scope" in found and rule.scope.channels:
        yield Line(found["globs"].line, "with globs, the rule fires on tool calls only")
    for place in sorted(SCREENED & {name for name, _ in rule.scope.tools_by_path}):
        advice = f"to screen what goes in, write {place} without brackets"
        yield Line(found["scope"].line, f"{place}(...) means calls of a tool {place}; {advice}")
    if rule.scope.channels & SCREENED and not (rule.patterns or rule.question):
        advice = "that takes words, a pattern or a question"
        yield Line(found["scope"].line, f"this rule screens nothing that goes in; {advice}")


def _choice(entry: Entry, choices: tuple[str, ...]) -> str:
    value = entry.text().lower()
    if value not in choices:
        raise Problem(entry.line, f"{entry.key} is one of {', '.join(choices)}, not {value!r}")
    return value


def _boolean(entry: Entry) -> bool:
    return _BOOLEANS[_choice(entry, tuple(_BOOLEANS))]


def _interrupt_mode(entry: Entry) -> str:
    mode = re.sub(r"[_ ]?(?<!-)only", "-only", entry.text().lower())
    return mode if mode in INTERRUPTED else _choice(entry, tuple(INTERRUPTED))


def _count(entry: Entry) -> int:
    if not re.fullmatch(r"[0-9]{1,9}", value := entry.text()):
        raise Problem(entry.line, f"{entry.key} is a whole number from 0, not {value!r}")
    return int(value)


def _scope(entry: Entry) -> Scope:
    scope = parse_scope(entry.tokens())
    if not scope.channels and not scope.tool_names:
        raise Problem(entry.line, "scope is empty, so the rule would never fire")
    return scope


def _globs(entry: Entry) -> Globs | None:
    """Cursor writes the key into every file, with or without a value."""
    globs = list(split_tokens(split_tokens(entry.tokens())))  # once more, for "*.py, *.js"
    return Globs(globs) if globs else None


def _question(entry: Entry) -> Line:
    if not entry.prose().strip():
        raise Problem(entry.line, "question is empty")
    return Line(entry.line, entry.prose())


def _examples(entry: Entry) -> dict[str, list[Line]]:
    examples: dict[str, list[Line]] = {}
    for kind in entry.members():
        if kind.key.lower() not in ("match", "clean"):
            raise Problem(kind.line, f"examples has match and clean, not {kind.key!r}")
        examples.setdefault(kind.key.lower(), []).extend(_list(kind))
    return examples


def _list(entry: Entry) -> list[Line]:
    items = entry.items()
    if entry.is_folded():
        raise Problem(entry.line, f"begin each line under {entry.key} with '- '")
    return items


def _some(entry: Entry) -> list[Line]:
    if not (items := _list(entry)):
        raise Problem(
            entry.line, f"{entry.key} is empty; a pattern that begins with # needs quotes"
        )
    return items


def _conditions(entry: Entry) -> list[Line]:
    items = _some(entry)
    for line, condition in items:
        if _REGEX_LITERAL.fullmatch(condition):
            raise Problem(line, "write /.../i as (?i)..., or a path's first slash as \\/")
    return items


def _word_file(entry: Entry, folder: Path) -> Path | None:
    items = _list(entry)
    if len(items) != 1 or entry.is_list() or "\n" in items[0].text:
        return None
    path = folder / items[0].text.replace("\\", "/")
    if _WORD_FILE.fullmatch(items[0].text) or os.path.isfile(path):
        return path
    if "," in items[0].text:
        raise Problem(entry.line, "write several words as [a, b], and one phrase as ['a, b']")
    return None


def _words(entry: Entry, file: Path | None) -> tuple[list[Line], list[Line]]:
    """The pattern for the words, and the warnings about their file."""
    words = [line for item in _list(entry) for line in item.text.split("\n")]
    warnings = []
    if file is not None:
        try:
            words, warning = _words_of_file(file)
        except ConfigError as error:
            raise Problem(entry.line, f"word list {error}") from None
        if warning:
            warnings.append(Line(entry.line, f"word list {file}:{warning}"))
            # Also without `check`, since the words may never match.
            logger.warning("%s", warnings[0].text)
    words = [word for word in words if word.strip()]
    if not words:
        raise Problem(entry.line, "the list of words is empty")
    try:
        return [Line(entry.line, patterns.from_words(words))], warnings
    except ConfigError as error:
        name = "the list of words" if file is None else f"word list {file}"
        raise Problem(entry.line, f"{name} {error}") from None


def _words_of_file(file: Path) -> WordList:
    if file.suffix.lower() in _WORKBOOKS:
        raise ConfigError(f"{file}: this is a workbook; save its sheet as CSV")
    text = read_text_file(file)
    try:
        return read_words(text, file.suffix)
    except ConfigError as error:
        raise ConfigError(f"{file}:{error}") from None


def _compile(found: list[Line], views: Sequence[Normalized | None]) -> Matcher:
    line = 0

    def noting_the_line() -> Iterator[str]:
        nonlocal line
        for line, pattern in found:  # noqa: B007
            yield pattern

    try:
        return Normalized.matcher(noting_the_line(), views)
    except ConfigError as error:
        raise Problem(line, str(error)) from None
