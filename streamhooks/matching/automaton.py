"""One deterministic automaton over all patterns, built as the text demands.

A state is the live threads, grouped by the offset at which they began, oldest group first and
in order of preference within a group. The offsets themselves are the scan's to keep: an edge
says which groups survive. When a thread of an exact pattern accepts, that pattern's threads
behind it are cut, which gives the leftmost, non-overlapping matches of `re.finditer` in one pass.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from streamhooks.matching.lead import Lead
from streamhooks.matching.nfa import Graph, Node, Op

# In units of about 100 bytes. A full cache is emptied, and refills with what is still in use.
CACHE_CAPACITY = 400_000

_CHAR = Op.CHAR  # looking up a member of an enum is slow

Threads: TypeAlias = tuple[Node, ...]
Starts: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Symbol:
    """All the characters that pass the same tests, or the end of the text."""

    tests: frozenset[int]
    peeks: frozenset[int] = frozenset()  # those of the tests that a lookahead makes
    satisfies_dollar: bool = False


class Accept(NamedTuple):
    pattern: int
    group: int
    consumed: int  # 1 if the match ends after the edge's character, 0 if before it


# The next state, a function that picks the surviving starts, and the matches on the way.
Edge: TypeAlias = tuple["State", Callable[[Starts], Starts], tuple[Accept, ...]]


class _Outlook(Enum):
    """What is known of a thread before the next character is."""

    DEAD = auto()
    OPEN = auto()
    SURE = auto()  # has matched, and may go on to a longer match
    DONE = auto()  # has matched, and cannot go on


class Group:
    """Threads that began at one offset. Many states share a group, and so share its steps."""

    __slots__ = ("patterns", "steps", "sure", "threads")

    def __init__(self, threads: Threads, sure: Iterable[int] = ()) -> None:
        self.threads = threads
        self.patterns = frozenset([node.pattern for node in threads])
        self.sure = frozenset(sure)  # the patterns that have matched
        self.steps: dict[tuple[int, Symbol], _Step] = {}


# What is left of a group, and for each match its pattern and `Accept.consumed`.
_Step: TypeAlias = tuple[Group | None, list[tuple[int, int]]]


class State:
    __slots__ = ("behind", "edges", "groups", "leads", "sure")

    def __init__(self, groups: tuple[Group, ...], behind: tuple[Threads, ...]) -> None:
        self.groups = groups
        self.behind = behind
        self.edges: dict[str | Symbol, Edge] = {}
        self.sure = [pattern for group in groups for pattern in group.sure]
        self.leads: tuple[tuple[Lead, int | None], ...] = ()  # `oldest` by lead; the scan's memo

    def oldest(self, patterns: Iterable[int]) -> int | None:
        """The first group that has a thread of any of `patterns`."""
        for number, group in enumerate(self.groups):
            if not group.patterns.isdisjoint(patterns):
                return number
        return None


class Automaton:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._tests = [re.compile(source).match for source in graph.tests]
        self._root = Group((Node(Op.FORK, -1, tuple(graph.entries)),))
        self._groups: dict[Threads, Group] = {}
        self._states: dict[tuple[object, ...], State] = {}
        self._symbols: dict[str | frozenset[int], Symbol] = {}
        self._rests: dict[tuple[object, ...], list[Node]] = {}
        self._behind_moves: dict[tuple[object, Symbol], tuple[int, tuple[Threads, ...]]] = {}
        self._outlooks: dict[Node, _Outlook] = {}
        self._weight = 0
        self.end = Symbol(frozenset(), satisfies_dollar=True)
        self.last_newline = replace(self._symbol("\n"), satisfies_dollar=True)

    def initial(self) -> State:
        return self._state((), ((),) * len(self._graph.lookbehinds))

    def edge(self, state: State, key: str | Symbol) -> Edge:
        """The edge for a character or a symbol. Callers in a hurry look in `state.edges` first."""
        if self._weight > CACHE_CAPACITY:
            self._empty_cache()
        symbol = self._symbol(key) if isinstance(key, str) else key
        edge = state.edges.get(symbol)
        if edge is None:
            edge = state.edges[symbol] = self._build_edge(state, symbol)
            self._weight += 2
        if key not in state.edges:
            state.edges[key] = edge
            self._weight += 1
        return edge

    def _empty_cache(self) -> None:
        states, self._states = self._states, {}
        for state in list(states.values()):
            state.edges.clear()  # or a scan that holds one state would keep them all
        groups, self._groups = self._groups, {}
        for group in [self._root, *list(groups.values())]:
            group.steps.clear()
        self._symbols, self._rests, self._behind_moves = {}, {}, {}
        self._weight = 0

    def _symbol(self, character: str) -> Symbol:
        symbol = self._symbols.get(character)
        if symbol is None:
            tests = frozenset(n for n, test in enumerate(self._tests) if test(character))
            new = Symbol(tests, tests & self._graph.peeks)
            symbol = self._symbols[character] = self._symbols.setdefault(tests, new)
            self._weight += 2
        return symbol

    def _state(self, groups: tuple[Group, ...], behind: tuple[Threads, ...]) -> State:
        state = self._states.get((groups, behind))
        if state is None:
            state = self._states[groups, behind] = State(groups, behind)
            self._weight += 6 + len(groups) // 8
        return state

    def _group(self, threads: Threads) -> Group | None:
        group = self._groups.get(threads)
        if group is None and threads:
            sure = [node.pattern for node in threads if self._outlooks[node] is _Outlook.SURE]
            group = self._groups[threads] = Group(threads, sure)
            self._weight += 8 + len(threads)
        return group

    def _build_edge(self, state: State, symbol: Symbol) -> Edge:
        holding, behind = self._advance_lookbehinds(state.behind, symbol)
        accepts: list[Accept] = []
        groups: list[Group] = []
        survivors: list[int] = []
        seen: set[Node] = set()
        cuts: dict[int, int] = {}  # the exact patterns that have matched, with `consumed`
        for number, old in enumerate((*state.groups, self._root)):
            step = None if cuts else old.steps.get((holding, symbol))
            if step is None:
                step = self._step(old, holding, symbol, dict(cuts))
            group, matches = step
            for pattern, consumed in matches:
                accepts.append(Accept(pattern, number, consumed))
                if self._graph.exact[pattern]:
                    cuts[pattern] = consumed
            if group is not None and not seen.isdisjoint(group.threads):
                group = self._group(tuple([node for node in group.threads if node not in seen]))
            if group is not None:
                seen.update(group.threads)
                groups.append(group)
                survivors.append(number)
        return self._state(tuple(groups), behind), _picker(tuple(survivors)), tuple(accepts)

    def _step(self, group: Group, holding: int, symbol: Symbol, cuts: dict[int, int]) -> _Step:
        is_general = not cuts
        exact, outlooks = self._graph.exact, self._outlooks
        alive: dict[Node, None] = {}
        matches: list[tuple[int, int]] = []
        for node in group.threads:
            if cuts and node.pattern in cuts:
                continue
            if node.op is _CHAR:  # most are, and need no search
                if node.argument not in symbol.tests:
                    continue
                successors, accepted = node.next, False
            else:
                successors, accepted = self._move((node,), holding, symbol)
            for successor in successors:
                if cuts and cuts.get(successor.pattern):
                    continue
                outlook = outlooks.get(successor) or self._outlook(successor)
                if outlook is _Outlook.DONE:
                    matches.append((successor.pattern, 1))
                    if exact[successor.pattern]:
                        cuts[successor.pattern] = 1
                elif outlook is not _Outlook.DEAD:
                    alive[successor] = None
            if accepted and node.pattern not in cuts:
                matches.append((node.pattern, 0))
                if exact[node.pattern]:
                    cuts[node.pattern] = 0
        step = self._group(tuple(alive)), matches
        if is_general:
            group.steps[holding, symbol] = step
            self._weight += 3
        return step

    def _advance_lookbehinds(
        self, behind: tuple[Threads, ...], symbol: Symbol
    ) -> tuple[int, tuple[Threads, ...]]:
        """The lookbehinds that end before `symbol`, as bits, and their threads after it."""
        known = self._behind_moves.get((behind, symbol))
        if known is None:
            holding = 0
            advanced = []
            for number, entry in enumerate(self._graph.lookbehinds):
                threads, ended = self._move((*behind[number], entry), holding, symbol, cut=False)
                advanced.append(threads)
                holding |= ended << number
            known = self._behind_moves[behind, symbol] = holding, tuple(advanced)
            self._weight += 2 + len(advanced)
        return known

    def _move(
        self, threads: Threads, holding: int, symbol: Symbol, *, cut: bool = True
    ) -> tuple[Threads, bool]:
        """Where `threads` are after `symbol`, and whether one of them accepts before it."""

        def passes(node: Node) -> bool:
            if node.op is Op.DOLLAR:
                return symbol.satisfies_dollar
            if node.op is Op.PEEK:
                return (node.argument in symbol.tests) != node.negative
            return bool(holding >> node.argument & 1) != node.negative

        # Where they rest depends on little of the symbol, so most symbols share the search.
        key = threads, holding, symbol.peeks, symbol.satisfies_dollar
        leaves = self._rests.get(key)
        if leaves is None:
            leaves = self._rests[key] = list(_leaves(threads, passes))
            self._weight += 3 + len(leaves) // 8
        successors: dict[Node, None] = {}
        accepted, tests = False, symbol.tests
        for leaf in leaves:
            if leaf.op is _CHAR:
                if leaf.argument in tests:
                    successors[leaf.next[0]] = None
            elif leaf.op is Op.ACCEPT:
                accepted = True
                if cut and self._graph.exact[leaf.pattern]:
                    break
        return tuple(successors), accepted

    def _outlook(self, node: Node) -> _Outlook:
        leaves = [node] if node.op is _CHAR else _leaves((node,), lambda _: False)
        ops = [leaf.op for leaf in leaves]
        exact = self._graph.exact[node.pattern]
        if not ops:
            outlook = _Outlook.DEAD
        elif ops[0] is Op.ACCEPT and (exact or len(ops) == 1):
            outlook = _Outlook.DONE
        else:
            outlook = _Outlook.SURE if exact and Op.ACCEPT in ops else _Outlook.OPEN
        self._outlooks[node] = outlook
        return outlook


def _leaves(threads: Threads, passes: Callable[[Node], bool]) -> Iterable[Node]:
    """Where `threads` come to rest without consuming a character, best first."""
    no_loops: frozenset[int] = frozenset()
    stack = [(node, no_loops) for node in reversed(threads)]
    visited = set()
    while stack:
        place = stack.pop()
        if place in visited:
            continue
        visited.add(place)
        node, entered = place
        op = node.op
        if op is Op.CHAR or op is Op.ACCEPT:
            yield node
        elif op is Op.FORK:
            stack.extend([(option, entered) for option in reversed(node.next)])
        elif op is Op.ENTER:
            stack.append((node.next[0], entered | {node.argument}))
        elif op is Op.LEAVE:
            stack.append((node.next[node.argument in entered], entered - {node.argument}))
        elif passes(node):
            stack.append((node.next[0], entered))
        else:
            yield node


@lru_cache(maxsize=1024)
def _picker(survivors: tuple[int, ...]) -> Callable[[Starts], Starts]:
    if not survivors:
        return itemgetter(slice(0))
    if survivors[-1] - survivors[0] == len(survivors) - 1:
        return itemgetter(slice(survivors[0], survivors[-1] + 1))
    return itemgetter(*survivors)
