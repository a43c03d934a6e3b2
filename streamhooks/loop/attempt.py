"""One request to the model: its output goes through the hooks and the gate."""

from __future__ import annotations

from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import chain
from typing import Any, cast

from pydantic import ValidationError

from streamhooks import limits
from streamhooks.errors import (
    LimitError,
    ProviderError,
    StreamhooksError,
    describe_invalid,
    describe_raised,
)
from streamhooks.events import (
    Event,
    ReasoningDelta,
    StartEvent,
    StepEndEvent,
    TextDelta,
    TextEnd,
    ToolInputDelta,
    validate_fields,
)
from streamhooks.hooks.caller import HookCaller
from streamhooks.loop.blocks import Blocks, Work
from streamhooks.loop.calls import FinishedCall, finished_calls
from streamhooks.loop.deadlines import Deadlines, TimeIsUp
from streamhooks.loop.gate import Gate
from streamhooks.loop.judging import Judging
from streamhooks.loop.options import RunOptions
from streamhooks.loop.passages import Passages
from streamhooks.loop.rewriters import Rewriters
from streamhooks.loop.sources import close_source
from streamhooks.loop.tool_hooks import review_call
from streamhooks.messages import compact_json
from streamhooks.providers.protocol import Output, Report
from streamhooks.verdicts import Abort

_DELTAS = frozenset([TextDelta, ReasoningDelta, ToolInputDelta])


class Attempt:
    """After `events()` has ended, either `judging.aborts` says why, or the attempt has passed."""

    def __init__(
        self,
        caller: HookCaller,
        rewriters: Rewriters,
        indices: Iterator[int],
        before: Mapping[str, str],
        options: RunOptions,
    ) -> None:
        judged = bool(caller.impls["stream_delta"] or caller.impls["stream_passage_end"])
        self._rewriters = rewriters
        self.gate = Gate(options)
        self._caller = caller
        self._vets_calls = options.relayed and bool(caller.impls["tool_call"])
        passages = Passages(before, judged=judged, defers_calls=options.append_only)
        self.blocks = Blocks(self.gate, passages, indices)
        self.judging = Judging(caller)
        self.deadlines = Deadlines(self.judging)
        self.report = Report()
        self.calls: list[FinishedCall] = []

    async def events(
        self, open_source: Callable[[], AsyncIterable[Output]]
    ) -> AsyncGenerator[Event, None]:
        gate, judging = self.gate, self.judging
        room = limits.REPLY_CHARACTERS
        source = None
        try:
            with _provider_errors():
                source = open_source()
                pull = self.deadlines.enforced_on(aiter(source).__anext__)
            ended = False
            while not ended:
                try:
                    works = self._sort(await pull())
                except TimeIsUp:
                    return
                except StopAsyncIteration:
                    works = chain(self._take(self._rewriters.take(None)), self.blocks.finish())
                    ended = True
                except Exception:
                    with _provider_errors():  # entered only here, since it is not free
                        raise
                for work in works:
                    if type(work) is tuple:
                        block, text = work
                        room -= len(text)
                        if room < 0:
                            limit = limits.REPLY_CHARACTERS
                            raise LimitError(f"the reply is longer than {limit:,} characters")
                        if block.half_pair or not (text.isascii() or _ends_whole(text)):
                            text = block.rejoin_surrogates(text)
                        block.has_content = True
                        gate.add_content(block, text)
                        passage = block.passage
                        if passage is not None and (
                            rest := judging.delta(passage, text, block.index)
                        ):
                            await rest
                    else:
                        assert not isinstance(work, tuple)
                        await judging.passage_end(work)
                        for event in () if judging.aborts else gate.release():
                            yield event
                    if judging.aborts:
                        return
                for event in gate.release():
                    yield event
        finally:
            await close_source(source)
        self.calls = list(finished_calls([*self.blocks.all.values()], self.report.finish_reason))
        if self._vets_calls:
            await self._vet_calls()
            if judging.aborts:
                return
        gate.passed()
        for event in gate.release():
            yield event
        for call in self.calls:
            if call.problem is None:
                yield call.announcement()

    async def _vet_calls(self) -> None:
        """The client is the handler. It cannot be told to skip a call, so a denial aborts."""
        for finished in self.calls:
            if finished.end.provider_executed:
                continue
            if finished.problem is not None:  # a laxer parser may run what no hook could read
                abort = Abort("unreadable arguments", correction=f"In a call, {finished.problem}.")
                self.judging.abort(self._caller.impls["tool_call"][0], abort, "tool_call")
                continue
            call, denial = await review_call(self._caller, finished.call)
            if denial is not None:
                impl, reason = denial
                correction = f"A call of {call.name} was refused: {reason}"
                self.judging.abort(impl, Abort(reason, correction=correction), "tool_call")
            elif call.arguments != finished.end.arguments:
                self.blocks.all[finished.end.index].rewritten = compact_json(call.arguments)
                self.gate.replaced_any = True

    def _sort(self, output: Any) -> Iterable[Work]:
        if type(output) is str:
            output = TextDelta(0, output)
        kind = type(output)
        if kind in _DELTAS and type(text := output.text) is str:
            # The usual case, without the generators: more text for a block that is open.
            block = self.blocks.open.get((kind, output.index))
            if block is not None and not (self._rewriters.active and kind is TextDelta):
                return ((block, text),) if text else ()
        return self._sort_any(TextDelta(0, output) if isinstance(output, str) else output)

    def _sort_any(self, output: Any) -> Iterable[Work]:
        kind, rewriters = type(output), self._rewriters
        if kind is Report or kind is StepEndEvent:
            self.report = self.report.updated(output)
            return ()
        if kind is StartEvent:
            return ()
        _check_event(output)
        if kind is TextEnd and output.index in rewriters.seen:
            output = replace(output, text="")
        return self._take(rewriters.take(output) if rewriters.active else [output])

    def _take(self, events: list[Event]) -> Iterator[Work]:
        for event in events:
            yield from self.blocks.take(event)


def _ends_whole(text: str) -> bool:
    return not "\ud800" <= text[-1] <= "\udbff"


def _check_event(event: Any) -> None:
    if not isinstance(event, Event):
        raise ProviderError(f"the model yielded {type(event).__name__}, not a string or an event")
    values = {f.name: getattr(event, f.name) for f in fields(cast(Any, event))}
    if type(event) in _DELTAS:
        if type(values["text"]) is not str:
            raise ProviderError(f"a {event.type} holds {type(values['text']).__name__}, not text")
        if type(values["index"]) is int:
            return
    try:
        validate_fields(event.type, values)
    except ValidationError as error:
        raise ProviderError(f"a malformed {event.type}: {describe_invalid(error)}") from None


@contextmanager
def _provider_errors() -> Iterator[None]:
    try:
        yield
    except StreamhooksError:
        raise
    except Exception as error:
        raise ProviderError(f"the model raised {describe_raised(error)}") from error
