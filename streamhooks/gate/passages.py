"""Says which passage a block belongs to, and when a passage of text or reasoning has ended."""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping
from typing import cast

from streamhooks.gate.boundaries import Boundaries
from streamhooks.gate.passage import BEFORE_LENGTH, PassageState
from streamhooks.hooks.arguments import AttemptContext, Channel, ToolInfo


class Passages:
    """The passages of one attempt. If no hook judges, a block needs one only to wait in.

    `before` has what the step has already released on each channel. With `whole_sentences`, text
    is cleared a sentence at a time.
    """

    def __init__(
        self,
        before: Mapping[str, str],
        context: AttemptContext,
        *,
        judged: bool,
        defers_calls: bool,
        whole_sentences: bool,
    ) -> None:
        self._before = dict(before)
        self._judged = judged
        self._defers_calls = defers_calls
        self._whole_sentences = whole_sentences
        self._current: dict[str, PassageState] = {}
        self._context = context

    def for_call(self, tool: ToolInfo) -> PassageState | None:
        if not (self._judged or self._defers_calls):
            return None
        return PassageState("tool_input", "", tool, self._context)

    def for_prose(self, kind: str) -> PassageState | None:
        by_sentence = self._whole_sentences and kind == "text"
        if (self._judged or by_sentence) and kind not in self._current:
            before = self._before.get(kind, "")
            passage = PassageState(
                cast(Channel, kind), before[-BEFORE_LENGTH:], None, self._context
            )
            if by_sentence:
                passage.boundaries = Boundaries(passage.buffer, before)
            self._current[kind] = passage
        return self._current.get(kind)

    def end_all_but(self, kinds: Container[str]) -> Iterator[PassageState]:
        """Each must have passed before the next is asked for."""
        for kind in [kind for kind in self._current if kind not in kinds]:
            passage = self._current.pop(kind)
            passage.public.precedes_call = "tool_input" in kinds
            yield passage
            self._before[kind] = passage.before_next()

    def end_all(self) -> list[PassageState]:
        """At the end of the reply, where no passage follows that would need a `before`."""
        passages, self._current = self._current, {}
        return list(passages.values())
