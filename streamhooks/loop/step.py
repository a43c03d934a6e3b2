"""One reply of the model: attempts, until one passes or no retry is left.

The docstring of this package has the picture.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, Iterator
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from streamhooks.errors import StreamAbortedError
from streamhooks.events import AbortedEvent, Event, RetryEvent
from streamhooks.gate.dispatcher import DeltaDispatcher
from streamhooks.hooks.arguments import Aborted, stored_request
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.verdicts import Abort, Deadline, Flag, Retry
from streamhooks.loop.attempt import Attempt
from streamhooks.loop.calls import FinishedCall
from streamhooks.loop.deadlines import Deadlines
from streamhooks.loop.fallback import fallback_events
from streamhooks.loop.options import RunOptions
from streamhooks.loop.reply import Reply
from streamhooks.loop.retry import Retries, choose_context, retry_request
from streamhooks.loop.rewriters import rewriters_for
from streamhooks.loop.screening import Screening
from streamhooks.loop.tool_hooks import review_history
from streamhooks.types.deferred import AnyRequest, outline, wait_for_whole
from streamhooks.types.messages import Message, TextPart, ToolCall
from streamhooks.types.report import Report
from streamhooks.types.request import Request
from streamhooks.types.result import Usage

# An event, or all those of an attempt, to be read to their end before the next segment is asked
# for. Handing the attempt over spares each delta the way through two more generators.
Segment: TypeAlias = Event | AsyncGenerator[Event, None]


class StepState:
    """One step. The driver adds each event to `reply` as the consumer gets it."""

    def __init__(
        self,
        request: AnyRequest,
        options: RunOptions,
        caller: HookCaller,
        indices: Iterator[int],
        screening: Screening,
    ) -> None:
        self._request = request
        self._options = options
        self._caller = caller
        self._indices = indices
        self._screening = screening
        self.attempt: Attempt | None = None
        self._earlier_usage = Usage()
        self._unsendable: set[int] = set()  # blocks that the consumer has and the history must not
        self.retries = Retries(options.max_retries)
        self.reply = Reply(self._caller.plugins.signatures)
        self.passed = False
        self.fell_back = False
        self.calls: list[FinishedCall] = []  # the client's, malformed ones too

    @property
    def report(self) -> Report:
        report = self.attempt.report if self.attempt else Report()
        if self.fell_back:  # the ids name a response that nobody may carry on from
            return Report(finish_reason="content_filter", usage=report.usage, model=report.model)
        return report

    @property
    def usage(self) -> Usage:
        return self._earlier_usage + (self.report.usage or Usage())

    @property
    def tool_calls(self) -> tuple[ToolCall, ...]:
        return tuple(finished.call for finished in self.calls if finished.problem is None)

    @property
    def finish_reason(self) -> str | None:
        reason = self.report.finish_reason
        has_calls = any(call.problem is None for call in self.calls)
        return "tool_calls" if reason == "stop" and has_calls else reason

    def history_message(self) -> Message:
        """The reply as it may be sent back to the provider."""
        if self.passed:
            return self.reply.message(without=self._unsendable)
        text = self.reply.message().text
        return Message(role="assistant", content=(TextPart(text=text),) if text else ())

    async def segments(self) -> AsyncGenerator[Segment, None]:
        """All that the consumer gets of this step, up to the attempt that passes."""
        options = self._options
        caller = self._caller
        if caller.plugins.reads_history:
            self._request = await self._reviewed(await wait_for_whole(self._request))
        request = self._request
        while True:
            number = self.retries.used + 1
            attempt = await self._begin_attempt(number, request)
            aborts = attempt.dispatcher.aborts
            if not aborts:
                yield attempt.events(partial(options.generate, outline(stored_request(caller.run))))
            if not aborts:
                self._pass(attempt)
                return

            first = aborts[0][1]
            yield AbortedEvent(first.plugin, first.reason, first.type, number)
            asked = await self._ask_about_abort(attempt)
            if not self.retries.grant(asked):
                for event in self._give_up(attempt, exhausted=bool(asked)):
                    yield event
                return

            released = self.reply.message().text
            can_resume = attempt.capabilities.resume and bool(released.strip())
            context = choose_context(asked, append_only=options.append_only, can_resume=can_resume)
            if options.append_only or context == "resume":
                self._keep_output(attempt)
                for event in self.reply.closing_events():
                    yield event
            else:
                self.reply = Reply(self._caller.plugins.signatures)
            yield RetryEvent(number + 1, context)
            self._request = await wait_for_whole(self._request)
            request = retry_request(
                self._request, self.retries, context, released, prefill=attempt.capabilities.prefill
            )

    async def _reviewed(self, request: Request) -> Request:
        """The request once the plugins have been shown what goes in."""
        caller = self._caller
        request = await self._screening.applied_to(request)
        has_reviewers = any(impl.reads_history for impl in caller.impls["tool_result"])
        if self._options.relayed and has_reviewers:
            return await review_history(caller, request)
        return request

    async def _begin_attempt(self, number: int, request: AnyRequest) -> Attempt:
        """The plugins see the request first, since what they make of it decides on the rest."""
        caller, options = self._caller, self._options
        caller.run = replace(caller.run, attempt=number, request=request)  # type: ignore[arg-type]
        self._earlier_usage = self.usage
        self.attempt = None
        dispatcher = DeltaDispatcher(caller)
        deadlines = Deadlines(dispatcher)
        dispatcher.aborts += [
            (replace(a, final=True), found) for a, found in self._screening.aborts
        ]
        await self._ask_about_request(dispatcher, deadlines)
        capabilities = options.provider.capabilities
        if not dispatcher.aborts:
            capabilities = options.provider.capabilities_for(outline(stored_request(caller.run)))
        kept = self.reply.message()
        self.attempt = Attempt(
            caller,
            dispatcher,
            deadlines,
            rewriters=rewriters_for(outline(request), kept.text, options.think_tags),
            indices=self._indices,
            before={"text": kept.text, "reasoning": kept.reasoning},
            options=options,
            capabilities=capabilities,
            is_corrected=outline(request).messages != outline(self._request).messages,
        )
        return self.attempt

    async def _ask_about_request(self, dispatcher: DeltaDispatcher, deadlines: Deadlines) -> None:
        caller = self._caller
        for impl in caller.impls["stream_request"]:
            kinds = (Request, Abort, Flag, Deadline)
            answer = await caller.ask(impl, kinds, request=caller.run.request)
            if isinstance(answer, Abort):
                dispatcher.abort(impl, replace(answer, final=True), "request")
            elif isinstance(answer, Flag):
                caller.record(impl, answer, "request")
            elif isinstance(answer, Deadline):
                deadlines.add(impl, answer)
            elif isinstance(answer, Request) and not impl.shadow:
                caller.run = replace(caller.run, request=answer)

    async def _ask_about_abort(self, attempt: Attempt) -> list[Retry]:
        """The retries that were asked for, or none if an abort forbids them."""
        caller, aborts = self._caller, attempt.dispatcher.aborts
        final = any(abort.final for abort, _ in aborts)
        passage = attempt.dispatcher.aborted_passage
        aborted = Aborted(
            aborts=tuple(finding for _, finding in aborts),
            tool=passage.public.tool if passage else None,
            accumulated=passage.public.text if passage else "",
            partial=self.reply.message(),
            attempt=caller.run.attempt,
            retries_left=0 if final else self.retries.left,
        )
        asked = [
            Retry(abort.correction, avoid=abort.avoid)
            for abort, _ in aborts
            if abort.correction is not None or abort.avoid
        ]
        for impl in caller.impls["stream_aborted"]:
            retry = await caller.ask(impl, (Retry,), aborted=aborted)
            if retry is not None and not impl.shadow:
                asked.append(retry)
        return [] if final else asked

    def _give_up(self, attempt: Attempt, *, exhausted: bool) -> Iterator[Event]:
        """End the reply with a fallback. Raises `StreamAbortedError` if there is none."""
        aborts = attempt.dispatcher.aborts
        own = (abort.fallback for abort, _ in aborts if abort.fallback is not None)
        fallback = next(own, self._options.fallback)
        if fallback is None:
            first = aborts[0][1]
            message = f"stopped by {first.plugin}: {first.reason}"
            if exhausted:
                message += f" (no retry left after attempt {first.attempt})"
            raise StreamAbortedError(
                message, plugin=first.plugin, reason=first.reason, exhausted=exhausted
            )
        yield from self.reply.closing_events()
        is_unfit = attempt.dispatcher.aborted_too_late or not attempt.capabilities.resume
        if is_unfit and self._options.result_only:  # blocked text, or half of a JSON value
            self.reply = Reply(self._caller.plugins.signatures)
        self.fell_back = True
        yield from fallback_events(fallback, self.reply.message().text, next(self._indices))

    def _keep_output(self, attempt: Attempt) -> None:
        """Of what the consumer keeps from an aborted attempt, only text stays in the history."""
        self._unsendable |= {b.index for b in attempt.blocks.all.values() if b.kind != "text"}
        self._unsendable |= attempt.blocks.result_indices

    def _pass(self, attempt: Attempt) -> None:
        self.passed = True
        blocks = attempt.blocks.all.values()
        self._unsendable |= {b.index for b in blocks if b.edited and b.kind == "reasoning"}
        if attempt.gate.replaced_any:
            self.reply.drop_citations()
        self.calls = [call for call in attempt.calls if not call.end.provider_executed]
        for call in attempt.calls:
            if call.problem is not None:
                self.reply.add(call.end)  # the history needs the call that its error answers
