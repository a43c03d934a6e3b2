"""Holds replies and tool calls to a JSON Schema. docs/plugins/schema.md is its page."""

from streamhooks_schema.plugin import Schema

__all__ = ["Schema"]
