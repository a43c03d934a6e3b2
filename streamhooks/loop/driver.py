"""Takes a run through its steps to its one ending."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from inspect import isawaitable

import anyio

from streamhooks._util.closing import close_source
from streamhooks._util.log import logger
from streamhooks.errors import (
    IncompleteStreamError,
    PluginError,
    StreamhooksError,
    ToolError,
    describe_raised,
)
from streamhooks.events import (
    DoneEvent,
    ErrorEvent,
    Event,
    StartEvent,
    StepEndEvent,
)
from streamhooks.hooks.arguments import RunInfo
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.loop.options import RunOptions
from streamhooks.loop.screening import Screening
from streamhooks.loop.step import Segment, StepState
from streamhooks.loop.tool_round import ToolRound
from streamhooks.types.deferred import AnyRequest, outline, whole
from streamhooks.types.messages import Message, ToolResult
from streamhooks.types.report import NATURAL_ENDS
from streamhooks.types.result import Result, Usage
from streamhooks.types.tools import Step


class Driver:
    """One run. Whoever iterates `events()` must call `abandon()` afterwards, as `Run` does."""

    def __init__(
        self,
        request: AnyRequest,
        options: RunOptions,
        plugins: PluginSet,
        hook_timeout: float | None,
    ) -> None:
        self._request = request
        self._options = options
        run = RunInfo(
            options.session_id,
            _new_message_id(),
            1,
            1,
            request,  # type: ignore[arg-type]  # see `stored_request`
            options.metadata,
            signatures=plugins.signatures,
            is_relayed=options.relayed,
        )
        self._caller = HookCaller(plugins, hook_timeout, run)
        self._indices = itertools.count()
        self._screening = Screening(self._caller)
        self._earlier_usage = Usage()
        self._earlier_retries = 0
        self._tools: ToolRound | None = None
        self.step = self._new_step()
        self.result: Result | None = None

    def make_append_only(self) -> None:
        """For a consumer that cannot take text back. Call it before the first event."""
        self._options = replace(self._options, append_only=True)
        self.step = self._new_step()

    async def events(self) -> AsyncGenerator[Event, None]:
        caller = self._caller
        observed = bool(caller.impls["stream_event"])
        failure = None
        try:
            await caller.plugins.acquire(self, caller.timeout)
            async with aclosing(self._steps()) as segments:
                async for segment in segments:
                    async with aclosing(_events_of(segment)) as events:
                        async for event in events:
                            if observed:
                                await caller.notify("stream_event", event=event)
                            self.step.reply.add(event)
                            yield event
            await caller.wait_for_shadow_checks()
        except StreamhooksError as error:
            failure = error
        result = await self._end(failure, announce=True)
        yield _last_event(result)
        if result.error is not None:
            raise result.error

    async def abandon(self) -> None:
        """End a run that the consumer has left."""
        if self.result is None:
            error = IncompleteStreamError("the run was left before it ended")
            await self._end(error, announce=False)

    async def _steps(self) -> AsyncGenerator[Segment, None]:
        options, caller = self._options, self._caller
        yield StartEvent(options.provider.name, options.provider.model)
        for number in range(1, options.max_steps + 1):
            if number > 1:
                self._begin_step(number)
            step = self.step
            async with aclosing(step.segments()) as segments:
                async for segment in segments:
                    yield segment
            # A reply that was cut short may have meant to say more before its calls run.
            may_run = options.runs_tools and step.finish_reason in NATURAL_ENDS
            tools = self._tools = ToolRound(step.calls, caller, may_run=may_run)
            failure = await tools.run(options.tool_concurrency)
            for event in tools.events():
                yield event
            if failure is not None:
                raise failure
            yield StepEndEvent(number, step.finish_reason, step.usage)
            if not tools.answered_all or await self._told_to_stop(number):
                return

    def _new_step(self) -> StepState:
        return StepState(self._request, self._options, self._caller, self._indices, self._screening)

    def _begin_step(self, number: int) -> None:
        self._request = whole(self._request)
        self._request = self._request.model_copy(update={"messages": self._history()})
        self._earlier_usage += self.step.usage
        self._earlier_retries += self.step.retries.used
        self._caller.run = replace(self._caller.run, step=number, message_id=_new_message_id())
        self._tools = None
        self.step = self._new_step()

    async def _told_to_stop(self, number: int) -> bool:
        condition = self._options.stop_when
        if condition is None:
            return False
        step = Step(
            number=number,
            message=self.step.reply.message(),
            tool_calls=self.step.tool_calls,
            tool_results=self._tool_results(),
            finish_reason=self.step.finish_reason,
            usage=self.step.usage,
        )
        try:
            stop = condition(step)
            return bool(await stop if isawaitable(stop) else stop)
        except Exception as error:
            raise ToolError(f"stop_when raised {describe_raised(error)}") from error

    def _tool_results(self) -> tuple[ToolResult, ...]:
        return self._tools.results() if self._tools else ()

    def _history(self) -> tuple[Message, ...]:
        """A deferred request's messages are left out if no plugin will see the result."""
        read = whole if self._caller.plugins.reads_history else outline
        history = list(read(self._request).messages)
        reply = self.step.history_message()
        if history and history[-1].role == "assistant":  # a prefill and its continuation are one
            reply = Message(role="assistant", content=history.pop().content + reply.content)
        turns = reply, Message(role="tool", content=self._tool_results())
        return (*history, *(turn for turn in turns if turn.content))

    async def _end(self, error: StreamhooksError | None, *, announce: bool) -> Result:
        """A hook that fails here turns a success into a failure, and never hides a failure."""
        self.result = self._result(error)
        with anyio.CancelScope(shield=True):
            await close_source(self._options.source)
            await self._caller.shadow_checks.aclose()
            try:
                if announce:
                    await self._notify("stream_event", event=_last_event(self.result))
            finally:
                try:
                    await self._notify("stream_end", result=self.result)
                finally:
                    await self._release_plugins()
        return self.result

    async def _release_plugins(self) -> None:
        """If the client has closed meanwhile, this leaves lifespans, which are not the run's."""
        try:
            await self._caller.plugins.release(self)
        except PluginError as error:
            logger.error("%s", error)

    async def _notify(self, hook: str, **arguments: object) -> None:
        try:
            await self._caller.notify(hook, **arguments)
        except StreamhooksError as error:
            if self.result is not None and self.result.error is not None:
                logger.warning("%s", error)
            else:
                self.result = self._result(error)

    def _result(self, error: StreamhooksError | None) -> Result:
        step, provider = self.step, self._options.provider
        result = Result(
            message=step.reply.message(),
            messages=self._history(),
            tool_calls=step.tool_calls,
            finish_reason=step.finish_reason,
            usage=self._earlier_usage + step.usage,
            provider=provider.name,
            model=step.report.model,
            message_id=step.report.message_id,
            response_id=step.report.response_id,
            retries=self._earlier_retries + step.retries.used,
            findings=tuple(self._caller.findings),
            error=error,
        )
        if error is not None:
            error.result = result
        return result


def _events_of(segment: Segment) -> AsyncGenerator[Event, None]:
    async def only(event: Event) -> AsyncGenerator[Event, None]:
        yield event

    return only(segment) if isinstance(segment, Event) else segment


def _new_message_id() -> str:
    return f"msg_{uuid.uuid4().hex}"


def _last_event(result: Result) -> Event:
    return DoneEvent(result) if result.error is None else ErrorEvent(result)
