"""What can be wrong with a document, or with the schema that it is to fit."""

from __future__ import annotations


class Problem(Exception):
    """A document is refused.

    `rule` and `reason` are published, so they never quote the document. `detail` is only for the
    model, and may.
    """

    def __init__(self, rule: str, reason: str, detail: str = "") -> None:
        super().__init__(reason)
        self.rule = rule
        self.reason = reason
        self.detail = detail


class UnusableSchema(Exception):
    """No document can be checked against this schema. The message says why."""


def shortened(text: str, size: int = 600) -> str:
    """A message quotes the value, which may be long. What is wrong with it comes at the end."""
    if len(text) <= size:
        return text
    return f"{text[: size // 3]} ... {text[-2 * size // 3 :]}"
