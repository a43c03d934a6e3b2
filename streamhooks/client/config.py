"""Reads `streamhooks.toml`."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from streamhooks._util.files import read_text_file
from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError, suggest
from streamhooks.hooks.discovery import installed_plugins
from streamhooks.providers.pool import TRANSPORT_NAMES, TransportName

FILE_NAME = "streamhooks.toml"
_KEYS = ("enable", "plugins", "transport")


def config_path() -> Path | None:
    """The file that `STREAMHOOKS_CONFIG` names, else the one in the working directory, if any."""
    if named := os.environ.get("STREAMHOOKS_CONFIG"):
        return Path(named)
    return Path(FILE_NAME) if Path(FILE_NAME).exists() else None


class Config(NamedTuple):
    enable: list[str]  # the installed plugins that are on without being listed
    tables: dict[str, dict[str, Any]]  # `[plugins.NAME]`, by name
    transport: TransportName | None = None


def read_config(path: Path | None) -> Config:
    if path is None:
        return Config([], {})
    try:
        document = tomllib.loads(read_text_file(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None
    for key in document.keys() - _KEYS:
        raise ConfigError(f"{path}: unknown key {key!r}; {suggest(key, _KEYS)}")
    tables = document.get("plugins", {})
    if not isinstance(tables, dict) or not all(isinstance(t, dict) for t in tables.values()):
        raise ConfigError(f"{path}: settings go in a table for each plugin, as [plugins.NAME]")
    enable = as_list(document.get("enable"))
    if not all(isinstance(name, str) for name in enable):
        raise ConfigError(f'{path}: enable is a list of names, such as ["rules", "pii"]')
    if any(map(_names_plugins, _nested_values(tables, "enable"))):
        # TOML takes it for a setting of the table above it, so it would turn nothing on.
        raise ConfigError(f"{path}: enable must stand at the top, above the first [table]")
    transport: Any = document.get("transport")
    if isinstance(transport, str):
        transport = transport.lower()
    if transport is not None and transport not in TRANSPORT_NAMES:
        hint = suggest(str(transport), TRANSPORT_NAMES)
        raise ConfigError(f"{path}: unknown transport {transport!r}; {hint}")
    return Config(enable, tables, transport)


def read_plugin_settings(path: Path | None) -> dict[str, dict[str, Any]]:
    return read_config(path).tables


def _nested_values(value: object, key: str) -> Iterator[object]:
    """The values of `key` in all the tables within `value`."""
    if isinstance(value, dict):
        if key in value:
            yield value[key]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _nested_values(item, key)


def _names_plugins(value: object) -> bool:
    """A plugin may have a setting of its own that is called `enable`."""
    names = as_list(value)
    if not names or not all(isinstance(name, str) for name in names):
        return False
    return {plugin.name for plugin in installed_plugins()}.issuperset(names)
