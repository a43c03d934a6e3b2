"""The texts of a message that are masked: those of `map_text`, but for signed reasoning.

The provider wrote that itself, so masking it hides nothing, and would void the signature.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from streamhooks import Message


def texts_of(message: Message) -> list[str]:
    """It copies nothing, which makes it several times as quick as `with_texts`."""
    texts: list[str] = []
    for part in message.content:
        if part.type == "text" or (part.type == "reasoning" and not part.signature):
            texts.append(part.text)
        elif part.type == "tool_call":
            _add_strings(part.arguments, texts)
        elif part.type == "tool_result" and not part.provider_executed:
            _add_strings(part.output, texts)
    return texts


def with_texts(message: Message, rewrite: Callable[[str], str]) -> Message:
    mapped = message.map_text(rewrite)
    signed = {
        number: part
        for number, part in enumerate(message.content)
        if part.type == "reasoning" and part.signature
    }
    if not signed:
        return mapped
    parts = tuple(signed.get(*each) for each in enumerate(mapped.content))
    return message.model_copy(update={"content": parts})


def _add_strings(value: Any, texts: list[str]) -> None:
    if isinstance(value, str):
        texts.append(value)
    elif isinstance(value, dict):
        for item in value.values():
            _add_strings(item, texts)
    elif isinstance(value, list | tuple):
        for item in value:
            _add_strings(item, texts)
