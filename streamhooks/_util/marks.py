"""Marks that say something about one function, and not about another that wraps it."""

from __future__ import annotations

from collections.abc import Callable
from types import MethodType
from typing import Any


def set_mark(function: Callable[..., Any], name: str, value: object = True) -> None:
    setattr(function, name, (function, value))


def get_mark(hook: Callable[..., Any], name: str) -> Any:
    """The value of the mark on a function or a method, or `None` if it has none."""
    function = hook.__func__ if isinstance(hook, MethodType) else hook
    mark = getattr(function, name, None)
    # `functools.wraps` copies a mark to the wrapper, of which it need not be true.
    if isinstance(mark, tuple) and mark[0] is function:
        return mark[1]
    return None
