"""Finds installed plugins, builds them from their settings, and names every plugin."""

from __future__ import annotations

import inspect
import itertools
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BaseModel, ValidationError

from streamhooks._util.lists import as_list
from streamhooks._util.signatures import Signature
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.errors import ConfigError, describe_invalid, require_known, suggest

AUTOLOAD_GROUP = "streamhooks"
OPTIONAL_GROUP = "streamhooks.optional"


@dataclass(frozen=True, slots=True)
class Installed:
    entry_point: EntryPoint

    @property
    def name(self) -> str:
        return self.entry_point.name

    @property
    def autoloads(self) -> bool:
        return self.entry_point.group == AUTOLOAD_GROUP

    @property
    def distribution(self) -> str:
        dist = self.entry_point.dist
        return f"{dist.name} {dist.version}" if dist else "an unknown distribution"

    def load(self) -> object:
        try:
            return self.entry_point.load()
        except Exception as error:
            raise self._failure(f"{type(error).__name__}: {error}") from error

    def build(self, settings: Mapping[str, Any]) -> object:
        target = self.load()
        try:
            return build_plugin(target, settings)
        except ValidationError as error:
            raise self._failure(f"[plugins.{self.name}]: {describe_invalid(error)}") from None
        except ConfigError as error:
            raise self._failure(str(error)) from None
        except Exception as error:
            raise self._failure(f"{type(error).__name__}: {error}") from error

    def _failure(self, cause: str) -> ConfigError:
        return ConfigError(f"plugin {self.name!r} ({self.distribution}): {cause}")


def installed_plugins() -> list[Installed]:
    points = entry_points()
    found = [*points.select(group=AUTOLOAD_GROUP), *points.select(group=OPTIONAL_GROUP)]
    return sorted(map(Installed, found), key=lambda plugin: plugin.name)


def autoload_allowed() -> bool:
    return os.environ.get("STREAMHOOKS_AUTOLOAD", "").lower() not in ("0", "false", "no", "off")


def build_plugin(target: object, settings: Mapping[str, Any]) -> object:
    """An instance of a class, with `settings` checked against its signature; else `target`."""
    if not inspect.isclass(target):
        if settings:
            raise ConfigError("it takes no settings, but has some")
        return target
    if issubclass(target, BaseModel):
        if target.model_config.get("extra") != "allow":
            _refuse_unknown(settings, list(inspect.signature(target).parameters))
        return target.model_validate(settings)
    signature = Signature(target, arbitrary_types=True)
    if not signature.open_ended:
        _refuse_unknown(settings, signature.names)
    positional, keywords = signature.bind(signature.model.model_validate(settings))
    return target(*positional, **keywords)


def _refuse_unknown(settings: Mapping[str, Any], names: list[str]) -> None:
    for key in settings:
        require_known("setting", key, names)


def resolve_plugins(
    listed: Iterable[object], *, rules: list[object] | None, autoload: bool
) -> dict[str, object]:
    """A client's plugins by name: those listed, the rules plugin, then the autoloaded ones."""
    installed = installed_plugins()
    settings = _read_settings({plugin.name for plugin in installed})
    listed = list(listed)
    if rules is not None:
        table = settings.setdefault("rules", {})
        table["rules"] = [*as_list(table.get("rules", [])), *rules]
        if "rules" not in listed:
            listed.append("rules")

    plugins: dict[str, object] = {}
    for position, entry in enumerate(listed):
        if not isinstance(entry, str):
            plugins[_name_of(entry, installed, plugins)] = entry
        elif entry not in listed[:position]:
            if entry in plugins:
                raise ConfigError(f"two plugins are named {entry!r}")
            plugins[entry] = _find(entry, installed).build(settings.get(entry, {}))
    if autoload and autoload_allowed():
        for candidate in installed:
            if not candidate.autoloads or candidate.name in listed:
                continue
            target = candidate.load()
            if any(_stands_for(plugin, target) for plugin in plugins.values()):
                continue
            if candidate.name in plugins:
                raise ConfigError(
                    f"two plugins are named {candidate.name!r}; one is in {candidate.distribution}"
                )
            plugins[candidate.name] = candidate.build(settings.get(candidate.name, {}))
    return plugins


def _read_settings(installed: set[str]) -> dict[str, dict[str, Any]]:
    path = config_path()
    settings = read_plugin_settings(path)
    for name in settings.keys() - installed:
        raise ConfigError(f"{path}: no plugin {name!r} is installed; {suggest(name, installed)}")
    return settings


def _find(name: str, installed: list[Installed]) -> Installed:
    found = [plugin for plugin in installed if plugin.name == name]
    if not found:
        names = (plugin.name for plugin in installed)
        raise ConfigError(f"no plugin {name!r} is installed; {suggest(name, names)}")
    if len({plugin.entry_point.value for plugin in found}) > 1:
        sources = " and ".join(plugin.distribution for plugin in found)
        raise ConfigError(f"two plugins are named {name!r}, in {sources}")
    return found[0]


def _stands_for(plugin: object, target: object) -> bool:
    return plugin is target or type(plugin) is target


def _name_of(plugin: object, installed: list[Installed], taken: Mapping[str, object]) -> str:
    name = getattr(plugin, "name", None)
    if isinstance(name, str) and name:
        if name in taken:
            raise ConfigError(f"two plugins are named {name!r}")
        return name
    base: str = getattr(plugin, "__name__", type(plugin).__name__)
    for candidate in installed:
        # Looking only in imported modules keeps optional plugins unloaded.
        if candidate.entry_point.module in sys.modules and _stands_for(plugin, candidate.load()):
            base = candidate.name
    names = (base if n == 1 else f"{base}-{n}" for n in itertools.count(1))
    return next(name for name in names if name not in taken)
