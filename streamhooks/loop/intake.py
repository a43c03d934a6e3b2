"""Checks what a provider yields, and turns it into work for the hooks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import chain
from typing import Any, cast

from pydantic import ValidationError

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
    def __init__(self, blocks: BlockAssembler, rewriters: Rewriters) -> None:
        self._blocks = blocks
        self._rewriters = rewriters
        self.report = Report()

    def take(self, output: Any) -> Iterable[Work]:
        kind = type(output)
        if kind not in _DELTAS:
            if isinstance(output, str):
                return self.take(TextDelta(0, output))
            return self._take_other(output)
        text = output.text
        if type(text) is not str:
            raise ProviderError(f"a {output.type} holds {type(text).__name__}, not text")
        if type(output.index) is not int:
            return self._take_other(output)
        block = self._blocks.open.get((kind, output.index))
        if block is None or (self._rewriters.active and kind is TextDelta):
            return self._rewritten(output)
        return ((block, text),) if text else ()  # the usual case, which needs no generator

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
        return self._into_blocks(self._rewriters.take(event) if self._rewriters.active else [event])

    def _into_blocks(self, events: list[Event]) -> Iterator[Work]:
        for event in events:
            yield from self._blocks.take(event)


def _check_fields(event: Event) -> None:
    values = {field.name: getattr(event, field.name) for field in fields(cast(Any, event))}
    try:
        validate_fields(event.type, values)
    except ValidationError as error:
        raise ProviderError(f"a malformed {event.type}: {describe_invalid(error)}") from None
