"""Logs each finding and each run as a line of JSON. docs/plugins/audit.md is its page."""

from streamhooks_audit.plugin import Audit

__all__ = ["Audit"]
