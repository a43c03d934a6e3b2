"""The table of installed plugins."""

from __future__ import annotations

from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamhooks.cli.terminal import one_line
from streamhooks.client.config import config_path, read_config
from streamhooks.errors import ConfigError
from streamhooks.hooks.discovery import autoload_allowed, installed_plugins
from streamhooks.hooks.validation import marked_hooks


def list_plugins() -> list[ConfigError]:
    """Print the table, and return the reasons why some plugins could not be loaded."""
    table = Table("plugin", "state", "distribution", "hooks", box=None, pad_edge=False)
    failures = []
    enabled = read_config(config_path()).enable
    for plugin in installed_plugins():
        is_on = plugin.name in enabled or (plugin.autoloads and autoload_allowed())
        state = "on" if is_on else "off"
        try:
            hooks = marked_hooks(plugin.load())  # not built: that may need settings
        except ConfigError as error:
            state, hooks = "broken", []
            failures.append(error)
        cells = plugin.name, state, plugin.distribution, ", ".join(hooks)
        table.add_row(*(Text(one_line(cell)) for cell in cells))
    console = Console()
    (console if console.is_terminal else Console(width=1000)).print(table)
    return failures
