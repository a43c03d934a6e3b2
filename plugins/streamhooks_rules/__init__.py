"""Policy without Python: rules in Markdown files. docs/rules.md describes the format."""

from streamhooks_rules.plugin import Rules
from streamhooks_rules.rule import Rule

__all__ = ["Rule", "Rules"]
