"""Aborts an attempt on time, though the model may have gone silent."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import anyio

from streamhooks.events import Output
from streamhooks.gate.dispatcher import DeltaDispatcher
from streamhooks.hooks.plugin_set import Impl
from streamhooks.hooks.verdicts import Abort, Deadline

Pull: TypeAlias = Callable[[], Awaitable[Output]]


class TimeIsUp(Exception):
    """A deadline has passed, and its abort is on record."""


class Deadlines:
    def __init__(self, dispatcher: DeltaDispatcher) -> None:
        self._dispatcher = dispatcher
        self._waiting: list[tuple[float, Impl, Abort]] = []  # the earliest first

    def add(self, impl: Impl, deadline: Deadline) -> None:
        self._waiting.append((anyio.current_time() + deadline.seconds, impl, deadline.abort))
        self._waiting.sort(key=itemgetter(0))

    @property
    def may_abort(self) -> bool:
        return any(not impl.shadow for _, impl, _ in self._waiting)

    def enforced_on(self, pull: Pull) -> Pull:
        """A cancel scope for each read is not free, so without a deadline there is none."""
        return partial(self._pull_in_time, pull) if self._waiting else pull

    async def _pull_in_time(self, pull: Pull) -> Output:
        self._expire(anyio.current_time())
        when = next((when for when, impl, _ in self._waiting if not impl.shadow), None)
        if when is None:
            return await pull()
        with anyio.CancelScope(deadline=when):
            return await pull()
        self._expire(when)
        raise AssertionError("a deadline that is enforced aborts")

    def _expire(self, now: float) -> None:
        while self._waiting and self._waiting[0][0] <= now:
            _, impl, abort = self._waiting.pop(0)
            self._dispatcher.abort(impl, abort, "request")
        if self._dispatcher.aborts:
            raise TimeIsUp
