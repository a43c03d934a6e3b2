"""Takes out of a decoder's events the calls, and the arguments, that a server has sent twice.

`arguments.py` deals with repeats within one call. Here a *copy* is a call with the id and the name
of an earlier one. It is held until its arguments are whole, and is then one of three things:

- a repeat, which is dropped;
- the arguments that the earlier call lacked, which that call gets;
- another call, from a server that uses an id twice.

Calls with different ids stay apart however alike they are. So do calls with none, unless their
decoder has another reason to take one for a copy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from streamhooks._util.fast_paths import fast_path
from streamhooks.events import Output, ToolInputDelta, ToolInputEnd, ToolInputStart
from streamhooks.types.messages import compact_json
from streamhooks.types.report import NATURAL_ENDS, Report
from streamhooks.wires.arguments import Arguments, values_in

FILTERED = frozenset([ToolInputStart, ToolInputDelta, ToolInputEnd, Report])


@dataclass(slots=True, eq=False)
class _Call:
    start: ToolInputStart
    arguments: Arguments = field(default_factory=Arguments)
    end: ToolInputEnd | None = None
    original: _Call | None = None  # while this is a copy that is being held
    is_closed: bool = False  # its end has been given out, or it has been dropped
    # The arguments of the calls that this one has been found to differ from, and then its own.
    known_values: set[str] = field(default_factory=set)
    is_own_value_known: bool = False

    @property
    def text(self) -> str:
        """The arguments so far. Those of an end event count only if none came before it."""
        if self.arguments.is_empty and self.end is not None and self.end.arguments:
            return compact_json(self.end.arguments)
        return self.arguments.text

    @property
    def is_empty(self) -> bool:
        return self.arguments.is_empty and not (self.end and self.end.arguments)

    @property
    def may_grow(self) -> bool:
        return not (self.is_closed or self.end or self.arguments.is_whole)


class RepeatFilter:
    """Until `has_calls`, it needs to be shown only the outputs whose class is in `FILTERED`."""

    def __init__(self, suspected_original: Callable[[int], int | None]) -> None:
        self.has_calls = False
        self._suspected_original = suspected_original
        self._open: dict[int, _Call] = {}
        self._by_identity: dict[tuple[str, str], _Call] = {}
        # A call that has ended, but whose arguments depend on what comes next.
        self._undecided: _Call | None = None
        self._finish_reason: str | None = None

    @fast_path
    def take_usual(self, outputs: Sequence[Output]) -> Sequence[Output] | None:
        """The usual output is one more fragment of a call that is no copy, or no part of a call."""
        if len(outputs) != 1 or self._undecided is not None:
            return None
        delta = outputs[0]
        if type(delta) is not ToolInputDelta:
            return None if type(delta) in FILTERED else outputs
        if type(delta.text) is not str:
            return None
        call = self._open.get(delta.index)
        if call is None or call.original is not None or call.is_closed:
            return None
        return outputs if call.arguments.add_usual(delta.text) else None

    def take(self, output: Output) -> Iterator[Output]:
        match output:
            case ToolInputDelta(index, str(text)) if index in self._open:
                yield from self._delta(self._open[index], text)
            case ToolInputStart():
                yield from self._start(output)
            case ToolInputEnd(index) if index in self._open:
                yield from self._end(self._open.pop(index), output)
            case ToolInputEnd(index, call_id, name, dict(), False) if call_id:  # it came whole
                yield from self._start(ToolInputStart(index, call_id, name))
                yield from self._end(self._open.pop(index), output)
            case Report():
                self._finish_reason = output.finish_reason or self._finish_reason
                yield output
            case _:
                yield from self._close_undecided()
                yield output

    def finish(self) -> Iterator[Output]:
        """Give out all that is still held, since the reply is complete."""
        for call in self._open.values():
            yield from self._end(call, None)
        yield from self._close_undecided()

    def _start(self, start: ToolInputStart) -> Iterator[Output]:
        self.has_calls = True
        if unended := self._open.get(start.index):
            if start.id and unended.start == start:
                return
            yield from self._end(unended, None)
        call = _Call(start, original=self._original_of(start))
        self._open[start.index] = call
        if call.original is None:
            yield from self._announce(call)

    def _original_of(self, start: ToolInputStart) -> _Call | None:
        if start.provider_executed:  # it has been run, however often that was
            return None
        if (index := self._suspected_original(start.index)) is not None:
            earlier = self._open[index]
            return earlier.original or earlier
        return self._by_identity.get((start.id, start.name))

    def _announce(self, call: _Call) -> Iterator[Output]:
        yield from self._close_undecided()
        if call.start.id:
            self._by_identity[call.start.id, call.start.name] = call
        yield call.start

    def _delta(self, call: _Call, fragment: str) -> Iterator[Output]:
        if call.is_closed:  # a copy that was whole, and has been dropped
            return
        text = call.arguments.add(fragment)
        if call.original is None:
            if text:
                yield ToolInputDelta(call.start.index, text)
        elif call.arguments.is_whole and not call.original.may_grow:
            yield from self._settle_copy(call, call.original)

    def _end(self, call: _Call, end: ToolInputEnd | None) -> Iterator[Output]:
        call.end = end
        if call.original is not None and not call.is_closed:
            yield from self._settle_copy(call, call.original)
        if call.is_closed:
            return
        yield from self._close_undecided()
        # A copy may yet bring the arguments, and only the finish reason says if they were cut.
        may_be_placeholder = call.is_empty and call.start.id and not call.start.provider_executed
        if may_be_placeholder or call.arguments.is_in_doubt:
            self._undecided = call
        else:
            yield from self._close(call)

    def _settle_copy(self, copy: _Call, original: _Call) -> Iterator[Output]:
        if copy.arguments.is_in_doubt:
            copy.arguments.finish(was_cut=self._was_cut)
        text = copy.text
        if _adds_nothing(text, original):
            copy.is_closed = True
        elif not original.is_closed and text.startswith(original.text):
            copy.is_closed = True
            yield from self._delta(original, text)
        else:
            copy.original = None
            copy.known_values = original.known_values
            yield from self._announce(copy)
            if not copy.arguments.is_empty:
                yield ToolInputDelta(copy.start.index, text)

    def _close_undecided(self) -> Iterator[Output]:
        if (call := self._undecided) is not None:
            self._undecided = None
            yield from self._close(call)

    def _close(self, call: _Call) -> Iterator[Output]:
        call.is_closed = True
        is_placeholder = call.arguments.is_empty and not call.is_empty
        rest = call.arguments.finish(was_cut=self._was_cut)
        if rest and not is_placeholder:
            yield ToolInputDelta(call.start.index, rest)
        if call.end is not None:
            yield call.end

    @property
    def _was_cut(self) -> bool:
        return self._finish_reason not in NATURAL_ENDS


def _adds_nothing(text: str, original: _Call) -> bool:
    """Whether a copy's arguments are those of an earlier call, or only their beginning."""
    if not original.is_own_value_known and (original.is_closed or original.arguments.is_whole):
        original.is_own_value_known = True
        original.known_values |= values_in(original.text) or set()
    values = values_in(text)
    if values is None:
        return original.text.startswith(text)
    return values <= original.known_values
