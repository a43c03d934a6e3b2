"""Reads the agents' own settings. Nothing here writes to them."""

from __future__ import annotations

import json
import os
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from streamhooks._util.files import read_text_file
from streamhooks.errors import ConfigError

Settings = dict[str, Any]

# A string is matched first and kept, so that the slashes of a URL are no comment.
_STRING = r'("(?:[^"\\]|\\.)*")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])")


def folder_in(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser()


def project_folders() -> list[Path]:
    """From the root of the repository, or else of the disk, down to the working folder."""
    folders = []
    for folder in (Path.cwd(), *Path.cwd().parents):
        folders.append(folder)
        if os.path.exists(folder / ".git"):
            break
    return folders[::-1]


def read_settings(path: Path) -> Settings:
    """Empty for a missing file. One that does not parse is an error, as it may name an address."""
    if not os.path.isfile(path):
        return {}
    text = read_text_file(path)
    if path.suffix != ".toml":
        return parse_json(text, str(path))
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None


def parse_json(text: str, source: str) -> Settings:
    """Comments and trailing commas are allowed, as most agents allow them."""
    plain = _TRAILING_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text))
    try:
        settings = json.loads(plain.strip() or "{}")
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise ConfigError(f"{source} is not a JSON object, so the agent's provider is unknown")
    return settings


def table(settings: object, *keys: str) -> Settings:
    """The table under these keys, or an empty one."""
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, dict) else {}


def merged(layers: Iterable[Settings]) -> Settings:
    """Later layers win, and tables are merged key by key."""
    result: Settings = {}
    for layer in layers:
        for key, value in layer.items():
            result[key] = merged([table(result, key), value]) if isinstance(value, dict) else value
    return result
