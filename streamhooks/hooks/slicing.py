"""Lets the loop hand a hook a long delta in slices, and run other tasks between them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from streamhooks._util.marks import get_mark, set_mark

Hook = TypeVar("Hook", bound=Callable[..., Any])

_MARK = "streamhooks_sliceable"


def sliceable(stream_delta: Hook) -> Hook:
    """Mark a `stream_delta` that finds the same however a text is cut.

    It then gets a long delta as several, so that judging megabytes does not stall other streams.
    The mark is on the method, so a subclass that overrides it gets whole deltas again.
    """
    set_mark(stream_delta, _MARK)
    return stream_delta


def is_sliceable(hook: Callable[..., Any]) -> bool:
    return get_mark(hook, _MARK) is True
