"""The ready policy for checks that need a whole sentence, line or passage."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError
from streamhooks.hooks.arguments import Delta, Passage, Place
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Abort, Flag, Pending, Replace, Verdict
from streamhooks.matching.excerpts import Excerpt
from streamhooks.matching.scans import TextScan
from streamhooks.policy.model_scanner import ModelScanner
from streamhooks.policy.passages import scan_units
from streamhooks.policy.policy import Policy
from streamhooks.policy.units import UnitName, Units
from streamhooks.policy.views import CompactJson, JsonUnescaped

_WHOLE = Units("passage")
_NOTHING = Excerpt("", lambda: "", starts=[0], ends=[0])


class Judge(Policy):
    """Holds each sentence, line or passage until `check(text)` has given its verdict.

    Checks run beside the stream, several at a time. `check` is sync or async, and returns `None`,
    `Abort`, `Flag`, a `Replace` whose offsets are into the text that it was given, or a list of
    those. If it has a parameter `before` or `request` without a default, it is given the preceding
    text or the request. Tool input is always checked whole, as compact JSON.
    """

    def __init__(
        self,
        check: Callable[..., Any],
        *,
        every: UnitName = "sentence",
        on: Place | Iterable[Place] = ("text",),
        name: str | None = None,
    ) -> None:
        if not callable(check):
            raise ConfigError("check must be a function of the text")
        self._sentences = ModelScanner(check, every=every)
        self._is_whole = every == "passage"
        super().__init__(self._sentences, on=on, name=name)

    @hookimpl
    async def stream_passage_end(self, passage: Passage, state: dict[str, Any]) -> Any:
        """It is async because plugins that have a judge inside await it."""
        is_empty_reply = passage.type == "text" and not (passage.text or passage.before)
        if is_empty_reply and self._is_whole and "text" in self._places:  # it may require something
            return [Pending(0, partial(self._check, _NOTHING, passage))]
        return super().stream_passage_end(passage, state)

    def _open_scan(self, first: Delta) -> TextScan[Excerpt]:
        if first.tool is not None:
            return scan_units(_WHOLE, first, [CompactJson()])
        if self._is_whole:  # as it is written, so that a check can parse it
            return _WHOLE.scan(first.before)
        # A key or a number may be what a check looks for, so JSON is not taken apart.
        return scan_units(self._sentences.units, first, [JsonUnescaped()] if first.is_json else [])

    async def _check(self, unit: Excerpt, place: Delta | Passage) -> list[Verdict]:
        answers = as_list(await self._sentences.ask(unit, place.request))
        verdicts = [_placed(answer, unit, place.type) for answer in answers]
        return [
            replace(each, is_plain_text=True)
            if type(each) is Replace and not self._is_whole
            else each
            for each in filter(None, verdicts)
        ]


def _placed(answer: object, unit: Excerpt, channel: Place) -> Verdict | None:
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


def _in_passage(span: tuple[int, int], unit: Excerpt) -> tuple[int, int]:
    start, end = span
    if not 0 <= start < end <= len(unit.text):
        raise ConfigError("check gave a span that is empty or outside its text")
    return unit.place(start, end)
