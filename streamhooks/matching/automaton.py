"""One deterministic automaton over all patterns, built as the text demands.

A state is the live threads, grouped by the offset at which they began, oldest group first and
in order of preference within a group. The offsets themselves are the scan's to keep: an edge
says which groups survive. When a thread of an exact pattern accepts, that pattern's threads
behind it are cut, which gives the leftmost, non-overlapping matches of `re.finditer` in one pass.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto
from operator import itemgetter
from typing import NamedTuple, TypeAlias

from streamhooks.matching.lead import Lead
from streamhooks.matching.nfa import Graph, Node, Op

# In units of about 100 bytes. A full cache is emptied, and refills with what is still in use.
CACHE_CAPACITY = 400_000

Threads: TypeAlias = tuple[Node, ...]
Starts: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class Symbol:
    """All the characters that pass the same tests, or the end of the text."""

    tests: frozenset[int]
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


class State:
    __slots__ = ("behind", "edges", "groups", "leads", "oldest", "sure")

    def __init__(self, groups: tuple[Threads, ...], behind: tuple[Threads, ...]) -> None:
        self.groups = groups
        self.behind = behind
        self.edges: dict[str | Symbol, Edge] = {}
        self.oldest: dict[int, int] = {}  # by pattern, the first group that has a thread of it
        self.sure: dict[int, int] = {}  # by pattern, the first group that has matched
        self.leads: tuple[tuple[Lead, int | None], ...] = ()  # the same by lead; the scan's memo


class Automaton:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._tests = [re.compile(source).match for source in graph.tests]
        self._root = Node(Op.FORK, -1, tuple(graph.entries))
        self._states: dict[tuple[object, ...], State] = {}
        self._symbols: dict[str | frozenset[int], Symbol] = {}
        self._moves: dict[tuple[int, Symbol], dict[Node, tuple[Threads, bool]]] = {}
        self._behind_moves: dict[tuple[object, Symbol], tuple[int, tuple[Threads, ...]]] = {}
        self._outlooks: dict[Node, _Outlook] = {}
        self._weight = 0
        self.end = Symbol(frozenset(), satisfies_dollar=True)
        self.last_newline = Symbol(self._symbol("\n").tests, satisfies_dollar=True)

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
        self._symbols, self._moves, self._behind_moves = {}, {}, {}
        self._weight = 0

    def _symbol(self, character: str) -> Symbol:
        symbol = self._symbols.get(character)
        if symbol is None:
            tests = frozenset(n for n, test in enumerate(self._tests) if test(character))
            symbol = self._symbols[character] = self._symbols.setdefault(tests, Symbol(tests))
            self._weight += 2
        return symbol

    def _state(self, groups: tuple[Threads, ...], behind: tuple[Threads, ...]) -> State:
        state = self._states.get((groups, behind))
        if state is None:
            state = State(groups, behind)
            for number, threads in enumerate(groups):
                for node in threads:
                    state.oldest.setdefault(node.pattern, number)
                    if self._outlooks[node] is _Outlook.SURE:
                        state.sure.setdefault(node.pattern, number)
            self._states[groups, behind] = state
            self._weight += 8 + len(groups) + len(state.oldest) // 2 + sum(map(len, groups)) // 8
        return state

    def _build_edge(self, state: State, symbol: Symbol) -> Edge:
        holding, behind = self._advance_lookbehinds(state.behind, symbol)
        moves = self._moves.setdefault((holding, symbol), {})
        exact, outlooks = self._graph.exact, self._outlooks
        accepts: list[Accept] = []
        groups: list[Threads] = []
        survivors: list[int] = []
        seen: set[Node] = set()
        cut_before: set[int] = set()  # patterns that matched up to this character
        cut_after: set[int] = set()  # patterns that matched through it
        for number, threads in enumerate((*state.groups, (self._root,))):
            alive: list[Node] = []
            for node in threads:
                if node.pattern in cut_before:
                    continue
                move = moves.get(node)
                if move is None:
                    move = moves[node] = self._move((node,), holding, symbol)
                    self._weight += 1
                for successor in move[0]:
                    if successor in seen or successor.pattern in cut_after:
                        continue
                    seen.add(successor)
                    outlook = outlooks.get(successor) or self._outlook(successor)
                    if outlook is _Outlook.DONE:
                        accepts.append(Accept(successor.pattern, number, 1))
                        if exact[successor.pattern]:
                            cut_after.add(successor.pattern)
                    elif outlook is not _Outlook.DEAD:
                        alive.append(successor)
                if move[1] and node.pattern not in cut_after:
                    accepts.append(Accept(node.pattern, number, 0))
                    if exact[node.pattern]:
                        cut_before.add(node.pattern)
            if alive:
                groups.append(tuple(alive))
                survivors.append(number)
        return self._state(tuple(groups), behind), _picker(survivors), tuple(accepts)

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

        successors: dict[Node, None] = {}
        accepted = False
        for leaf in _leaves(threads, passes):
            if leaf.op is Op.ACCEPT:
                accepted = True
                if cut and self._graph.exact[leaf.pattern]:
                    break
            elif leaf.op is Op.CHAR and leaf.argument in symbol.tests:
                successors[leaf.next[0]] = None
        return tuple(successors), accepted

    def _outlook(self, node: Node) -> _Outlook:
        ops = [leaf.op for leaf in _leaves((node,), lambda _: False)]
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


def _picker(survivors: list[int]) -> Callable[[Starts], Starts]:
    if not survivors:
        return itemgetter(slice(0))
    if survivors[-1] - survivors[0] == len(survivors) - 1:
        return itemgetter(slice(survivors[0], survivors[-1] + 1))
    return itemgetter(*survivors)
