"""The ready policy for checks that need a whole sentence, line or passage."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from streamhooks._util.callbacks import call_without_blocking
from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError
from streamhooks.hooks.arguments import Channel, Delta, Passage
from streamhooks.hooks.verdicts import Abort, Flag, Hold, Replace, Verdict
from streamhooks.matching.scans import TextScan
from streamhooks.matching.view_scan import ViewScan
from streamhooks.policy.policy import Policy
from streamhooks.policy.units import Unit, UnitName, Units
from streamhooks.policy.views import CompactJson

_WHOLE = Units("passage")


class Judge(Policy):
    """Holds each sentence, line or passage until `check(text)` has given its verdict.

    `check` is sync or async, and returns `None`, `Abort`, `Flag`, a `Replace` whose offsets are
    into the text that it was given, or a list of those. Tool input is always checked whole, as
    compact JSON.
    """

    def __init__(
        self,
        check: Callable[[str], Any],
        *,
        every: UnitName = "sentence",
        on: Channel | Iterable[Channel] = ("text",),
        name: str | None = None,
    ) -> None:
        if not callable(check):
            raise ConfigError("check must be a function of the text")
        self._check = check
        self._units = Units(every)
        super().__init__(self._units, on=on, name=name)

    def _open_scan(self, first: Delta) -> TextScan[Unit]:
        """A check is costly, so a sentence across a seam is checked once, joined, and not twice."""
        if first.tool is None:
            return self._units.scan(first.before)
        return ViewScan(CompactJson().reader(), _WHOLE.scan)

    async def _answer(
        self, hits: Sequence[Unit], place: Delta | Passage, hold: Hold | None
    ) -> list[Verdict]:
        verdicts: list[Verdict | None] = []
        for unit in hits:
            answers = as_list(await call_without_blocking(partial(self._check, unit.text)))
            verdicts += [_placed(answer, unit, place.type) for answer in answers]
            if any(isinstance(answer, Abort) for answer in answers):
                break
        return [verdict for verdict in (*verdicts, hold) if verdict is not None]


def _placed(answer: object, unit: Unit, channel: Channel) -> Verdict | None:
    """The answer of a check, with offsets into the passage."""
    if answer is None:
        return None
    if not isinstance(answer, Abort | Flag | Replace):
        raise ConfigError(f"check returned {type(answer).__name__}, not Abort, Replace or Flag")
    if isinstance(answer, Replace):
        start, end = _in_passage(answer.span, unit)
        return replace(answer, start=start, end=end) if end else None  # else it is out already
    if answer.span is None or channel == "tool_input":  # where the check saw other offsets
        return replace(answer, span=(unit.start, unit.end))
    return replace(answer, span=_in_passage(answer.span, unit))


def _in_passage(span: tuple[int, int], unit: Unit) -> tuple[int, int]:
    start, end = span
    if not 0 <= start < end <= len(unit.text):
        raise ConfigError("check gave a span that is empty or outside its text")
    return max(unit.origin + start, 0), max(unit.origin + end, 0)
