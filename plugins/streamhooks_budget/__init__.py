"""Limits on characters and time. docs/plugins/budget.md is its page."""

from streamhooks_budget.plugin import Budget

__all__ = ["Budget"]
