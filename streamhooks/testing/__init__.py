"""For testing plugins without a model. docs/testing.md is the guide."""

from streamhooks.testing.cuts import check
from streamhooks.testing.scripted import ScriptedModel, reasoning, tool_input

__all__ = ["ScriptedModel", "check", "reasoning", "tool_input"]
