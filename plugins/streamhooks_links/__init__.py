"""Keeps links to hosts that are not on a list out of a reply. docs/plugins/links.md is its page."""

from streamhooks_links.plugin import Links

__all__ = ["Links"]
