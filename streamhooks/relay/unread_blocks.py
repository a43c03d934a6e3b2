"""Shows the plugins the text in a block that we have no part for, and writes their changes back.

That is a file of text in base64, or a block of an unknown type that has a `text` somewhere.
"""

from __future__ import annotations

import base64
from collections.abc import Callable
from typing import Any

from streamhooks.relay.nested_texts import SEPARATOR, texts_in, with_texts
from streamhooks.wires.codec import Json

_NEVER_TEXT = ("image/", "audio/", "video/", "application/pdf")


def text_in(block: Json) -> str:
    return SEPARATOR.join(texts_in(block, _map_texts))


def with_text_in(block: Json, text: str) -> Json | None:
    """The inverse of `text_in`, or `None` if the text no longer fits the block."""
    count = len(texts_in(block, _map_texts))
    texts = [text] if count == 1 else text.split(SEPARATOR)
    if len(texts) != count:
        return None
    written: Json = with_texts(block, _map_texts, texts)
    return written


def _map_texts(value: Any, rewrite: Callable[[str], str]) -> Any:
    match value:
        case list():
            return [_map_texts(item, rewrite) for item in value]
        case {"text": str(text)}:
            return value | {"text": rewrite(text)}
        case {"mimeType": str(kind), "data": str(data)}:  # Gemini's
            return value | {"data": _map_file(kind, data, rewrite)}
        case {"file_data": str(url)}:  # OpenAI's: a data URL, or base64 alone
            head, comma, data = url.rpartition(",")
            written = _map_file(head.removeprefix("data:"), data, rewrite)
            return value | {"file_data": head + comma + written}
        case dict():
            return {key: _map_texts(item, rewrite) for key, item in value.items()}
    return value


def _map_file(kind: str, data: str, rewrite: Callable[[str], str]) -> str:
    """A file such as `.env` has no type of its own, so one that is valid UTF-8 counts as text."""
    if kind.startswith(_NEVER_TEXT):
        return data
    errors = "replace" if kind.startswith(("text/", "application/json")) else "strict"
    try:
        # Google takes both alphabets of base64, with or without padding.
        text = base64.urlsafe_b64decode(data + "==").decode(errors=errors)
    except ValueError:
        return data
    new = text if text.startswith("%PDF-") else rewrite(text)
    return data if new == text else base64.b64encode(new.encode(errors="replace")).decode()
