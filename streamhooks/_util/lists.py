"""Reads the settings that take one value or several."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import BaseModel


def as_list(value: Any) -> list[Any]:
    """One value or several, as a list. `None` is no value."""
    if value is None:
        return []
    if isinstance(value, str | BaseModel | Mapping) or not isinstance(value, Iterable):
        return [value]
    return list(value)
