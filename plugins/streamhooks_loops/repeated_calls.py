"""Notices a tool call that is made over and over, and gets nowhere."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from streamhooks import Message, ToolCall, ToolResult

LONGEST_CYCLE = 8  # calls

# Codex adds these to a command's output, and they differ each time.
_RUN_DETAILS = re.compile(r'(?:Chunk ID|Wall time):? [\w. ]+|"duration_seconds": ?[\d.]+')


@dataclass(slots=True)
class _Call:
    digest: bytes
    result: str | None = None  # `None` until it has run


class CallHistory:
    """The latest calls of the model's current turn, and then those of one attempt."""

    def __init__(self, messages: Sequence[Message], limit: int) -> None:
        self._limit = limit
        self._calls: list[_Call] = []
        by_id: dict[str, _Call] = {}
        for message in _latest(messages, limit * LONGEST_CYCLE):
            for part in message.content:
                if isinstance(part, ToolCall):
                    by_id[part.id] = _Call(_digest(part.name, part.arguments))
                    self._calls.append(by_id[part.id])
                elif isinstance(part, ToolResult) and part.call_id in by_id:
                    by_id[part.call_id].result = _RUN_DETAILS.sub("", part.text)

    def add(self, tool: str, text: str) -> bool:
        """Whether this call goes round the same calls, with the same results, once too often."""
        try:
            arguments = json.loads(text or "{}")
        except (ValueError, RecursionError):
            arguments = text
        self._calls.append(_Call(_digest(tool, arguments)))
        return any(map(self._repeats_every, range(1, LONGEST_CYCLE + 1)))

    def _repeats_every(self, period: int) -> bool:
        length = (self._limit - 1) * period + 1
        calls = self._calls[-length:]
        return len(calls) == length and all(map(_is_same, calls, calls[period:]))


def _latest(messages: Sequence[Message], count: int) -> Sequence[Message]:
    """The messages with the last `count` calls, but none from before the model's last answer."""
    for index in reversed(range(len(messages))):
        message = messages[index]
        calls = sum(isinstance(part, ToolCall) for part in message.content)
        # Agents add user messages of their own after a result, so only one after an answer counts.
        is_answered = index + 1 < len(messages) and messages[index + 1].role == "user"
        if count <= 0 or (message.role == "assistant" and not calls and is_answered):
            return messages[index + 1 :]
        count -= calls
    return messages


def _digest(tool: str, arguments: Any) -> bytes:
    return sha256(json.dumps([tool, arguments], sort_keys=True, default=str).encode()).digest()


def _is_same(earlier: _Call, later: _Call) -> bool:
    return earlier.digest == later.digest and later.result in (None, earlier.result)
