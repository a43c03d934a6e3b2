"""The ready plugin for checks that need a whole sentence, line or passage."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from streamhooks._util.callbacks import call_without_blocking
from streamhooks._util.lists import as_list
from streamhooks._util.text_buffer import TextBuffer
from streamhooks.errors import ConfigError, require_known
from streamhooks.hooks.arguments import Channel, Delta, Passage
from streamhooks.hooks.specs import hookimpl
from streamhooks.hooks.verdicts import Abort, Flag, Hold, Replace, Verdict
from streamhooks.matching import Matcher
from streamhooks.policy.guard import checked_channels
from streamhooks.types.messages import compact_json

# Not after a digit alone on its line, which numbers a list's item.
_SENTENCE_END = (
    r"(?<!^\d)(?<!\n\d)[.!?\u2026][\"')\]*\u201d\u2019]{0,4}\s|[\n\u3002\uff01\uff1f\u0964]"
)
_ENDS = {"sentence": [_SENTENCE_END], "line": [r"\n"], "passage": []}


class Judge:
    """Holds each sentence, line or passage until `check(text)` has given its verdict.

    `check` is sync or async, and returns `None`, `Abort`, `Flag`, or a `Replace` whose offsets
    are into the text that it was given. Tool input is always checked whole, as compact JSON.
    """

    def __init__(
        self,
        check: Callable[[str], Any],
        *,
        every: Literal["sentence", "line", "passage"] = "sentence",
        on: Channel | Iterable[Channel] = ("text",),
        name: str | None = None,
    ) -> None:
        if not callable(check):
            raise ConfigError("check must be a function of the text")
        require_known("unit", every, _ENDS)
        self.name = name
        self._check = check
        self._ends = Matcher(_ENDS[every])
        self._channels = checked_channels(on)

    @hookimpl
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Any:
        if delta.type not in self._channels:
            return None
        if "units" not in state:
            state["units"] = _Units(self._ends, delta.before)
        units: _Units = state["units"]
        finished = [] if delta.tool else units.feed(delta.text)
        hold = Hold(max(units.start, 0))
        # Not `async def`, so that the deltas within a sentence cost no cancel scope.
        return self._judge(finished, hold) if finished else hold

    @hookimpl
    async def stream_passage_end(self, passage: Passage, state: dict[str, Any]) -> list[Verdict]:
        if "units" not in state:
            return []
        return await self._judge(
            [(0, _readable(passage.text))] if passage.tool else state["units"].finish()
        )

    async def _judge(self, units: list[tuple[int, str]], *then: Verdict) -> list[Verdict]:
        verdicts: list[Verdict] = []
        for start, text in units:
            if not text.strip():
                continue
            answers = as_list(await call_without_blocking(partial(self._check, text)))
            verdicts += filter(None, (_placed(answer, start, text) for answer in answers))
            if any(isinstance(answer, Abort) for answer in answers):
                break
        return [*verdicts, *then]


class _Units:
    """Cuts a passage into units, each with its offset.

    The first takes up a sentence that `before` left unfinished, so its offset may be below 0.
    """

    def __init__(self, ends: Matcher, before: str) -> None:
        done = max((end.end() for end in re.finditer(_SENTENCE_END, before + " ")), default=0)
        self._shift = len(before[done:])
        self._scan = ends.scan()
        self._text = TextBuffer()
        self.start = -self._shift
        self.feed(before[done:])

    def feed(self, text: str) -> list[tuple[int, str]]:
        self._text.append(text)
        return [self._take(match.end) for match in self._scan.feed(text)]

    def finish(self) -> list[tuple[int, str]]:
        ends = [*(match.end for match in self._scan.finish()), self._text.length]
        return [self._take(end) for end in ends]

    def _take(self, end: int) -> tuple[int, str]:
        start, self.start = self.start, end - self._shift
        return start, self._text.slice(start + self._shift, end)


def _placed(answer: object, start: int, text: str) -> Verdict | None:
    if answer is None or isinstance(answer, Abort | Flag):
        return answer
    if not isinstance(answer, Replace):
        raise ConfigError(f"check returned {type(answer).__name__}, not Abort, Replace or Flag")
    if not 0 <= answer.start < answer.end <= len(text):
        raise ConfigError("check replaced a span that is empty or outside its text")
    end = start + answer.end
    return replace(answer, start=max(start + answer.start, 0), end=end) if end > 0 else None


def _readable(tool_input: str) -> str:
    """Without the escapes that could hide a word from the check."""
    with suppress(ValueError, RecursionError):
        return compact_json(json.loads(tool_input or "{}"))
    return tool_input
