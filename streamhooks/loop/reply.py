"""The message that the consumer has, built from the very events it was given."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass

from streamhooks import events
from streamhooks.calls.known_tools import BUILT_IN, Signatures
from streamhooks.events import Event, ReasoningDelta, TextDelta, ToolInputDelta
from streamhooks.types.messages import (
    ImagePart,
    Message,
    Part,
    ReasoningPart,
    TextPart,
    ToolCall,
    with_signatures,
)


@dataclass(slots=True)
class _OpenBlock:
    part: type[TextPart] | type[ReasoningPart]
    end: type[events.TextEnd] | type[events.ReasoningEnd]
    pieces: list[str]


class Reply:
    def __init__(self, signatures: Signatures = BUILT_IN) -> None:
        self._signatures = signatures
        self._parts: dict[int, Part] = {}
        self._open: dict[int, _OpenBlock] = {}

    def add(self, event: Event) -> None:
        if type(event) is ToolInputDelta:
            return  # a call counts only once it is complete
        if type(event) is TextDelta or type(event) is ReasoningDelta:
            self._open[event.index].pieces.append(event.text)
        else:
            self._add_other(event)

    def _add_other(self, event: Event) -> None:
        match event:
            case events.TextStart(index):
                self._open[index] = _OpenBlock(TextPart, events.TextEnd, [])
            case events.ReasoningStart(index):
                self._open[index] = _OpenBlock(ReasoningPart, events.ReasoningEnd, [])
            case events.TextEnd(index, text, citations, data):
                del self._open[index]
                self._parts[index] = TextPart(text=text, citations=citations, provider_data=data)
            case events.ReasoningEnd(index, text, signature, data):
                del self._open[index]
                self._parts[index] = ReasoningPart(
                    text=text, signature=signature, provider_data=data
                )
            case events.ToolInputEnd(index, call_id, name, arguments, by_provider, data):
                call = ToolCall(
                    id=call_id,
                    name=name,
                    arguments=arguments,
                    provider_executed=by_provider,
                    provider_data=data,
                )
                self._parts[index] = with_signatures(call, self._signatures)
            case events.ImageEnd(index, image, media_type, data):
                self._parts[index] = ImagePart(
                    data=image, media_type=media_type, provider_data=data
                )
            case events.ToolResultEvent(result, int(index)):
                self._parts[index] = result

    def closing_events(self) -> list[Event]:
        """Ends for the text and reasoning blocks that an abort has left open."""
        return [block.end(index, "".join(block.pieces)) for index, block in self._open.items()]

    def drop_citations(self) -> None:
        for index, part in self._parts.items():
            if isinstance(part, TextPart) and part.citations:
                self._parts[index] = part.model_copy(update={"citations": ()})

    def message(self, *, without: Container[int] = ()) -> Message:
        parts = dict(self._parts)
        for index, block in self._open.items():
            parts[index] = block.part(text="".join(block.pieces))
        kept = (parts[index] for index in sorted(parts) if index not in without)
        return Message(role="assistant", content=tuple(filter(_says_something, kept)))


def _says_something(part: Part) -> bool:
    if not isinstance(part, TextPart | ReasoningPart) or part.text:
        return True
    return part != type(part)(text="")
