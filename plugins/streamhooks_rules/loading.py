"""Finds the rules in the paths that were given, and nowhere else."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path

from streamhooks import ConfigError, read_text_file
from streamhooks_rules.hookify import Unenforced, read_hookify
from streamhooks_rules.reading import parse_rule
from streamhooks_rules.rule import Rule

logger = logging.getLogger("streamhooks")

_SUFFIXES = (".md", ".mdc")

Found = Rule | Path | Unenforced | ConfigError


def load_rules(sources: Iterable[object]) -> list[Rule]:
    rules = []
    for found in survey(sources):
        if isinstance(found, ConfigError):
            raise found
        if isinstance(found, Unenforced):
            logger.warning("%s: %s", found.location, found.reason)
        if isinstance(found, Rule):
            rules.append(found)
    return rules


def put_in_shadow(rules: list[Rule], names: str | Iterable[str]) -> list[Rule]:
    """The rules, with those of these names as if they said `shadow: true`."""
    wanted = {names} if isinstance(names, str) else set(names)
    known = sorted({rule.name for rule in rules})
    for name in sorted(wanted.difference(known)):
        close = get_close_matches(name, known, n=1)
        advice = f"did you mean {close[0]!r}?" if close else f"there are: {', '.join(known)}"
        raise ConfigError(f"shadow: no rule is named {name!r}; {advice}")
    return [replace(rule, shadow=True) if rule.name in wanted else rule for rule in rules]


def survey(sources: Iterable[object]) -> Iterator[Found]:
    """Each rule, each file that holds none or one that cannot be enforced, and each error."""
    by_file: dict[Path, Found] = {}
    for source in sources:
        if isinstance(source, Rule):
            yield source
            continue
        try:
            files = rule_files(source)
        except ConfigError as error:
            yield error
            continue
        for file in files:
            if file.resolve() not in by_file:
                yield by_file.setdefault(file.resolve(), _read(file))
        if all(isinstance(by_file[file.resolve()], Path | Unenforced) for file in files):
            yield ConfigError(
                f"{source}: no rule here; a rule is a .md file with a condition or words"
            )


def _read(file: Path) -> Found:
    try:
        text = read_text_file(file)
        if translated := read_hookify(file, text):
            return translated
        return parse_rule(Rule, text, name=file.stem, origin=str(file), folder=file.parent) or file
    except ConfigError as error:
        return error


def rule_files(source: object) -> list[Path]:
    return _search(source)[0]


def files_and_folders(source: object) -> list[Path]:
    """All that a change to the rules in `source` would show in."""
    files, folders = _search(source)
    return files + folders


def _search(source: object) -> tuple[list[Path], list[Path]]:
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise ConfigError(f"rules are paths or Rule objects, not {source!r}")
    path = Path(os.path.expanduser(source))
    if not path.is_dir():
        return [path], []
    files, folders = [], []
    for folder, subfolders, names in os.walk(path, onerror=_refuse, followlinks=True):
        folders.append(Path(folder))
        # Hidden entries are editors' and version control's, or a volume mount's second copy.
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_SUFFIXES) and not name.startswith("."):
                files.append(Path(folder, name))
    return files, folders


def _refuse(error: OSError) -> None:
    raise ConfigError(f"{error.filename}: {error.strerror}")
