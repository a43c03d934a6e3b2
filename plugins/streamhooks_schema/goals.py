"""Follows which subschemas a document can still meet while it is being written.

A goal says that one value is to fit one subschema. It fails only when no way of going on could
make the value fit, so a valid document is never refused. Its failure then counts against the goals
that depend on it, up to the one for the whole document. What this module cannot decide early is
left to the validator, which judges every value as soon as it is finished.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from jsonschema import ValidationError

from streamhooks_schema.keywords import hashable
from streamhooks_schema.nodes import BY_PRESENT_KEY, Node
from streamhooks_schema.parser import Container

Path: TypeAlias = tuple[str | int, ...]

_MOST_FAULTS = 8


class Fault(NamedTuple):
    path: Path
    error: ValidationError


class Misfit(Exception):
    """The document cannot fit its schema. Several faults are those of several alternatives."""

    def __init__(self, faults: list[Fault]) -> None:
        self.faults = faults


@dataclass(slots=True, eq=False)
class _Goal:
    """It fails once more than `spare` of the goals that it depends on have failed."""

    spare: int = 0
    is_condition: bool = False  # its failure only picks a branch, and is no fault to report
    has_failed: bool = False
    dependants: list[_Goal] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    faults_at: int = -1  # the number of the part of the document that brought `faults`


@dataclass(slots=True)
class _Open:
    """An object or an array that is not finished."""

    value: Container
    path: Path
    entries: list[Node]  # what its parent asks of it
    goals: dict[Node, _Goal] = field(default_factory=dict)  # each after those that it depends on
    key: str = ""  # of the member that is being read
    key_goals: list[tuple[_Goal, Node]] = field(default_factory=list)  # what that member must fit
    unless_met: list[tuple[Node, _Goal]] = field(default_factory=list)  # for `if`
    unless_present: list[tuple[str, _Goal]] = field(default_factory=list)  # for `dependentSchemas`
    items_seen: set[Hashable] = field(default_factory=set)

    def live(self) -> list[tuple[Node, _Goal]]:
        return [(node, goal) for node, goal in self.goals.items() if not goal.has_failed]


class Goals:
    """Listens to the parser of one document. Raises `Misfit`."""

    def __init__(self, root: Node) -> None:
        self._root = root
        self._document = _Goal()
        self._open: list[_Open] = []
        self._parts = 0

    def open(self, container: Container) -> None:
        wanted = self._begin_value()
        opened = _Open(container, self._path(), [node for _, node in wanted])
        for dependant, node in wanted:
            self._goal_for(node, opened).dependants.append(dependant)
        self._open.append(opened)
        for node, goal in opened.live():
            if node.schema is False:
                self._judge(goal, node, opened)
            elif "type" in node.keywords:
                self._judge(goal, node, opened, {"type": node.keywords["type"]})

    def key(self, key: str) -> None:
        self._parts += 1
        opened = self._open[-1]
        opened.key = key
        opened.key_goals = []
        for node, goal in opened.live():
            nodes = node.for_key(key)
            opened.key_goals += [(goal, each) for each in nodes]
            if error := _error_in_key(node, key, nodes):
                self._fail(goal, [Fault(opened.path, error)])
        for name, absence in opened.unless_present:
            if name == key:
                self._fail(absence, [])

    def scalar(self, value: Any) -> None:
        for dependant, node in self._begin_value():
            if error := node.error_in(value):
                self._fail(dependant, [Fault(self._path(), error)])

    def close(self) -> None:
        self._parts += 1
        opened = self._open.pop()
        entries = (node for node in opened.entries if not opened.goals[node].has_failed)
        if any(node.error_in(opened.value) for node in entries):
            # From the inside out, so that the message is that of the alternative that got furthest.
            for node, goal in opened.goals.items():
                self._judge(goal, node, opened)

    def added(self) -> None:
        opened = self._open[-1]
        value = opened.value
        is_repeat = None
        for node, goal in opened.live():
            keywords = node.keywords
            most = "maxItems" if isinstance(value, list) else "maxProperties"
            if len(value) > keywords.get(most, len(value)):
                self._judge(goal, node, opened, {most: keywords[most]})
            if isinstance(value, dict):
                if "not" in keywords and _is_met(node.listed["not"][0], opened):
                    self._judge(goal, node, opened, {"not": keywords["not"]})
                continue
            if keywords.get("unevaluatedItems") is False and not node.may_evaluate(len(value) - 1):
                error = node.error_in(value[-1:], {"unevaluatedItems": False})
                self._fail(goal, [Fault(opened.path, error)] if error else [])
            if keywords.get("uniqueItems"):
                if is_repeat is None:
                    opened.items_seen.add(hashable(value[-1]))
                    is_repeat = len(opened.items_seen) < len(value)
                if is_repeat:
                    self._judge(goal, node, opened, {"uniqueItems": True})
        for node, negation in opened.unless_met:
            if _is_met(node, opened):
                self._fail(negation, [])

    def _begin_value(self) -> list[tuple[_Goal, Node]]:
        """The subschemas that the next value is to fit, each with the goal that asks for it."""
        self._parts += 1
        if not self._open:
            return [(self._document, self._root)]
        opened = self._open[-1]
        if isinstance(opened.value, dict):
            return [(goal, node) for goal, node in opened.key_goals if not goal.has_failed]
        index = len(opened.value)
        return [(goal, each) for node, goal in opened.live() for each in node.for_index(index)]

    def _path(self) -> Path:
        """That of the value that is being read."""
        if not self._open:
            return ()
        opened = self._open[-1]
        return (*opened.path, opened.key if isinstance(opened.value, dict) else len(opened.value))

    def _goal_for(self, node: Node, opened: _Open) -> _Goal:
        """All ways to one subschema share a goal, or their number could double at each level."""
        if node in opened.goals:
            return opened.goals[node]

        def goals_of(keyword: str) -> list[_Goal]:
            return [self._goal_for(each, opened) for each in node.listed.get(keyword, ())]

        needed = [*goals_of("$ref"), *goals_of("allOf")]
        needed += [_any_of(goals_of(name)) for name in ("anyOf", "oneOf") if name in node.listed]
        goals_of("not")  # nothing depends on its failure, but `_is_met` reads it
        for condition in goals_of("if"):
            negation = _Goal()
            opened.unless_met.append((node.listed["if"][0], negation))
            holds = _Goal(is_condition=True)
            condition.dependants.append(holds)
            needed += [_any_of([negation, then]) for then in goals_of("then")]
            needed += [_any_of([holds, otherwise]) for otherwise in goals_of("else")]
        for keyword in BY_PRESENT_KEY:
            for key, dependent in node.named.get(keyword, {}).items():
                absence = _Goal()
                opened.unless_present.append((key, absence))
                needed.append(_any_of([absence, self._goal_for(dependent, opened)]))
        goal = opened.goals[node] = _Goal()
        for each in needed:
            each.dependants.append(goal)
        return goal

    def _judge(self, goal: _Goal, node: Node, opened: _Open, part: Any = None) -> None:
        if not goal.has_failed and (error := node.error_in(opened.value, part)):
            self._fail(goal, [Fault(opened.path, error)])

    def _fail(self, first: _Goal, faults: list[Fault]) -> None:
        failures = [(first, faults)]
        while failures:
            goal, faults = failures.pop()
            if goal.has_failed:
                continue
            if faults and not goal.is_condition:
                # The alternatives that lasted longest are the ones that the model meant.
                earlier = goal.faults if goal.faults_at == self._parts else []
                goal.faults, goal.faults_at = (earlier + faults)[:_MOST_FAULTS], self._parts
            goal.spare -= 1
            if goal.spare < 0:
                goal.has_failed = True
                failures += [(dependant, goal.faults) for dependant in goal.dependants]
        if self._document.has_failed:
            raise Misfit(self._document.faults)


def _any_of(alternatives: list[_Goal]) -> _Goal:
    goal = _Goal(spare=len(alternatives) - 1)
    for alternative in alternatives:
        alternative.dependants.append(goal)
    return goal


def _is_met(node: Node, opened: _Open) -> bool:
    """Whether an unfinished object fits a subschema, whatever else it gets."""
    keys = node.deciding_keys
    if keys is None or not isinstance(opened.value, dict) or opened.goals[node].has_failed:
        return False
    return keys <= opened.value.keys()


def _error_in_key(node: Node, key: str, for_value: Iterable[Node]) -> ValidationError | None:
    """The error for a key that no value could make right. The validator is shown it alone."""
    keywords = node.keywords
    for names in node.listed.get("propertyNames", ()):
        if error := names.error_in(key):
            return error
    is_refused = any(each.schema is False for each in for_value)
    if is_refused:
        return node.error_in({key: None}, {"additionalProperties": False})
    if keywords.get("unevaluatedProperties") is False and not node.may_evaluate(key):
        return node.error_in({key: None}, {"unevaluatedProperties": False})
    return None
