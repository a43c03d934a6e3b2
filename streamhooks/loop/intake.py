"""Checks what a provider yields, and turns it into work for the hooks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import chain
from typing import Any, cast

from pydantic import ValidationError

from streamhooks._util.fast_paths import fast_path
from streamhooks.errors import ProviderError, describe_invalid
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
from streamhooks.gate.assembler import BlockAssembler, Work
from streamhooks.loop.rewriters import Rewriters
from streamhooks.types.report import Report

_DELTAS = frozenset([TextDelta, ReasoningDelta, ToolInputDelta])


class Intake:
    """Content goes through the rewriters into blocks. Facts about the response go in `report`."""

    def __init__(self, blocks: BlockAssembler, rewriters: Rewriters) -> None:
        self._blocks = blocks
        self._rewriters = rewriters
        self.report = Report()

    @fast_path
    def take_usual(self, output: Any) -> tuple[Work] | None:
        """The usual output is one more delta of a block that is open."""
        kind = type(output)
        if kind in _DELTAS and type(output.index) is int:
            text = output.text
            block = self._blocks.open.get((kind, output.index))
            is_rewritten = kind is TextDelta and self._rewriters.active
            if block is not None and type(text) is str and text and not is_rewritten:
                return ((block, text),)
        return None

    def take(self, output: Any) -> Iterable[Work]:
        """Raises `ProviderError` for anything that a provider may not yield."""
        if isinstance(output, str):
            delta = TextDelta(0, output)
            return self.take_usual(delta) or self.take(delta)
        if type(output) not in _DELTAS:
            return self._take_other(output)
        if type(output.text) is not str:
            raise ProviderError(f"a {output.type} holds {type(output.text).__name__}, not text")
        if type(output.index) is not int:
            return self._take_other(output)
        return self._rewritten(output)

    def finish(self) -> Iterable[Work]:
        return chain(self._into_blocks(self._rewriters.take(None)), self._blocks.finish())

    def _take_other(self, output: Any) -> Iterable[Work]:
        kind = type(output)
        if kind is Report or kind is StepEndEvent:
            self.report = self.report.updated(output)
            return ()
        if kind is StartEvent:
            return ()
        if not isinstance(output, Event):
            raise ProviderError(f"the model yielded {kind.__name__}, not a string or an event")
        _check_fields(output)
        if type(output) is TextEnd and output.index in self._rewriters.seen:
            output = replace(output, text="")
        return self._rewritten(output)

    def _rewritten(self, event: Event) -> Iterator[Work]:
        # An open call or thought goes on beside text that a rewriter is still undecided about.
        goes_on = (
            isinstance(event, ReasoningDelta | ToolInputDelta)
            and (type(event), event.index) in self._blocks.open
        )
        if goes_on or not self._rewriters.active:
            return self._into_blocks([event])
        return self._into_blocks(self._rewriters.take(event))

    def _into_blocks(self, events: list[Event]) -> Iterator[Work]:
        for event in events:
            yield from self._blocks.take(event)


def _check_fields(event: Event) -> None:
    values = {field.name: getattr(event, field.name) for field in fields(cast(Any, event))}
    try:
        validate_fields(event.type, values)
    except ValidationError as error:
        raise ProviderError(f"a malformed {event.type}: {describe_invalid(error)}") from None
