"""How much of one passage may be released, and in what form."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass
from operator import attrgetter

from streamhooks import limits
from streamhooks._util.text_buffer import TextBuffer
from streamhooks.errors import LimitError
from streamhooks.gate.boundaries import Boundaries
from streamhooks.hooks.arguments import AttemptContext, Passage, Place, ToolInfo
from streamhooks.matching.json_layout import JsonLayout

BEFORE_LENGTH = 4096

_START, _END = attrgetter("start"), attrgetter("end")


@dataclass(slots=True)
class _Edit:
    start: int
    end: int
    text: str
    # Of overlapping edits the lowest gives the text. It does not depend on the order of arrival.
    precedence: tuple[int, int, int]


class PassageState:
    """The text of one passage, with the plugins' holds and edits.

    Text before `cleared` is past every hold, and can no longer be held or replaced. `cleared`
    never moves back.
    """

    __slots__ = (
        "_check_starts",
        "_has_ended",
        "_layout",
        "boundaries",
        "buffer",
        "cleared",
        "edits",
        "has_passed",
        "holds",
        "public",
    )

    def __init__(
        self, channel: Place, before: str, tool: ToolInfo | None, context: AttemptContext
    ) -> None:
        self.buffer = TextBuffer()
        self.public = Passage(channel, self.buffer, before, tool, context)  # what hooks get
        self.holds: dict[str, int] = {}  # by plugin
        self._check_starts: list[int] = []  # sorted; where each check without an answer holds
        self._has_ended = False
        self._layout: JsonLayout | None = None
        self.cleared = 0
        self.has_passed = False
        self.edits: list[_Edit] = []  # sorted, and not overlapping
        self.boundaries: Boundaries | None = None  # if `cleared` may stop only at one of them

    def mark_ended(self) -> None:
        """The passage is complete and no plugin has aborted, so only checks still hold it."""
        self._has_ended = True
        self.holds.clear()
        self.clear_after_check()

    def hold_for_check(self, start: int) -> None:
        insort(self._check_starts, start)

    def end_check(self, start: int) -> None:
        del self._check_starts[bisect_left(self._check_starts, start)]

    def clear_after_check(self) -> None:
        if self._has_ended and not self._check_starts:
            self.has_passed = True
            self.boundaries = None
        self.clear()

    def replace(self, start: int, end: int, text: str, rank: int) -> None:
        """Add an edit by the plugin of `rank`, merged with those that it overlaps."""
        first, last = self._edits_within(start, end)
        merged = [*self.edits[first:last], _Edit(start, end, text, (rank, start, -end))]
        winner = min(merged, key=attrgetter("precedence"))
        start, end = min(map(_START, merged)), max(map(_END, merged))
        self.edits[first:last] = [_Edit(start, end, winner.text, winner.precedence)]

    def replace_in_json(self, start: int, end: int, text: str, rank: int) -> None:
        """Like `replace`, with as many edits as it takes for the passage to stay valid JSON."""
        for first, last, spelling in self.lay_out(self.buffer.length).edits(start, end, text):
            self.replace(max(first, self.cleared), last, spelling, rank)

    def lay_out(self, end: int) -> JsonLayout:
        """Read the JSON up to `end` for `replace_in_json`, which otherwise does so all at once."""
        layout = self._layout = self._layout or JsonLayout()
        layout.feed(self.buffer.slice(layout.length, end))
        return layout

    def clear(self) -> None:
        """Move `cleared` up to the earliest hold, or to the last boundary before that."""
        limit = length = self.buffer.length
        for start in self.holds.values():
            if start < limit:
                limit = start
        if self._check_starts and self._check_starts[0] < limit:
            limit = self._check_starts[0]
        if length - limit > limits.HELD_CHARACTERS:
            raise LimitError(f"plugins hold back more than {limits.HELD_CHARACTERS:,} characters")
        if self.boundaries is not None:
            limit = self.boundaries.last_up_to(limit)
        if self.edits:
            # An edit that reaches into held text may yet merge with another, so it waits whole.
            first, last = self._edits_within(limit, limit)
            if first < last:
                limit = self.edits[first].start
        self.cleared = limit

    def render(self, start: int, end: int) -> tuple[str, bool]:
        """The text to release for a span, and whether it was edited."""
        first, last = self._edits_within(start, end)
        pieces = []
        for edit in self.edits[first:last]:
            if edit.start >= start:
                pieces += [self.buffer.slice(start, edit.start), edit.text]
            start = min(edit.end, end)
        pieces.append(self.buffer.slice(start, end))
        return "".join(pieces), first < last

    def before_next(self) -> str:
        """The `before` of the next passage on this channel."""
        return (self.public.before + self.render(0, self.cleared)[0])[-BEFORE_LENGTH:]

    def _edits_within(self, start: int, end: int) -> tuple[int, int]:
        """The slice of `edits` that overlaps a span."""
        return bisect_right(self.edits, start, key=_END), bisect_left(self.edits, end, key=_START)
