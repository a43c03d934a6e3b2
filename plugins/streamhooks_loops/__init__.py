"""Stops runaway repetition. docs/plugins/loops.md is its page."""

from streamhooks_loops.plugin import Loops

__all__ = ["Loops"]
