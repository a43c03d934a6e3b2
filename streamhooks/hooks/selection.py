"""Works out which plugins a client has, and names each of them."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from streamhooks.errors import ConfigError, suggest
from streamhooks.hooks.discovery import Installed, autoload_allowed, installed_plugins


@dataclass(frozen=True, slots=True)
class PluginSettings:
    """The settings of installed plugins by name, and the file that they came from."""

    tables: Mapping[str, Mapping[str, Any]]
    path: Path | None
    enable: Sequence[str] = ()  # the plugins that the file turns on


@dataclass(frozen=True, slots=True)
class Configured:
    """An installed plugin, to be built with just these settings."""

    name: str
    settings: Mapping[str, Any]


class _Built(NamedTuple):
    plugin: object
    recipe: Configured


#: The plugins of the base, or of one addition to it. For the name of each, it has the name that
#: the plugin would have had if that had been free.
Layer: TypeAlias = Mapping[str, str]


class Selection:
    """A client's plugins by name: those listed, then the autoloaded ones, then those added.

    An entry of `listed` is a plugin, or the name of an installed one, which is then built here.
    What an `earlier` selection built from the same settings is reused, unless it is `outdated`.
    The base is settled before any list in `added` is looked at, so nothing there can displace it.
    """

    def __init__(
        self,
        listed: Sequence[object],
        settings: PluginSettings,
        *,
        autoload: bool,
        added: Sequence[Sequence[object]] = (),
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
        additions = [[self._with_settings(entry) for entry in entries] for entries in added]
        wanted = {*named, *settings.tables, *settings.enable}
        wanted |= {e.name for e in itertools.chain(*additions) if isinstance(e, Configured)}
        self._installed = self._find_installed(earlier, wanted)
        self._refuse_unused_tables()

        for entry in listed:
            if not isinstance(entry, str):
                self._list(entry)
            elif entry not in self.built:
                if entry in self.plugins:
                    raise ConfigError(f"two plugins are named {entry!r}")
                self._build(self._find(entry), entry, self._recipe(entry))
        if autoload:
            self._autoload(skip=named)
        self.layers: list[Layer] = [{name: name for name in self.plugins}]
        self.layers += [dict(map(self._add, entries)) for entries in additions]
        self._reusable.clear()  # or a replaced plugin would stay in memory

    @staticmethod
    def _find_installed(earlier: Selection | None, wanted: set[str]) -> list[Installed]:
        """Reading the entry points takes tens of milliseconds, so it is done again only if due."""
        if earlier is not None and wanted <= {plugin.name for plugin in earlier._installed}:
            return earlier._installed
        return installed_plugins()

    def _refuse_unused_tables(self) -> None:
        names = {plugin.name for plugin in self._installed}
        for name in (*self._settings.tables, *self._settings.enable):
            if name not in names:
                problem = f"no plugin {name!r} is installed; {suggest(name, names)}"
                raise ConfigError(f"{self._settings.path}: {problem}")

    def _autoload(self, skip: Collection[str]) -> None:
        """Add those that the file turns on, and then those that turn themselves on."""
        enabled = [self._find(name) for name in dict.fromkeys(self._settings.enable)]
        others = [each for each in self._installed if each.autoloads and each not in enabled]
        for candidate in [*enabled, *(others if autoload_allowed() else ())]:
            if candidate.name in skip:
                continue
            target = candidate.load()
            if any(_stands_for(plugin, target) for plugin in self.plugins.values()):
                continue
            if candidate.name in self.plugins:
                raise ConfigError(
                    f"two plugins are named {candidate.name!r}; one is in {candidate.distribution}"
                )
            self._build(candidate, candidate.name, self._recipe(candidate.name))

    def _list(self, plugin: object) -> None:
        """Only a plugin that has no name of its own may be given a number."""
        if (name := _own_name(plugin)) in self.plugins:
            raise ConfigError(f"two plugins are named {name!r}")
        self.plugins[self._free_name(self._name_of(plugin))] = plugin

    def _add(self, entry: object) -> tuple[str, str]:
        """Put a plugin after the others, unless it is on. Return its entry in a `Layer`."""
        if isinstance(entry, Configured):
            name = next((n for n, built in self.built.items() if built.recipe == entry), None)
            if name is None:
                name = self._free_name(entry.name)
                self._build(self._find(entry.name), name, entry)
            return name, entry.name
        wanted_name = self._name_of(entry)
        name = next((n for n, plugin in self.plugins.items() if plugin is entry), None)
        if name is None:
            name = self._free_name(wanted_name)
            self.plugins[name] = entry
        return name, wanted_name

    def _with_settings(self, entry: object) -> object:
        return self._recipe(entry) if isinstance(entry, str) else entry

    def _recipe(self, name: str) -> Configured:
        return Configured(name, self._settings.tables.get(name, {}))

    def _build(self, installed: Installed, name: str, recipe: Configured) -> None:
        built = self._reusable.get(name)
        if built is None or built.recipe != recipe:
            built = _Built(installed.build(recipe.settings), recipe)
        self.built[name] = built
        self.plugins[name] = built.plugin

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
        """Its own `name`, else that of its entry point, else that of its class."""
        if own_name := _own_name(plugin):
            return own_name
        name: str = getattr(plugin, "__name__", type(plugin).__name__)
        for candidate in self._installed:
            # Looking only in imported modules keeps optional plugins unloaded.
            is_imported = candidate.entry_point.module in sys.modules
            if is_imported and _stands_for(plugin, candidate.load()):
                name = candidate.name
        return name

    def _free_name(self, base: str) -> str:
        numbered = (f"{base}-{number}" for number in itertools.count(2))
        return next(name for name in itertools.chain([base], numbered) if name not in self.plugins)


def _own_name(plugin: object) -> str | None:
    name = getattr(plugin, "name", None)
    return name if isinstance(name, str) and name else None


def _stands_for(plugin: object, target: object) -> bool:
    return plugin is target or type(plugin) is target
