"""The fast path through text in which nothing matches, at one dict lookup for each character.

The automaton leaves the starts of its groups to the scan, which builds a new tuple of them for
each character. A `Shortcut` is a state that also knows the *age* of each group: how many
characters ago it began. The scan then has nothing to keep but the current shortcut.

A shortcut is a linked list: its oldest group, in front of the shortcut for all younger groups.
The list ends in an *idle* shortcut, which has no live group. For the pattern `aab`, after "aa":

    [aa.b] age 2  ->  [a.ab] age 1  ->  idle

The younger shortcut has usually met the next character before. So a new transition takes the
step of one group, and not of all.

What must always be true:

1. A shortcut stands for exactly one state and its starts. `enter` and `leave` convert between
   the two, so a scan may change paths at any character and get the same result.
2. No group in a shortcut has matched. A character on which one would match leads to `None`, and
   the scan falls back on the automaton. So the fast path never has a match to report or threads
   to cut, and each group can be stepped without regard to the older ones.
3. As in a state, a thread appears only in the oldest group that has it.
4. No group is older than `MAX_GROUP_AGE`, which keeps the number of shortcuts finite.
"""

from __future__ import annotations

from streamhooks.matching.automaton import Automaton, Group, Lookbehinds, Starts, State
from streamhooks.matching.lead import Anchors, Leads

MAX_GROUP_AGE = 32  # a loop such as `a.*b` would otherwise make new shortcuts for ever


class Shortcut(dict[str, "Shortcut | None"]):
    """Maps a character to the next shortcut, or to `None` if it needs the automaton."""

    __slots__ = ("age", "anchors", "group", "lookbehinds", "owner", "younger")

    owner: Shortcuts
    group: Group  # the oldest one; in an idle shortcut, the automaton's root
    age: int
    younger: Shortcut | None  # `None` in an idle shortcut
    lookbehinds: Lookbehinds
    anchors: Anchors

    # By identity, so that a shortcut can be part of a key.
    __hash__ = object.__hash__  # type: ignore[assignment]
    __eq__ = object.__eq__
    __ne__ = object.__ne__

    def __missing__(self, character: str) -> Shortcut | None:
        following = self[character] = self.owner.transition(self, character)
        return following


class Shortcuts:
    """Builds and caches shortcuts. They count towards the automaton's cache, and go with it."""

    def __init__(self, automaton: Automaton, leads: Leads) -> None:
        self._automaton = automaton
        self._leads = leads
        self._cache: dict[object, Shortcut] = {}
        automaton.on_cache_clear = self._clear_cache

    def enter(self, state: State, starts: Starts, position: int) -> Shortcut | None:
        """Return the shortcut for a state, or `None` if a group has matched or is too old."""
        if state.matched_patterns or (starts and position - starts[0] > MAX_GROUP_AGE):
            return None
        shortcut = self._idle(state.lookbehinds)
        for group, start in zip(reversed(state.groups), reversed(starts), strict=True):
            shortcut = self._prepend(group, position - start, shortcut)
        return shortcut

    def leave(self, shortcut: Shortcut, position: int) -> tuple[State, Starts]:
        """Return the state and the starts that a shortcut stands for at `position`."""
        groups = []
        starts = []
        while shortcut.younger is not None:
            groups.append(shortcut.group)
            starts.append(position - shortcut.age)
            shortcut = shortcut.younger
        return self._automaton.state(tuple(groups), shortcut.lookbehinds), tuple(starts)

    def transition(self, shortcut: Shortcut, character: str) -> Shortcut | None:
        """Compute the shortcut after `character`, or `None` if it needs the automaton."""
        automaton = self._automaton
        automaton.cache_size += 1
        step, lookbehinds = automaton.step(shortcut.group, shortcut.lookbehinds, character)
        group, match_ends = step
        if match_ends:
            return None
        if group is not None and (group.matched_patterns or shortcut.age >= MAX_GROUP_AGE):
            return None
        if character == "\n":  # `$` holds before a final newline, so the scan may have to wait
            step_if_final, _ = automaton.step(
                shortcut.group, shortcut.lookbehinds, automaton.final_newline_facts
            )
            if step_if_final != step:
                return None

        younger: Shortcut | None
        if shortcut.younger is None:
            younger = self._idle(lookbehinds)
        else:
            younger = shortcut.younger[character]
        if younger is None or group is None:
            return younger
        return self._prepend(group, shortcut.age + 1, younger)

    def _idle(self, lookbehinds: Lookbehinds) -> Shortcut:
        shortcut = self._cache.get(lookbehinds)
        if shortcut is None:
            shortcut = self._create(self._automaton.root, 0, None, lookbehinds)
            self._cache[lookbehinds] = shortcut
        return shortcut

    def _prepend(self, group: Group, age: int, younger: Shortcut) -> Shortcut:
        """Return the shortcut that has `group` in front of the groups of `younger`."""
        key = group, age, younger
        shortcut = self._cache.get(key)
        if shortcut is None:
            deduplicated = self._without_threads_of(group, younger)
            if deduplicated is younger:
                shortcut = self._create(group, age, younger, younger.lookbehinds)
            else:
                shortcut = self._prepend(group, age, deduplicated)
            self._cache[key] = shortcut
        return shortcut

    def _without_threads_of(self, older: Group, shortcut: Shortcut) -> Shortcut:
        """Drop the threads that `older` has too. Return `shortcut` itself if there are none."""
        if shortcut.younger is None:
            return shortcut
        younger = self._without_threads_of(older, shortcut.younger)
        if younger is shortcut.younger and older.thread_set.isdisjoint(shortcut.group.thread_set):
            return shortcut
        group = self._automaton.without(shortcut.group, older.thread_set)
        if group is None:
            return younger
        return self._prepend(group, shortcut.age, younger)

    def _create(
        self, group: Group, age: int, younger: Shortcut | None, lookbehinds: Lookbehinds
    ) -> Shortcut:
        shortcut = Shortcut()  # an `__init__` would cost a Python call for each one
        shortcut.owner = self
        shortcut.group = group
        shortcut.age = age
        shortcut.younger = younger
        shortcut.lookbehinds = lookbehinds
        if younger is None:
            shortcut.anchors = self._leads.idle_anchors
        else:
            shortcut.anchors = self._leads.with_older_group(group, age, younger.anchors)
        self._automaton.cache_size += 6
        return shortcut

    def _clear_cache(self) -> None:
        cache, self._cache = self._cache, {}
        for shortcut in list(cache.values()):
            shortcut.clear()
