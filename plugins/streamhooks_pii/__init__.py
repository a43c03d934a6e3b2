"""Keeps personal data out of a reply or a request. docs/plugins/pii.md is its page."""

from streamhooks_pii.plugin import Pii

__all__ = ["Pii"]
