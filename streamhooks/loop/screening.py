"""Shows what goes in to the plugins that screen it: the user's messages, and tools' results.

Each text is a passage of one delta, and meets the same dispatcher as the model's output does. So
whatever a policy can do to a reply, slow checks and shadow included, it can do here.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TypeAlias

from streamhooks import limits
from streamhooks._util.pacing import Pacer
from streamhooks.gate.passage import BEFORE_LENGTH
from streamhooks.hooks.arguments import Screened
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.verdicts import Abort
from streamhooks.loop.part_review import Incoming, PartReview, RememberedReviews
from streamhooks.loop.tool_hooks import tool_of, with_tool_names
from streamhooks.types.messages import Message, Part, TextPart, ToolResult
from streamhooks.types.request import Request
from streamhooks.types.result import Finding

_Position: TypeAlias = tuple[int, int]  # of a message in the request, and of a part in that

# By role. The relay shows a kind of result that it does not know as text in a tool's message.
_PLACE_OF_TEXT: dict[str, Screened] = {"user": "input", "tool": "tool_result"}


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
        remembered = RememberedReviews(caller)
        waiting: dict[_Position, PartReview] = {}
        pacer = Pacer()
        try:
            for position, incoming in _parts_that_go_in(request.messages):
                if incoming.place not in callers:
                    continue
                await pacer.pause()
                key = remembered.key(incoming)
                if part := remembered.repeat(key, incoming):
                    self._note(position, incoming.part, part)
                    continue
                review = PartReview(callers[incoming.place], incoming, key)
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

    async def _settle(self, position: _Position, waiting: dict[_Position, PartReview]) -> None:
        review = waiting[position]
        part = await review.outcome()
        del waiting[position]
        if review.place == "input":
            self.aborts += review.aborts
        self._note(position, review.part, part)

    def _note(self, position: _Position, old: Part, part: Part) -> None:
        if part is not old:
            number, index = position
            self._changes.setdefault(number, {})[index] = part


async def screen_result(caller: HookCaller, result: ToolResult) -> ToolResult:
    """For the result of a tool that the run has called itself."""
    plugins = caller.plugins.screeners.get("tool_result")
    if plugins is None:
        return result
    incoming = Incoming(result, "tool_result", tool=result.name)
    review = PartReview(caller.only(plugins), incoming)
    try:
        await review.begin()
        outcome = await review.outcome()
    except BaseException:
        await review.cancel()
        raise
    assert isinstance(outcome, ToolResult)
    return outcome


def _parts_that_go_in(messages: tuple[Message, ...]) -> Iterator[tuple[_Position, Incoming]]:
    for number, (message, names) in enumerate(with_tool_names(messages)):
        before = ""
        for index, part in enumerate(message.content):
            if isinstance(part, ToolResult) and not part.provider_executed:
                yield (number, index), Incoming(part, "tool_result", tool=tool_of(part, names))
            elif isinstance(part, TextPart) and part.text and message.role in _PLACE_OF_TEXT:
                yield (number, index), Incoming(part, _PLACE_OF_TEXT[message.role], before)
                before = (before + part.text)[-BEFORE_LENGTH:]
