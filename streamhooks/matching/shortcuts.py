"""A way through text in which nothing happens, at one lookup a character.

The automaton leaves the starts of its groups to the scan, which costs a tuple for each character.
A shortcut is a state together with its starts, counted back from the end of the text. There are
shortcuts only while nothing has matched and all groups are young, which is nearly always.
"""

from __future__ import annotations

from streamhooks.matching.automaton import Automaton, Starts, State
from streamhooks.matching.lead import Anchors, Leads

_OLDEST = 32  # a loop such as `a.*b` would otherwise make new shortcuts for ever


class Shortcut(dict[str, "Shortcut | None"]):
    """Maps a character to the next shortcut, or to `None` if that takes the automaton."""

    __slots__ = ("anchors", "held", "starts", "state", "table")

    table: Shortcuts
    state: State
    starts: Starts  # none is above 0
    held: int  # the age of the oldest group
    anchors: Anchors

    def __missing__(self, character: str) -> Shortcut | None:
        following = self[character] = self.table.after(self, character)
        return following


class Shortcuts:
    """They count as part of the automaton's cache, and are dropped with it."""

    def __init__(self, automaton: Automaton, leads: Leads) -> None:
        self._automaton = automaton
        self._leads = leads
        self._known: dict[tuple[State, Starts], Shortcut] = {}
        automaton.on_emptying = self._forget

    def at(self, state: State, starts: Starts, position: int) -> Shortcut | None:
        held = position - starts[0] if starts else 0
        if state.sure or held > _OLDEST:
            return None
        key = state, tuple([start - position for start in starts])
        shortcut = self._known.get(key)
        if shortcut is None:
            shortcut = self._known[key] = Shortcut()
            shortcut.table, shortcut.held = self, held
            shortcut.state, shortcut.starts = key
            shortcut.anchors = self._leads.anchors(state, starts, position)
            self._automaton.weight += 5 + len(starts) // 8
        return shortcut

    def after(self, shortcut: Shortcut, character: str) -> Shortcut | None:
        automaton, starts = self._automaton, (*shortcut.starts, 0)
        automaton.weight += 1
        state, pick, accepts = automaton.edge(shortcut.state, automaton.facts_of(character))
        if accepts or (character == "\n" and automaton.minds_last_newline(shortcut.state)):
            return None
        return self.at(state, pick(starts), 1)

    def _forget(self) -> None:
        known, self._known = self._known, {}
        for shortcut in list(known.values()):
            shortcut.clear()
