"""Turns a client's `plugins`, `rules`, `shadow` and `autoload` into its plugin set."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from streamhooks._util.file_stamps import Stamps, changed_between, noting_reads
from streamhooks._util.lists import as_list
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.client.keywords import ClientOptions
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.hooks.selection import PluginSettings, Selection


@dataclass(frozen=True, slots=True)
class WithDefaults:
    """An entry of `plugins`: an installed plugin, with settings that the file may override."""

    name: str
    defaults: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class PluginSetup:
    """The options as lists, which unlike iterators can be read again, and what came of them."""

    listed: list[object]
    rules: list[object]
    shadow: list[str]
    autoload: bool
    selection: Selection
    plugins: PluginSet
    #: Those with a file that was edited while they were built, which they may have read too early.
    overtaken: frozenset[str]

    @classmethod
    def first(cls, plugins: object, rules: object, shadow: object, autoload: bool) -> PluginSetup:
        listed, rules, shadow = as_list(plugins), as_list(rules), as_list(shadow)
        began = time.time_ns()
        with noting_reads() as read:
            selection = _select(listed, rules, autoload)
        plugin_set = PluginSet(selection.plugins, shadow)
        overtaken = _overtaken(plugin_set, selection.built, began, read)
        return cls(listed, rules, shadow, autoload, selection, plugin_set, overtaken)

    def changed(self, changes: ClientOptions, outdated: Collection[str]) -> PluginSetup:
        """With the same plugin objects, but for those that are `outdated` or have new settings."""
        listed = as_list(changes.get("plugins", self.listed))
        rules = as_list(changes.get("rules", self.rules))
        shadow = as_list(changes.get("shadow", self.shadow))
        autoload = changes.get("autoload", self.autoload)
        outdated = {*outdated, *self.overtaken}
        began = time.time_ns()
        with noting_reads() as read:
            selection = _select(listed, rules, autoload, self.selection, outdated)
        plugins = PluginSet(selection.plugins, shadow, parent=self.plugins)
        new = [
            n for n, built in selection.built.items() if built is not self.selection.built.get(n)
        ]
        overtaken = _overtaken(plugins, new, began, read)
        return PluginSetup(listed, rules, shadow, autoload, selection, plugins, overtaken)


def _overtaken(
    plugins: PluginSet, names: Iterable[str], began: int, read: Stamps
) -> frozenset[str]:
    """A plugin names its files only once it is built, so they could not be looked at before."""

    def was_edited(stamps: Stamps) -> bool:
        # The times also tell of folders, and of files that a plugin opened by itself.
        differs = any(read.get(os.path.abspath(path), now) != now for path, now in stamps.items())
        return differs or changed_between(stamps, began, time.time_ns())

    return frozenset(name for name in names if was_edited(plugins.stamps(name)))


def _select(
    listed: list[object],
    rules: list[object],
    autoload: bool,
    earlier: Selection | None = None,
    outdated: Collection[str] = (),
) -> Selection:
    path = config_path()
    tables = read_plugin_settings(path)
    for entry in listed:
        if isinstance(entry, WithDefaults):
            tables[entry.name] = {**entry.defaults, **tables.get(entry.name, {})}
    listed = [entry.name if isinstance(entry, WithDefaults) else entry for entry in listed]
    if rules:  # which is short for the rules plugin, with these beside the configured ones
        table = tables.setdefault("rules", {})
        table["rules"] = [*as_list(table.get("rules")), *rules]
        listed = [*listed, "rules"]
    settings = PluginSettings(tables, path)
    return Selection(listed, settings, autoload=autoload, earlier=earlier, outdated=outdated)
