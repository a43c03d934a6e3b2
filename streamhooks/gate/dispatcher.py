"""Puts deltas and finished passages to the hooks, and carries out their verdicts."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from inspect import isawaitable
from typing import Any, TypeAlias

from streamhooks.gate.passage import PassageState
from streamhooks.hooks.arguments import Delta
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.registry import Impl
from streamhooks.hooks.verdicts import Abort, Flag, Hold, Release, Replace, Shadow
from streamhooks.types.result import Finding

# What is left to do when a hook is async. Await it, and then what that gives.
Unfinished: TypeAlias = Awaitable["Unfinished | None"]
_State: TypeAlias = dict[str, Any]
_Call: TypeAlias = tuple[Impl, Callable[[Delta, _State], object], _State]


@dataclass(slots=True)
class _Panel:
    """Each plugin's state for one passage, and its `stream_delta` ready to call."""

    states: defaultdict[str, _State]
    calls: list[_Call]


class DeltaDispatcher:
    """Serves one attempt. Once `aborts` is not empty, the attempt is over."""

    def __init__(self, caller: HookCaller) -> None:
        self._caller = caller
        self._panels: dict[PassageState, _Panel] = {}
        self.aborts: list[tuple[Abort, Finding]] = []
        self.aborted_passage: PassageState | None = None

    def delta(self, passage: PassageState, text: str, index: int) -> Unfinished | None:
        """Judge `text`, which has just been added to the passage.

        It is no coroutine, since most hooks are not, and making one for each delta shows.
        """
        panel = self._panels.get(passage) or self._convene(passage)
        delta = Delta(passage.view, text, passage.buffer.length - len(text), index)
        return self._ask(iter(panel.calls), passage, delta)

    def _ask(
        self, calls: Iterator[_Call], passage: PassageState, delta: Delta
    ) -> Unfinished | None:
        for impl, function, state in calls:
            try:
                answer = function(delta, state)
            except Exception as error:
                answer = self._caller.raised(impl, error)
            if type(answer) is Hold:  # by far the most common verdict
                start, holds = answer.start, passage.holds
                if type(start) is int and start >= passage.cleared and impl.plugin in holds:
                    holds[impl.plugin] = start
                else:
                    self._hold(impl, passage, start)
            elif answer is None:
                continue
            elif isawaitable(answer):
                return self._ask_after(impl, answer, calls, passage, delta)
            else:
                self._carry_out(impl, passage, answer)
        if not self.aborts:
            passage.clear()
        return None

    async def _ask_after(
        self,
        impl: Impl,
        answer: Awaitable[object],
        calls: Iterator[_Call],
        passage: PassageState,
        delta: Delta,
    ) -> Unfinished | None:
        self._carry_out(impl, passage, await self._caller.wait(impl, answer))
        return self._ask(calls, passage, delta)

    async def passage_end(self, passage: PassageState) -> None:
        panel = self._panels.get(passage) or self._convene(passage)
        del self._panels[passage]
        for impl in self._caller.impls["stream_passage_end"]:
            state = panel.states[impl.plugin]
            answer = await self._caller.call(impl, passage=passage.view, state=state)
            self._carry_out(impl, passage, answer)
        if not self.aborts:
            passage.holds.clear()
            passage.clear()

    def abort(self, impl: Impl, abort: Abort, channel: str) -> None:
        finding = self._caller.record(impl, "abort", abort.reason, channel, abort.data)
        if not impl.shadow:
            self.aborts.append((abort, finding))

    def _convene(self, passage: PassageState) -> _Panel:
        panel = self._panels[passage] = _Panel(defaultdict(dict), [])
        for impl in self._caller.impls["stream_delta"]:
            state = panel.states[impl.plugin]
            values = self._caller.arguments(impl, delta=None, state=state)
            panel.calls.append((impl, _bind(impl, values), state))
        return panel

    def _carry_out(self, impl: Impl, passage: PassageState, answer: object) -> None:
        caller, channel = self._caller, passage.view.type
        for verdict in answer if isinstance(answer, list | tuple) else [answer]:
            match verdict:
                case None:
                    pass
                case Hold(start) if impl.hook == "stream_delta":
                    self._hold(impl, passage, start)
                case Release():
                    passage.holds.pop(impl.plugin, None)
                case Flag(str(reason)):
                    caller.record(impl, "flag", reason, channel, verdict.data)
                case Abort(str(), correction=str() | None):
                    self.abort(impl, verdict, channel)
                    if not impl.shadow:
                        self.aborted_passage = passage
                case Replace(int(), int(), str(), reason=str()):
                    self._replace(impl, passage, verdict)
                case Shadow(Abort() | Replace() | Flag() as inner):
                    self._carry_out(replace(impl, shadow=True), passage, inner)
                case Hold():
                    caller.refuse(impl, "returned Hold for a passage that has ended")
                case Flag() | Abort() | Replace() | Shadow():
                    name = type(verdict).__name__
                    caller.refuse(impl, f"returned {name} with a field of the wrong type")
                case _:
                    caller.refuse(impl, f"returned {type(verdict).__name__}, not a verdict")

    def _hold(self, impl: Impl, passage: PassageState, start: object) -> None:
        if impl.shadow:
            return
        if not isinstance(start, int):
            self._caller.refuse(impl, "returned Hold with a start that is not an offset")
        elif start < passage.cleared:
            self._caller.refuse(impl, f"held from {start}, but {_released(passage)}")
        elif impl.plugin in passage.holds or self._caller.registry.may_hold(impl.plugin):
            passage.holds[impl.plugin] = start
        else:
            self._caller.refuse(impl, "returned Hold, but has no stream_passage_end to judge it")

    def _replace(self, impl: Impl, passage: PassageState, edit: Replace) -> None:
        caller, span = self._caller, f"{edit.start} to {edit.end}"
        if passage.view.tool is not None:
            caller.refuse(impl, "returned Replace for tool input, which is never edited")
        elif not 0 <= edit.start < edit.end <= passage.buffer.length:
            caller.refuse(impl, f"replaced {span}, which is empty or outside the passage")
        elif edit.start < passage.cleared and not impl.shadow:
            caller.refuse(impl, f"replaced {span}, but {_released(passage)}")
        else:
            caller.record(impl, "replace", edit.reason, passage.view.type, None)
            if not impl.shadow:
                rank = caller.registry.rank(impl.plugin)
                passage.replace(edit.start, edit.end, edit.text, rank)


def _released(passage: PassageState) -> str:
    return f"the text before {passage.cleared} is already released"


def _bind(impl: Impl, values: list[object]) -> Callable[[Delta, _State], object]:
    """As a function of the delta and the state, which is what most hooks are as they stand."""
    function = impl.function
    if impl.arguments == ("delta", "state"):
        return function
    if impl.arguments[:-1] == ("delta", "state"):
        last = values[-1]
        return lambda delta, state: function(delta, state, last)
    if "delta" not in impl.arguments:
        return lambda _delta, _state: function(*values)
    place = impl.arguments.index("delta")
    before, after = values[:place], values[place + 1 :]
    return lambda delta, _state: function(*before, delta, *after)
