"""What the wires' decoders share: reading token counts, finish reasons and error messages."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from streamhooks.errors import ProviderError
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Json

# Where vendors put an error's message, or the object that holds it. The best comes first.
_MESSAGE_KEYS = ("error", "message", "Message", "detail", "msg", "code", "type")
_MAX_MESSAGE_DEPTH = 4


def token_count(usage: Any, *path: str) -> int | None:
    """Return the number at `path` in a vendor's usage object, or `None` if there is none."""
    value = usage
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return int(value) if type(value) in (int, float) else None


def sum_counts(*counts: int | None) -> int | None:
    """Add up the counts that are known. If none is known, neither is their sum."""
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def openai_usage(usage: Json | None, input_name: str, output_name: str) -> Usage:
    """Read the usage of OpenAI's two wires, which differ in what they call the counts.

    Our output count includes reasoning, as OpenAI's does. xAI's leaves it out, which shows in the
    total, or else in there being more reasoning than output.
    """
    read = token_count(usage, input_name)
    written = token_count(usage, output_name)
    reasoning = token_count(usage, f"{output_name}_details", "reasoning_tokens")
    if reasoning and written is not None:
        total = token_count(usage, "total_tokens")
        if total == (read or 0) + written + reasoning or (not total and reasoning > written):
            written += reasoning
    cached = token_count(usage, f"{input_name}_details", "cached_tokens")
    if cached is None:
        cached = token_count(usage, "prompt_cache_hit_tokens")  # DeepSeek's
    return Usage(read, written, cached, reasoning)


def finish_reason(vendor_reason: str | None, our_names: Mapping[str, str]) -> str | None:
    """Translate a vendor's finish reason. One that we have no name for is passed on as it is."""
    if not vendor_reason:
        return vendor_reason
    return our_names.get(vendor_reason, vendor_reason)


def error_message(data: Any) -> str | None:
    """Find the message in any of the shapes that vendors give an error."""
    for _ in range(_MAX_MESSAGE_DEPTH):
        if isinstance(data, list) and data:
            data = data[0]
        elif isinstance(data, dict):
            data = next((data[key] for key in _MESSAGE_KEYS if data.get(key)), None)
    return data if isinstance(data, str) and data else None


def reported_error(data: Any) -> ProviderError:
    """Make the exception for an error that is reported inside a response with status 200."""
    return ProviderError(error_message(data) or "the provider reported an error without a message")
