"""Shows the plugins the text of documents and search results, and writes their changes back.

Such a block has several texts, for example a title, a source and some passages. The plugins get
them as one string, with a separator at which it can be taken apart again.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamhooks.relay.nested_texts import SEPARATOR, texts_in, with_texts
from streamhooks.wires.codec import Json

_TYPES = ("document", "search_result")
_TEXT_KEYS = ("title", "source", "context", "content", "text")


def has_documents(content: Any) -> bool:
    """Whether a list of blocks has a document or a search result with some text."""
    if not isinstance(content, list):
        return False
    return any(block.get("type") in _TYPES and texts_in(block, _map_texts) for block in content)


def text_of_documents(blocks: list[Json]) -> str:
    return SEPARATOR.join(texts_in(blocks, _map_texts))


def with_text_of_documents(blocks: list[Json], text: str) -> list[Json] | None:
    """The inverse of `text_of_documents`, or `None` if the text no longer fits the blocks."""
    texts = text.split(SEPARATOR)
    old_texts = texts_in(blocks, _map_texts)
    if len(texts) != len(old_texts) or any(SEPARATOR in old for old in old_texts):
        return None
    written: list[Json] = with_texts(blocks, _map_texts, texts)
    return written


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
