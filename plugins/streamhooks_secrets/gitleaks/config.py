"""Reads a gitleaks.toml and those that it extends, and notes what a stream cannot honour."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from streamhooks import ConfigError, read_text_file
from streamhooks_secrets.gitleaks.schema import Allowlist, Document, Rule, Table

_REPLACED_BY_AN_EXTENSION = ("regex", "secretgroup", "entropy", "path")


class Shortfall(NamedTuple):
    """Something in `file` that is not honoured. With `finds_less`, a secret may pass for it."""

    file: Path
    message: str
    finds_less: bool = False


class Config:
    """`rules` have a regex each, and all the allowlists that apply to them."""

    def __init__(self, path: Path | str) -> None:
        self.files: list[Path] = []
        self.shortfalls: list[Shortfall] = []
        self._origins: dict[str, Path] = {}  # by rule
        self._uses_default = False
        path = Path(os.path.expanduser(path)).absolute()
        rules, allowlists = self._read(path)
        if not rules and not self._uses_default:
            raise ConfigError(f"{path}: it has no [[rules]]")
        for name in sorted({n for each in allowlists for n in each.targetrules} - rules.keys()):
            self._note(path, f"targetRules names {name!r}, which is no rule here")
        self.rules = [rule for rule in rules.values() if self._is_usable(rule)]
        usable = {rule.id for rule in self.rules}
        for rule in self.rules:
            rule.allowlists += [a for a in allowlists if rule.id in (a.targetrules or [rule.id])]
            for part in rule.required:
                if part.id not in usable:
                    self._note_of(rule, f"it fires without {part.id!r}, which is not in force")
            rule.required = [part for part in rule.required if part.id in usable]

    def origin_of(self, rule: Rule) -> str:
        """The start of a message about a rule."""
        return f"{self._origins[rule.id]}: rule {rule.id!r}"

    def _read(self, path: Path) -> tuple[dict[str, Rule], list[Allowlist]]:
        if path.resolve() in map(Path.resolve, self.files):
            raise ConfigError(f"{path}: it extends itself")
        self.files.append(path)
        document = _parse(path)
        self.shortfalls += _shortfalls_in(document, path)
        extend = document.extend
        self._uses_default |= extend.usedefault
        rules, allowlists = self._read(_extended(extend.path, path)) if extend.path else ({}, [])
        for name in extend.disabledrules:
            if rules.pop(name, None) is None:
                self._note(path, f"disabledRules: {name!r} is not extended; for a kind, use `skip`")
        own: dict[str, Rule] = {}
        for rule in document.rules:
            if rule.id in own:
                self._note(path, f"rule {rule.id!r}: only the last of that id counts", True)
            own[rule.id] = _merged(rules[rule.id], rule) if rule.id in rules else rule
            self._origins[rule.id] = path
        return rules | own, document.allowlists + allowlists

    def _is_usable(self, rule: Rule) -> bool:
        if rule.regex:
            if rule.secretgroup > re.compile(rule.regex).groups:
                raise ConfigError(f"{self.origin_of(rule)}: its regex lacks that secretGroup")
            if rule.path:
                self._note_of(rule, "a stream has no path, so it applies to all text")
        elif rule.path:
            self._note_of(rule, "it is skipped, since it has only a path", True)
        elif self._uses_default:
            self._note_of(rule, "it is skipped, since it changes one of gitleaks' default rules")
        else:
            raise ConfigError(f"{self.origin_of(rule)}: it needs a regex")
        return bool(rule.regex)

    def _note_of(self, rule: Rule, message: str, finds_less: bool = False) -> None:
        self._note(self._origins[rule.id], f"rule {rule.id!r}: {message}", finds_less)

    def _note(self, file: Path, message: str, finds_less: bool = False) -> None:
        self.shortfalls.append(Shortfall(file, message, finds_less))


def _parse(path: Path) -> Document:
    try:
        data = tomllib.loads(read_text_file(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None
    try:
        return Document.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise ConfigError(f"{path}: {_place(data, first['loc'])}: {problem}") from None


def _place(data: dict[str, Any], keys: tuple[str | int, ...]) -> str:
    match keys, data.get("rules"):
        case ("rules", int(number), *rest), list(rules) if isinstance(rules[number], dict):
            return f"rule {rules[number].get('id', number + 1)!r}: {'.'.join(map(str, rest))}"
    return ".".join(map(str, keys))


def _extended(written: str, by: Path) -> Path:
    """gitleaks looks in the working directory, which for it is usually the file's own."""
    beside = by.parent / written
    is_here = Path(written).exists() and Path(written).resolve() != by.resolve()
    return Path(written).absolute() if is_here else beside


def _merged(base: Rule, extension: Rule) -> Rule:
    changes = {
        key: value for key in _REPLACED_BY_AN_EXTENSION if (value := getattr(extension, key))
    }
    for key in ("keywords", "allowlists", "required"):
        changes[key] = getattr(base, key) + getattr(extension, key)
    return base.model_copy(update=changes)


def _shortfalls_in(document: Document, path: Path) -> Iterator[Shortfall]:
    if document.extend.usedefault:
        message = (
            "useDefault: the plugin's own kinds stand in for gitleaks' default rules, and the "
            "allowlists here do not apply to them"
        )
        yield Shortfall(path, message, finds_less=True)
    if document.extend.url:
        yield Shortfall(path, "extend.url is not fetched", finds_less=True)
    for place, table in _tables_in(document):
        for key in table.model_extra or ():
            yield Shortfall(path, f"{place}unknown key {key!r} is ignored", finds_less=True)
        if isinstance(table, Allowlist) and (table.paths or table.commits):
            keys = " and ".join(key for key in ("paths", "commits") if getattr(table, key))
            what = "it allows" if table.needs_all else f"its {keys} allow"
            yield Shortfall(path, f"{place}a stream has no {keys}, so {what} nothing")


def _tables_in(document: Document) -> Iterator[tuple[str, Table]]:
    """Each table, after the words that say where it is."""
    yield "", document
    yield "extend: ", document.extend
    yield from (("allowlist: ", allowlist) for allowlist in document.allowlists)
    for rule in document.rules:
        place = f"rule {rule.id!r}: "
        yield place, rule
        yield from ((f"{place}allowlist: ", allowlist) for allowlist in rule.allowlists)
        yield from ((f"{place}required: ", part) for part in rule.required)
