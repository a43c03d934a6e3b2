"""Turns the checked text of tool calls into calls."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from streamhooks import limits
from streamhooks.errors import LimitError
from streamhooks.events import ToolInputEnd
from streamhooks.gate.block import Block
from streamhooks.types.messages import ToolCall
from streamhooks.types.report import NATURAL_ENDS

_TOO_DEEP = f"tool input is nested more than {limits.JSON_DEPTH} deep"


@dataclass(frozen=True, slots=True)
class FinishedCall:
    """With a `problem`, the arguments could not be read and are empty."""

    end: ToolInputEnd
    problem: str | None = None

    def announcement(self) -> ToolInputEnd:
        """A copy for others to see, so that what they do to it never reaches the handler."""
        return replace(self.end, arguments=deepcopy(self.end.arguments))

    @property
    def call(self) -> ToolCall:
        end = self.announcement()
        return ToolCall(
            id=end.id, name=end.name, arguments=end.arguments, provider_data=end.provider_data
        )


def finished_calls(blocks: list[Block], finish_reason: str | None) -> Iterator[FinishedCall]:
    """The calls in start order, without those that the end of the reply cut. None is repaired."""
    for block in blocks:
        if block.tool is None:
            continue
        text = block.arguments
        arguments, problem = _parse(text)
        if finish_reason not in NATURAL_ENDS and (problem or (not text and block is blocks[-1])):
            continue
        tool = block.tool
        data = block.end.provider_data if block.end else None
        end = ToolInputEnd(block.index, tool.id, tool.name, arguments, tool.provider_executed, data)
        yield FinishedCall(end, problem)


def _parse(text: str) -> tuple[dict[str, Any], str | None]:
    try:
        value = json.loads(
            text.strip(" \t\r\n") or "{}",  # JSON's white space only: plugins read it as JSON too
            object_pairs_hook=without_duplicates,
            parse_constant=_finite,
            parse_float=_finite,
        )
    except ValueError as error:
        return {}, f"the arguments are not valid JSON: {error}"
    except RecursionError:
        raise LimitError(_TOO_DEEP) from None
    if value is None:  # Groq's way to say that there are no arguments
        return {}, None
    if not isinstance(value, dict):
        return {}, "the arguments are not a JSON object"
    if _depth_exceeds(value, limits.JSON_DEPTH):
        raise LimitError(_TOO_DEEP)
    return value, None


def _depth_exceeds(value: Any, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    items = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_depth_exceeds(item, depth - 1) for item in items)


def without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Parsers differ on which duplicate wins, so a policy could read one and the tool the other.
    value = dict(pairs)
    if len(value) != len(pairs):
        raise ValueError("a key appears twice")
    return value


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError("a number is not finite")
    return value
