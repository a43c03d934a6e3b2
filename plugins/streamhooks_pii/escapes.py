"""Reads a text that is a JSON document as the model will: with its escapes decoded.

Most APIs take only text as a tool's result, so a record comes as `{"to": "J\\u00fcrgen\\n..."}`.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from streamhooks.policy import JsonStrings


class Reading(NamedTuple):
    """`offsets` has the raw offset of each character of `text`, and then that of its end."""

    text: str
    offsets: Sequence[int]


def as_written(raw: str) -> Reading:
    return Reading(raw, range(len(raw) + 1))


def with_json_decoded(raw: str) -> Reading:
    """Keys and punctuation stay, since they may say what a value is."""
    if "\\" not in raw or not _is_json(raw):
        return as_written(raw)
    reader = JsonStrings().reader()
    stretches = []
    offsets: list[int] = []
    position = 0
    for piece in [*reader.feed(raw), *reader.finish()]:
        stretches += [raw[position : piece.start], piece.text]
        offsets += range(position, piece.start)
        offsets += map(piece.raw_start, range(len(piece.text)))
        position = piece.end
    stretches.append(raw[position:])
    offsets += range(position, len(raw) + 1)
    return Reading("".join(stretches), offsets)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
