"""Turns a client's `plugins`, `rules`, `shadow`, `autoload` and additions into its plugin set."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from streamhooks._util.file_stamps import Stamps, changed_between, noting_reads
from streamhooks._util.lists import as_list
from streamhooks._util.log import logger
from streamhooks.client.config import Config, config_path, read_config
from streamhooks.client.keywords import OptionChanges
from streamhooks.client.shadowing import apply_shadow
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.hooks.selection import Configured, PluginSettings, Selection


@dataclass(frozen=True, slots=True)
class WithDefaults:
    """An entry of `plugins`: an installed plugin, with settings that the file may override."""

    name: str
    defaults: Mapping[str, Any]


class _Addition(NamedTuple):
    """The `add_plugins` and `add_rules` of one call."""

    plugins: list[object]
    rules: list[object]


@dataclass(frozen=True, slots=True)
class _Options:
    """The options as lists, which unlike iterators can be read again."""

    listed: list[object]
    rules: list[object]
    shadow: list[object]
    autoload: bool
    additions: tuple[_Addition, ...] = ()
    #: How many layers there were when `shadow` was given. The base is the first.
    shadow_depth: int = 1

    def changed(self, changes: OptionChanges) -> _Options:
        additions = self.additions
        added = _Addition(as_list(changes.get("add_plugins")), as_list(changes.get("add_rules")))
        if added.plugins or added.rules:
            additions += (added,)
        return _Options(
            listed=as_list(changes.get("plugins", self.listed)),
            rules=as_list(changes.get("rules", self.rules)),
            shadow=as_list(changes.get("shadow", self.shadow)),
            autoload=changes.get("autoload", self.autoload),
            additions=additions,
            shadow_depth=1 + len(additions) if "shadow" in changes else self.shadow_depth,
        )


@dataclass(frozen=True, slots=True)
class PluginSetup:
    """The options, and what came of them."""

    options: _Options
    selection: Selection
    plugins: PluginSet
    #: Those with a file that was edited while they were built, which they may have read too early.
    overtaken: frozenset[str]
    #: The settings file, if it turned plugins on. They must not vanish if it is no longer found.
    enabling_file: Path | None

    @classmethod
    def first(cls, plugins: object, rules: object, shadow: object, autoload: bool) -> PluginSetup:
        options = _Options(as_list(plugins), as_list(rules), as_list(shadow), autoload)
        return _set_up(options, None, ())

    def changed(self, changes: OptionChanges, outdated: Collection[str]) -> PluginSetup:
        """With the same plugin objects, but for those that are `outdated` or have new settings."""
        return _set_up(self.options.changed(changes), self, {*outdated, *self.overtaken})


def _set_up(
    options: _Options, parent: PluginSetup | None, outdated: Collection[str]
) -> PluginSetup:
    earlier = parent.selection if parent else None
    began = time.time_ns()
    path = config_path() or (parent.enabling_file if parent else None)
    with noting_reads() as read:
        config = read_config(path)
        selection = _select(options, config, path, earlier, outdated)
    if parent is None:
        _warn_of_switches_in_tables(config, path, selection)
    is_new_shadow = parent is None or options.shadow != parent.options.shadow
    shadowed = apply_shadow(selection, options.shadow, options.shadow_depth, warn=is_new_shadow)
    plugins = PluginSet(shadowed.plugins, shadowed.in_shadow, parent.plugins if parent else None)
    reused = earlier.built if earlier else {}
    new = [name for name, built in selection.built.items() if built is not reused.get(name)]
    overtaken = _overtaken(plugins, new, began, read)
    enabling_file = path.absolute() if path and config.enable and options.autoload else None
    return PluginSetup(options, selection, plugins, overtaken, enabling_file)


def _warn_of_switches_in_tables(config: Config, path: Path | None, selection: Selection) -> None:
    """The table of a plugin that is off is never validated, so this slip would go unnoticed."""
    for name, table in config.tables.items():
        if name not in selection.plugins and table.get("enable", table.get("enabled")) is True:
            logger.warning('%s: %s is off; put enable = ["%s"] at the top', path, name, name)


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
    options: _Options,
    config: Config,
    path: Path | None,
    earlier: Selection | None,
    outdated: Collection[str],
) -> Selection:
    enable, tables = config.enable, config.tables
    for entry in options.listed:
        if isinstance(entry, WithDefaults):
            tables[entry.name] = {**entry.defaults, **tables.get(entry.name, {})}
    listed = [entry.name if isinstance(entry, WithDefaults) else entry for entry in options.listed]
    if options.rules:  # which is short for the rules plugin, with these beside the configured ones
        table = tables.setdefault("rules", {})
        table["rules"] = [*as_list(table.get("rules")), *options.rules]
        listed.append("rules")
    return Selection(
        listed,
        PluginSettings(tables, path, enable),
        autoload=options.autoload,
        added=[_entries_of(addition, tables.get("rules", {})) for addition in options.additions],
        earlier=earlier,
        outdated=outdated,
    )


def _entries_of(addition: _Addition, rule_settings: Mapping[str, Any]) -> list[object]:
    """Added rules get a plugin of their own with the base's judge, so the base's is not rebuilt."""
    if not addition.rules:
        return addition.plugins
    settings = {**rule_settings, "rules": addition.rules, "shadow": ()}
    return [*addition.plugins, Configured("rules", settings)]
