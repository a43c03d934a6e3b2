"""Shows the plugins the text of documents and search results, and writes their changes back.

Such a block has several texts, for example a title, a source and some passages. The plugins get
them as one string, with a separator at which it can be taken apart again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamhooks.wires.codec import Json

_TYPES = ("document", "search_result")
_TEXT_KEYS = ("title", "source", "context", "content", "text")
_SEPARATOR = "\n\N{PARAGRAPH SEPARATOR}\n"


def has_documents(content: Any) -> bool:
    """Whether a list of blocks has a document or a search result with some text."""
    if not isinstance(content, list):
        return False
    return any(block.get("type") in _TYPES and _texts_in(block) for block in content)


def text_of_documents(blocks: list[Json]) -> str:
    return _SEPARATOR.join(_texts_in(blocks))


def with_text_of_documents(blocks: list[Json], text: str) -> list[Json] | None:
    """The inverse of `text_of_documents`, or `None` if the text no longer fits the blocks."""
    texts = text.split(_SEPARATOR)
    old_texts = _texts_in(blocks)
    if len(texts) != len(old_texts) or any(_SEPARATOR in old for old in old_texts):
        return None
    remaining = iter(texts)
    written: list[Json] = _map_texts(blocks, lambda _: next(remaining))
    return written


def _texts_in(value: Any) -> list[str]:
    texts: list[str] = []

    def keep(text: str) -> str:
        texts.append(text)
        return text

    _map_texts(value, keep)
    return texts


def _map_texts(value: Any, rewrite: Callable[[str], str]) -> Any:
    match value:
        case str():
            return rewrite(value)
        case list():
            return [_map_texts(item, rewrite) for item in value]
        case {"type": "text", "data": str(text)}:  # the source of a document of plain text
            return value | {"data": rewrite(text)}
        case dict():
            return value | {k: _map_texts(value[k], rewrite) for k in _TEXT_KEYS if k in value}
    return value
