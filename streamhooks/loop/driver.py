"""Takes a run through its steps to its one ending."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import AsyncGenerator
from contextlib import aclosing

import anyio

from streamhooks.errors import IncompleteStreamError, StreamhooksError
from streamhooks.events import (
    DoneEvent,
    ErrorEvent,
    Event,
    StartEvent,
    StepEndEvent,
    ToolErrorEvent,
    ToolResultEvent,
)
from streamhooks.hooks.arguments import RunInfo
from streamhooks.hooks.caller import HookCaller, logger
from streamhooks.loop.options import RunOptions
from streamhooks.loop.sources import close_source
from streamhooks.loop.step import Step
from streamhooks.messages import Message, ToolResult
from streamhooks.request import Request
from streamhooks.result import Result


class Driver:
    def __init__(self, request: Request, options: RunOptions) -> None:
        self._request = request
        self._options = options
        run = RunInfo(
            options.session_id, f"msg_{uuid.uuid4().hex}", 1, 1, request, options.metadata
        )
        self._caller = HookCaller(options.registry, options.hook_timeout, run)
        self._tool_results: list[ToolResult] = []
        self.step = Step(request, options, self._caller, itertools.count())
        self.result: Result | None = None

    async def events(self) -> AsyncGenerator[Event, None]:
        caller = self._caller
        observed = bool(caller.impls["stream_event"])
        failure = None
        try:
            async with aclosing(self._steps()) as events:
                async for event in events:
                    if observed:
                        await caller.notify("stream_event", event=event)
                    self.step.reply.add(event)
                    yield event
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

    async def _steps(self) -> AsyncGenerator[Event, None]:
        provider, step = self._options.provider, self.step
        yield StartEvent(provider.name, provider.model)
        async with aclosing(step.events()) as events:
            async for event in events:
                yield event
        for call in step.reply.message().tool_calls:
            if problem := step.malformed.get(call.id):
                result = ToolResult(call_id=call.id, name=call.name, output=problem, is_error=True)
                self._tool_results.append(result)
                yield ToolErrorEvent(call.id, call.name, problem)
                yield ToolResultEvent(result)
        yield StepEndEvent(1, step.finish_reason, step.usage)

    async def _end(self, error: StreamhooksError | None, *, announce: bool) -> Result:
        """A hook that fails here turns a success into a failure, and never hides a failure."""
        self.result = self._result(error)
        with anyio.CancelScope(shield=True):
            await close_source(self._options.source)
            try:
                if announce:
                    await self._notify("stream_event", event=_last_event(self.result))
            finally:
                await self._notify("stream_end", result=self.result)
        return self.result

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
        turns = [step.history_message(), Message(role="tool", content=tuple(self._tool_results))]
        history = list(self._request.messages)
        if history and history[-1].role == "assistant":  # a prefill and its continuation are one
            turns[0] = Message(role="assistant", content=history.pop().content + turns[0].content)
        result = Result(
            message=step.reply.message(),
            messages=(*history, *(turn for turn in turns if turn.content)),
            tool_calls=step.tool_calls,
            finish_reason=step.finish_reason,
            usage=step.usage,
            provider=provider.name,
            model=step.report.model,
            message_id=step.report.message_id,
            response_id=step.report.response_id,
            retries=step.retries.used,
            findings=tuple(self._caller.findings),
            error=error,
        )
        if error is not None:
            error.result = result
        return result


def _last_event(result: Result) -> Event:
    return DoneEvent(result) if result.error is None else ErrorEvent(result)
