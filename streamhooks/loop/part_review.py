"""Screens one part of a request, or repeats what the same plugins made of the same text before."""

from __future__ import annotations

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from streamhooks.gate.dispatcher import DeltaDispatcher
from streamhooks.gate.passage import PassageState
from streamhooks.hooks.arguments import NO_BLOCK, AttemptContext, Screened
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.screening_cache import Outcome
from streamhooks.hooks.verdicts import Abort
from streamhooks.loop.calls import without_duplicates
from streamhooks.loop.tool_hooks import stand_in_for, withheld
from streamhooks.types.messages import TextPart, ToolResult, with_text
from streamhooks.types.result import Finding

_NOTHING_LEFT = "[redacted]"  # providers refuse a message without text


class Incoming(NamedTuple):
    """A part that goes in. `before` is the text of the parts that a model reads as one with it."""

    part: TextPart | ToolResult
    place: Screened
    before: str = ""
    tool: str | None = None


class RememberedReviews:
    """For the history of one run, in the places whose screeners all have `cache_screening`."""

    def __init__(self, caller: HookCaller) -> None:
        self._caller = caller
        self._cache = caller.plugins.screened
        self._screeners = {
            place: caller.plugins.screeners_key(place) for place in caller.plugins.screeners
        }

    def key(self, incoming: Incoming) -> bytes | None:
        """A digest of all that the outcome depends on, or `None` if that is not known."""
        part, place, before, tool = incoming
        screeners = self._screeners[place]
        if screeners is None:
            return None
        is_data = isinstance(part, ToolResult) and not isinstance(part.output, str)
        return self._cache.key(
            screeners, repr((place, part.type, is_data, tool)), before, part.text
        )

    def repeat(self, key: bytes | None, incoming: Incoming) -> TextPart | ToolResult | None:
        """If the outcome is remembered, record its findings and return the part to send."""
        outcome = None if key is None else self._cache.get(key)
        if outcome is None:
            return None
        self._caller.findings += map(_unshared, outcome.findings)
        return _after(outcome, incoming.part)


class PartReview:
    """With a `key`, the outcome is remembered under it."""

    def __init__(self, caller: HookCaller, incoming: Incoming, key: bytes | None = None) -> None:
        part = self.part = incoming.part
        self.place = incoming.place
        self._key = key
        self._caller = caller.for_part(incoming.tool)
        self._dispatcher = DeltaDispatcher(self._caller)
        self.aborts = self._dispatcher.aborts
        self._text = part.text
        is_json = isinstance(part, ToolResult) and _is_json(part)
        context = AttemptContext(caller.run.request, is_json)
        self._passage = PassageState(self.place, incoming.before, None, context)

    @property
    def open(self) -> int:
        return 0 if self.aborts else self._dispatcher.checks.open

    async def begin(self) -> None:
        self._passage.buffer.append(self._text)
        if waiting := self._dispatcher.delta(self._passage, self._text, NO_BLOCK):
            await waiting
        if not self.aborts:
            await self._dispatcher.passage_end(self._passage)
        if self._key is not None and self._may_be_remembered():
            outcome = self._outcome(tuple(map(_unshared, self._caller.findings_of_part)))
            self._caller.plugins.screened.put(self._key, outcome, outcome.size)

    async def outcome(self) -> TextPart | ToolResult:
        """The part as it may be sent. Input that has `aborts` may not be sent at all."""
        while self.open:
            if not self._dispatcher.carry_out_answer():
                await self._dispatcher.checks.changed.wait()
        if self.aborts:
            await self.cancel()
        return _after(self._outcome(), self.part)

    async def cancel(self) -> None:
        await self._dispatcher.checks.aclose()

    def _may_be_remembered(self) -> bool:
        """Blocked input ends the run, which is no outcome of the part alone."""
        if self._dispatcher.checks.has_started_any or self._caller.has_spared_a_failure:
            return False
        return not (self.aborts and self.place == "input")

    def _outcome(self, findings: tuple[Finding, ...] = ()) -> Outcome:
        if self.aborts:
            abort, _ = self.aborts[0]
            # Not the abort itself, whose `avoid` may quote the text.
            return Outcome(findings, (), Abort(abort.reason, correction=abort.correction))
        edits = tuple((edit.start, edit.end, edit.text) for edit in self._passage.edits)
        return Outcome(findings, edits, None)


def _after(outcome: Outcome, part: TextPart | ToolResult) -> TextPart | ToolResult:
    if outcome.abort is not None:
        if isinstance(part, ToolResult):
            return withheld(part, outcome.abort)
        return with_text(part, stand_in_for(outcome.abort))
    if not outcome.edits:
        return part
    text = _edited(part.text, outcome)
    if isinstance(part, TextPart):
        return with_text(part, text if text.strip() else _NOTHING_LEFT)
    output = text
    if not isinstance(part.output, str):
        # It stays text if an edit has broken the JSON, or has made two keys the same.
        with suppress(ValueError):
            output = json.loads(text, object_pairs_hook=without_duplicates)
    return part.model_copy(update={"output": output})


def _edited(text: str, outcome: Outcome) -> str:
    pieces = []
    position = 0
    for start, end, replacement in outcome.edits:
        pieces += [text[position:start], replacement]
        position = end
    return "".join([*pieces, text[position:]])


def _unshared(finding: Finding) -> Finding:
    """Whoever gets a finding can change its `data`."""
    return finding if finding.data is None else replace(finding, data=deepcopy(finding.data))


def _is_json(result: ToolResult) -> bool:
    """Most APIs take only text as a result, so JSON often comes as a string."""
    if not isinstance(result.output, str):
        return True
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(result.output), dict | list | str)
    return False
