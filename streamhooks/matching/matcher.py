"""`re.finditer` for many patterns at once, over text that arrives in pieces."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, cast

from streamhooks._util.fast_paths import fast_path
from streamhooks._util.text_buffer import TextBuffer
from streamhooks.errors import ConfigError
from streamhooks.matching.automaton import END, Accept, Automaton, Starts
from streamhooks.matching.backtracking import Allowance, Backtracker
from streamhooks.matching.lead import Anchors, Lead, Leads, split_lead
from streamhooks.matching.nfa import Graph, is_regular
from streamhooks.matching.shortcuts import Shortcuts
from streamhooks.matching.syntax import parse
from streamhooks.matching.threads import Facts
from streamhooks.matching.tree import Behind, Tree, walk

_TRIM_EVERY = 4096
# A long text is taken in pieces. One that leaves the shortcuts is tried again in short pieces, so
# that only those in which something happens are walked.
_LONG_PIECE = 512
_SHORT_PIECE = 16
_PLACE = attrgetter("start", "pattern")


@dataclass(frozen=True, slots=True)
class Match:
    """`pattern` is an index into the matcher's patterns. `PassageScan` sets `path` in tool input.

    It has a `label` and a `score` too, so that a `Matcher` is a scanner for a `Policy`.
    """

    pattern: int
    start: int
    end: int
    text: str = field(repr=False)
    path: tuple[str | int, ...] | None = None

    @property
    def label(self) -> str:
        return f"pattern {self.pattern}"

    @property
    def score(self) -> None:
        return None


class Matcher:
    """Patterns, compiled once. Share it freely, and call `scan()` for each text."""

    def __init__(self, patterns: str | re.Pattern[str] | Iterable[str | re.Pattern[str]]) -> None:
        graph = Graph()
        self._backtrackers: dict[int, Backtracker] = {}
        leads: dict[int, Lead] = {}
        #: How many characters before a match any pattern can look at.
        self.lookbehind = 0
        is_single = isinstance(patterns, str | bytes | re.Pattern)
        for number, pattern in enumerate(cast(Any, [patterns] if is_single else patterns)):
            try:
                self._add(graph, leads, number, pattern)
            except RecursionError:
                raise ConfigError(f"pattern {_excerpt(pattern)} is nested too deeply") from None
            except ConfigError as error:
                raise ConfigError(f"pattern {_excerpt(pattern)} {error}") from None
        #: How far past a seam the text before it can still make a difference.
        self.seam_width = self.lookbehind
        self._leads = Leads(leads)
        self._automaton = Automaton(graph)
        self._shortcuts = Shortcuts(self._automaton, self._leads)

    def _add(
        self, graph: Graph, leads: dict[int, Lead], number: int, pattern: str | re.Pattern[str]
    ) -> None:
        tree = self._prepared(number, parse(pattern))
        behind = sum(node.width for node in walk(tree) if isinstance(node, Behind))
        self.lookbehind = max(self.lookbehind, behind)
        exact = is_regular(tree)
        if exact:
            lead, tree = split_lead(tree)
            if lead:
                leads[number] = lead
        else:
            self._backtrackers[number] = Backtracker(tree, number)
        graph.add(tree, exact=exact)

    def _prepared(self, number: int, tree: Tree) -> Tree:
        """A subclass may change a pattern before it is compiled."""
        return tree

    @property
    def without_markdown(self) -> Matcher:
        """The matcher for tool input. It is another one only if this one normalises text."""
        return self

    def scan(self) -> Scan:
        """The state for one new text."""
        return Scan(self)

    def scan_within(self, allowance: Allowance) -> Scan:
        """Like `scan`, with the time for backtracking shared with other scans."""
        return Scan(self, allowance)


def _excerpt(pattern: object) -> str:
    source = str(getattr(pattern, "pattern", pattern))
    return f"`{source}`" if len(source) <= 60 else f"`{source[:57]}...`"


class Scan:
    """The state of one text. No match that is still unreported can begin before `safe`."""

    def __init__(self, matcher: Matcher, allowance: Allowance | None = None) -> None:
        self.safe = 0
        #: For each `pending` pattern, its match with the span so far and no text.
        self.unfinished: Sequence[Match] = ()
        self._matcher = matcher
        self._automaton = matcher._automaton
        self._state = self._automaton.initial()
        self._starts: Starts = ()
        self._position = 0
        # While there is a shortcut, it stands for the three above.
        self._shortcut = matcher._shortcuts.enter(self._state, (), 0)
        self._text = TextBuffer()
        self._next_trim = _TRIM_EVERY
        self._finished = False
        self._allowance = allowance or Allowance()
        self._credited = 0  # the characters for which the allowance has been given time
        # By pattern: spans that a better match may still overrule, and the last reported end.
        self._spans: dict[int, deque[tuple[int, int]]] = {}
        self._reported_to: dict[int, int] = {}

    @property
    def certain(self) -> bool:
        """Whether the text has a match, however it goes on."""
        return bool(self._reported_to or self.pending)

    @property
    def pending(self) -> dict[int, int]:
        """The patterns sure to have a match that is not yet reported, each with its end so far."""
        return {match.pattern: match.end for match in self.unfinished}

    @property
    def length(self) -> int:
        """How many characters it has been fed."""
        return self._text.length

    def fork(self) -> tuple[Scan, str]:
        """A scan that goes on from here by itself, and the end of the text that it still needs.

        Its offsets count from the start of that end.
        """
        context = self._context()
        base = self._text.length - len(context)
        other = Scan(self._matcher, self._allowance)
        other._text.append(context)
        other.safe = self.safe - base
        other._shortcut = self._shortcut
        other._state = self._state
        other._starts = tuple(start - base for start in self._starts)
        other._position = self._position - base
        other._credited = self._credited - base
        other._reported_to = {pattern: end - base for pattern, end in self._reported_to.items()}
        for pattern, spans in self._spans.items():
            other._spans[pattern] = deque((start - base, end - base) for start, end in spans)
        if self.unfinished:
            other.unfinished = other._find_unfinished()
        return other, context

    def is_in_state_of(self, other: Scan) -> bool:
        """True only if the same further text is sure to give both the same matches."""
        if self._shortcut is None or self._shortcut is not other._shortcut:
            return False
        for scan in (self, other):
            if any(end > scan.safe for end in scan._reported_to.values()):
                return False
        holds_as_much = self.length - self.safe == other.length - other.safe
        return holds_as_much and self._context() == other._context()

    def _context(self) -> str:
        """The text that a match which is still to come can cover or look back at."""
        return self._text.slice(max(self.safe - self._matcher.lookbehind, 0), self._text.length)

    def feed(self, text: str) -> list[Match]:
        """Take the next piece, and return the matches whose spans are now final."""
        if len(text) > _LONG_PIECE:
            return self._feed_in_pieces(text, _LONG_PIECE)
        if self._follow_shortcuts(text):
            return []
        if len(text) > _SHORT_PIECE and self._shortcut is not None:
            return self._feed_in_pieces(text, _SHORT_PIECE)
        return self._walk(text)

    def _feed_in_pieces(self, text: str, size: int) -> list[Match]:
        cuts = range(0, len(text), size)
        matches = [match for at in cuts for match in self.feed(text[at : at + size])]
        return sorted(matches, key=_PLACE)

    def finish(self) -> list[Match]:
        """End the text, and return the remaining matches."""
        if self._finished:
            return []
        self._finished = True
        self._leave_shortcut()
        if self._text.length > self._position:
            self._advance([self._automaton.final_newline_facts])
        self._advance([END])
        self._position = self._text.length
        matches = self._settle()
        self.safe = self._position
        self.unfinished = ()
        return matches

    @fast_path
    def _follow_shortcuts(self, text: str) -> bool | None:
        """Take `text` if there are shortcuts all the way. Then nothing matches, or is pending."""
        shortcut = self._shortcut
        if shortcut is None:
            return None
        for character in text:
            try:
                shortcut = shortcut.next[character]
            except KeyError:
                shortcut = self._matcher._shortcuts.transition(shortcut, character)
                if shortcut is None:
                    return None
        self._shortcut = shortcut
        buffer = self._text
        buffer.append(text)
        if shortcut.anchors or buffer.length > self._next_trim:
            self._update_safe(buffer.length, shortcut.age, shortcut.anchors)
        else:
            self.safe = buffer.length - shortcut.age
        return True

    def _walk(self, text: str) -> list[Match]:
        """Take `text` through the automaton, a character at a time."""
        if self._finished:
            raise ValueError("this scan is finished")
        if not text:
            return []
        self._leave_shortcut()
        # `$` holds before a last newline. Where that matters, a newline waits for what follows.
        newline_waits = self._text.length > self._position
        self._text.append(text)
        if newline_waits:
            text = "\n" + text
        self._advance(text.removesuffix("\n"))
        if text[-1] == "\n" and not self._automaton.depends_on_final_newline(self._state):
            self._advance("\n")
        matches = self._settle() if self._spans else []
        state, starts, position = self._state, self._starts, self._position
        self.unfinished = self._find_unfinished() if self._spans or state.matched_patterns else ()
        held = position - starts[0] if starts else 0
        self._update_safe(position, held, self._matcher._leads.anchors(state, starts, position))
        if not self._spans and position == self._text.length:
            self._shortcut = self._matcher._shortcuts.enter(state, starts, position)
        return matches

    def _find_unfinished(self) -> list[Match]:
        """Spans that a better match may still overrule, and threads that have matched and go on."""
        approximate = self._matcher._backtrackers
        spans = {n: spans[-1] for n, spans in self._spans.items() if n not in approximate}
        for group, start in zip(self._state.groups, self._starts, strict=True):
            spans |= dict.fromkeys(group.matched_patterns, (start, self._position))
        return [
            Match(pattern, self._with_lead(pattern, start), end, "")
            for pattern, (start, end) in sorted(spans.items())
        ]

    def _leave_shortcut(self) -> None:
        shortcut, self._shortcut = self._shortcut, None
        if shortcut is not None:
            self._position = self._text.length
            self._state, self._starts = self._matcher._shortcuts.leave(shortcut, self._position)

    def _advance(self, keys: Iterable[str | Facts]) -> None:
        state, starts, position = self._state, self._starts, self._position
        for key in keys:
            state, pick, accepts = state.edges.get(key) or self._automaton.edge(state, key)
            if accepts:
                self._note(accepts, (*starts, position), position)
            starts = pick(starts + (position,))  # noqa: RUF005 (faster)
            position += 1
        self._state, self._starts, self._position = state, starts, position

    def _note(self, accepts: tuple[Accept, ...], starts: Starts, position: int) -> None:
        """Keep the spans of threads that accept. Each overrules those that began no earlier."""
        for pattern, group, consumed in accepts:
            start, end = starts[group], position + consumed
            spans = self._spans.setdefault(pattern, deque())
            if spans and pattern in self._matcher._backtrackers:
                # Only a hint of where to look, so one span covers them all.
                old_start, old_end = spans.pop()
                start, end = min(start, old_start), max(end, old_end)
            while spans and spans[-1][0] >= start:
                spans.pop()
            spans.append((start, end))

    def _settle(self) -> list[Match]:
        """Report the spans that begin before every live thread of their pattern."""
        matches: list[Match] = []
        for pattern, spans in list(self._spans.items()):
            group = self._state.oldest((pattern,))
            undecided = self._position if group is None else self._starts[group]
            while spans and spans[0][0] < undecided:
                start, end = spans.popleft()
                if pattern in self._matcher._backtrackers:
                    matches += self._confirm(pattern, start, undecided)
                    if end > undecided:
                        spans.append((undecided, end))
                else:
                    matches.append(self._report(pattern, start, end))
            if not spans:
                del self._spans[pattern]
        return sorted(matches, key=_PLACE)

    def _confirm(self, pattern: int, start: int, undecided: int) -> list[Match]:
        """The true matches of an approximate pattern that begin from `start` up to `undecided`."""
        start = max(start, self._reported_to.get(pattern, 0))
        base = max(start - self._matcher.lookbehind, 0)
        text = self._text.slice(base, self._position)
        matches = []
        self._allowance.characters += self._position - self._credited
        self._credited = self._position
        backtracker = self._matcher._backtrackers[pattern]
        for begin, end in backtracker.spans(text, start - base, self._allowance):
            if base + begin >= undecided:
                break
            matches.append(self._report(pattern, base + begin, base + end))
        return matches

    def _report(self, pattern: int, start: int, end: int) -> Match:
        start = self._with_lead(pattern, start)
        self._reported_to[pattern] = end
        return Match(pattern, start, end, self._text.slice(start, end))

    def _with_lead(self, pattern: int, start: int) -> int:
        """Move a start back over the lead that was taken off the pattern, if one was."""
        lead = self._matcher._leads.by_pattern.get(pattern)
        if lead is None:
            return start
        floor = max(start - lead.width, self._reported_to.get(pattern, 0), self.safe)
        return floor + lead.start_in(self._text.slice(floor, start))

    def _update_safe(self, position: int, held: int, anchors: Anchors) -> None:
        """`held` is the age of the oldest thread. A lead may reach further back than that."""
        safe = position - held
        floor = self.safe
        for lead, age in anchors:
            anchor = position - age
            start = anchor - lead.width
            if start < floor:
                start = floor
            if start < safe:
                start += lead.start_in(self._text.slice(start, anchor))
                if start < safe:
                    safe = start
        self.safe = safe
        if safe > self._next_trim:
            self._text.forget_before(safe - self._matcher.lookbehind)
            self._next_trim = safe + _TRIM_EVERY
