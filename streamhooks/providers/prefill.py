"""Sends a prefill, the start of a reply for the model to continue, and joins the two."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from streamhooks._util.text_buffer import common_start
from streamhooks.events import Event, Output, TextDelta
from streamhooks.types.messages import Message, TextPart
from streamhooks.types.request import Request
from streamhooks.wires.codec import Target


class TrailingSpace:
    """A token carries its space in front, so a model continues "the " badly and "the" well.

    Send `trimmed`, and pass the continuation through `skip`, which drops the white space that the
    model writes again.
    """

    def __init__(self, prefill: str) -> None:
        self.trimmed = prefill.rstrip()
        self._removed_space = prefill[len(self.trimmed) :]

    def skip(self, text: str) -> str:
        if not self._removed_space:
            return text
        repeated = common_start(text, self._removed_space)
        if repeated == len(text):  # the next piece may repeat more of it
            self._removed_space = self._removed_space[repeated:]
        else:
            self._removed_space = ""
        return text[repeated:]


def repeats_prefill(target: Target) -> bool:
    """Whether the server's reply may begin with the prefill that it was sent."""
    if "repeats_prefill_if_whole" in target.quirks:
        return not target.streaming
    return "repeats_prefill" in target.quirks


class Continuation:
    """One request that ends in a prefill. Send `request`, and pass the reply through `only_new`."""

    def __init__(self, request: Request, target: Target) -> None:
        self._space = TrailingSpace(request.prefill or "")
        *earlier, last = request.messages
        self.request = request.model_copy(update={"messages": (*earlier, _trimmed(last))})
        self._echo = self._space.trimmed if repeats_prefill(target) else ""
        self._echoed = 0  # how much of it has come
        self._index = 0

    def only_new(self, outputs: Iterable[Output], *, is_last: bool) -> Iterator[Output]:
        for output in outputs:
            if type(output) is TextDelta and type(output.text) is str:
                self._index = output.index
                yield replace(output, text=self._space.skip(self._after_echo(output.text)))
                continue
            if isinstance(output, Event):
                yield from self._flush()
            yield output
        if is_last:
            yield from self._flush()

    def _after_echo(self, text: str) -> str:
        """Only all of the prefill is an echo. Text that merely begins like it waits until then."""
        rest = self._echo[self._echoed : self._echoed + len(text)]
        if not text.startswith(rest):
            return self._stop_waiting() + text
        self._echoed += len(rest)
        if self._echoed == len(self._echo):
            self._stop_waiting()
        return text[len(rest) :]

    def _stop_waiting(self) -> str:
        waiting = self._echo[: self._echoed]
        self._echo, self._echoed = "", 0
        return waiting

    def _flush(self) -> Iterator[Output]:
        if self._echoed:
            yield TextDelta(self._index, self._space.skip(self._stop_waiting()))


def _trimmed(message: Message) -> Message:
    parts = list(message.content)
    while parts and isinstance(last := parts[-1], TextPart) and last.text[-1:].isspace():
        parts.pop()
        if text := last.text.rstrip():
            parts.append(last.model_copy(update={"text": text}))
    return Message(role=message.role, content=tuple(parts))
