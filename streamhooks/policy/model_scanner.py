"""The scanner for a model, or for anything else that needs whole sentences and takes time."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from streamhooks._util.callbacks import call_without_blocking
from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError
from streamhooks.matching.excerpts import Excerpt
from streamhooks.policy.scanner import Hit, checked_hit
from streamhooks.policy.units import UnitName, Units
from streamhooks.types.request import Request

_CONTEXT = ("before", "request")
_TURN_SECONDS = 0.05  # after which a thread stops waiting for the one ahead of it to begin


class ModelScanner:
    """Gives each sentence, line or passage to `find(text)`, beside the stream. It is for `Policy`.

    `find` is sync or async, and returns `Hit`s whose offsets are into the text that it was given.
    It also gets `before` and `request` if it has such parameters without a default. One with a
    default may be a closure's, as in `lambda text, request=request: ...`, and is left alone.
    """

    def __init__(self, find: Callable[..., Any], *, every: UnitName = "sentence") -> None:
        if not callable(find):
            raise ConfigError("find must be a function of the text")
        self._function = find
        self._wanted = [each for each in _required_after_the_text(find) if each in _CONTEXT]
        self._last_begun: threading.Event | None = None
        self.units = Units(every)

    async def hits_in(self, unit: Excerpt, request: Request) -> list[Hit]:
        """With offsets into the passage."""
        hits = []
        for answer in as_list(await self.ask(unit, request)):
            hit = checked_hit(answer, len(unit.text))
            start, end = unit.place(hit.start, hit.end)
            hits.append(replace(hit, start=start, end=end))
        return hits

    async def ask(self, unit: Excerpt, request: Request) -> Any:
        offered = {"before": unit.before(), "request": request}
        call = partial(self._function, unit.text, **{name: offered[name] for name in self._wanted})
        if inspect.iscoroutinefunction(call):
            return await call()
        return await self._in_thread(call)

    async def _in_thread(self, call: Callable[[], Any]) -> Any:
        """Calls overlap, but they begin in the order of the text."""
        previous, begun = self._last_begun, threading.Event()
        self._last_begun = begun

        def in_turn() -> Any:
            if previous is not None:
                previous.wait(_TURN_SECONDS)
            begun.set()
            return call()

        try:
            return await call_without_blocking(in_turn)
        finally:
            begun.set()


def _required_after_the_text(function: Callable[..., Any]) -> list[str]:
    with suppress(ValueError, TypeError):  # some built-in functions have no signature
        return [
            parameter.name
            for parameter in list(inspect.signature(function).parameters.values())[1:]
            if parameter.default is parameter.empty
            and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        ]
    return []
