"""Finds the library's fast paths by their mark, to switch them off or to count their use."""

from __future__ import annotations

import inspect
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch

import streamhooks
from streamhooks._util.fast_paths import MARK

_NOT_IMPORTED = ("__main__", "local_model")  # which would run the command, or load torch


@cache
def all_fast_paths() -> dict[str, tuple[type, str]]:
    """By the name "Class.method"."""
    found: dict[str, tuple[type, str]] = {}
    for info in pkgutil.walk_packages(streamhooks.__path__, "streamhooks."):
        if not info.name.endswith(_NOT_IMPORTED):
            for _, cls in inspect.getmembers(import_module(info.name), inspect.isclass):
                methods = inspect.getmembers_static(cls, inspect.isfunction)
                marked = [name for name, m in methods if name in vars(cls) and hasattr(m, MARK)]
                found |= {f"{cls.__name__}.{name}": (cls, name) for name in marked}
    return found


@contextmanager
def switched_off(*names: str) -> Iterator[None]:
    """Make the named fast paths, or else all of them, decline every input."""
    with ExitStack() as patches:
        for name in names or all_fast_paths():
            patches.enter_context(patch.object(*all_fast_paths()[name], lambda *_: None))
        yield


@contextmanager
def counted() -> Iterator[Counter[str]]:
    """How often each fast path has accepted its input."""
    taken: Counter[str] = Counter()

    def counting(name: str, method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            answer = method(*arguments)
            taken[name] += answer is not None
            return answer

        return call

    with ExitStack() as patches:
        for name, (cls, method) in all_fast_paths().items():
            patches.enter_context(patch.object(cls, method, counting(name, vars(cls)[method])))
        yield taken
