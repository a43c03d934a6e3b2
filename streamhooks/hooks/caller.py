"""Calls the hooks of one run.

pluggy does not do the calling: it cannot await, and `firstresult` would take an async observer's
coroutine for a verdict.
"""

from __future__ import annotations

import asyncio
import copy
from collections import defaultdict
from collections.abc import Awaitable, Container
from inspect import isawaitable
from typing import Any, TypeVar

import anyio
from pydantic import BaseModel

from streamhooks import limits
from streamhooks._util.log import logger
from streamhooks._util.task_pool import TaskPool
from streamhooks.errors import LimitError, PluginError, describe_raised
from streamhooks.hooks.arguments import RunInfo
from streamhooks.hooks.plugin_set import Impl, PluginSet
from streamhooks.hooks.verdicts import Abort, Deny, Flag, Replace
from streamhooks.types.messages import ToolCall, with_signatures
from streamhooks.types.result import Finding

T = TypeVar("T")

_LONGEST_TOOL_NAME = 128  # no API lets a client declare a longer one


class HookCaller:
    """Gives each hook its arguments, bounds its time, and keeps the run's findings.

    A broken hook ends the run in `PluginError`. If its plugin is in shadow, the failure is logged
    and the hook counts as having returned `None`.
    """

    def __init__(self, plugins: PluginSet, timeout: float | None, run: RunInfo) -> None:
        self.plugins = plugins
        self.impls = plugins.impls
        self.run = run
        self.findings: list[Finding] = []
        #: Of those, the ones about this part, in a caller that `for_part` has made.
        self.findings_of_part: list[Finding] = []
        self.timeout = timeout
        #: They may outlast their attempt, but not the run.
        self.shadow_checks = TaskPool(limits.CHECKS_IN_FLIGHT)
        self._run_states: defaultdict[str, dict[str, Any]] = defaultdict(dict)
        self._logged: set[tuple[str, str]] = set()
        self._shadow_aborts: set[tuple[str, int, str, str]] = set()
        self._tool: str | None = None  # for findings that name no other

    @property
    def has_spared_a_failure(self) -> bool:
        """Whether a hook in shadow has failed in this run, so that findings may be missing."""
        return bool(self._logged)

    def pinned(self) -> HookCaller:
        """The same caller, whose findings name the present attempt however late they come."""
        return copy.copy(self)

    def only(self, plugins: Container[str]) -> HookCaller:
        """The same caller for the hooks of some plugins."""
        other = self.pinned()
        other.impls = {
            hook: tuple(impl for impl in impls if impl.plugin in plugins)
            for hook, impls in self.impls.items()
        }
        return other

    def for_part(self, tool: str | None) -> HookCaller:
        """The same caller for one part of a request, such as a result of `tool`.

        An abort in shadow is recorded once for the part, and hides none in the others or the reply.
        """
        other: HookCaller = copy.copy(self)
        other._tool = tool
        other.findings_of_part = []
        other._shadow_aborts = set()
        return other

    async def wait_for_shadow_checks(self) -> None:
        """So that the result has their findings. Together they get the time of one hook."""
        if self.shadow_checks.is_idle:
            return
        with anyio.move_on_after(self.timeout) as scope:
            await self.shadow_checks.join()
        if scope.cancelled_caught:
            logger.warning("shadow checks were dropped, %s s after the reply's end", self.timeout)

    def arguments(self, impl: Impl, **own: object) -> list[object]:
        """The values for the arguments that `impl` names."""
        offered = {"run": self.run, "run_state": self._run_states[impl.plugin], **own}
        if isinstance(call := own.get("call"), ToolCall):  # also one that a plugin has made anew
            offered["call"] = with_signatures(call, self.plugins.signatures)
        return [offered[name] for name in impl.arguments]

    async def call(self, impl: Impl, **own: object) -> object:
        """Call a hook, sync or async. `own` has the arguments that are particular to it."""
        try:
            answer = impl.function(*self.arguments(impl, **own))
            if impl.is_paced:
                answer = await answer
        except Exception as error:
            return self.raised(impl, error)
        return await self.wait(impl, answer) if isawaitable(answer) else answer

    async def ask(self, impl: Impl, kinds: tuple[type[T], ...], **own: object) -> T | None:
        """Call a hook that may answer with one of `kinds`."""
        answer = await self.call(impl, **own)
        # `model_copy` takes any key, so a change to a property such as `text` would do nothing.
        if isinstance(answer, BaseModel):
            model = type(answer)
            if stray := vars(answer).keys() - model.model_fields.keys():
                self.refuse(impl, f"changed {min(stray)!r}, which is no field of {model.__name__}")
                return None
        if answer is None or isinstance(answer, kinds):
            return answer
        allowed = " or ".join([*(kind.__name__ for kind in kinds), "None"])
        self.refuse(impl, f"returned {type(answer).__name__}, not {allowed}")
        return None

    async def notify(self, hook: str, **own: object) -> None:
        """Call every observer, even after one has failed, then raise the first failure."""
        failures: list[BaseException] = []
        for impl in self.impls[hook]:
            try:
                await self.ask(impl, (), **own)
            except (PluginError, LimitError) as error:
                failures.append(error)
            except asyncio.CancelledError as cancellation:
                # No shield keeps out `Task.cancel()`, but the other observers must still run.
                failures.insert(0, cancellation)
        if failures:
            raise failures[0]

    async def wait(self, impl: Impl, pending: Awaitable[object]) -> object:
        """Await the answer of an async hook, for as long as the timeout allows."""
        with anyio.move_on_after(self.timeout) as scope:
            try:
                answer = await pending
            except (Exception, asyncio.CancelledError) as error:
                if cancels_us(error):
                    raise
                return self.raised(impl, error)
            if not scope.cancel_called:  # a hook that swallows its timeout has judged nothing
                return answer
        self.refuse(impl, f"did not answer within {self.timeout} s")
        return None

    def raised(self, impl: Impl, error: BaseException) -> object:
        """Deal with a hook's exception. A size limit stays a `LimitError`."""
        if isinstance(error, LimitError) and not impl.shadow:
            raise LimitError(f"plugin {impl.plugin!r}: {error}") from None
        self.refuse(impl, f"raised {describe_raised(error)}", error)
        return None

    def refuse(self, impl: Impl, what: str, cause: BaseException | None = None) -> None:
        """End the run over a broken hook, or only log it if its plugin is in shadow."""
        message = f"plugin {impl.plugin!r}: {impl.hook} {what}"
        if not impl.shadow:
            raise PluginError(message, plugin=impl.plugin, hook=impl.hook) from cause
        if (impl.plugin, impl.hook) not in self._logged:
            self._logged.add((impl.plugin, impl.hook))
            logger.warning("shadow %s", message)

    def record(
        self,
        impl: Impl,
        verdict: Abort | Replace | Flag | Deny,
        channel: str,
        data: Any = None,
        *,
        tool: str | None = None,
    ) -> Finding:
        """Add a verdict to the run's findings. `data` stands in if the verdict has none."""
        if tool is None:
            tool = self._tool
        finding = Finding(
            plugin=impl.plugin,
            action=verdict.action,
            reason=str(verdict.reason),
            type=channel,
            attempt=self.run.attempt,
            enforced=not impl.shadow,
            data=getattr(verdict, "data", data),
            rule=getattr(verdict, "rule", None),
            span=getattr(verdict, "span", None),
            score=getattr(verdict, "score", None),
            step=self.run.step,
            tool=None if tool is None else _fit_to_log(tool),
        )
        if impl.shadow and finding.action == "abort":
            # The stream goes on, so the same abort would come again with every delta.
            key = (self.run.message_id, self.run.attempt, impl.plugin, finding.reason)
            if key in self._shadow_aborts:
                return finding
            self._shadow_aborts.add(key)
        self.findings.append(finding)
        self.findings_of_part.append(finding)
        return finding


def _fit_to_log(tool: str) -> str:
    """The model chooses the name, so it may have any length and any characters."""
    return "".join(char if char.isprintable() else "?" for char in tool[:_LONGEST_TOOL_NAME])


def cancels_us(error: BaseException) -> bool:
    """A hook that awaits a cancelled future gets a `CancelledError` that is its own failure."""
    if not isinstance(error, asyncio.CancelledError):
        return False
    task = asyncio.current_task()
    return task is None or task.cancelling() > 0
