"""Does long work on the event loop without keeping other tasks from it.

A thread would not do as well: it cannot be cancelled, and it competes with the loop for the GIL.
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Generator
from contextlib import closing
from functools import partial, wraps
from time import perf_counter
from types import MethodType
from typing import Any, ParamSpec, TypeVar

from anyio.lowlevel import checkpoint

from streamhooks._util.marks import get_mark, set_mark

P = ParamSpec("P")
T = TypeVar("T")

TURN_SECONDS = 0.002
# A delta passes through several tasks between two sockets. With one round of the loop after each
# of our turns, it would wait a turn for each of them.
_ROUNDS_A_PAUSE = 4
_MARK = "streamhooks_paced"


class Pacer:
    """Lets other tasks run every few milliseconds of one piece of work.

    The work is a generator with a bare `yield` wherever it may be paused or cancelled.
    """

    def __init__(self) -> None:
        self._turn_ends = perf_counter() + TURN_SECONDS

    async def run(self, work: Generator[None, None, T]) -> T:
        """Do the work, and return what it returns."""
        with closing(work):
            while True:
                try:
                    next(work)
                except StopIteration as end:
                    result: T = end.value
                    return result
                if perf_counter() >= self._turn_ends:
                    await self.pause()

    async def pause(self) -> None:
        """Let other tasks run, if our turn is over."""
        if perf_counter() >= self._turn_ends:
            for _ in range(_ROUNDS_A_PAUSE):
                await checkpoint()
            self._turn_ends = perf_counter() + TURN_SECONDS

    @staticmethod
    def hook(work: Callable[P, Generator[None, None, T]]) -> Callable[P, T]:
        """Make a plain `stream_request` of a generator function. Put it under `@hookimpl`.

        A run paces the work, and `hook_timeout` does not count it. Any other caller gets the
        result at once, as from an ordinary function.
        """

        @wraps(work)
        def at_once(*arguments: P.args, **keywords: P.kwargs) -> T:
            steps = work(*arguments, **keywords)
            while True:
                try:
                    next(steps)
                except StopIteration as end:
                    result: T = end.value
                    return result

        set_mark(at_once, _MARK, work)
        return at_once


def paced_form(hook: Callable[..., Any]) -> Callable[..., Awaitable[Any]] | None:
    """The async form of a hook that `Pacer.hook` has made."""
    work = get_mark(hook, _MARK)
    if work is None:
        return None
    if isinstance(hook, MethodType):
        work = partial(work, hook.__self__)
    return lambda *arguments: Pacer().run(work(*arguments))
