"""Claude's rules for a history, which hold on whichever wire it is reached."""

from __future__ import annotations

import re
from typing import Any

_CLAUDE = re.compile(r"claude|opus|sonnet|haiku|fable|mythos", re.IGNORECASE)
# A list of those that do not, since each new Claude does and it is safe to leave thinking out.
_DOES_NOT_BIND = re.compile(
    r"claude-(?:[23]|instant)|(?:opus|sonnet|haiku)-4|mythos-preview"
    r"|(?:opus|sonnet|fable|mythos)-5(?![-.]\d\b)",
    re.IGNORECASE,
)


def is_claude(model: str) -> bool:
    return bool(_CLAUDE.search(model))


def may_bind_thinking(model: str) -> bool:
    """From Fable 5.1 on, a thinking block is signed together with the history before it.

    Anthropic calls this "preserved thinking". Bedrock's ARN of a profile may stand for any model.
    """
    may_be_claude = is_claude(model) or "application-inference-profile/" in model
    return may_be_claude and not _DOES_NOT_BIND.search(model)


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
