"""Keeps keys, tokens and passwords out of a reply. docs/plugins/secrets.md is its page."""

from streamhooks_secrets.plugin import Secrets

__all__ = ["Secrets"]
