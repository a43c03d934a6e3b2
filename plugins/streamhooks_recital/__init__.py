"""Stops a reply that recites the system prompt. docs/plugins/recital.md is its page."""

from streamhooks_recital.plugin import Recital

__all__ = ["Recital"]
