"""A provider that plays a captured response body."""

from __future__ import annotations

import codecs
from collections.abc import AsyncIterator
from pathlib import Path

from streamhooks.errors import ConfigError, IncompleteStreamError, ProviderError
from streamhooks.events import Output
from streamhooks.providers.protocol import Provider
from streamhooks.types.request import Request
from streamhooks.wires import load_wire
from streamhooks.wires.framing import parse_object
from streamhooks.wires.response import ResponseReader

_PIECE_BYTES = 64 * 1024


def as_capture(data: bytes) -> bytes:
    """Undo what saving a body as text may have added: a byte order mark, or UTF-16."""
    data = data.removeprefix(codecs.BOM_UTF8)
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's > saves it
        return data.decode("utf-16", "replace").encode()
    return data


class CapturedResponse(Provider):
    """Answers every request with one saved response body, decoded as the given wire.

    A body that is one JSON object is a non-streaming response; any other is a stream.
    """

    def __init__(self, path: Path, body: bytes, wire: str) -> None:
        self.name = wire
        self._wire = load_wire(wire)
        self._body = body
        if not body.strip():
            raise ConfigError(f"{path} is empty")

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        body = self._body
        reader = ResponseReader(self._wire, streamed=not _is_one_object(body))
        pieces = (body[start : start + _PIECE_BYTES] for start in range(0, len(body), _PIECE_BYTES))
        try:
            for item in reader.all_objects(pieces):
                for output in reader.decode(item):
                    yield output
        except IncompleteStreamError:
            message = f"the file is cut short, or is no {self.name} reply"
            raise IncompleteStreamError(message) from None


def _is_one_object(body: bytes) -> bool:
    try:
        parse_object(body)
    except ProviderError:
        return False
    return True
