"""`re.finditer` for many patterns at once, over text that arrives in pieces."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from operator import attrgetter

from streamhooks._util.text_buffer import TextBuffer
from streamhooks.errors import ConfigError
from streamhooks.matching.automaton import END, Accept, Automaton, Starts
from streamhooks.matching.backtracking import Allowance, Backtracker
from streamhooks.matching.lead import Anchors, Lead, Leads, split_lead
from streamhooks.matching.nfa import Graph, is_regular
from streamhooks.matching.shortcuts import Shortcuts
from streamhooks.matching.syntax import parse
from streamhooks.matching.threads import Facts
from streamhooks.matching.tree import Behind, walk

_TRIM_EVERY = 4096
_LONGEST_WALK = 256
_PLACE = attrgetter("start", "pattern")


@dataclass(frozen=True, slots=True)
class Match:
    """`pattern` is an index into the matcher's patterns. `path` is set in tool input."""

    pattern: int
    start: int
    end: int
    text: str = field(repr=False)
    path: tuple[str | int, ...] | None = None


class Matcher:
    """Patterns, compiled once. Share it freely, and call `scan()` for each text."""

    def __init__(self, patterns: str | re.Pattern[str] | Iterable[str | re.Pattern[str]]) -> None:
        graph = Graph()
        self._backtrackers: dict[int, Backtracker] = {}
        leads: dict[int, Lead] = {}
        self._lookbehind = 0
        for number, pattern in enumerate(
            [patterns] if isinstance(patterns, str | bytes | re.Pattern) else patterns
        ):
            try:
                self._add(graph, leads, number, pattern)
            except RecursionError:
                raise ConfigError(f"pattern {_excerpt(pattern)} is nested too deeply") from None
            except ConfigError as error:
                raise ConfigError(f"pattern {_excerpt(pattern)} {error}") from None
        self._leads = Leads(leads)
        self._automaton = Automaton(graph)
        self._shortcuts = Shortcuts(self._automaton, self._leads)

    def _add(
        self, graph: Graph, leads: dict[int, Lead], number: int, pattern: str | re.Pattern[str]
    ) -> None:
        tree = parse(pattern)
        behind = sum(node.width for node in walk(tree) if isinstance(node, Behind))
        self._lookbehind = max(self._lookbehind, behind)
        exact = is_regular(tree)
        if exact:
            lead, tree = split_lead(tree)
            if lead:
                leads[number] = lead
        else:
            self._backtrackers[number] = Backtracker(tree, number)
        graph.add(tree, exact=exact)

    def scan(self) -> Scan:
        return Scan(self)


def _excerpt(pattern: object) -> str:
    source = str(getattr(pattern, "pattern", pattern))
    return f"`{source}`" if len(source) <= 60 else f"`{source[:57]}...`"


class Scan:
    """The state of one text. No match that is still unreported can begin before `safe`."""

    def __init__(self, matcher: Matcher, allowance: Allowance | None = None) -> None:
        self.safe = 0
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
        self._credited = 0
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
        if not self._spans and not self._state.sure:
            return {}
        approximate = self._matcher._backtrackers
        ends = {n: spans[-1][1] for n, spans in self._spans.items() if n not in approximate}
        return ends | dict.fromkeys(self._state.sure, self._position)

    def feed(self, text: str) -> list[Match]:
        """Take the next piece, and return the matches whose spans are now final."""
        if self._glide(text):
            return []
        if len(text) <= _LONGEST_WALK:
            return self._walk(text)
        # In pieces, so that only those in which something happens are walked.
        cuts = range(0, len(text), _LONGEST_WALK)
        matches = [match for at in cuts for match in self.feed(text[at : at + _LONGEST_WALK])]
        return sorted(matches, key=_PLACE)

    def finish(self) -> list[Match]:
        """End the text, and return the remaining matches."""
        if self._finished:
            return []
        self._finished = True
        self._leave_shortcut()
        if self._text.length > self._position:
            self._advance([self._automaton.last_newline])
        self._advance([END])
        self._position = self._text.length
        matches = self._settle()
        self.safe = self._position
        return matches

    def _glide(self, text: str) -> bool:
        """Take `text` if there are shortcuts all the way. Then nothing matches, or is pending."""
        shortcut = self._shortcut
        if shortcut is None:
            return False
        for character in text:
            shortcut = shortcut[character]
            if shortcut is None:
                return False
        self._shortcut = shortcut
        self._text.append(text)
        self._update_safe(self._text.length, shortcut.age, shortcut.anchors)
        return True

    def _walk(self, text: str) -> list[Match]:
        if self._finished:
            raise ValueError("this scan is finished")
        if not text:
            return []
        self._leave_shortcut()
        newline_waits = self._text.length > self._position
        self._text.append(text)
        if newline_waits:
            text = "\n" + text
        self._advance(text.removesuffix("\n"))
        if text[-1] == "\n" and not self._automaton.minds_last_newline(self._state):
            self._advance("\n")
        matches = self._settle() if self._spans else []
        state, starts, position = self._state, self._starts, self._position
        held = position - starts[0] if starts else 0
        self._update_safe(position, held, self._matcher._leads.anchors(state, starts, position))
        if not self._spans and position == self._text.length:
            self._shortcut = self._matcher._shortcuts.enter(state, starts, position)
        return matches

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
        start = max(start, self._reported_to.get(pattern, 0))
        base = max(start - self._matcher._lookbehind, 0)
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
        if lead := self._matcher._leads.by_pattern.get(pattern):
            floor = max(start - lead.width, self._reported_to.get(pattern, 0), self.safe)
            start = floor + lead.start_in(self._text.slice(floor, start))
        self._reported_to[pattern] = end
        return Match(pattern, start, end, self._text.slice(start, end))

    def _update_safe(self, position: int, held: int, anchors: Anchors) -> None:
        safe = position - held
        for lead, age in anchors:
            start = position - age - lead.width
            if start < self.safe:
                start = self.safe
            if start < safe:
                start += lead.start_in(self._text.slice(start, position - age))
                if start < safe:
                    safe = start
        self.safe = safe
        if safe > self._next_trim:
            self._text.forget_before(safe - self._matcher._lookbehind)
            self._next_trim = safe + _TRIM_EVERY
