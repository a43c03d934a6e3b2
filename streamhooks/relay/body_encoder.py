"""Encodes a changed request for the upstream."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from pydantic_core import PydanticSerializationError, to_json

from streamhooks import limits
from streamhooks._util.fast_paths import fast_path
from streamhooks.wires.codec import Json

_ITEMS_AT_ONCE = 32
_SCALARS = frozenset([str, int, bool, type(None)])


def encoded(body: Json) -> bytes:
    """Compact JSON in UTF-8. Raises `TypeError` or `ValueError` for what JSON cannot hold."""
    return b"".join(_BodyEncoder().pieces(body))


class _BodyEncoder:
    def pieces(self, body: Json) -> Iterator[bytes]:
        """A long list comes in several, since no other thread runs while one is made."""
        yield b"{"
        for number, (key, value) in enumerate(body.items()):
            if number:
                yield b","
            if not isinstance(value, list):
                yield self._encode({key: value})[1:-1]
                continue
            yield self._encode({key: []})[1:-2]
            for start in range(0, len(value), _ITEMS_AT_ONCE):
                if start:
                    yield b","
                yield self._encode(value[start : start + _ITEMS_AT_ONCE])[1:-1]
            yield b"]"
        yield b"}"

    def _encode(self, value: Json | list[Any]) -> bytes:
        if usual := self._encode_usual(value):
            return usual
        text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
        return text.encode(errors="backslashreplace")  # half a character gets JSON's own escape

    @fast_path
    def _encode_usual(self, value: Json | list[Any]) -> bytes | None:
        """pydantic is much quicker on long texts, but would also write what is not JSON."""
        if not _is_plain(value, limits.JSON_DEPTH):
            return None
        try:
            return to_json(value)
        except PydanticSerializationError:  # half a character
            return None


def _is_plain(value: Any, depth: int) -> bool:
    """Whether it is a list or an object of JSON's own types, without floats."""
    if type(value) is dict and all(type(key) is str for key in value):
        value = value.values()
    elif type(value) is not list:
        return False
    for item in value:
        if type(item) not in _SCALARS and not (depth and _is_plain(item, depth - 1)):
            return False
    return True
