"""A way through text in which nothing happens, at one lookup a character.

The automaton leaves the starts of its groups to the scan, which costs a tuple for each character.
A shortcut knows the ages of its groups instead. There are shortcuts only while nothing has
matched and all groups are young, which is nearly always.

A shortcut is its oldest group in front of another shortcut. That one has mostly met the character
before, so a new link takes the step of one group, and not of all.
"""

from __future__ import annotations

from streamhooks.matching.automaton import Automaton, Group, Lookbehinds, Starts, State
from streamhooks.matching.lead import Anchors, Leads

OLDEST = 32  # a loop such as `a.*b` would otherwise make new shortcuts for ever


class Shortcut(dict[str, "Shortcut | None"]):
    """Maps a character to the next shortcut, or to `None` if that takes the automaton."""

    __slots__ = ("age", "anchors", "behind", "group", "rest", "table")

    table: Shortcuts
    group: Group  # the automaton's root, if there is no `rest`
    age: int
    rest: Shortcut | None
    behind: Lookbehinds
    anchors: Anchors

    # By identity, so that a shortcut can be part of a key.
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __ne__ = object.__ne__

    def __missing__(self, character: str) -> Shortcut | None:
        following = self[character] = self.table.after(self, character)
        return following


class Shortcuts:
    """They count as part of the automaton's cache, and are dropped with it."""

    def __init__(self, automaton: Automaton, leads: Leads) -> None:
        self._automaton = automaton
        self._leads = leads
        self._known: dict[object, Shortcut] = {}
        automaton.on_emptying = self._forget

    def enter(self, state: State, starts: Starts, position: int) -> Shortcut | None:
        if state.sure or (starts and position - starts[0] > OLDEST):
            return None
        shortcut = self._idle(state.behind)
        for group, start in zip(reversed(state.groups), reversed(starts), strict=True):
            shortcut = self._join(group, position - start, shortcut)
        return shortcut

    def leave(self, shortcut: Shortcut, position: int) -> tuple[State, Starts]:
        groups, starts = [], []
        while shortcut.rest is not None:
            groups.append(shortcut.group)
            starts.append(position - shortcut.age)
            shortcut = shortcut.rest
        return self._automaton.state(tuple(groups), shortcut.behind), tuple(starts)

    def after(self, shortcut: Shortcut, character: str) -> Shortcut | None:
        automaton, rest = self._automaton, shortcut.rest
        automaton.weight += 1
        step, behind = automaton.step(shortcut.group, shortcut.behind, character)
        group, endings = step
        if endings or (group is not None and (group.sure or shortcut.age >= OLDEST)):
            return None
        if character == "\n":  # `$` holds before a last newline, so the scan may have to wait
            if_last, _ = automaton.step(shortcut.group, shortcut.behind, automaton.last_newline)
            if if_last != step:
                return None
        rest = self._idle(behind) if rest is None else rest[character]
        return rest if group is None or rest is None else self._join(group, shortcut.age + 1, rest)

    def _idle(self, behind: Lookbehinds) -> Shortcut:
        shortcut = self._known.get(behind)
        if shortcut is None:
            shortcut = self._known[behind] = self._new(self._automaton.root, 0, None, behind)
        return shortcut

    def _join(self, group: Group, age: int, rest: Shortcut) -> Shortcut:
        key = group, age, rest
        shortcut = self._known.get(key)
        if shortcut is None:
            others = self._without(group, rest)
            if others is rest:
                shortcut = self._new(group, age, rest, rest.behind)
            else:
                shortcut = self._join(group, age, others)
            self._known[key] = shortcut
        return shortcut

    def _without(self, older: Group, shortcut: Shortcut) -> Shortcut:
        """A thread that an older group has too would only repeat its work."""
        if shortcut.rest is None:
            return shortcut
        rest = self._without(older, shortcut.rest)
        if rest is shortcut.rest and older.members.isdisjoint(shortcut.group.members):
            return shortcut
        group = self._automaton.without(shortcut.group, older.members)
        return rest if group is None else self._join(group, shortcut.age, rest)

    def _new(self, group: Group, age: int, rest: Shortcut | None, behind: Lookbehinds) -> Shortcut:
        shortcut = Shortcut()
        shortcut.table, shortcut.group, shortcut.age = self, group, age
        shortcut.rest, shortcut.behind = rest, behind
        leads = self._leads
        shortcut.anchors = (
            leads.idle if rest is None else leads.with_older(group, age, rest.anchors)
        )
        self._automaton.weight += 6
        return shortcut

    def _forget(self) -> None:
        known, self._known = self._known, {}
        for shortcut in list(known.values()):
            shortcut.clear()
