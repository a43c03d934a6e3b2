"""One deterministic automaton over all patterns, built as the text demands.

How it works
------------

`nfa.py` compiles the patterns into one graph. A *thread* is an attempt at a match that is still
alive, and is represented by the node at which it stands. Every character starts new threads at
the graph's entries, and moves or ends the existing ones (`threads.py`).

The threads that began at the same offset form a `Group`. A `State` is the list of live groups,
and an `Edge` leads from one state to the next on a character. States hold no offsets, so all
scans of a matcher can share them. Each scan keeps its own tuple of *starts*, one for each group,
and an edge tells it which of them survive.

This is the pattern `aab` on the text "xaaab". A dot marks where a thread stands.

    character   groups after it   starts   safe offset
    x           none              ()       1
    a           [a.ab]            (1,)     1
    a           [aa.b] [a.ab]     (1, 2)   1
    a           [aa.b] [a.ab]     (2, 3)   2    the same state, with other starts
    b           none              ()       5    the edge reports a match by group 0

States and edges are built on first use, and cached. New text keeps meeting new states, but they
are made of few distinct groups, and a group tells few characters apart. So the step of each group
is cached too, and building an edge mostly just combines such steps. Characters that no pattern
tells apart share their edges (`alphabet.py`).

What must always be true
------------------------

1. Groups are ordered oldest first, and the threads in a group are in `re`'s order of preference.
   An earlier thread is therefore always the better one: `re` prefers the leftmost match, and
   among those the one that it would try first.

2. A node appears at most once in a state, in the oldest group that reached it. Two threads at one
   node have the same future, so the worse one could never win. This bounds the size of a state
   by the size of the graph, however long the text is.

3. Every match that is still to come belongs to a live group, or to one that has not begun. So no
   such match can begin before the start of the oldest group, and that start is the safe offset.
   (The scan moves it further back for a prefix that `lead.py` took off a pattern.)

4. When a thread of an *exact* pattern accepts, the worse threads of that pattern are cut, because
   their matches would overlap this one. Better threads live on, and may still overrule it. This
   gives the leftmost, non-overlapping matches of `re.finditer` in one pass.

5. The threads of an *approximate* pattern are never cut. Its graph accepts more than the pattern
   does, so a thread that accepts may be wrong and a worse one right. Its matches only tell the
   scan where `backtracking.py` has to look.

6. The cache may be cleared at any step. The threads of a group and the groups of a state never
   change, and everything that is cached can be computed again from them and the graph. A scan
   that holds a state from before the clearing just finds no edges there, and builds them again.
   In return, no result may depend on two equal groups or states being the same object.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Set
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from streamhooks.matching.alphabet import Alphabet
from streamhooks.matching.nfa import DOLLAR, Graph, Node, Op
from streamhooks.matching.threads import (
    FACTS_PER_CACHE_UNIT,
    Facts,
    MatchEnd,
    Stepper,
    Threads,
    facts_within,
    relevant_facts,
)

# In units of about 100 bytes. A full cache is cleared, and refills with what is still in use.
CACHE_CAPACITY = 400_000

# Python hashes all powers of two to 61 values, and the facts of literals differ in just one bit. So
# the key of a step has the remainder by this prime as well.
_SCATTER = 1_000_003

END: Facts = 1 << DOLLAR  # the facts at the end of the text: `$` holds, and no character follows

Starts: TypeAlias = tuple[int, ...]  # the offset at which each group of a state began


class Accept(NamedTuple):
    """A match that ends on an edge. A better thread may still overrule it."""

    pattern: int
    group: int  # an index into the groups before the edge; one past the last is the new group
    consumed: int  # 1 if the match ends after the edge's character, 0 if before it


# The next state, a function that picks the surviving starts, and the matches on the way.
Edge: TypeAlias = tuple["State", Callable[[Starts], Starts], tuple[Accept, ...]]


class Group:
    """The threads that began at one offset, best first."""

    __slots__ = (
        "matched_patterns",
        "needs_a_fact",
        "patterns",
        "relevant_facts",
        "steps",
        "threads",
    )

    def __init__(self, threads: Threads, matched_patterns: tuple[int, ...] = ()) -> None:
        self.threads = threads
        self.patterns = _shared(frozenset([node.pattern for node in threads]))
        self.matched_patterns = matched_patterns  # their matches may still grow longer
        self.relevant_facts, self.needs_a_fact = relevant_facts(threads)
        # Keyed by the relevant facts alone, so that most characters share an entry.
        self.steps: dict[tuple[int, Facts], GroupStep] = {}


# What is left of a group after a character, and the matches that end there.
GroupStep: TypeAlias = tuple[Group | None, tuple[MatchEnd, ...]]
_ENDED: GroupStep = None, ()


class Lookbehinds:
    """The live threads of each lookbehind.

    The automaton never looks back at the text. It runs the body of every lookbehind forwards from
    every offset, and so knows at each character which lookbehinds end just before it.
    """

    __slots__ = ("steps", "threads")

    def __init__(self, threads: tuple[Threads, ...]) -> None:
        self.threads = threads
        # By the facts that lookbehinds test: those with the facts of the lookbehinds that end
        # before the character, and the threads after it.
        self.steps: dict[Facts, tuple[Facts, Lookbehinds]] = {}


class State:
    """All that the automaton knows at a place in the text, except for the offsets."""

    __slots__ = ("edges", "groups", "lookbehinds", "matched_patterns", "oldest_by_lead")

    def __init__(self, groups: tuple[Group, ...], lookbehinds: Lookbehinds) -> None:
        self.groups = groups
        self.lookbehinds = lookbehinds
        self.edges: dict[str | Facts, Edge] = {}
        # The patterns that are sure to have a match, however the text goes on.
        self.matched_patterns = tuple(
            [pattern for group in groups for pattern in group.matched_patterns]
        )
        self.oldest_by_lead: tuple[int | None, ...] = ()  # `Leads` caches its lookups here

    def oldest(self, patterns: Iterable[int]) -> int | None:
        """Return the index of the oldest group that has a thread of any of `patterns`."""
        for number, group in enumerate(self.groups):
            if not group.patterns.isdisjoint(patterns):
                return number
        return None


class Automaton:
    """Builds and caches the states and edges of a graph. All scans of a matcher share one."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._stepper = Stepper(graph)
        self.alphabet = Alphabet(graph.facts)
        self._facts_behind = facts_within(graph.lookbehinds.values())
        self._size_of_facts = len(graph.facts) // FACTS_PER_CACHE_UNIT
        # The group that begins at every character. Its one thread forks into all patterns.
        self.root = Group((Node(Op.FORK, -1, tuple(graph.entries)),))
        self._groups: dict[Threads, Group] = {}
        self._lookbehinds: dict[tuple[Threads, ...], Lookbehinds] = {}
        self._states: dict[tuple[object, ...], State] = {}
        # `Shortcuts` hold our groups, so they add their size to ours and are cleared with us.
        self.cache_size = 0
        self.on_cache_clear: Callable[[], None] = lambda: None
        # The facts of a newline that ends the text. `$` holds before it.
        self.final_newline_facts = self.alphabet.kind_of("\n")[1] | END

    def initial(self) -> State:
        """Return the state before the first character."""
        no_threads = ((),) * len(self._graph.lookbehinds)
        return self.state((), self._intern_lookbehinds(no_threads))

    def state(self, groups: tuple[Group, ...], lookbehinds: Lookbehinds) -> State:
        """Return the cached state that has these parts, creating it if there is none."""
        key = groups, lookbehinds
        state = self._states.get(key)
        if state is None:
            state = self._states[key] = State(groups, lookbehinds)
            self.cache_size += 6 + len(groups) // 8
        return state

    def edge(self, state: State, key: str | Facts) -> Edge:
        """Return the edge from `state` on a character, or on the facts of one.

        The edge is stored in `state.edges`, where a hot loop should look first.
        """
        self.clear_cache_if_full()
        stand_in, facts = self.alphabet.kind_of(key) if isinstance(key, str) else (key, key)
        edges = state.edges
        edge = edges.get(stand_in)  # characters that have the same facts share an edge
        if edge is None:
            edge = edges[stand_in] = self._build_edge(state, facts)
            self.cache_size += 2
        if key not in edges:
            edges[key] = edge
            self.cache_size += 1
        return edge

    def step(self, group: Group, facts: Facts) -> GroupStep:
        """Move one group over a character, as `edge` does when no older group has matched.

        `facts` must include those of the lookbehinds.
        """
        facts &= group.relevant_facts
        return group.steps.get((facts % _SCATTER, facts)) or self._step_group(group, facts, {})

    def look_behind(self, lookbehinds: Lookbehinds, facts: Facts) -> tuple[Facts, Lookbehinds]:
        """Move the lookbehinds over a character, and add to its facts those that end before it."""
        key = facts & self._facts_behind
        ended, following = lookbehinds.steps.get(key) or self._step_lookbehinds(lookbehinds, key)
        return facts | ended, following

    def without(self, group: Group, threads: Set[Node]) -> Group | None:
        """Return `group` without `threads`, or `None` if nothing is left of it."""
        return self._intern_group(tuple([node for node in group.threads if node not in threads]))

    def depends_on_final_newline(self, state: State) -> bool:
        """Return whether the step on a newline depends on the text ending right after it.

        `$` holds before a final newline, so the scan must then wait to see what follows.
        """
        if DOLLAR not in self._graph.conditions:
            return False
        group_numbers = tuple(range(len(state.groups) + 1))
        outcomes = []
        for key in ("\n", self.final_newline_facts):
            following, pick_starts, accepts = self.edge(state, key)
            # Compare threads and not states, since the cache may be cleared between the two.
            threads = [group.threads for group in following.groups]
            outcomes.append((threads, pick_starts(group_numbers), accepts))
        return outcomes[0] != outcomes[1]

    def clear_cache_if_full(self) -> None:
        if self.cache_size + self._stepper.cache_size + self.alphabet.cache_size <= CACHE_CAPACITY:
            return
        states, self._states = self._states, {}
        groups, self._groups = self._groups, {}
        all_lookbehinds, self._lookbehinds = self._lookbehinds, {}
        # The links go too, or a scan that holds one state would keep all the others alive.
        for state in list(states.values()):
            state.edges.clear()
        for group in [self.root, *list(groups.values())]:
            group.steps.clear()
        for lookbehinds in list(all_lookbehinds.values()):
            lookbehinds.steps.clear()
        self._stepper.clear_cache()
        self.alphabet.clear_cache()
        self.on_cache_clear()
        self.cache_size = 0

    def _build_edge(self, state: State, facts: Facts) -> Edge:
        """Step every group of `state`, oldest first, and then the group that begins here."""
        facts, lookbehinds = self.look_behind(state.lookbehinds, facts)
        accepts: tuple[Accept, ...] = ()
        groups: list[Group] = []
        survivors: list[int] = []
        older_threads: set[Node] = set()
        cuts: dict[int, int] = {}  # the `MatchEnd` of each exact pattern that has matched
        for number, old in enumerate((*state.groups, self.root)):
            # A cached step knows nothing of cuts, so it serves only while there are none.
            group, match_ends = (
                self._step_group(old, facts, cuts) if cuts else self.step(old, facts)
            )
            for pattern, consumed in match_ends:
                accepts += (Accept(pattern, number, consumed),)
                if self._graph.exact[pattern]:
                    cuts[pattern] = consumed
            if group is not None and not older_threads.isdisjoint(group.threads):
                group = self.without(group, older_threads)
            if group is not None:
                if old is not self.root:  # the root comes last, so nothing is younger
                    older_threads.update(group.threads)
                groups.append(group)
                survivors.append(number)
        return self.state(tuple(groups), lookbehinds), _starts_picker(tuple(survivors)), accepts

    def _step_group(self, group: Group, facts: Facts, cuts: dict[int, int]) -> GroupStep:
        """Compute the step of a group, and cache it unless an older group's match shaped it."""
        facts &= group.relevant_facts
        threads, match_ends = self._stepper.step(group.threads, facts, dict(cuts))
        step = (self._intern_group(threads), match_ends) if threads or match_ends else _ENDED
        if not cuts:
            group.steps[facts % _SCATTER, facts] = step
            self.cache_size += 3 + self._size_of_facts
        return step

    def _step_lookbehinds(self, lookbehinds: Lookbehinds, key: Facts) -> tuple[Facts, Lookbehinds]:
        facts = key
        advanced = []
        # Inner lookbehinds come first, so their facts are ready for those around them.
        entries = self._graph.lookbehinds.items()
        for (fact, entry), old_threads in zip(entries, lookbehinds.threads, strict=True):
            threads, ended = self._stepper.step_lookbehind((*old_threads, entry), facts)
            advanced.append(threads)
            if ended:
                facts |= 1 << fact
        step = lookbehinds.steps[key] = facts, self._intern_lookbehinds(tuple(advanced))
        self.cache_size += 2 + self._size_of_facts
        return step

    def _intern_group(self, threads: Threads) -> Group | None:
        if not threads:
            return None
        group = self._groups.get(threads)
        if group is None:
            group = self._groups[threads] = Group(threads, self._stepper.matched_patterns(threads))
            self.cache_size += 8 + len(threads) // 4 + self._size_of_facts
        return group

    def _intern_lookbehinds(self, threads: tuple[Threads, ...]) -> Lookbehinds:
        lookbehinds = self._lookbehinds.get(threads)
        if lookbehinds is None:
            lookbehinds = self._lookbehinds[threads] = Lookbehinds(threads)
            self.cache_size += 4 + len(threads) + sum(map(len, threads)) // 8
        return lookbehinds


@lru_cache(maxsize=1024)
def _shared(patterns: frozenset[int]) -> frozenset[int]:
    """Return one object for equal sets. Each further one is work for the garbage collector."""
    return patterns


@lru_cache(maxsize=1024)
def _starts_picker(survivors: tuple[int, ...]) -> Callable[[Starts], Starts]:
    """Return a function that picks the items at the indexes `survivors`, always as a tuple."""
    if not survivors:
        return itemgetter(slice(0))
    # A slice also covers a single index, for which `itemgetter` would return a bare item.
    if survivors[-1] - survivors[0] == len(survivors) - 1:
        return itemgetter(slice(survivors[0], survivors[-1] + 1))
    return itemgetter(*survivors)
