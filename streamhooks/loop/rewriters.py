"""Rewrites of the start of a reply's text, made before the hooks see it."""

from __future__ import annotations

from dataclasses import replace
from typing import Protocol

from streamhooks.events import Event, TextDelta, TextEnd
from streamhooks.loop.options import ThinkTagsOption
from streamhooks.loop.seams import ReopenedCode, RepeatTrimmer
from streamhooks.loop.think_tags import ThinkTags, is_thinking_after
from streamhooks.types.request import Request


class Rewriter(Protocol):
    """Buffers text while it is undecided. Once `done`, it would change nothing more."""

    done: bool

    def rewrite(self, delta: TextDelta) -> list[Event]: ...

    def flush(self) -> list[Event]:
        """Give up what is buffered, since the text has stopped."""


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
        is_open = think_tags == "closing" and is_thinking_after(request.prefill)
        rewriters.append(ThinkTags(is_open=is_open))
    if request.prefill is None:
        rewriters.append(ReopenedCode(released))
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
