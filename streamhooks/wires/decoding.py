"""What the wires' decoders share: token counts, finish reasons, errors and unfamiliar blocks."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from streamhooks.errors import ProviderError
from streamhooks.events import ToolInputEnd
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Json

# Where vendors put an error's message, or the object that holds it. The best comes first.
_MESSAGE_KEYS = ("error", "message", "Message", "detail", "msg", "code", "type")
_MAX_MESSAGE_DEPTH = 4
_PROSE_KEYS = ("content", "text", "summary")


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


def prose_keys(block_type: str) -> tuple[str, ...]:
    """Return where a block that only its provider understands may hold the model's writing."""
    if block_type.endswith(("_result", "_output")):  # a tool wrote it
        return ()
    return (*_PROSE_KEYS, block_type)


def calls_to_check(index: int, block: Json) -> list[ToolInputEnd]:
    """Show the hooks the model's writing in such a block, for example a compaction's summary.

    The block must go back unchanged and is no part of the reply's text. That is true of a call
    that the provider ran too, so its writing becomes the input of one, named for the block's type.
    The call has no provider data, and so is never sent anywhere. Emit it *before* the block, which
    then waits in the gate until the call has passed.
    """
    prose = {key: block[key] for key in prose_keys(block["type"]) if block.get(key)}
    if not prose:
        return []
    return [ToolInputEnd(index, "", block["type"], prose, provider_executed=True)]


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
