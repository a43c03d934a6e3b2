"""Shows what goes in to the plugins that screen it: the user's messages, and tools' results.

Each text is a passage of one delta, and meets the same dispatcher as the model's output does. So
whatever a policy can do to a reply, slow checks and shadow included, it can do here.
"""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from streamhooks import limits
from streamhooks.gate.dispatcher import DeltaDispatcher
from streamhooks.gate.passage import BEFORE_LENGTH, PassageState
from streamhooks.hooks.arguments import NO_BLOCK, AttemptContext, Screened
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.verdicts import Abort
from streamhooks.loop.calls import without_duplicates
from streamhooks.loop.tool_hooks import stand_in_for, tool_of, with_tool_names, withheld
from streamhooks.types.messages import Message, Part, TextPart, ToolResult, with_text
from streamhooks.types.request import Request
from streamhooks.types.result import Finding

_Position: TypeAlias = tuple[int, int]  # of a message in the request, and of a part in that

# By role. The relay shows a kind of result that it does not know as text in a tool's message.
_PLACE_OF_TEXT: dict[str, Screened] = {"user": "input", "tool": "tool_result"}
_NOTHING_LEFT = "[redacted]"  # providers refuse a message without text


class _Incoming(NamedTuple):
    """A part that goes in. `before` is the text of the parts that a model reads as one with it."""

    part: TextPart | ToolResult
    place: Screened
    before: str = ""
    tool: str | None = None


class Screening:
    """Screens the history that a run is given, once. Later steps reuse the outcome."""

    def __init__(self, caller: HookCaller) -> None:
        self._caller = caller
        self._is_due = bool(caller.plugins.screeners)
        self._changes: dict[int, dict[int, Part]] = {}  # by message, and then by part
        #: If there are any, the user's input is blocked and nothing may be sent.
        self.aborts: list[tuple[Abort, Finding]] = []

    async def applied_to(self, request: Request) -> Request:
        if self._is_due:
            self._is_due = False
            await self._screen(request)
        if not self._changes:
            return request
        messages = list(request.messages)
        for number, changes in self._changes.items():
            parts = tuple(changes.get(*each) for each in enumerate(messages[number].content))
            messages[number] = messages[number].model_copy(update={"content": parts})
        return request.model_copy(update={"messages": tuple(messages)})

    async def _screen(self, request: Request) -> None:
        """The slow checks of several texts overlap, up to the usual bound."""
        caller = self._caller
        callers = {place: caller.only(names) for place, names in caller.plugins.screeners.items()}
        waiting: dict[_Position, _PartUnderReview] = {}
        try:
            for position, incoming in _parts_that_go_in(request.messages):
                if incoming.place not in callers:
                    continue
                review = _PartUnderReview(callers[incoming.place], incoming)
                waiting[position] = review
                await review.begin()
                if not review.open:
                    await self._settle(position, waiting)
                while sum(each.open for each in waiting.values()) >= limits.CHECKS_IN_FLIGHT:
                    await self._settle(next(iter(waiting)), waiting)
                if self.aborts:
                    return
            while waiting and not self.aborts:
                await self._settle(next(iter(waiting)), waiting)
        finally:
            for review in waiting.values():
                await review.cancel()

    async def _settle(
        self, position: _Position, waiting: dict[_Position, _PartUnderReview]
    ) -> None:
        review = waiting[position]
        part = await review.outcome()
        del waiting[position]
        if review.place == "input":
            self.aborts += review.aborts
        if part is not review.part:
            number, index = position
            self._changes.setdefault(number, {})[index] = part


async def screen_result(caller: HookCaller, result: ToolResult) -> ToolResult:
    """For the result of a tool that the run has called itself."""
    plugins = caller.plugins.screeners.get("tool_result")
    if plugins is None:
        return result
    incoming = _Incoming(result, "tool_result", tool=result.name)
    review = _PartUnderReview(caller.only(plugins), incoming)
    try:
        await review.begin()
        outcome = await review.outcome()
    except BaseException:
        await review.cancel()
        raise
    assert isinstance(outcome, ToolResult)
    return outcome


class _PartUnderReview:
    def __init__(self, caller: HookCaller, incoming: _Incoming) -> None:
        part = self.part = incoming.part
        self.place = incoming.place
        self._dispatcher = DeltaDispatcher(caller.for_part(incoming.tool))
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

    async def outcome(self) -> TextPart | ToolResult:
        """The part as it may be sent. Input that has `aborts` may not be sent at all."""
        while self.open:
            if not self._dispatcher.carry_out_answer():
                await self._dispatcher.checks.changed.wait()
        part = self.part
        if self.aborts:
            await self.cancel()
            abort, _ = self.aborts[0]
            if isinstance(part, ToolResult):
                return withheld(part, abort)
            return with_text(part, stand_in_for(abort))
        text, is_edited = self._passage.render(0, len(self._text))
        if not is_edited:
            return part
        if isinstance(part, TextPart):
            return with_text(part, text if text.strip() else _NOTHING_LEFT)
        output = text
        if not isinstance(part.output, str):
            # It stays text if an edit has broken the JSON, or has made two keys the same.
            with suppress(ValueError):
                output = json.loads(text, object_pairs_hook=without_duplicates)
        return part.model_copy(update={"output": output})

    async def cancel(self) -> None:
        await self._dispatcher.checks.aclose()


def _parts_that_go_in(messages: tuple[Message, ...]) -> Iterator[tuple[_Position, _Incoming]]:
    for number, (message, names) in enumerate(with_tool_names(messages)):
        before = ""
        for index, part in enumerate(message.content):
            if isinstance(part, ToolResult) and not part.provider_executed:
                yield (number, index), _Incoming(part, "tool_result", tool=tool_of(part, names))
            elif isinstance(part, TextPart) and part.text and message.role in _PLACE_OF_TEXT:
                yield (number, index), _Incoming(part, _PLACE_OF_TEXT[message.role], before)
                before = (before + part.text)[-BEFORE_LENGTH:]


def _is_json(result: ToolResult) -> bool:
    """Most APIs take only text as a result, so JSON often comes as a string."""
    if not isinstance(result.output, str):
        return True
    with suppress(ValueError, RecursionError):
        return isinstance(json.loads(result.output), dict | list | str)
    return False
