"""Takes the texts out of a nested block, and puts others in their places."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

#: Joins a block's texts into the one string that the plugins see.
SEPARATOR = "\n\N{PARAGRAPH SEPARATOR}\n"

#: Returns a copy of a value with a function applied to each of its texts, always in one order.
MapTexts: TypeAlias = Callable[[Any, Callable[[str], str]], Any]


def texts_in(value: Any, map_texts: MapTexts) -> list[str]:
    texts: list[str] = []

    def keep(text: str) -> str:
        texts.append(text)
        return text

    map_texts(value, keep)
    return texts


def with_texts(value: Any, map_texts: MapTexts, texts: list[str]) -> Any:
    """The inverse of `texts_in`, for as many texts as that gave."""
    remaining = iter(texts)
    return map_texts(value, lambda _: next(remaining))
