"""Reads `streamhooks.toml`."""

from __future__ import annotations

import os
import tomllib
from pathlib import Path
from typing import Any

from streamhooks._util.files import read_text_file
from streamhooks.errors import ConfigError, suggest

FILE_NAME = "streamhooks.toml"


def config_path() -> Path | None:
    """The file that `STREAMHOOKS_CONFIG` names, else the one in the working directory, if any."""
    if named := os.environ.get("STREAMHOOKS_CONFIG"):
        return Path(named)
    return Path(FILE_NAME) if Path(FILE_NAME).exists() else None


def read_plugin_settings(path: Path | None) -> dict[str, dict[str, Any]]:
    """The `[plugins.NAME]` tables, by name."""
    if path is None:
        return {}
    try:
        document = tomllib.loads(read_text_file(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None
    for key in document.keys() - {"plugins"}:
        raise ConfigError(f"{path}: unknown key {key!r}; {suggest(key, ['plugins'])}")
    tables = document.get("plugins", {})
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise ConfigError(f"{path}: settings go in a table for each plugin, as [plugins.NAME]")
    return tables
