"""`streamhooks new`: writes a plugin project."""

from __future__ import annotations

import keyword
import re
from importlib.resources import files
from pathlib import Path
from string import Template

import streamhooks
from streamhooks.errors import ConfigError
from streamhooks.hooks.discovery import installed_plugins

_VALID_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[-_][A-Za-z0-9]+)*")


def write_project(folder: Path) -> None:
    """Write a new plugin project into `folder`. The plugin is named after the folder."""
    name = re.sub("^streamhooks[-_]", "", folder.resolve().name)
    _require_usable_name(name)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} exists and is not an empty folder")
    words = re.split("[-_]", name)
    module = "_".join(["streamhooks", *words]).lower()
    fields = {
        "name": name,
        "module": module,
        "distribution": module.replace("_", "-"),
        "class_name": _class_name(words),
    }
    targets = {
        "pyproject.toml": "pyproject.toml",
        "README.md": "README.md",
        "plugin.py": f"{module}.py",
        "test.py": f"tests/test_{module.removeprefix('streamhooks_')}.py",
    }
    try:
        (folder / "tests").mkdir(parents=True)
        for source, target in targets.items():
            template = Template((files(__package__) / "template" / f"{source}.in").read_text())
            (folder / target).write_text(template.substitute(fields))
    except OSError as error:
        raise ConfigError(f"{error.filename}: {error.strerror}") from None


def _require_usable_name(name: str) -> None:
    if not _VALID_NAME.fullmatch(name):
        raise ConfigError(
            f"{name!r} cannot name a plugin; use letters, digits, - and _, with a letter first"
        )
    if name.lower() in (plugin.name.lower() for plugin in installed_plugins()):
        raise ConfigError(f"a plugin named {name!r} is installed already; choose another name")


def _class_name(words: list[str]) -> str:
    """Join the words in CamelCase, avoiding keywords and the names that a plugin imports."""
    name = "".join(word[0].upper() + word[1:] for word in words)
    taken = (*streamhooks.__all__, "Any", "Matcher", "PassageScan", *keyword.kwlist)
    return name + "Plugin" if name in taken else name
