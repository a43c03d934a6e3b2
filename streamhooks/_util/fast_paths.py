"""The one seam between tuning and logic.

Some work is done for every delta, and nearly always on the same usual input. A *fast path* is a
method that handles only that input. Three things are true of each:

- It either does exactly what the plain path would, or returns `None` having changed nothing.
- Its caller then takes the plain path, which can handle any input, the usual one too.
- It is marked with `@fast_path`. `tests/test_fast_paths.py` finds it by that mark, proves that it
  is taken, and compares the results with it switched off.

So a reader may skip every fast path, and miss nothing of what the code does.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

Method = TypeVar("Method", bound=Callable[..., Any])
Class = TypeVar("Class", bound=type)

MARK = "is_fast_path"


def fast_path(method: Method) -> Method:
    """Mark a method as a fast path. The method itself is returned, so the mark costs nothing."""
    setattr(method, MARK, True)
    return method


def fast_init(cls: Class) -> Class:
    """Give a frozen dataclass of `index` and `text`, or of `start`, a quicker `__init__`.

    The generated one calls `object.__setattr__` for each field, which shows in a class that is
    made for every delta. This one writes to the slots. The generated one is its `__wrapped__`.
    """
    slots = {field.name: getattr(cls, field.name) for field in dataclasses.fields(cls)}
    initialise = _INITIALISERS[tuple(slots)](*(slot.__set__ for slot in slots.values()))
    cls.__init__ = wraps(cls.__init__)(initialise)  # type: ignore[misc]
    return cls


_SetSlot = Callable[[object, object], None]


def _of_index_and_text(set_index: _SetSlot, set_text: _SetSlot) -> Callable[..., None]:
    def initialise(self: object, index: int, text: str) -> None:
        set_index(self, index)
        set_text(self, text)

    return initialise


def _of_start(set_start: _SetSlot) -> Callable[..., None]:
    def initialise(self: object, start: int) -> None:
        set_start(self, start)

    return initialise


_INITIALISERS: dict[tuple[str, ...], Callable[..., Callable[..., None]]] = {
    ("index", "text"): _of_index_and_text,
    ("start",): _of_start,
}
