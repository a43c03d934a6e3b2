"""Compiles pattern trees into one graph whose branches are in `re`'s order of preference.

The graph of a *regular* pattern is exact. Any other pattern (a backreference, an atomic group,
a lookahead of several characters, a huge count) gets an approximate graph, with two guarantees:
it accepts whatever the pattern accepts, and some thread lives for as long as more text could
change the outcome. `backtracking.py` then decides whether such a pattern really matches.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto

from streamhooks import limits
from streamhooks.errors import ConfigError
from streamhooks.matching.letter_case import in_any_case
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

DOLLAR = 0  # the number of the fact that `$` holds


class Op(Enum):
    """What a thread does at a node."""

    CHAR = auto()  # consume a character, if fact `argument` holds
    IF = auto()  # go on if it holds, or with `negative` if it does not
    FORK = auto()  # try each of `next`, in order
    BRANCH = auto()  # the same, where each of them is a `CHAR`, as in a list of words
    ENTER = auto()  # begin an iteration of loop `argument`
    LEAVE = auto()  # end the iteration: `next[0]` if it consumed text, else `next[1]`
    ACCEPT = auto()


@dataclass(slots=True, eq=False)
class Node:
    """One instruction of the graph. Nodes compare by identity."""

    op: Op
    pattern: int  # the index of the pattern that it belongs to
    next: tuple[Node, ...] = field(default=(), repr=False)
    argument: int = 0
    negative: bool = False


def is_regular(tree: Tree) -> bool:
    """Return whether the automaton can match `tree` exactly, without backtracking."""
    for node in walk(tree):
        match node:
            case Chars() | Series() | Choice():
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
    """The nondeterministic automaton (NFA) of all patterns of a matcher.

    Its nodes test *facts*. A fact has a number, and is true or false at each place in the text.
    It says that the next character is in some class, that a lookbehind ends here, or that `$`
    holds.
    """

    def __init__(self) -> None:
        self.entries: list[Node] = []  # by pattern
        self.exact: list[bool] = []  # by pattern
        # The number of each fact, by the source of a class or by the body of a lookbehind.
        self.facts: dict[str | Tree, int] = {Dollar(): DOLLAR}
        # The entry of each lookbehind, by its fact. Inner ones come before those around them.
        self.lookbehinds: dict[int, Node] = {}
        self.conditions: set[int] = set()  # the facts that an `IF` asks about

    def add(self, tree: Tree, *, exact: bool) -> None:
        """Compile the next pattern. `exact` says whether it is regular."""
        builder = _Builder(self, len(self.entries), tree, exact)
        self.entries.append(builder.build(tree, builder.node(Op.ACCEPT)))
        self.exact.append(exact)


class _Builder:
    """Compiles one pattern, back to front, so that a node's successor exists before the node."""

    def __init__(self, graph: Graph, pattern: int, tree: Tree, exact: bool) -> None:
        self._graph = graph
        self._pattern = pattern
        self._exact = exact
        self._size = 0
        self._groups: dict[int, Group] = {}
        if not exact:  # only then can there be backreferences
            self._groups = {node.number: node for node in walk(tree) if isinstance(node, Group)}
        self._dead_end = self.node(Op.FORK)

    def node(self, op: Op, *following: Node, argument: int = 0, negative: bool = False) -> Node:
        """Create a node, and count it against the limit on the size of a pattern."""
        self._size += 1
        if self._size > limits.PATTERN_SIZE:
            raise ConfigError(f"expands to more than {limits.PATTERN_SIZE:,} steps")
        return Node(op, self._pattern, following, argument, negative)

    def build(self, tree: Tree, then: Node) -> Node:
        """Return the entry of new nodes that match `tree` and go on to `then`."""
        match tree:
            case Chars():
                return self.node(Op.CHAR, then, argument=self._fact(tree.source))
            case Series():
                for item in reversed(tree.items):
                    then = self.build(item, then)
                return then
            case Choice() | Conditional():
                return self._choice([self.build(option, then) for option in tree.options])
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
                if self._exact:
                    return dollar
                # Backtracking must not run until it is known whether a newline is the final one.
                return self._waiting_for(Series((NEWLINE, ANY)), dollar)
        raise AssertionError(tree)

    def _choice(self, options: list[Node]) -> Node:
        is_branch = bool(options) and all(option.op is Op.CHAR for option in options)
        return self.node(Op.BRANCH if is_branch else Op.FORK, *options)

    def _fact(self, subject: str | Tree) -> int:
        return self._graph.facts.setdefault(subject, len(self._graph.facts))

    def _if(self, fact: int, then: Node, *, negative: bool = False) -> Node:
        self._graph.conditions.add(fact)
        return self.node(Op.IF, then, argument=fact, negative=negative)

    def _waiting_for(self, tree: Tree, then: Node) -> Node:
        """Go on to `then`, while a second thread runs through `tree` and then dies.

        That thread never matches. It keeps the match undecided until the text that a lookaround
        would read has arrived.
        """
        return self.node(Op.FORK, self.build(tree, self._dead_end), then)

    def _lookbehind(self, tree: Behind, then: Node) -> Node:
        if not is_regular(tree):
            # Backtracking decides it, but a lookahead or `$` within it reads past this place.
            has_long_lookahead = any(
                isinstance(node, Ahead) and not isinstance(node.body, Chars) for node in walk(tree)
            )
            reach = None if has_long_lookahead else 2
            return self._waiting_for(Repeat(ANY, 0, reach), then)
        fact = self._fact(tree.body)
        if fact not in self._graph.lookbehinds:
            self._graph.lookbehinds[fact] = self.build(tree.body, self.node(Op.ACCEPT))
        return self._if(fact, then, negative=tree.negative)

    def _repeat(self, tree: Repeat, then: Node) -> Node:
        """Unroll a repeat into `low` required copies of its body, and then the optional ones."""
        low, high = tree.low, tree.high
        if max(low, high or 0) > LONGEST_COUNT:
            low = min(low, _COUNT_BEFORE_LOOP)
            high = None
        body_can_be_empty = _can_be_empty(tree.body)
        optional_copies = 1 if high is None else high - low  # without a limit, one copy loops
        entry = then
        for _ in range(optional_copies):
            fork = self.node(Op.FORK)
            next_iteration = fork if high is None else entry
            if body_can_be_empty:
                # As in `re`, an iteration that consumes nothing is the last.
                leave = self.node(Op.LEAVE, next_iteration, then, argument=id(fork))
                body = self.node(Op.ENTER, self.build(tree.body, leave), argument=id(fork))
            else:
                body = self.build(tree.body, next_iteration)
            fork.next = (then, body) if tree.lazy else (body, then)
            entry = fork
        for _ in range(low):
            entry = self.build(tree.body, entry)
            if body_can_be_empty:
                entry = self.node(Op.FORK, entry)  # so that even an empty body counts as size
        return entry


def _any_text_of(tree: Tree, ignore_case: bool) -> Tree:
    """Return a tree that matches whatever a backreference to the group `tree` could consume.

    Lookarounds are dropped, because they held where the group stood and need not hold here.
    """
    inner = tuple(_any_text_of(child, ignore_case) for child in children(tree))
    match tree:
        case Chars():
            return in_any_case(tree) if ignore_case and not tree.ignore_case else tree
        case Backref():
            return Backref(tree.number, tree.ignore_case or ignore_case)
        case Ahead() | Behind() | Dollar():
            return Series(())
        case Choice() | Conditional():
            return Choice(inner)
        case Repeat():
            return Repeat(inner[0], tree.low, tree.high)
    return Series(inner)
