"""Tells which hooks are handed the history of a request, which the relay builds only for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from streamhooks._util.marks import get_mark, set_mark

Hook = TypeVar("Hook", bound=Callable[..., Any])

_MARK = "streamhooks_own_calls_only"
# The last two get the run's result, which has the history.
_GIVEN_THE_HISTORY = ("stream_request", "tool_result", "stream_event", "stream_end")


def own_calls_only(tool_result: Hook) -> Hook:
    """Mark a `tool_result` hook that acts only on the results of calls that this run has seen.

    The proxy then need not show it the earlier results in a request. The mark is on the method, so
    a subclass that overrides it is shown them all again.
    """
    set_mark(tool_result, _MARK)
    return tool_result


def reads_history(hook: str, function: Callable[..., Any]) -> bool:
    """Any other hook can still ask for it, with `run.request`."""
    if hook == "tool_result" and get_mark(function, _MARK):
        return False
    return hook in _GIVEN_THE_HISTORY
