"""Runs the `Pending` checks of one attempt beside its stream."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable

import anyio

from streamhooks import limits
from streamhooks._util.task_pool import TaskPool
from streamhooks._util.wakeup import Wakeup
from streamhooks.errors import ConfigError, PluginError
from streamhooks.gate.passage import PassageState
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.plugin_set import Impl
from streamhooks.hooks.verdicts import Abort, Pending, verdicts_in


@dataclass(slots=True)
class Check:
    impl: Impl
    passage: PassageState
    pending: Pending
    answer: object = None
    failure: BaseException | None = None


class Checks:
    """A check's task only stores its answer. The attempt's own task carries that out.

    So holds, edits and aborts still have one writer. A check in shadow changes none of them, and
    is no business of the attempt's: it may answer as late as the end of the run.
    """

    def __init__(self, caller: HookCaller) -> None:
        self._caller = caller
        self._enforced = TaskPool(limits.CHECKS_IN_FLIGHT)
        self._in_shadow: set[anyio.CancelScope] = set()
        self._answered: deque[Check] = deque()
        self.changed = Wakeup()
        #: The enforced checks that have not been carried out.
        self.open = 0
        self.has_started_any = False  # in shadow too
        #: Called as soon as an answer means the end of the attempt, though nobody may be looking.
        self.on_fatal_answer: Callable[[], None] = lambda: None

    @property
    def is_full(self) -> bool:
        return self.open >= limits.CHECKS_IN_FLIGHT

    def start(self, check: Check) -> None:
        self.open += 1
        self.has_started_any = True
        self._enforced.add(partial(self._run, check))

    def start_in_shadow(self, check: Check, record: Callable[[Check], None]) -> None:
        self.has_started_any = True
        scope = anyio.CancelScope()

        async def run() -> None:
            if not scope.cancel_called:
                with scope:
                    check.answer = await self._ask(check)
                    record(check)
            self._in_shadow.discard(scope)

        self._in_shadow.add(scope)
        self._caller.shadow_checks.add(run)

    def take_answered(self) -> Check | None:
        """The next check that has answered. Raises the failure of one that could not."""
        if not self._answered:
            return None
        check = self._answered.popleft()
        self.open -= 1
        if check.failure is not None:
            raise check.failure
        return check

    async def aclose(self) -> None:
        """Cancel all that are still running."""
        for scope in self._in_shadow:
            scope.cancel()
        await self._enforced.aclose()

    async def _run(self, check: Check) -> None:
        try:
            check.answer = await self._ask(check)
        except anyio.get_cancelled_exc_class():
            # If it was not the attempt that cancelled it, the attempt must not wait for ever.
            plugin, hook = check.impl.plugin, check.impl.hook
            message = f"plugin {plugin!r}: a check of {hook} was cancelled"
            check.failure = PluginError(message, plugin=plugin, hook=hook)
            raise
        except BaseException as error:
            check.failure = error
        finally:
            self._answered.append(check)
            self.changed.notify()
        if check.failure or any(isinstance(each, Abort) for each in verdicts_in(check.answer)):
            self.on_fatal_answer()

    async def _ask(self, check: Check) -> object:
        return await self._caller.wait(check.impl, _answer_of(check.pending))


async def _answer_of(pending: Pending) -> object:
    answer = pending.check()
    if not isawaitable(answer):
        raise ConfigError("the check of a Pending must be async; Judge takes a plain function too")
    return await answer
