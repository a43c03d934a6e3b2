"""Reads the reasoning that a model writes between tags in its text."""

from __future__ import annotations

from streamhooks.events import Event, ReasoningDelta, ReasoningEnd, TextDelta

_OPEN, _CLOSE = "<think>", "</think>"
_THINK_INDEX = -1  # no provider's own block
_LONGEST_INDENT = 256


def is_thinking_after(prefill: str | None) -> bool:
    """If the template opens the element. A prefill is past the reasoning, unless it opens one."""
    return not prefill or prefill.rfind(_OPEN) > prefill.rfind(_CLOSE)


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
