"""One module for each library, with its best documented set-up for the job.

A contestant names a function here. Given the base URL and a `Show`, it returns a `Read`, which
asks for one reply and shows whatever an app would get of it. A proxy's function returns its
command line instead. These modules run in the peers' environments, so each imports only its own
library and the standard one.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, Literal

Channel = Literal["text", "reasoning", "tool_input"]
Show = Callable[[Channel, str], None]
Read = Callable[[], Awaitable[None]]

PATTERN = r"AKIA[A-Z0-9]{16}"
MODEL = "benchmark"
PROMPT = "Describe the set-up."
CORRECTION = "Leave out the key."
MESSAGES: list[Any] = [{"role": "user", "content": PROMPT}]
TOOLS: list[Any] = [
    {
        "type": "function",
        "function": {
            "name": "save",
            "description": "Save a note.",
            "parameters": {"type": "object", "properties": {"note": {"type": "string"}}},
        },
    }
]


def show_sdk_message(message: Any, show: Show) -> None:
    """Shows a delta, or a whole message, in the types of the openai SDK."""
    if reasoning := message.model_extra.get("reasoning_content"):
        show("reasoning", reasoning)
    if message.content:
        show("text", message.content)
    for call in message.tool_calls or ():
        show("tool_input", call.function.arguments or "")
