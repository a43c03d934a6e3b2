"""Tells whether a request asks for structured output, in the terms of any vendor."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from streamhooks.types.reply_format import (
    GRAMMAR_FIELDS,
    JSON_FIELDS,
    MIME_TYPE_FIELDS,
    field_at,
    may_name_format,
)

_FORMAT_FIELDS = (*JSON_FIELDS, *MIME_TYPE_FIELDS, *GRAMMAR_FIELDS)


def asks_for_json(body: Mapping[str, Any]) -> bool:
    """Whether the reply must be one JSON value, or fit some other grammar, from its very start."""
    if not may_name_format(body):
        return False
    return any(_is_structured(field_at(body, path)) for path in _FORMAT_FIELDS)


def _is_structured(form: object) -> bool:
    if isinstance(form, Mapping) and form.get("type") == "text":
        form = form.get("schema") or form.get("mime_type")
    return bool(form) and form != "text/plain"
