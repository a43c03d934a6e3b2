"""Moves threads through the graph by one character. A thread is the node at which it stands."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import TypeAlias

from streamhooks.matching.nfa import Graph, Node, Op

Threads: TypeAlias = tuple[Node, ...]
Facts: TypeAlias = int  # a bit for each of the graph's facts
# A pattern, and 1 if its match ends after the character or 0 if before it.
Ending: TypeAlias = tuple[int, int]

_CHAR = Op.CHAR  # looking up a member of an enum is slow


class _Outlook(Enum):
    """What is known of a thread before the next character is."""

    DEAD = auto()
    OPEN = auto()
    SURE = auto()  # has matched, and may go on to a longer match
    DONE = auto()  # has matched, and cannot go on


_DEAD, _OPEN, _SURE, _DONE = _Outlook


def as_bits(facts: Iterable[int]) -> Facts:
    return sum([1 << fact for fact in set(facts)])


class Mover:
    """It remembers its searches. `weight` is their size, in the unit of the automaton's cache."""

    def __init__(self, graph: Graph) -> None:
        self._exact = graph.exact
        self._conditions = as_bits(graph.conditions)
        self._outlooks: dict[Node, _Outlook] = {}
        self._rests: dict[tuple[Node, Facts], Threads] = {}
        self.weight = 0

    def step(
        self, threads: Threads, facts: Facts, cuts: dict[int, int]
    ) -> tuple[Threads, list[Ending]]:
        """The threads that live on, and the matches.

        `cuts` has the endings of the exact patterns that have matched in a better thread.
        """
        exact, outlooks = self._exact, self._outlooks
        alive: dict[Node, None] = {}
        endings: list[Ending] = []
        for node in threads:
            if cuts and node.pattern in cuts:
                continue
            if node.op is _CHAR:  # most are, and need no search
                if not facts >> node.argument & 1:
                    continue
                successors, accepted = node.next, False
            else:
                successors, accepted = self._move(node, facts, cut=True)
            for successor in successors:
                if cuts and cuts.get(successor.pattern):
                    continue
                outlook = outlooks.get(successor) or self._outlook(successor)
                if outlook is _DONE:
                    endings.append((successor.pattern, 1))
                    if exact[successor.pattern]:
                        cuts[successor.pattern] = 1
                elif outlook is not _DEAD:
                    alive[successor] = None
            if accepted and node.pattern not in cuts:
                endings.append((node.pattern, 0))
                if exact[node.pattern]:
                    cuts[node.pattern] = 0
        return tuple(alive), endings

    def step_lookbehind(self, threads: Threads, facts: Facts) -> tuple[Threads, bool]:
        """The threads that live on, and whether the lookbehind ends before the character."""
        moves = [self._move(node, facts, cut=False) for node in threads]
        alive = dict.fromkeys([node for successors, _ in moves for node in successors])
        return tuple(alive), any(accepted for _, accepted in moves)

    def sure(self, threads: Threads) -> tuple[int, ...]:
        """The patterns that have matched, of threads that `step` gave."""
        return tuple({node.pattern for node in threads if self._outlooks[node] is _SURE})

    def _move(self, node: Node, facts: Facts, *, cut: bool) -> tuple[Threads, bool]:
        """Where a thread is after the character, and whether it accepts before it."""
        # Where it rests depends on few of the facts, so most characters share the search.
        key = node, facts & self._conditions
        leaves = self._rests.get(key)
        if leaves is None:
            leaves = self._rests[key] = tuple(_leaves(node, facts))
            self.weight += 3 + len(leaves) // 8 + key[1].bit_length() // 800
        successors = []
        accepted = False
        for leaf in leaves:
            if leaf.op is _CHAR:
                if facts >> leaf.argument & 1:
                    successors.append(leaf.next[0])
            elif leaf.op is Op.ACCEPT:
                accepted = True
                if cut and self._exact[leaf.pattern]:
                    break
        return tuple(successors), accepted

    def forget(self) -> None:
        self._rests, self.weight = {}, 0

    def _outlook(self, node: Node) -> _Outlook:
        ops = [_CHAR] if node.op is _CHAR else [leaf.op for leaf in _leaves(node, None)]
        exact = self._exact[node.pattern]
        if not ops:
            outlook = _DEAD
        elif ops[0] is Op.ACCEPT and (exact or len(ops) == 1):
            outlook = _DONE
        else:
            outlook = _SURE if exact and Op.ACCEPT in ops else _OPEN
        self._outlooks[node] = outlook
        return outlook


def relevant_facts(threads: Threads) -> Facts:
    """Those on which the next step of `threads` can depend."""
    facts = {node.argument for node in threads if node.op is _CHAR}
    stack = [node for node in threads if node.op is not _CHAR]
    visited = set(stack)
    while stack:
        node = stack.pop()
        if node.op is Op.IF:
            facts.add(node.argument)
        for following in node.next:
            if following.op is _CHAR:
                facts.add(following.argument)
            elif following not in visited:
                visited.add(following)
                stack.append(following)
    return as_bits(facts)


def _leaves(thread: Node, facts: Facts | None) -> Iterator[Node]:
    """Where it comes to rest without consuming a character, best first.

    If the facts are not known, that is at each `IF` too.
    """
    stack: list[tuple[Node, frozenset[int]]] = [(thread, frozenset())]
    visited = set()
    while stack:
        place = stack.pop()
        if place in visited:
            continue
        visited.add(place)
        node, entered = place
        op = node.op
        if op is _CHAR or op is Op.ACCEPT:
            yield node
        elif op is Op.FORK:
            stack.extend([(option, entered) for option in reversed(node.next)])
        elif op is Op.ENTER:
            stack.append((node.next[0], entered | {node.argument}))
        elif op is Op.LEAVE:
            stack.append((node.next[node.argument in entered], entered - {node.argument}))
        elif facts is None:
            yield node
        elif bool(facts >> node.argument & 1) != node.negative:
            stack.append((node.next[0], entered))
