"""Shows deltas and finished passages to the hooks, and carries out their verdicts."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from inspect import isawaitable
from typing import Any, TypeAlias

from anyio.lowlevel import checkpoint

from streamhooks import limits
from streamhooks._util.fast_paths import fast_path
from streamhooks._util.pacing import Pacer
from streamhooks.gate.checks import Check, Checks
from streamhooks.gate.passage import PassageState
from streamhooks.hooks.arguments import Delta, Passage
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.plugin_set import Impl
from streamhooks.hooks.verdicts import (
    Abort,
    Flag,
    Hold,
    Pending,
    Release,
    Replace,
    Shadow,
    verdicts_in,
)
from streamhooks.types.result import Finding

_State: TypeAlias = dict[str, Any]
_DeltaHook: TypeAlias = Callable[[Delta, _State], object]
_Call: TypeAlias = tuple[Impl, _DeltaHook, _State]


@dataclass(slots=True)
class _PassageHooks:
    """Each plugin's state for one passage, and its `stream_delta` ready to call."""

    states: defaultdict[str, _State]
    calls: list[_Call]
    #: For each plugin that has had slices. A shared parser would start over for every plugin.
    twins: dict[str, Passage] = field(default_factory=dict)


class DeltaDispatcher:
    """Serves one attempt. Once `aborts` is not empty, the attempt is over.

    Every plugin sees every delta, also after another has aborted. The passage is cleared only when
    all have answered and none has aborted, so a failure on the way releases nothing.
    """

    def __init__(self, caller: HookCaller) -> None:
        self._caller = caller
        self._hooks: dict[PassageState, _PassageHooks] = {}
        self.checks = Checks(caller)
        self.aborts: list[tuple[Abort, Finding]] = []
        self.aborted_passage: PassageState | None = None
        #: Whether some of what a plugin has aborted for may have been released before.
        self.aborted_too_late = False

    def delta(self, passage: PassageState, text: str, index: int) -> Awaitable[None] | None:
        """Judge `text`, which has just been added to the passage. Await what is returned, if any.

        This is no coroutine, since most hooks are not, and making one for each delta is costly.
        """
        hooks = self._hooks.get(passage) or self._prepare(passage)
        length = len(text)
        delta = Delta(passage.public, text, passage.buffer.length - length, index)
        if length > limits.DELTA_CHARACTERS:
            return self._judge_long(hooks, passage, delta)
        calls = iter(hooks.calls)
        for impl, function, state in calls:
            try:
                answer = function(delta, state)
            except Exception as error:
                answer = self._caller.raised(impl, error)
            if answer is None or self._move_hold(impl, passage, answer):
                continue
            if isawaitable(answer):
                return self._await_the_rest(impl, answer, calls, passage, delta)
            self._carry_out(impl, passage, answer)
        if not self.aborts:
            passage.clear()
        return None

    async def passage_end(self, passage: PassageState) -> None:
        hooks = self._hooks.get(passage) or self._prepare(passage)
        del self._hooks[passage]
        for impl in self._caller.impls["stream_passage_end"]:
            state = hooks.states[impl.plugin]
            answer = await self._caller.call(impl, passage=passage.public, state=state)
            self._carry_out(impl, passage, answer)
        if not self.aborts:
            passage.mark_ended()

    def carry_out_answer(self) -> bool:
        """Carry out the answer of one check. False if none is ready."""
        check = self.checks.take_answered()
        if check is None:
            return False
        self._carry_out_check(check)
        check.passage.end_check(_hold_of(check.pending))
        if not self.aborts:
            check.passage.clear_after_check()
        return True

    def abort(self, impl: Impl, abort: Abort, channel: str, tool: str | None = None) -> None:
        finding = self._caller.record(impl, abort, channel, tool=tool)
        if not impl.shadow:
            self.aborts.append((abort, finding))

    async def _await_the_rest(
        self,
        impl: Impl,
        answer: Awaitable[object],
        calls: Iterator[_Call],
        passage: PassageState,
        delta: Delta,
    ) -> None:
        """Wait for the first hook that is async, and then call the remaining ones."""
        self._carry_out(impl, passage, await self._caller.wait(impl, answer))
        for later, _, state in calls:
            self._carry_out(
                later, passage, await self._caller.call(later, delta=delta, state=state)
            )
        if not self.aborts:
            passage.clear()

    async def _judge_long(self, hooks: _PassageHooks, passage: PassageState, delta: Delta) -> None:
        """Let other tasks run meanwhile. As with any delta, nothing is cleared before the end."""
        pacer = Pacer()
        await checkpoint()  # or many such deltas in a row would add up
        if passage.public.is_json:
            for end in range(delta.offset, passage.buffer.length, limits.DELTA_CHARACTERS):
                passage.lay_out(end)
                await pacer.pause()
        for impl, _, state in hooks.calls:
            pieces: Iterable[Delta] = [delta]
            if impl.is_sliceable:
                twin = hooks.twins.setdefault(impl.plugin, passage.public.twin())
                pieces = _slices(delta, twin)
            earlier_aborts = len(self.aborts)
            for piece in pieces:
                await pacer.pause()
                answer = await self._caller.call(impl, delta=piece, state=state)
                self._carry_out(impl, passage, answer)
                if len(self.aborts) > earlier_aborts:
                    break
        if not self.aborts:
            passage.clear()

    @fast_path
    def _move_hold(self, impl: Impl, passage: PassageState, answer: object) -> bool | None:
        """The usual answer is one `Hold`, from a plugin that holds already."""
        if type(answer) is Hold and impl.plugin in passage.holds:
            start = answer.start
            if type(start) is int and start >= passage.cleared:
                passage.holds[impl.plugin] = start
                return True
        return None

    def _prepare(self, passage: PassageState) -> _PassageHooks:
        hooks = self._hooks[passage] = _PassageHooks(defaultdict(dict), [])
        for impl in self._caller.impls["stream_delta"]:
            state = hooks.states[impl.plugin]
            values = self._caller.arguments(impl, delta=None, state=state)
            function = self._bind_usual(impl, values) or _bind(impl, values)
            hooks.calls.append((impl, function, state))
        return hooks

    @fast_path
    def _bind_usual(self, impl: Impl, values: list[object]) -> _DeltaHook | None:
        """Most hooks take the delta and the state, and perhaps one more argument."""
        function = impl.function
        if impl.arguments == ("delta", "state"):
            return function
        if impl.arguments[:-1] == ("delta", "state"):
            last = values[-1]
            return lambda delta, state: function(delta, state, last)
        return None

    def _carry_out_check(self, check: Check) -> None:
        self._carry_out(check.impl, check.passage, check.answer, check.pending)

    def _carry_out(
        self, impl: Impl, passage: PassageState, answer: object, source: Pending | None = None
    ) -> None:
        """`source` is the check that gave the answer, if it was not the hook itself."""
        caller, channel = self._caller, passage.public.type
        tool = passage.public.tool.name if passage.public.tool else None
        for verdict in verdicts_in(answer):
            match verdict:
                case None:
                    pass
                case Hold() | Release() if source is not None:
                    caller.refuse(impl, f"had a check that returned {type(verdict).__name__}")
                case Hold(start) if impl.hook == "stream_delta":
                    self._hold(impl, passage, start)
                case Release():
                    passage.holds.pop(impl.plugin, None)
                case Flag(str()):
                    caller.record(impl, verdict, channel, tool=tool)
                case Abort(str(), correction=str() | None):
                    self.abort(impl, verdict, channel, tool)
                    if not impl.shadow:
                        self.aborted_passage = passage
                        self.aborted_too_late |= _is_released(verdict, impl, passage, source)
                case Replace(int(), int(), str(), reason=str()):
                    self._replace(impl, passage, verdict)
                case Pending(int() | None):
                    self._start_check(Check(impl, passage, verdict))
                case Shadow(Abort() | Replace() | Flag() | Pending() as inner):
                    self._carry_out(replace(impl, shadow=True), passage, inner)
                case Hold():
                    caller.refuse(impl, "returned Hold for a passage that has ended")
                case Flag() | Abort() | Replace() | Pending() | Shadow():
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
        elif not self._caller.plugins.may_hold(impl.plugin):
            self._caller.refuse(impl, "returned Hold, but has no stream_passage_end to judge it")
        else:
            passage.holds[impl.plugin] = start

    def _start_check(self, check: Check) -> None:
        passage, start = check.passage, _hold_of(check.pending)
        if check.impl.shadow:
            self._caller = self._caller.pinned()
            self.checks.start_in_shadow(check, self._carry_out_check)
        elif start < passage.cleared:
            self._caller.refuse(check.impl, f"held from {start}, but {_released(passage)}")
        else:
            passage.hold_for_check(start)
            self.checks.start(check)

    def _replace(self, impl: Impl, passage: PassageState, edit: Replace) -> None:
        caller, span = self._caller, f"{edit.start} to {edit.end}"
        if passage.public.tool is not None:
            caller.refuse(impl, "returned Replace for tool input, which is never edited")
        elif not 0 <= edit.start < edit.end <= passage.buffer.length:
            caller.refuse(impl, f"replaced {span}, which is empty or outside the passage")
        elif edit.start < passage.cleared and not impl.shadow:
            caller.refuse(impl, f"replaced {span}, but {_released(passage)}")
        else:
            caller.record(impl, edit, passage.public.type)
            if not impl.shadow:
                in_json = edit.is_plain_text and passage.public.is_json
                apply = passage.replace_in_json if in_json else passage.replace
                apply(edit.start, edit.end, edit.text, caller.plugins.rank(impl.plugin))


def _slices(delta: Delta, passage: Passage) -> Iterator[Delta]:
    size = limits.DELTA_CHARACTERS
    for start in range(0, len(delta.text), size):
        yield Delta(passage, delta.text[start : start + size], delta.offset + start, delta.index)


def _hold_of(pending: Pending) -> int:
    return sys.maxsize if pending.start is None else pending.start


def _is_released(abort: Abort, impl: Impl, passage: PassageState, source: Pending | None) -> bool:
    held_from = passage.holds.get(impl.plugin, 0) if source is None else source.start or 0
    start = abort.span[0] if abort.span else held_from
    return passage.public.tool is None and start < passage.cleared


def _released(passage: PassageState) -> str:
    return f"the text before {passage.cleared} is already released"


def _bind(impl: Impl, values: list[object]) -> _DeltaHook:
    """A hook as a function of the delta. `values` has its other arguments, the state included."""
    function = impl.function
    if "delta" not in impl.arguments:
        return lambda _delta, _state: function(*values)
    place = impl.arguments.index("delta")
    before, after = values[:place], values[place + 1 :]
    return lambda delta, _state: function(*before, delta, *after)
