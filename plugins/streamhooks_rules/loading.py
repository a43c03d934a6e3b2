"""Finds the rules in the paths that were given, and nowhere else."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from streamhooks import ConfigError, read_text_file
from streamhooks_rules.rule import Rule, parse_rule

_SUFFIXES = (".md", ".mdc")


def load_rules(sources: Iterable[object]) -> list[Rule]:
    rules: list[Rule] = []
    by_file: dict[Path, Rule | None] = {}
    for source in sources:
        if isinstance(source, Rule):
            rules.append(source)
            continue
        if not isinstance(source, str | os.PathLike) or not os.fspath(source):
            raise ConfigError(f"rules are paths or Rule objects, not {source!r}")
        files = list(_rule_files(Path(source).expanduser()))
        for file in files:
            if file.resolve() not in by_file:
                text = read_text_file(file)
                rule = parse_rule(text, name=file.stem, origin=str(file), folder=file.parent)
                by_file[file.resolve()] = rule
                rules += [rule] if rule else []
        if not any(by_file[file.resolve()] for file in files):
            raise ConfigError(
                f"{source}: no rule here; a rule is a .md file with a condition or words"
            )
    return rules


def _rule_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for folder, subfolders, names in os.walk(path, onerror=_refuse, followlinks=True):
        # Hidden entries are editors' and version control's, or a volume mount's second copy.
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                yield Path(folder, name)


def _refuse(error: OSError) -> None:
    raise ConfigError(f"{error.filename}: {error.strerror}")
