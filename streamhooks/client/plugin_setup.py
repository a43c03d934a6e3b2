"""Turns a client's `plugins`, `rules`, `shadow` and `autoload` into its plugin set."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass

from streamhooks._util.lists import as_list
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.client.keywords import ClientOptions
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.hooks.selection import PluginSettings, Selection


@dataclass(frozen=True, slots=True)
class PluginSetup:
    """The options as lists, which unlike iterators can be read again, and what came of them."""

    listed: list[object]
    rules: list[object]
    shadow: list[str]
    autoload: bool
    selection: Selection
    plugins: PluginSet

    @classmethod
    def first(cls, plugins: object, rules: object, shadow: object, autoload: bool) -> PluginSetup:
        listed, rules, shadow = as_list(plugins), as_list(rules), as_list(shadow)
        selection = _select(listed, rules, autoload)
        return cls(listed, rules, shadow, autoload, selection, PluginSet(selection.plugins, shadow))

    def changed(self, changes: ClientOptions, outdated: Collection[str]) -> PluginSetup:
        """With the same plugin objects, but for those that are `outdated` or have new settings."""
        listed = as_list(changes.get("plugins", self.listed))
        rules = as_list(changes.get("rules", self.rules))
        shadow = as_list(changes.get("shadow", self.shadow))
        autoload = changes.get("autoload", self.autoload)
        selection = _select(listed, rules, autoload, self.selection, outdated)
        plugins = PluginSet(selection.plugins, shadow, parent=self.plugins)
        return PluginSetup(listed, rules, shadow, autoload, selection, plugins)


def _select(
    listed: list[object],
    rules: list[object],
    autoload: bool,
    earlier: Selection | None = None,
    outdated: Collection[str] = (),
) -> Selection:
    path = config_path()
    tables = read_plugin_settings(path)
    if rules:  # which is short for the rules plugin, with these beside the configured ones
        table = tables.setdefault("rules", {})
        table["rules"] = [*as_list(table.get("rules")), *rules]
        listed = [*listed, "rules"]
    settings = PluginSettings(tables, path)
    return Selection(listed, settings, autoload=autoload, earlier=earlier, outdated=outdated)
