"""Works out which plugins a client has, and names each of them."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from streamhooks.errors import ConfigError, suggest
from streamhooks.hooks.discovery import Installed, autoload_allowed, installed_plugins


@dataclass(frozen=True, slots=True)
class PluginSettings:
    """The settings of installed plugins by name, and the file that they came from."""

    tables: Mapping[str, Mapping[str, Any]]
    path: Path | None


class _Built(NamedTuple):
    plugin: object
    settings: Mapping[str, Any]


class Selection:
    """A client's plugins by name: first those listed, then the autoloaded ones.

    An entry of `listed` is a plugin, or the name of an installed one, which is then built here.
    What an `earlier` selection built from the same settings is reused, unless it is `outdated`.
    """

    def __init__(
        self,
        listed: Sequence[object],
        settings: PluginSettings,
        *,
        autoload: bool,
        earlier: Selection | None = None,
        outdated: Collection[str] = (),
    ) -> None:
        self.plugins: dict[str, object] = {}
        self.built: dict[str, _Built] = {}
        self._settings = settings
        self._reusable = {} if earlier is None else dict(earlier.built)
        for name in outdated:
            self._reusable.pop(name, None)
        named = [entry for entry in listed if isinstance(entry, str)]
        self._installed = self._find_installed(earlier, {*named, *settings.tables})
        self._refuse_unused_tables()

        for entry in listed:
            if not isinstance(entry, str):
                self.plugins[self._name_of(entry)] = entry
            elif entry not in self.built:
                if entry in self.plugins:
                    raise ConfigError(f"two plugins are named {entry!r}")
                self._build(self._find(entry))
        if autoload and autoload_allowed():
            self._autoload(skip=named)
        self._reusable.clear()  # or a replaced plugin would stay in memory

    @staticmethod
    def _find_installed(earlier: Selection | None, wanted: set[str]) -> list[Installed]:
        """Reading the entry points takes tens of milliseconds, so it is done again only if due."""
        if earlier is not None and wanted <= {plugin.name for plugin in earlier._installed}:
            return earlier._installed
        return installed_plugins()

    def _refuse_unused_tables(self) -> None:
        names = {plugin.name for plugin in self._installed}
        for name in self._settings.tables:
            if name not in names:
                problem = f"no plugin {name!r} is installed; {suggest(name, names)}"
                raise ConfigError(f"{self._settings.path}: {problem}")

    def _autoload(self, skip: Collection[str]) -> None:
        for candidate in self._installed:
            if not candidate.autoloads or candidate.name in skip:
                continue
            target = candidate.load()
            if any(_stands_for(plugin, target) for plugin in self.plugins.values()):
                continue
            if candidate.name in self.plugins:
                raise ConfigError(
                    f"two plugins are named {candidate.name!r}; one is in {candidate.distribution}"
                )
            self._build(candidate)

    def _build(self, installed: Installed) -> None:
        settings = self._settings.tables.get(installed.name, {})
        built = self._reusable.get(installed.name)
        if built is None or built.settings != settings:
            built = _Built(installed.build(settings), settings)
        self.built[installed.name] = built
        self.plugins[installed.name] = built.plugin

    def _find(self, name: str) -> Installed:
        found = [plugin for plugin in self._installed if plugin.name == name]
        if not found:
            names = (plugin.name for plugin in self._installed)
            raise ConfigError(f"no plugin {name!r} is installed; {suggest(name, names)}")
        if len({plugin.entry_point.value for plugin in found}) > 1:
            sources = " and ".join(plugin.distribution for plugin in found)
            raise ConfigError(f"two plugins are named {name!r}, in {sources}")
        return found[0]

    def _name_of(self, plugin: object) -> str:
        """Its own `name`, else that of its entry point, else that of its class, made unique."""
        own_name = getattr(plugin, "name", None)
        if isinstance(own_name, str) and own_name:
            if own_name in self.plugins:
                raise ConfigError(f"two plugins are named {own_name!r}")
            return own_name
        base: str = getattr(plugin, "__name__", type(plugin).__name__)
        for candidate in self._installed:
            # Looking only in imported modules keeps optional plugins unloaded.
            is_imported = candidate.entry_point.module in sys.modules
            if is_imported and _stands_for(plugin, candidate.load()):
                base = candidate.name
        numbered = (f"{base}-{number}" for number in itertools.count(2))
        return next(name for name in itertools.chain([base], numbered) if name not in self.plugins)


def _stands_for(plugin: object, target: object) -> bool:
    return plugin is target or type(plugin) is target
