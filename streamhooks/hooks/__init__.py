"""The plugin system: the hooks, what they are given, and how plugins are found and called."""
