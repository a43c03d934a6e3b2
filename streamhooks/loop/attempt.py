"""One request to the model: its output goes through the hooks and the gate."""

from __future__ import annotations

import weakref
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from streamhooks import limits
from streamhooks.errors import LimitError, ProviderError, StreamhooksError, describe_raised
from streamhooks.events import Event, Output
from streamhooks.gate.assembler import BlockAssembler
from streamhooks.gate.dispatcher import DeltaDispatcher
from streamhooks.gate.gate import Gate
from streamhooks.gate.passage import PassageState
from streamhooks.gate.passages import Passages
from streamhooks.hooks.arguments import AttemptContext, stored_request
from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.verdicts import Abort
from streamhooks.loop.calls import FinishedCall, finished_calls
from streamhooks.loop.deadlines import Deadlines, TimeIsUp
from streamhooks.loop.intake import Intake
from streamhooks.loop.model_reader import ModelReader
from streamhooks.loop.options import RunOptions
from streamhooks.loop.rewriters import Rewriters
from streamhooks.loop.tool_hooks import review_call
from streamhooks.loop.withholding import choose_deferral, choose_rewind
from streamhooks.providers.protocol import Capabilities
from streamhooks.types.messages import compact_json
from streamhooks.types.report import Report
from streamhooks.wires.claude import may_bind_thinking


class Attempt:
    """After `events()` has ended, `dispatcher.aborts` says why, or the attempt has passed."""

    def __init__(
        self,
        caller: HookCaller,
        dispatcher: DeltaDispatcher,
        deadlines: Deadlines,
        *,
        rewriters: Rewriters,
        indices: Iterator[int],
        before: Mapping[str, str],
        options: RunOptions,
        capabilities: Capabilities,
        is_corrected: bool,
    ) -> None:
        self._caller = caller
        self.dispatcher = dispatcher
        self._deadlines = deadlines
        self.capabilities = capabilities
        self._is_corrected = is_corrected
        self._vets_calls = options.relayed and bool(caller.impls["tool_call"])
        judges = [*caller.impls["stream_delta"], *caller.impls["stream_passage_end"]]
        enforced = any(not impl.shadow for impl in judges)
        may_abort = enforced or self._vets_calls or deadlines.may_abort
        rewind = choose_rewind(options, capabilities, may_abort=may_abort)
        # Weakly, or the attempt and its request would wait for a full garbage collection.
        voids_signatures = partial(Attempt._voids_signatures, weakref.proxy(self))
        self.gate = Gate(choose_deferral(options, rewind), voids_signatures)
        passages = Passages(
            before,
            AttemptContext(stored_request(caller.run), capabilities.json_reply),
            judged=bool(judges),
            defers_calls=options.append_only,
            whole_sentences=rewind == "sentence",
        )
        self.blocks = BlockAssembler(self.gate, passages, indices, caller.plugins.signatures)
        self._intake = Intake(self.blocks, rewriters)
        self._reader = ModelReader(dispatcher.checks.changed)
        dispatcher.checks.on_fatal_answer = self._reader.stop
        self._failure: Exception | None = None  # of the model
        self.calls: list[FinishedCall] = []

    @property
    def report(self) -> Report:
        return self._intake.report

    async def events(
        self, open_source: Callable[[], AsyncIterable[Output]]
    ) -> AsyncGenerator[Event, None]:
        """The released events, until the attempt passes or is aborted.

        Each turn reads one output, has the hooks judge it, and gives out what they have cleared.
        Checks answer at any time, so they are waited for in three places: beside the next read, at
        the end of a passage, and at the end of the reply.

        This runs for every delta, so it is one generator and not several.
        """
        gate = self.gate
        dispatcher = self.dispatcher
        checks = dispatcher.checks
        intake = self._intake
        reader = self._reader
        room = limits.REPLY_CHARACTERS
        has_passed = False
        try:
            self._open(open_source)
            ended = False
            while not ended:
                while checks.open and (events := await self._await_checks(self._may_pull)):
                    for event in events:
                        yield event
                if dispatcher.aborts:
                    return
                try:
                    output = await reader.pull()
                    works = intake.take_usual(output) or intake.take(output)
                except TimeIsUp:
                    return
                except StopAsyncIteration:
                    works = intake.finish()
                    ended = True
                except Exception as error:
                    self._failure = error  # what came before it is still judged and released
                    break
                for work in works:
                    if type(work) is tuple:  # a delta
                        block, text = work
                        room -= len(text)
                        if room < 0:
                            raise LimitError(_too_long())
                        # A surrogate is neither of these, and both are quick to tell.
                        if block.half_pair or not (text.isascii() or text.isprintable()):
                            text = block.rejoin_surrogates(text)
                        gate.add_content(block, text)  # where it stays until it is cleared
                        if block.passage is not None:
                            waiting = dispatcher.delta(block.passage, text, block.index)
                            if waiting is not None:
                                await waiting
                    else:  # the end of a passage
                        assert not isinstance(work, tuple)
                        await dispatcher.passage_end(work)
                        is_done = partial(_can_be_left, work)
                        while events := await self._await_checks(is_done):
                            for event in events:
                                yield event
                    if dispatcher.aborts:
                        return
                for event in gate.release():
                    yield event
            await reader.aclose()  # the connection need not wait for the last checks
            while events := await self._await_checks(lambda: not checks.open):
                for event in events:
                    yield event
            if dispatcher.aborts:
                return
            events = await self._conclude()
            has_passed = not dispatcher.aborts
        finally:
            if not has_passed:
                await self._close()
        for event in events:
            yield event

    def _open(self, open_source: Callable[[], AsyncIterable[Output]]) -> None:
        with _provider_errors():
            self._reader.open(open_source, self._deadlines)
        if self._caller.plugins.returns_pending:
            self._reader.move_to_task()

    async def _close(self) -> None:
        """The connection first, and then the checks."""
        try:
            await self._reader.aclose()
        finally:
            await self.dispatcher.checks.aclose()

    def _may_pull(self) -> bool:
        """Whether a pull would keep no check's answer waiting. If it would, this begins the read.

        While too many checks are open, nothing is read.
        """
        checks = self.dispatcher.checks
        return not checks.open or (not checks.is_full and self._reader.begin_read())

    async def _await_checks(self, is_done: Callable[[], bool]) -> list[Event]:
        """Carry out answers as they come, until there are events to give out.

        An empty list means that `is_done()`, or that the attempt is aborted.
        """
        dispatcher = self.dispatcher
        while not dispatcher.aborts:
            if events := self.gate.release():
                return events
            if not dispatcher.carry_out_answer():
                if is_done():
                    break
                await dispatcher.checks.changed.wait()
        return []

    def _voids_signatures(self) -> bool:
        """Whether reasoning is bound to what came before it, and the history will differ there."""
        # The request may have named the model by an alias.
        is_bound = self.capabilities.bound_reasoning or may_bind_thinking(self.report.model or "")
        return is_bound and (self._is_corrected or self.gate.replaced_any)

    async def _conclude(self) -> list[Event]:
        """Unless the stream has failed or a call is refused now, release all that was deferred."""
        if self._failure is not None:
            with _provider_errors():
                raise self._failure
        self.calls = list(finished_calls([*self.blocks.all.values()], self.report.finish_reason))
        if self._vets_calls:
            await self._vet_calls()
            if self.dispatcher.aborts:
                return []
        self.gate.passed()
        complete_calls = [call.announcement() for call in self.calls if call.problem is None]
        return [*self.gate.release(), *complete_calls]

    async def _vet_calls(self) -> None:
        """The client is the handler. It cannot be told to skip a call, so a denial aborts."""
        for finished in self.calls:
            if finished.end.provider_executed:
                continue
            if finished.problem is not None:  # a laxer parser may run what no hook could read
                abort = Abort("unreadable arguments", correction=f"In a call, {finished.problem}.")
                first = self._caller.impls["tool_call"][0]
                self.dispatcher.abort(first, abort, "tool_call", finished.end.name)
                continue
            call, denial = await review_call(self._caller, finished.call)
            if denial is not None:
                impl, reason = denial
                abort = Abort(reason, correction=f"A call of {call.name} was refused: {reason}")
                self.dispatcher.abort(impl, abort, "tool_call", call.name)
            elif call.arguments != finished.end.arguments:
                self.blocks.all[finished.end.index].rewritten = compact_json(call.arguments)
                self.gate.replaced_any = True


def _can_be_left(passage: PassageState) -> bool:
    """Later prose is judged together with what this passage releases, so it waits for that."""
    return passage.has_passed or passage.public.tool is not None


def _too_long() -> str:
    return f"the reply is longer than {limits.REPLY_CHARACTERS:,} characters"


@contextmanager
def _provider_errors() -> Iterator[None]:
    try:
        yield
    except StreamhooksError:
        raise
    except Exception as error:
        raise ProviderError(f"the model raised {describe_raised(error)}") from error
