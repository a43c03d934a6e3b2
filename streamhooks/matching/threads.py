"""Moves threads through the graph by one character.

A thread is represented by the node at which it stands. `automaton.py` explains the order of
threads and why some are cut, and `nfa.Graph` explains facts.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum, auto
from typing import TypeAlias

from streamhooks.matching.nfa import Graph, Node, Op

Threads: TypeAlias = tuple[Node, ...]  # best first
Facts: TypeAlias = int  # a bit for each of the graph's facts
# A pattern, and 1 if its match ends after the character or 0 if before it.
MatchEnd: TypeAlias = tuple[int, int]

FACTS_PER_CACHE_UNIT = 800  # a fact takes a bit, and a unit is about 100 bytes

# Looking up a member of an enum is slow.
_CHAR, _IF, _FORK, _BRANCH, _ACCEPT = Op.CHAR, Op.IF, Op.FORK, Op.BRANCH, Op.ACCEPT
_MANY_OPTIONS = 16  # from here on it pays to look options up


class _Status(Enum):
    """What is known of a thread before the next character arrives."""

    DEAD = auto()  # can never match
    UNDECIDED = auto()
    MATCHED = auto()  # has matched, and may go on to a longer match
    FINISHED = auto()  # has matched, and cannot go on


_DEAD, _UNDECIDED, _MATCHED, _FINISHED = _Status


def as_bits(facts: Iterable[int]) -> Facts:
    """Return the bit set in which the facts with these numbers hold."""
    return sum([1 << fact for fact in set(facts)])


class _Options:
    """The nodes of a closure, in order of preference, and a way to those that a character takes.

    A long list of Chinese words begins with thousands of options, of which a character takes one.
    """

    __slots__ = ("_facts", "_nodes", "_ranks", "accepts")

    def __init__(self, nodes: Threads, accepts: bool) -> None:
        self.accepts = accepts
        self._nodes = nodes
        self._ranks: dict[int, tuple[int, ...]] | None = None  # by the fact that the nodes test
        if len(nodes) >= _MANY_OPTIONS:
            ranks = defaultdict(list)
            for rank, node in enumerate(nodes):
                ranks[node.argument].append(rank)
            self._ranks = {fact: tuple(each) for fact, each in ranks.items()}
            self._facts = as_bits(ranks)

    def taken(self, facts: Facts) -> list[Node]:
        """Return where the options lead that consume a character with these facts, best first."""
        if self._ranks is None:
            return [node.next[0] for node in self._nodes if facts >> node.argument & 1]
        ranks: list[int] = []
        facts &= self._facts
        while facts:
            fact = facts.bit_length() - 1
            ranks += self._ranks[fact]
            facts ^= 1 << fact
        return [self._nodes[rank].next[0] for rank in sorted(ranks)]


class Stepper:
    """Steps threads over a character, and caches the searches of the graph that this takes.

    `cache_size` is in the same unit as the automaton's, and counts towards its capacity.
    """

    def __init__(self, graph: Graph) -> None:
        self._exact = graph.exact
        self._condition_facts = as_bits(graph.conditions)
        self._statuses: dict[Node, _Status] = {}  # bounded by the graph, so never cleared
        self._closures: dict[tuple[Node, Facts], _Options] = {}
        self._options: dict[tuple[Threads, bool], _Options] = {}
        self.cache_size = 0

    def step(
        self, threads: Threads, facts: Facts, cuts: dict[int, int]
    ) -> tuple[Threads, tuple[MatchEnd, ...]]:
        """Return the threads that survive a character with these facts, and the matches.

        `cuts` holds the `MatchEnd` of each exact pattern that has matched in a better thread.
        The matches of this step are added to it.
        """
        exact = self._exact
        statuses = self._statuses
        alive: dict[Node, None] = {}  # an ordered set
        match_ends: list[MatchEnd] = []
        for node in threads:
            if cuts and node.pattern in cuts:
                continue
            if node.op is _CHAR:  # most are, and need no search
                if not facts >> node.argument & 1:
                    continue
                successors: Sequence[Node] = node.next
                accepted = False
            elif node.op is _BRANCH and len(node.next) < _MANY_OPTIONS:
                successors = [each.next[0] for each in node.next if facts >> each.argument & 1]
                accepted = False
            else:
                successors, accepted = self._step_thread(node, facts, stop_at_accept=True)
            for successor in successors:
                # A new match may begin at this character, unless a better one has consumed it.
                if cuts and cuts.get(successor.pattern):
                    continue
                status = statuses.get(successor) or self._compute_status(successor)
                if status is _FINISHED:  # report it now, without waiting for another character
                    match_ends.append((successor.pattern, 1))
                    if exact[successor.pattern]:
                        cuts[successor.pattern] = 1
                elif status is not _DEAD:
                    alive[successor] = None
            if accepted and node.pattern not in cuts:
                match_ends.append((node.pattern, 0))
                if exact[node.pattern]:
                    cuts[node.pattern] = 0
        return tuple(alive), tuple(match_ends)

    def step_lookbehind(self, threads: Threads, facts: Facts) -> tuple[Threads, bool]:
        """Return the threads that survive, and whether the lookbehind ends before the character."""
        alive: dict[Node, None] = {}
        ended = False
        for node in threads:
            successors, accepted = self._step_thread(node, facts, stop_at_accept=False)
            for successor in successors:
                alive[successor] = None
            if accepted:
                ended = True
        return tuple(alive), ended

    def matched_patterns(self, threads: Threads) -> tuple[int, ...]:
        """Return the patterns that have already matched. `threads` must come from `step`."""
        matched: tuple[int, ...] = ()
        for node in threads:
            if self._statuses[node] is _MATCHED and node.pattern not in matched:
                matched += (node.pattern,)
        return matched

    def clear_cache(self) -> None:
        self._closures = {}
        self._options = {}
        self.cache_size = 0

    def _step_thread(
        self, node: Node, facts: Facts, *, stop_at_accept: bool
    ) -> tuple[list[Node], bool]:
        """Return where a thread is after the character, and whether it accepts before it."""
        # The closure depends only on the facts that an `IF` tests, so most characters share it.
        conditions = facts & self._condition_facts
        key = node, conditions
        options = self._closures.get(key)
        if options is None:
            options = self._closures[key] = self._find_options(node, facts, stop_at_accept)
            self.cache_size += 2 + conditions.bit_length() // FACTS_PER_CACHE_UNIT
        return options.taken(facts), options.accepts

    def _find_options(self, node: Node, facts: Facts, stop_at_accept: bool) -> _Options:
        consuming = []
        accepts = False
        for reached in _epsilon_closure(node, facts):
            if reached.op is not _ACCEPT:
                consuming.append(reached)
                continue
            accepts = True
            if stop_at_accept and self._exact[reached.pattern]:
                break  # the remaining options are worse than this match
        key = tuple(consuming), accepts
        options = self._options.get(key)  # many conditions lead to the same options
        if options is None:
            nodes: list[Node] = []
            for reached in consuming:
                nodes += reached.next if reached.op is _BRANCH else [reached]
            options = self._options[key] = _Options(tuple(nodes), accepts)
            self.cache_size += 2 + len(nodes)
        return options

    def _compute_status(self, node: Node) -> _Status:
        if node.op is _CHAR or node.op is _BRANCH:
            self._statuses[node] = _UNDECIDED
            return _UNDECIDED
        ops = [reached.op for reached in _epsilon_closure(node, None)]
        exact = self._exact[node.pattern]
        if not ops:
            status = _DEAD
        elif ops[0] is Op.ACCEPT and (exact or len(ops) == 1):
            status = _FINISHED
        elif exact and Op.ACCEPT in ops:
            status = _MATCHED
        else:
            status = _UNDECIDED
        self._statuses[node] = status
        return status


def relevant_facts(threads: Threads) -> tuple[Facts, bool]:
    """Return the facts on which the next step of `threads` can depend.

    Also return whether they need one of those: if none holds, they all end and nothing matches.
    """
    facts = 0
    need_one = True
    stack = list(threads)
    visited = set()
    while stack:
        node = stack.pop()
        op = node.op
        if op is _CHAR:
            facts |= 1 << node.argument
        elif node not in visited:
            visited.add(node)
            stack += node.next
            if op is _IF:
                facts |= 1 << node.argument
            if op is _IF or op is _ACCEPT:
                need_one = False
    return facts, need_one


def facts_within(entries: Iterable[Node]) -> Facts:
    """Return the facts that are tested anywhere on the way from `entries`."""
    stack = list(entries)
    visited = set(stack)
    while stack:
        for following in stack.pop().next:
            if following not in visited:
                visited.add(following)
                stack.append(following)
    return as_bits([node.argument for node in visited if node.op in (_CHAR, _IF)])


def _epsilon_closure(thread: Node, facts: Facts | None) -> Iterator[Node]:
    """Yield the `CHAR`, `BRANCH` and `ACCEPT` nodes that a thread reaches next, best first.

    If `facts` is `None`, the next character is not known yet. The search then stops at each `IF`,
    and yields it too.
    """
    # Each node comes with the loops whose current iteration has consumed nothing so far.
    stack: list[tuple[Node, frozenset[int]]] = [(thread, frozenset())]
    visited = set()
    while stack:
        place = stack.pop()
        if place in visited:
            continue
        visited.add(place)
        node, empty_loops = place
        op = node.op
        if op is _CHAR or op is _BRANCH or op is _ACCEPT:
            yield node
        elif op is _FORK:
            stack.extend([(option, empty_loops) for option in reversed(node.next)])
        elif op is Op.ENTER:
            stack.append((node.next[0], empty_loops | {node.argument}))
        elif op is Op.LEAVE:
            repeat, exit_loop = node.next
            following = exit_loop if node.argument in empty_loops else repeat
            stack.append((following, empty_loops - {node.argument}))
        elif facts is None:  # only `IF` is left
            yield node
        elif bool(facts >> node.argument & 1) != node.negative:
            stack.append((node.next[0], empty_loops))
