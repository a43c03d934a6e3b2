"""Puts a yes/no question about the reply to another model. docs/plugins/judge.md is its page."""

from streamhooks_judge.model import JudgeModel
from streamhooks_judge.plugin import Question

__all__ = ["JudgeModel", "Question"]
