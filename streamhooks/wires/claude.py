"""Claude's rules for a history, which hold on whichever wire it is reached."""

from __future__ import annotations

import re
from typing import Any

# A list of those that do not, since it is safe to leave thinking out and each new Claude binds it.
# The other makers serve Anthropic's API too, and some of them need their thinking back.
_DOES_NOT_BIND = re.compile(
    r"claude-(?:[23]|instant|[a-z]+-4|(?:opus|sonnet|fable|mythos)-5(?![-.]\d\b)|mythos-preview)"
    r"|deepseek|kimi|moonshot|glm|minimax|qwen|mimo|gpt|gemini|grok|amazon\.",
    re.IGNORECASE,
)


def is_claude(model: str) -> bool:
    return "claude" in model.lower()


def may_bind_thinking(model: str) -> bool:
    """From Fable 5.1 on, a thinking block is signed together with the history before it.

    Anthropic calls this "preserved thinking". An alias or an ARN may stand for such a model.
    """
    return not _DOES_NOT_BIND.search(model)


def with_users_before_system(messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A system message within the history must come last, or before the assistant's turn."""
    ordered: list[dict[str, Any]] = []
    system_run: list[dict[str, Any]] = []
    for message in messages:
        role = message["role"]
        if role == "system" and ordered:
            system_run.append(message)
            continue
        # Those that open the history are its system prompt, and empty ones may stand anywhere.
        has_begun = bool(ordered) and ordered[-1]["role"] != "system"
        if not (role == "user" and has_begun and any(each["content"] for each in system_run)):
            ordered += system_run
            system_run = []
        ordered.append(message)
    return ordered + system_run
