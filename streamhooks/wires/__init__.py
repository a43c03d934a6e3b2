"""Wire formats: requests to JSON, and bytes to events. Nothing here does I/O."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from streamhooks.errors import require_known

if TYPE_CHECKING:
    from streamhooks.wires.codec import Wire

WIRE_NAMES = (
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "gemini-interactions",
    "ollama",
    "cohere",
    "bedrock",
)


def load_wire(name: str) -> Wire:
    require_known("wire", name, WIRE_NAMES)
    wire: Wire = import_module(f"{__name__}.{name.replace('-', '_')}").WIRE
    return wire
