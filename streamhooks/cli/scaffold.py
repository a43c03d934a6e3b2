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


def write_project(folder: Path) -> None:
    """The folder's name is the plugin's."""
    name = re.sub("^streamhooks[-_]", "", folder.resolve().name)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*(?:[-_][A-Za-z0-9]+)*", name):
        raise ConfigError(
            f"{name!r} cannot name a plugin; use letters, digits, - and _, with a letter first"
        )
    if name.lower() in (plugin.name.lower() for plugin in installed_plugins()):
        raise ConfigError(f"a plugin named {name!r} is installed already; choose another name")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} exists and is not an empty folder")
    words = re.split("[-_]", name)
    module = "_".join(["streamhooks", *words]).lower()
    class_name = "".join(word[0].upper() + word[1:] for word in words)
    taken = (*streamhooks.__all__, "Any", "Matcher", "PassageScan", *keyword.kwlist)
    fields = {
        "name": name,
        "module": module,
        "distribution": module.replace("_", "-"),
        "class_name": class_name + "Plugin" * (class_name in taken),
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
