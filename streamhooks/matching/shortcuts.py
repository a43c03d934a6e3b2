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
2. No group in a shortcut has matched. A character on which one would match leads nowhere, and
   the scan falls back on the automaton. So the fast path never has a match to report or threads
   to cut, and each group can be stepped without regard to the older ones.
3. As in a state, a thread appears only in the oldest group that has it.
4. No group is older than `MAX_GROUP_AGE`, which keeps the number of shortcuts finite.
"""

from __future__ import annotations

from streamhooks.matching.automaton import Automaton, Group, Lookbehinds, Starts, State
from streamhooks.matching.lead import Anchors, Leads
from streamhooks.matching.nfa import Node
from streamhooks.matching.threads import Facts

MAX_GROUP_AGE = 32  # a loop such as `a.*b` would otherwise make new shortcuts for ever
_SIZE_OF_SHORTCUT = 5  # in the units of the automaton's cache


class Shortcut:
    """`next` has the characters that are known to lead to another shortcut."""

    __slots__ = ("age", "anchors", "group", "lookbehinds", "next", "younger")

    def __init__(
        self,
        group: Group,
        age: int,
        younger: Shortcut | None,
        lookbehinds: Lookbehinds,
        anchors: Anchors,
    ) -> None:
        self.next: dict[str, Shortcut] = {}
        self.group = group  # the oldest one; in an idle shortcut, the automaton's root
        self.age = age
        self.younger = younger  # `None` in an idle shortcut
        self.lookbehinds = lookbehinds
        self.anchors = anchors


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
        """Add a character to `shortcut.next`. Return `None` if it needs the automaton."""
        automaton = self._automaton
        automaton.clear_cache_if_full()
        stand_in, facts = automaton.alphabet.kind_of(character)
        # The oldest groups mostly just end, and the younger ones have met the character before.
        rest = shortcut
        while rest.younger and rest.group.needs_a_fact and not facts & rest.group.relevant_facts:
            rest = rest.younger
        following = rest.next.get(stand_in)
        if following is None:
            facts, lookbehinds = automaton.look_behind(rest.lookbehinds, facts)
            following = self._build(rest, stand_in, facts, lookbehinds)
        if following is not None and character not in shortcut.next:
            shortcut.next[character] = following
            automaton.cache_size += 1
        return following

    def _build(
        self, shortcut: Shortcut, character: str, facts: Facts, lookbehinds: Lookbehinds
    ) -> Shortcut | None:
        """Step the oldest group. `lookbehinds` are those after the character."""
        automaton = self._automaton
        step = automaton.step(shortcut.group, facts)
        group, match_ends = step
        if match_ends:
            return None
        if group is not None and (group.matched_patterns or shortcut.age >= MAX_GROUP_AGE):
            return None
        if character == "\n":  # `$` holds before a final newline, so the scan may have to wait
            if_final, _ = automaton.look_behind(shortcut.lookbehinds, automaton.final_newline_facts)
            if automaton.step(shortcut.group, if_final) != step:
                return None

        younger = shortcut.younger
        following: Shortcut | None
        if younger is None:
            following = self._idle(lookbehinds)
        else:
            following = younger.next.get(character)
            following = following or self._build(younger, character, facts, lookbehinds)
            if following is None:
                return None
        if group is not None:
            following = self._prepend(group, shortcut.age + 1, following)
        shortcut.next[character] = following
        automaton.cache_size += 1
        return following

    def _idle(self, lookbehinds: Lookbehinds) -> Shortcut:
        shortcut = self._cache.get(lookbehinds)
        if shortcut is None:
            root, anchors = self._automaton.root, self._leads.idle_anchors
            shortcut = self._cache[lookbehinds] = Shortcut(root, 0, None, lookbehinds, anchors)
            self._automaton.cache_size += _SIZE_OF_SHORTCUT
        return shortcut

    def _prepend(self, group: Group, age: int, younger: Shortcut) -> Shortcut:
        """Return the shortcut that has `group` in front of the groups of `younger`."""
        key = group, age, younger
        shortcut = self._cache.get(key)
        if shortcut is None:
            threads = set(group.threads)
            if _has_any(younger, threads):
                shortcut = self._prepend(group, age, self._without(threads, younger))
            else:
                anchors = self._leads.with_older_group(group, age, younger.anchors)
                shortcut = Shortcut(group, age, younger, younger.lookbehinds, anchors)
            self._cache[key] = shortcut
            self._automaton.cache_size += _SIZE_OF_SHORTCUT
        return shortcut

    def _without(self, threads: set[Node], shortcut: Shortcut) -> Shortcut:
        """Drop the threads of an older group. Return `shortcut` itself if there are none."""
        if shortcut.younger is None:
            return shortcut
        younger = self._without(threads, shortcut.younger)
        if younger is shortcut.younger and threads.isdisjoint(shortcut.group.threads):
            return shortcut
        group = self._automaton.without(shortcut.group, threads)
        if group is None:
            return younger
        return self._prepend(group, shortcut.age, younger)

    def _clear_cache(self) -> None:
        cache, self._cache = self._cache, {}
        for shortcut in list(cache.values()):
            shortcut.next.clear()


def _has_any(shortcut: Shortcut, threads: set[Node]) -> bool:
    while shortcut.younger is not None:
        if not threads.isdisjoint(shortcut.group.threads):
            return True
        shortcut = shortcut.younger
    return False
