"""Rewrites of the start of a reply's text, made before the hooks see it."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

from streamhooks._util.text_buffer import common_start
from streamhooks.events import Event, ReasoningDelta, ReasoningEnd, TextDelta, TextEnd
from streamhooks.loop.options import ThinkTagsOption
from streamhooks.types.request import Request

_OPEN, _CLOSE = "<think>", "</think>"
_THINK_INDEX = -1  # no provider's own block
_LONGEST_INDENT = 256
_SHORTEST_REPEAT = 16
_LONGEST_END_REPEAT = 4096


class Rewriter(Protocol):
    """Buffers text while it is undecided. Once `done`, it would change nothing more."""

    done: bool

    def rewrite(self, delta: TextDelta) -> list[Event]: ...

    def flush(self) -> list[Event]:
        """Give up what is buffered, since the text has stopped."""


class ThinkTags:
    """Turns a `<think>` element that opens the reply into reasoning.

    If it `is_open` from the start, the model's template has written the opening tag.
    """

    def __init__(self, *, is_open: bool = False) -> None:
        self.done = False
        self._is_open = is_open
        self._thinking = False
        self._buffer = ""
        self._index = 0

    def rewrite(self, delta: TextDelta) -> list[Event]:
        self._index = delta.index
        self._buffer += delta.text
        if not self._thinking:
            start = self._buffer.lstrip()
            if not start.startswith(_OPEN):
                if _OPEN.startswith(start) and len(self._buffer) < _LONGEST_INDENT:
                    return []
                if not self._is_open:
                    return self.flush()
            self._thinking = True
            self._buffer = start.removeprefix(_OPEN)
        thought, closed, rest = self._buffer.partition(_CLOSE)
        if closed:
            self._thinking, self._buffer = False, rest
            self.done = True
            return [*_reasoning(thought), ReasoningEnd(_THINK_INDEX), *self.flush()]
        cut = thought.rfind("<")
        if cut < 0 or not _CLOSE.startswith(thought[cut:]):
            cut = len(thought)
        self._buffer = thought[cut:]
        return _reasoning(thought[:cut])

    def note_reasoning(self) -> None:
        """The provider has told reasoning from text itself, so its text is text."""
        self._is_open = False

    def flush(self) -> list[Event]:
        text, self._buffer = self._buffer, ""
        if self._thinking or not text:
            return _reasoning(text)
        self.done = True
        return [TextDelta(self._index, text)]


def _reasoning(text: str) -> list[Event]:
    return [ReasoningDelta(_THINK_INDEX, text)] if text else []


class RepeatTrimmer:
    """After a resume, drops an exact repeat of the start or the end of the released text."""

    def __init__(self, released: str) -> None:
        self.done = len(released) < _SHORTEST_REPEAT
        self._released = released
        self._end = released[-_LONGEST_END_REPEAT:]
        self._pieces: list[str] = []
        self._length = 0
        self._follows_start = True
        self._index = 0

    def rewrite(self, delta: TextDelta) -> list[Event]:
        self._index = delta.index
        self._follows_start &= self._released.startswith(delta.text, self._length)
        self._pieces.append(delta.text)
        self._length += len(delta.text)
        if self._follows_start and self._length < len(self._released):
            return []
        # A place with room for a repeat that is both long enough and longer than this.
        place = self._end.find("".join(self._pieces))
        if 0 <= place <= len(self._end) - max(_SHORTEST_REPEAT, self._length + 1):
            return []
        return self.flush()

    def flush(self) -> list[Event]:
        text = "".join(self._pieces)
        if not text:
            return []
        self.done = True
        self._pieces.clear()
        sizes = range(min(len(text), len(self._end)), _SHORTEST_REPEAT - 1, -1)
        of_end = next((size for size in sizes if self._end.endswith(text[:size])), 0)
        repeated = max(of_end, common_start(text, self._released))
        rest = text[repeated:] if repeated >= _SHORTEST_REPEAT else text
        return [TextDelta(self._index, rest)] if rest else []


class Rewriters:
    """Passes a provider's events through some rewriters, for as long as any is `active`."""

    def __init__(self, *rewriters: Rewriter) -> None:
        self.active = [rewriter for rewriter in rewriters if not rewriter.done]
        # Blocks whose text we have seen, so that the copy in their end event is not used.
        self.seen: set[int] = set()

    def take(self, event: Event | None) -> list[Event]:
        """`None` is the end of the reply."""
        batch: list[Event | None] = [event]
        if isinstance(event, TextEnd) and event.text:
            batch = [TextDelta(event.index, event.text), replace(event, text="")]
        if isinstance(first := batch[0], TextDelta) and first.text:
            self.seen.add(first.index)
        for rewriter in self.active:
            batch = [out for item in batch for out in _apply(rewriter, item)]
        self.active = [rewriter for rewriter in self.active if not rewriter.done]
        return [item for item in batch if item is not None]


def rewriters_for(request: Request, released: str, think_tags: ThinkTagsOption) -> Rewriters:
    """Those of an attempt that sends `request`, after the step has released some text."""
    rewriters: list[Rewriter] = []
    if think_tags:
        # A prefill is past the reasoning, unless it leaves an element open.
        prefill = request.prefill or _OPEN
        is_open = think_tags == "closing" and prefill.rfind(_OPEN) > prefill.rfind(_CLOSE)
        rewriters.append(ThinkTags(is_open=is_open))
    return Rewriters(*rewriters, RepeatTrimmer(released))


def _apply(rewriter: Rewriter, event: Event | None) -> list[Event | None]:
    if rewriter.done:
        return [event]
    if isinstance(event, TextDelta):
        return [*rewriter.rewrite(event)]
    if event is not None and event.type.startswith("reasoning"):
        if isinstance(rewriter, ThinkTags):
            rewriter.note_reasoning()
        return [event]
    return [*rewriter.flush(), event]
