"""Compiles pattern trees into one graph whose branches are in `re`'s order of preference.

The graph of a *regular* pattern is exact. Any other pattern (a backreference, an atomic group,
a lookahead of several characters, a huge count) gets a wider graph, with two guarantees: it
accepts whatever the pattern accepts, and some thread lives for as long as more text could change
the outcome. A backtracking engine has the last word on those.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from streamhooks import limits
from streamhooks.errors import ConfigError
from streamhooks.matching.tree import (
    ANY,
    NEWLINE,
    Ahead,
    Atomic,
    Backref,
    Behind,
    Chars,
    Choice,
    Conditional,
    Dollar,
    Group,
    Repeat,
    Series,
    Tree,
    children,
    walk,
)

# Each count of a repeat can be a thread of its own, so beyond this the repeat becomes a loop.
LONGEST_COUNT = 1024
_COUNT_BEFORE_LOOP = 64

DOLLAR = 0  # the number of that fact


class Op(Enum):
    CHAR = auto()  # consume a character, if fact `argument` holds
    IF = auto()  # go on if it holds, or with `negative` if it does not
    FORK = auto()  # try each of `next`, in order
    ENTER = auto()  # begin a round of loop `argument`
    LEAVE = auto()  # end the round: `next[0]` if it consumed text, else `next[1]`
    ACCEPT = auto()


@dataclass(slots=True, eq=False)
class Node:
    op: Op
    pattern: int
    next: tuple[Node, ...] = field(default=(), repr=False)
    argument: int = 0
    negative: bool = False


def is_regular(tree: Tree) -> bool:
    for node in walk(tree):
        match node:
            case Chars():
                continue
            case Backref() | Conditional() | Atomic():
                return False
            case Ahead(body) if not isinstance(body, Chars):
                return False
            case Behind(body) if Dollar() in walk(body):
                return False
            case Repeat(_, low, high) if max(low, high or 0) > LONGEST_COUNT:
                return False
    return True


def _can_be_empty(tree: Tree) -> bool:
    match tree:
        case Chars():
            return False
        case Choice() | Conditional():
            return any(map(_can_be_empty, tree.options))
        case Ahead() | Behind() | Repeat(low=0):
            return True
    return all(map(_can_be_empty, children(tree)))


class Graph:
    """A *fact* is true or false at a place in the text, and has a number.

    It says that the next character passes a test, that a lookbehind ends here, or that `$` holds.
    """

    def __init__(self) -> None:
        self.entries: list[Node] = []
        self.exact: list[bool] = []
        self.facts: dict[str | Tree, int] = {Dollar(): DOLLAR}  # a test is the source of a class
        self.lookbehinds: dict[int, Node] = {}  # by fact; inner ones before those around them
        self.conditions: set[int] = set()  # the facts that an `IF` asks about

    def add(self, tree: Tree, *, exact: bool) -> None:
        builder = _Builder(self, len(self.entries), tree, exact)
        self.entries.append(builder.build(tree, builder.node(Op.ACCEPT)))
        self.exact.append(exact)


class _Builder:
    """Builds back to front: `build(tree, then)` returns the entry of `tree`, leading to `then`."""

    def __init__(self, graph: Graph, pattern: int, tree: Tree, exact: bool) -> None:
        self._graph = graph
        self._pattern = pattern
        self._exact = exact
        self._size = 0
        self._groups = {} if exact else {n.number: n for n in walk(tree) if isinstance(n, Group)}
        self._dead_end = self.node(Op.FORK)

    def node(self, op: Op, *following: Node, argument: int = 0, negative: bool = False) -> Node:
        self._size += 1
        if self._size > limits.PATTERN_SIZE:
            raise ConfigError(f"expands to more than {limits.PATTERN_SIZE:,} steps")
        return Node(op, self._pattern, following, argument, negative)

    def build(self, tree: Tree, then: Node) -> Node:
        match tree:
            case Chars():
                return self.node(Op.CHAR, then, argument=self._fact(tree.source))
            case Series(items):
                for item in reversed(items):
                    then = self.build(item, then)
                return then
            case Choice(options) | Conditional(options):
                return self.node(Op.FORK, *(self.build(option, then) for option in options))
            case Repeat():
                return self._repeat(tree, then)
            case Group(body) | Atomic(body):
                return self.build(body, then)
            case Backref(number, ignore_case):
                return self.build(_any_text_of(self._groups[number], ignore_case), then)
            case Ahead(Chars() as chars, negative):
                return self._if(self._fact(chars.source), then, negative=negative)
            case Ahead(body):
                return self._waiting_for(body, then)
            case Behind():
                return self._lookbehind(tree, then)
            case Dollar():
                dollar = self._if(DOLLAR, then)
                return dollar if self._exact else self._waiting_for(Series((NEWLINE, ANY)), dollar)
        raise AssertionError(tree)

    def _fact(self, subject: str | Tree) -> int:
        return self._graph.facts.setdefault(subject, len(self._graph.facts))

    def _if(self, fact: int, then: Node, *, negative: bool = False) -> Node:
        self._graph.conditions.add(fact)
        return self.node(Op.IF, then, argument=fact, negative=negative)

    def _waiting_for(self, tree: Tree, then: Node) -> Node:
        """Go on to `then`, while a second thread keeps the match unsettled across `tree`."""
        return self.node(Op.FORK, self.build(tree, self._dead_end), then)

    def _lookbehind(self, tree: Behind, then: Node) -> Node:
        if not is_regular(tree):
            sees_far = any(
                isinstance(node, Ahead) and not isinstance(node.body, Chars) for node in walk(tree)
            )
            return self._waiting_for(Repeat(ANY, 0, None if sees_far else 2), then)
        fact = self._fact(tree.body)
        if fact not in self._graph.lookbehinds:
            self._graph.lookbehinds[fact] = self.build(tree.body, self.node(Op.ACCEPT))
        return self._if(fact, then, negative=tree.negative)

    def _repeat(self, tree: Repeat, then: Node) -> Node:
        low, high = tree.low, tree.high
        if max(low, high or 0) > LONGEST_COUNT:
            low, high = min(low, _COUNT_BEFORE_LOOP), None
        entry = then
        may_stall = _can_be_empty(tree.body)
        for _ in range(1 if high is None else high - low):
            fork = self.node(Op.FORK)
            again = fork if high is None else entry
            if may_stall:
                # As in `re`, a round that consumes nothing is the last.
                leave = self.node(Op.LEAVE, again, then, argument=id(fork))
                body = self.node(Op.ENTER, self.build(tree.body, leave), argument=id(fork))
            else:
                body = self.build(tree.body, again)
            fork.next = (then, body) if tree.lazy else (body, then)
            entry = fork
        for _ in range(low):
            entry = self.build(tree.body, entry)
            if may_stall:
                entry = self.node(Op.FORK, entry)  # so that even an empty body counts as size
        return entry


def _any_text_of(tree: Tree, ignore_case: bool) -> Tree:
    """What a backreference to `tree` may consume: its text, wherever it stands."""
    inner = tuple(_any_text_of(child, ignore_case) for child in children(tree))
    match tree:
        case Chars():
            return ANY if ignore_case and not tree.ignore_case else tree
        case Backref():
            return Backref(tree.number, tree.ignore_case or ignore_case)
        case Ahead() | Behind() | Dollar():
            return Series(())
        case Choice() | Conditional():
            return Choice(inner)
        case Repeat():
            return Repeat(inner[0], tree.low, tree.high)
    return Series(inner)
