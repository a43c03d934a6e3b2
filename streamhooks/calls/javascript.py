"""Finds the tools that a piece of JavaScript calls, as in the input of Codex's `exec`.

The code is not run. A value is worked out from literals, variables, `+`, templates and a few
methods. A part of a string that cannot be worked out is kept as `${...}`.
"""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from streamhooks import limits
from streamhooks.calls.budget import Budget
from streamhooks.calls.command import UNKNOWN
from streamhooks.calls.grammars import TooComplexError, parse, text_of
from streamhooks.calls.javascript_syntax import (
    ASSIGNMENTS,
    MEMBERS,
    ONLY_READING,
    REORDERING,
    WHITE_SPACE,
    changed_names,
    children,
    decoded,
    descendants,
    handed_over_names,
    operator_of,
    parts_of,
    root_name,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_LITERAL = re.compile(
    r"""//[^\n]*+|"((?:[^"\\\n]|\\\r\n|\\.)*+)"?|'((?:[^'\\\n]|\\\r\n|\\.)*+)'?"""
    r"|`((?:[^`\\]|\\.)*+)`?",
    re.DOTALL,
)
_FUNCTIONS = {"arrow_function", "function_declaration", "function_expression", "method_definition"}
_CHANGING = {"++", "--", "delete"}
_LOOPS = {"for_statement", "while_statement", "do_statement"}
_NAMES = {"identifier", "shorthand_property_identifier"}
_PATTERN_NAMES = {"identifier", "shorthand_property_identifier_pattern"}


@dataclass(frozen=True, slots=True)
class ToolUse:
    """One call of `tools.NAME(...)`."""

    name: str
    """Empty if it is not known which tool is called."""

    arguments: Any
    """The first argument as a string, a list or a dict. What is not known is `None`."""

    is_resolved: bool = True
    """If not, the rest of the arguments may be among the code's `string_literals`."""

    is_past_a_limit: bool = False
    """If so, it stands for all the calls in the code that was left unread."""


def tool_uses(code: str) -> list[ToolUse]:
    """The calls in the order written. Code that cannot be followed adds a use without a name."""
    reader = _Reader(code)
    try:
        root = _parse(code)
        reader.value(root)
    except TooComplexError:
        return [*reader.uses, ToolUse("", None, is_resolved=False, is_past_a_limit=True)]
    if root.has_error or reader.is_lost:
        reader.uses.append(ToolUse("", None, is_resolved=False))
    return reader.uses


def string_literals(code: str) -> list[str]:
    """Every string and template in the code, decoded, even if the code is not valid."""
    try:
        root = _parse(code)
    except TooComplexError:
        root = None
    if root is None or root.has_error:
        found = _LITERAL.finditer(code)
        return [decoded(literal[literal.lastindex]) for literal in found if literal.lastindex]
    literals = []
    for node in descendants(root):
        if node.type in ("string", "template_string"):
            parts = parts_of(node, is_raw=False)
            literals.append("".join(part if isinstance(part, str) else UNKNOWN for part in parts))
    return literals


def _parse(code: str) -> Node:
    if len(code) > limits.CODE_CHARACTERS:
        raise TooComplexError
    return parse("javascript", code)


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int) else UNKNOWN


def _total(terms: list[Any]) -> Any:
    """`+` adds numbers until it meets a string, and joins from there on."""
    first_text = next((at for at, term in enumerate(terms) if isinstance(term, str)), len(terms))
    numbers, rest = terms[:first_text], terms[first_text:]
    if len(numbers) > 1:
        total = sum(numbers) if all(isinstance(term, int) for term in numbers) else None
        numbers = [total if total is not None and total < 2**53 else None]
    return "".join(map(_as_text, numbers + rest)) if rest else numbers[0]


def _unsettle(value: Any) -> None:
    """Marks an array or an object, and all within it, as changed in some way that is not known."""
    stack, seen = [value], set()
    while stack:
        item = stack.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, list):
            stack += item
            item.insert(0, None)
        elif isinstance(item, dict):
            stack += item.values()
            item[UNKNOWN] = None


def _member(owner: Any, key: str | int | None) -> Any:
    if isinstance(owner, list) and isinstance(key, int):
        # An item that is not known may stand for any number of items.
        return owner[key] if key < len(owner) and None not in owner[:key] else None
    return owner.get(key) if isinstance(owner, dict) and UNKNOWN not in owner else None


class _Reader:
    """Evaluates the code once from top to bottom. `None` stands for a value that is not known."""

    def __init__(self, code: str) -> None:
        self.uses: list[ToolUse] = []
        self.is_lost = False
        self._variables: ChainMap[str, Any] = ChainMap()
        self._captured: set[str] = set()  # what functions have read of the variables around them
        self._changed_by_functions: set[str] = set()
        self._outer_scopes = 0  # how many scopes lie around the function that is being read
        self._steps = 0
        self._depth = 0
        self._branches = 0
        self._budget = Budget()
        self._budget.allow_for(code)

    def value(self, node: Node | None) -> Any:
        if node is None:
            return None
        self._depth += 1
        self._steps += 1
        if self._depth > limits.CODE_DEPTH or self._steps > limits.JAVASCRIPT_STEPS:
            raise TooComplexError
        value = self._evaluate(node)
        self._depth -= 1
        return value

    def _is_known(self, value: Any) -> bool:
        """Whether all of a value is known. Pays for its size."""
        is_known = True
        stack = [(value, 0)]
        while stack:
            item, depth = stack.pop()
            if depth > limits.CODE_DEPTH:
                raise TooComplexError
            self._budget.copy(len(item) + 1 if isinstance(item, str) else 4)
            if isinstance(item, list | dict):
                inner = item.values() if isinstance(item, dict) else item
                stack += [(one, depth + 1) for one in inner]
            elif item is None or (isinstance(item, str) and UNKNOWN in item):
                is_known = False
        return is_known

    def _evaluate(self, node: Node) -> Any:
        field = node.child_by_field_name
        match node.type:
            case "string" | "template_string":
                return self._literal(node, is_raw=False)
            case "true" | "false":
                return node.type == "true"
            case "number":
                return (
                    int(text) if re.fullmatch(r"0|[1-9]\d{0,14}", text := text_of(node)) else None
                )
            case kind if kind in _NAMES:
                return self._variable(text_of(node))
            case "array" | "arguments":
                return self._items(node)
            case "object":
                return self._object(node)
            case "parenthesized_expression" | "await_expression" | "template_substitution":
                return [None, *map(self.value, children(node))][-1]
            case "binary_expression" if _is_sum(node):
                return self._sum(node)
            case kind if kind in MEMBERS:
                return _member(self.value(field("object")), self._key(node))
            case "call_expression":
                return self._call(node)
            case "variable_declarator":
                self._declare(field("name"), self.value(field("value")))
            case "variable_declaration":
                self._declare_with_var(node)
            case kind if kind in ASSIGNMENTS:
                self._assign(node)
            case "update_expression" | "unary_expression" if operator_of(node) in _CHANGING:
                self._store(field("argument"), None)
            case "for_in_statement":
                self._loop(node)
            case "program" | "lexical_declaration" | "expression_statement":
                self._visit(node)
            case "statement_block":
                with self._scope():
                    self._visit(node)
            case _:
                self._branch(node)
        return None

    def _visit(self, node: Node) -> None:
        for child in children(node):
            self.value(child)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer = self._variables
        self._variables = outer.new_child()
        yield
        self._variables = outer

    def _branch(self, node: Node) -> None:
        """Reads code that may run any number of times."""
        field = node.child_by_field_name
        outer_scopes = self._outer_scopes
        self._branches += 1
        with self._scope():
            initializer = field("initializer") if node.type == "for_statement" else None
            self.value(initializer)
            if node.type in _FUNCTIONS:
                self._outer_scopes = len(self._variables.maps) - 1
                self._changed_by_functions |= self._forget_what_changes(node)
            elif node.type in _LOOPS:
                self._forget_what_changes(node)
            self._declare(field("parameters") or field("parameter"), None)
            for child in children(node):
                if child != initializer:
                    self.value(child)
        self._outer_scopes = outer_scopes
        self._branches -= 1

    def _forget_what_changes(self, code: Node) -> set[str]:
        """Code that is read once may run again, and then sees what it changed the first time."""
        self._budget.copy(code.end_byte - code.start_byte)
        for name in handed_over_names(code):
            self._unsettle(self._variables.get(name))
        names = {name for name in changed_names(code) if name in self._variables}
        for name in names:
            self._unsettle(self._variables[name])
            self._set(name, None)
        return names

    def _unsettle(self, value: Any) -> None:
        self._is_known(value)  # which pays for the walk
        _unsettle(value)

    def _loop(self, node: Node) -> None:
        field = node.child_by_field_name
        items = self.value(field("right"))
        if not isinstance(items, list) or operator_of(node) != "of":
            items = []
        if not items or None in items:
            self._forget_what_changes(node)
        self._branches += 1
        for item in items or [None]:
            self._budget.copy(node.end_byte - node.start_byte)
            if (kind := field("kind")) is None or kind.type == "var":  # it outlasts the loop
                self._store(field("left"), None)
            with self._scope():
                self._declare(field("left"), item)
                self.value(field("body"))
        self._branches -= 1

    def _declare_with_var(self, node: Node) -> None:
        """Such a variable may be one from outside the block."""
        for declarator in children(node):
            field = declarator.child_by_field_name
            value, name = self.value(field("value")), root_name(field("name"))
            self.is_lost |= name in self._captured
            for scope in self._variables.maps:
                if name in scope:
                    scope[name] = None
            self._declare(field("name"), None if name in self._changed_by_functions else value)

    def _declare(self, target: Node | None, value: Any) -> None:
        if target is None:
            return
        for node in descendants(target):
            if node.type in _PATTERN_NAMES:
                self._variables[text_of(node)] = value if node == target else None

    def _variable(self, name: str) -> Any:
        self.is_lost |= name in ("tools", "globalThis", "eval")  # these may call anything
        value = self._variables.get(name)
        if value is not None and self._outer_scopes:
            own_scopes = self._variables.maps[: -self._outer_scopes]
            if not any(name in scope for scope in own_scopes):
                self._captured.add(name)
        self._is_known(value)
        return value

    def _assign(self, node: Node) -> None:
        target, operator = node.child_by_field_name("left"), operator_of(node)
        before = self.value(target) if operator else None
        value = self.value(node.child_by_field_name("right"))
        if operator:
            value = _total([before, value]) if operator == "+=" else None
        self._store(target, value)

    def _store(self, target: Node | None, value: Any) -> None:
        if target is None:
            return
        if target.type in MEMBERS:
            self.is_lost |= root_name(target) in self._captured
            owner, key = self.value(target.child_by_field_name("object")), self._key(target)
            if isinstance(owner, dict) and isinstance(key, str) and not self._branches:
                owner[key] = value
            elif owner is not None:
                self.is_lost = True
        elif target.type == "identifier":
            self._set(text_of(target), None if self._branches else value)
        else:
            self.is_lost = True

    def _set(self, name: str, value: Any) -> None:
        # A function that has been read already would see the new value.
        self.is_lost |= name in self._captured
        scopes = self._variables.maps
        scope = next((scope for scope in scopes if name in scope), scopes[-1])
        scope[name] = None if name in self._changed_by_functions else value

    def _literal(self, node: Node, *, is_raw: bool) -> str:
        parts = parts_of(node, is_raw=is_raw)
        return "".join(
            part if isinstance(part, str) else _as_text(self.value(part)) for part in parts
        )

    def _sum(self, node: Node) -> Any:
        """Reads `a + b + c` in a loop, as a patch may have a term for each of its lines."""
        terms = []
        left: Node | None = node
        while left and _is_sum(left):
            terms.append(left.child_by_field_name("right"))
            left = left.child_by_field_name("left")
        return _total([self.value(term) for term in [left, *reversed(terms)]])

    def _items(self, node: Node) -> list[Any]:
        items: list[Any] = []
        previous = ""
        for child in node.children:
            if child.type == "comment":
                continue
            if child.type == "spread_element":
                spread = self.value(child.named_child(0))
                items += spread if isinstance(spread, list) else [None]
            elif child.is_named:
                items.append(self.value(child))
            elif child.type == "," and previous in ("[", ","):  # a hole
                items.append(None)
            previous = child.type
        return items

    def _object(self, node: Node) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for child in children(node):
            if child.type == "pair" and (key := child.child_by_field_name("key")):
                if key.type == "computed_property_name":
                    name = _as_text(self.value(key.named_child(0)))
                else:
                    name = self.value(key) if key.type == "string" else text_of(key)
                members[name] = self.value(child.child_by_field_name("value"))
                self.is_lost |= UNKNOWN in name
            elif child.type == "spread_element":
                spread = self.value(child.named_child(0))
                members |= spread if isinstance(spread, dict) else {UNKNOWN: None}
            else:
                members[text_of(child)] = self.value(child)
        return members

    def _key(self, member: Node) -> str | int | None:
        if name := member.child_by_field_name("property"):
            return text_of(name)
        key = self.value(member.child_by_field_name("index"))
        return key if isinstance(key, str | int) else None

    def _call(self, node: Node) -> Any:
        function = node.child_by_field_name("function")
        given = node.child_by_field_name("arguments")
        owner = function.child_by_field_name("object") if function else None
        if function is None or owner is None:
            self.value(function)
            self._hand_over(self.value(given), to=root_name(function))
            return None
        owner_name = text_of(owner) if owner.type == "identifier" else ""
        method = self._key(function)
        if (owner_name, method) == ("String", "raw") and given and given.type == "template_string":
            return self._literal(given, is_raw=True)
        receiver = None if owner_name == "tools" else self.value(owner)
        arguments = self.value(given)
        if not isinstance(arguments, list):  # a tagged template
            arguments = [arguments]
        if owner_name != "tools":
            if method == "push" or method in REORDERING:
                self.is_lost |= root_name(owner) in self._captured
            return self._method(receiver, method, arguments)
        first = arguments[0] if arguments else {}
        name = method if isinstance(method, str) and UNKNOWN not in method else ""
        is_resolved = self._is_known(first) and bool(name)
        if len(self.uses) == limits.JAVASCRIPT_CALLS:
            raise TooComplexError
        self.uses.append(ToolUse(name, deepcopy(first), is_resolved))
        return None

    def _hand_over(self, arguments: Any, *, to: object) -> None:
        """A function that is not followed may change the arrays and objects that it is given."""
        if to not in ONLY_READING:
            self._unsettle(arguments)

    def _method(self, receiver: Any, method: object, arguments: list[Any]) -> Any:
        match receiver, method, arguments:
            case list(), "join", [] | [str()]:
                separator = arguments[0] if arguments else ","
                self._budget.copy(len(separator) * len(receiver))
                return separator.join(map(_as_text, receiver))
            case list(), "push", _:
                receiver += arguments
            case list(), _, _ if method in REORDERING:
                receiver.insert(0, None)
            case str(), "trim", []:
                return receiver.strip(WHITE_SPACE)
            case str(), "trimStart", []:
                return receiver.lstrip(WHITE_SPACE)
            case str(), "trimEnd", []:
                return receiver.rstrip(WHITE_SPACE)
            case str(), "concat", _:
                return receiver + "".join(map(_as_text, arguments))
            case _:
                self._hand_over(arguments, to=method)
        return None


def _is_sum(node: Node) -> bool:
    return node.type == "binary_expression" and operator_of(node) == "+"
