"""Runs the tool calls of one step that has passed."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

import anyio
import anyio.lowlevel

from streamhooks._util.callbacks import call_without_blocking
from streamhooks.errors import StreamhooksError, ToolError, describe_raised, suggest
from streamhooks.events import Event, ToolErrorEvent, ToolResultEvent
from streamhooks.hooks.arguments import stored_request
from streamhooks.hooks.caller import HookCaller, cancels_us
from streamhooks.loop.calls import FinishedCall
from streamhooks.loop.screening import screen_result
from streamhooks.loop.tool_hooks import review_call, review_result
from streamhooks.types.deferred import outline
from streamhooks.types.messages import ToolCall, ToolResult
from streamhooks.types.tools import Handler, ToolFailure

_INTERRUPTED = "the run ended before this call had a result"


class ToolRound:
    """No event is yielded while tools run, so their task group never outlives an `await`."""

    def __init__(self, calls: list[FinishedCall], caller: HookCaller, *, may_run: bool) -> None:
        self._caller = caller
        # Those of the request as it was sent, since a plugin may have taken some away.
        self._tools = {tool.name: tool for tool in outline(stored_request(caller.run)).tools}
        self._runs = may_run and any(tool.handler for tool in self._tools.values())
        self._ours = [call for call in calls if self._is_ours(call)]
        self._results: dict[int, ToolResult] = {}
        self._failure: StreamhooksError | None = None
        self.answered_all = self._runs and 0 < len(self._ours) == len(calls)

    def _is_ours(self, finished: FinishedCall) -> bool:
        tool = self._tools.get(finished.end.name)
        return bool(finished.problem or (self._runs and (tool is None or tool.handler)))

    def results(self) -> tuple[ToolResult, ...]:
        """One for each call that was ours to answer, so that the history can always be sent."""
        return tuple(
            self._results.get(number) or _result(finished.call, _INTERRUPTED, is_error=True)
            for number, finished in enumerate(self._ours)
        )

    def events(self) -> Iterator[Event]:
        for _, result in sorted(self._results.items()):
            if result.is_error:
                yield ToolErrorEvent(result.call_id, result.name, result.text)
            yield ToolResultEvent(result)

    async def run(self, concurrency: int) -> StreamhooksError | None:
        """Returns what must end the run, once the results that there are have been given out."""
        if not self._ours:
            return None
        # Every call is put to the plugins before any runs, so a broken plugin lets none through.
        jobs = [await self._job_for(finished) for finished in self._ours]
        waiting = iter(enumerate(jobs))

        async def work() -> None:
            try:
                for number, (call, job) in waiting:
                    outcome = await _outcome(call, job)
                    if not isinstance(job, str):  # or it is a message of ours or of a plugin
                        outcome = await screen_result(self._caller, outcome)
                    self._results[number] = await review_result(self._caller, outcome, call.name)
            except StreamhooksError as error:
                self._failure = self._failure or error
                tasks.cancel_scope.cancel()

        async with anyio.create_task_group() as tasks:
            for _ in range(min(concurrency, len(jobs))):
                tasks.start_soon(work)
        return self._failure

    async def _job_for(self, finished: FinishedCall) -> tuple[ToolCall, Callable[..., Any] | str]:
        """The call as its handler is to get it, and that handler or why it is not to run."""
        call = finished.call
        tool = self._tools.get(call.name)
        if finished.problem:
            return call, finished.problem
        if tool is None or tool.handler is None:
            return call, f"there is no tool {call.name!r}; {suggest(call.name, self._tools)}"
        call, denial = await review_call(self._caller, call)
        return call, tool.handler if denial is None else denial[1]


async def _outcome(call: ToolCall, job: Callable[..., Any] | str) -> ToolResult:
    if isinstance(job, str):
        return _result(call, job, is_error=True)
    await anyio.lowlevel.checkpoint()  # no tool starts once another has ended the run
    try:
        handler = Handler(job)
        value = await call_without_blocking(handler.bind(call.arguments))
        return _result(call, handler.output(value))
    except ToolFailure as failure:
        return _result(call, str(failure) or "the tool failed", is_error=True)
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        if cancels_us(error):
            raise
        message = f"tool {call.name!r} raised {describe_raised(error)}"
        raise ToolError(message, tool=call.name) from error


def _result(call: ToolCall, output: Any, *, is_error: bool = False) -> ToolResult:
    return ToolResult(call_id=call.id, name=call.name, output=output, is_error=is_error)
