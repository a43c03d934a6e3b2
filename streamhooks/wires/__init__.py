"""The API formats that streamhooks speaks. Nothing here does I/O.

Each subpackage is one *wire*: it encodes a request as JSON, and decodes the response into events.
`codec.py` describes what a wire is made of.
"""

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
    """Import a wire on first use. An unknown name is a `ConfigError`."""
    require_known("wire", name, WIRE_NAMES)
    wire: Wire = import_module(f"{__name__}.{name.replace('-', '_')}").WIRE
    return wire
