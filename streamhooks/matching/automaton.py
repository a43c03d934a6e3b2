"""One deterministic automaton over all patterns, built as the text demands.

A state is the live threads, grouped by the offset at which they began, oldest group first and
in order of preference within a group. The offsets themselves are the scan's to keep: an edge
says which groups survive. When a thread of an exact pattern accepts, that pattern's threads
behind it are cut, which gives the leftmost, non-overlapping matches of `re.finditer` in one pass.

New text keeps meeting new states, but they are made of few groups, and a group tells few
characters apart. So steps are cached by group, and an edge mostly just puts them together.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Set
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from streamhooks.matching.nfa import DOLLAR, Graph, Node, Op
from streamhooks.matching.threads import Ending, Facts, Mover, Threads, as_bits, relevant_facts

# In units of about 100 bytes. A full cache is emptied, and refills with what is still in use.
CACHE_CAPACITY = 400_000

END: Facts = 1 << DOLLAR  # of the end of the text

Starts: TypeAlias = tuple[int, ...]


class Accept(NamedTuple):
    pattern: int
    group: int
    consumed: int  # 1 if the match ends after the edge's character, 0 if before it


# The next state, a function that picks the surviving starts, and the matches on the way.
Edge: TypeAlias = tuple["State", Callable[[Starts], Starts], tuple[Accept, ...]]


class Group:
    """Threads that began at one offset."""

    __slots__ = ("members", "patterns", "relevant", "steps", "sure", "threads")

    def __init__(self, threads: Threads, sure: tuple[int, ...] = ()) -> None:
        self.threads = threads
        self.members = frozenset(threads)
        self.patterns = frozenset([node.pattern for node in threads])
        self.sure = sure  # the patterns that have matched
        self.relevant = relevant_facts(threads)
        self.steps: dict[Facts, Step] = {}  # by the relevant facts


Step: TypeAlias = tuple[Group | None, list[Ending]]  # what is left of a group, and its matches


class Lookbehinds:
    """The threads of each lookbehind."""

    __slots__ = ("steps", "threads")

    def __init__(self, threads: tuple[Threads, ...]) -> None:
        self.threads = threads
        # For a character: its facts with those of the lookbehinds, and the threads after it.
        self.steps: dict[str | Facts, tuple[Facts, Lookbehinds]] = {}


class State:
    __slots__ = ("behind", "edges", "groups", "oldest_by_lead", "sure")

    def __init__(self, groups: tuple[Group, ...], behind: Lookbehinds) -> None:
        self.groups = groups
        self.behind = behind
        self.edges: dict[str | Facts, Edge] = {}
        self.sure = tuple([pattern for group in groups for pattern in group.sure])
        self.oldest_by_lead: tuple[int | None, ...] = ()  # a memo for `Leads`

    def oldest(self, patterns: Iterable[int]) -> int | None:
        """The first group that has a thread of any of `patterns`."""
        for number, group in enumerate(self.groups):
            if not group.patterns.isdisjoint(patterns):
                return number
        return None


class Automaton:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._mover = Mover(graph)
        self._tests = [
            (fact, re.compile(subject).match)
            for subject, fact in graph.facts.items()
            if isinstance(subject, str)
        ]
        self._facts_weight = len(graph.facts) // 800
        self.root = Group((Node(Op.FORK, -1, tuple(graph.entries)),))
        self._characters: dict[str, Facts] = {}
        self._groups: dict[Threads, Group] = {}
        self._behinds: dict[tuple[Threads, ...], Lookbehinds] = {}
        self._states: dict[tuple[object, ...], State] = {}
        # `Shortcuts` hold our groups, so they add their weight to ours and are dropped with them.
        self.weight = 0
        self.on_emptying: Callable[[], None] = lambda: None
        self.last_newline = self._facts_of("\n") | END

    def initial(self) -> State:
        return self.state((), self._behind(((),) * len(self._graph.lookbehinds)))

    def state(self, groups: tuple[Group, ...], behind: Lookbehinds) -> State:
        key = groups, behind
        state = self._states.get(key)
        if state is None:
            state = self._states[key] = State(groups, behind)
            self.weight += 6 + len(groups) // 8
        return state

    def edge(self, state: State, key: str | Facts) -> Edge:
        """For a character, or the facts of one. Callers in a hurry look in `state.edges` first."""
        self._make_room()
        facts = key if isinstance(key, int) else self._facts_of(key)
        edges = state.edges
        edge = edges.get(facts)
        if edge is None:
            edge = edges[facts] = self._build_edge(state, facts)
            self.weight += 2
        if key not in edges:
            edges[key] = edge
            self.weight += 1
        return edge

    def step(self, group: Group, behind: Lookbehinds, key: str | Facts) -> tuple[Step, Lookbehinds]:
        """What `edge` does with one group, if no older one has matched."""
        self._make_room()
        facts, behind = behind.steps.get(key) or self._step_behind(behind, key)
        return group.steps.get(facts & group.relevant) or self._step(group, facts, {}), behind

    def without(self, group: Group, threads: Set[Node]) -> Group | None:
        return self._group(tuple([node for node in group.threads if node not in threads]))

    def minds_last_newline(self, state: State) -> bool:
        """Whether it matters that a newline comes last, since `$` holds before such a one."""
        if DOLLAR not in self._graph.conditions:
            return False
        numbers = tuple(range(len(state.groups) + 1))
        usual, last = (
            ([group.threads for group in following.groups], pick(numbers), accepts)
            for following, pick, accepts in [
                self.edge(state, key) for key in ("\n", self.last_newline)
            ]
        )
        return usual != last

    def _make_room(self) -> None:
        """Empty a full cache. The links go too, or a scan that holds one state would keep all."""
        if self.weight + self._mover.weight <= CACHE_CAPACITY:
            return
        states, groups, behinds = self._states, self._groups, self._behinds
        self._states, self._groups, self._behinds, self._characters = {}, {}, {}, {}
        for state in list(states.values()):
            state.edges.clear()
        for group in [self.root, *list(groups.values())]:
            group.steps.clear()
        for behind in list(behinds.values()):
            behind.steps.clear()
        self._mover.forget()
        self.on_emptying()
        self.weight = 0

    def _build_edge(self, state: State, facts: Facts) -> Edge:
        facts, behind = state.behind.steps.get(facts) or self._step_behind(state.behind, facts)
        accepts: tuple[Accept, ...] = ()
        groups: list[Group] = []
        survivors: list[int] = []
        seen: set[Node] = set()
        cuts: dict[int, int] = {}  # the endings of the exact patterns that have matched
        for number, old in enumerate((*state.groups, self.root)):
            step = None if cuts else old.steps.get(facts & old.relevant)
            group, endings = step or self._step(old, facts, cuts)
            if endings:
                accepts += tuple([Accept(pattern, number, end) for pattern, end in endings])
                cuts.update([ending for ending in endings if self._graph.exact[ending[0]]])
            if group is not None and not seen.isdisjoint(group.members):
                group = self.without(group, seen)
            if group is not None:
                if old is not self.root:
                    seen |= group.members
                groups.append(group)
                survivors.append(number)
        return self.state(tuple(groups), behind), _picker(tuple(survivors)), accepts

    def _step(self, group: Group, facts: Facts, cuts: dict[int, int]) -> Step:
        threads, endings = self._mover.step(group.threads, facts, dict(cuts))
        step = self._group(threads), endings
        if not cuts:
            group.steps[facts & group.relevant] = step
            self.weight += 3 + self._facts_weight
        return step

    def _step_behind(self, behind: Lookbehinds, key: str | Facts) -> tuple[Facts, Lookbehinds]:
        known, advanced = self._facts_of(key) if isinstance(key, str) else key, []
        for (fact, entry), old in zip(self._graph.lookbehinds.items(), behind.threads, strict=True):
            threads, ended = self._mover.step_lookbehind((*old, entry), known)
            advanced.append(threads)
            known |= ended << fact
        step = behind.steps[key] = known, self._behind(tuple(advanced))
        self.weight += 2 + self._facts_weight
        return step

    def _facts_of(self, character: str) -> Facts:
        facts = self._characters.get(character)
        if facts is None:
            passed = [fact for fact, test in self._tests if test(character)]
            facts = self._characters[character] = as_bits(passed)
            self.weight += 2 + self._facts_weight
        return facts

    def _group(self, threads: Threads) -> Group | None:
        if not threads:
            return None
        group = self._groups.get(threads)
        if group is None:
            group = self._groups[threads] = Group(threads, self._mover.sure(threads))
            self.weight += 10 + len(threads) + self._facts_weight
        return group

    def _behind(self, threads: tuple[Threads, ...]) -> Lookbehinds:
        behind = self._behinds.get(threads)
        if behind is None:
            behind = self._behinds[threads] = Lookbehinds(threads)
            self.weight += 4 + len(threads) + sum(map(len, threads)) // 8
        return behind


@lru_cache(maxsize=1024)
def _picker(survivors: tuple[int, ...]) -> Callable[[Starts], Starts]:
    if not survivors:
        return itemgetter(slice(0))
    if survivors[-1] - survivors[0] == len(survivors) - 1:
        return itemgetter(slice(survivors[0], survivors[-1] + 1))
    return itemgetter(*survivors)
