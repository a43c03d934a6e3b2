"""The `streamhooks` command."""

from streamhooks.cli.app import main

__all__ = ["main"]
