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
from streamhooks.calls.command import UNKNOWN
from streamhooks.calls.grammars import TooComplexError, parse, text_of

if TYPE_CHECKING:
    from tree_sitter import Node

_ESCAPE = re.compile(
    r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]{1,6})\}|(\r\n|.))", re.DOTALL
)
_LETTERS = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | {"\n": "", "\r\n": ""}
_LITERAL = re.compile(
    r"""//[^\n]*+|"((?:[^"\\\n]|\\.)*+)"?|'((?:[^'\\\n]|\\.)*+)'?|`((?:[^`\\]|\\.)*+)`?""",
    re.DOTALL,
)
_FUNCTIONS = {"arrow_function", "function_declaration", "function_expression", "method_definition"}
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


def tool_uses(code: str) -> list[ToolUse]:
    """The calls in the order written. Code that cannot be followed adds a use without a name."""
    reader = _Reader(len(code))
    try:
        root = _parse(code)
        reader.value(root)
        is_lost = root.has_error or reader.is_lost
    except TooComplexError:
        is_lost = True
    if is_lost:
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
        return [_decode(literal[literal.lastindex]) for literal in found if literal.lastindex]
    literals = []
    for node in _descendants(root):
        if node.type in ("string", "template_string"):
            parts = _parts(node, is_raw=False)
            literals.append("".join(part if isinstance(part, str) else UNKNOWN for part in parts))
    return literals


def _parse(code: str) -> Node:
    if len(code) > limits.CODE_CHARACTERS:
        raise TooComplexError
    return parse("javascript", code)


def _descendants(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.named_children))


def _children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def _parts(literal: Node, *, is_raw: bool) -> Iterator[str | Node]:
    """The decoded text of a literal, and the substitutions between its pieces."""
    pieces: list[str] = []
    for child in [*literal.named_children, None]:
        if child and child.type != "template_substitution":
            pieces.append(text_of(child))
            continue
        yield "".join(pieces) if is_raw else _decode("".join(pieces))
        pieces.clear()
        if child:
            yield child


def _decode(text: str) -> str:
    decoded = _ESCAPE.sub(_decode_escape, text)
    # Two escapes may be the halves of one character.
    return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_escape(escape: re.Match[str]) -> str:
    if escape[4]:
        return _LETTERS.get(escape[4], escape[4])
    return chr(min(int(escape[1] or escape[2] or escape[3], 16), 0x10FFFF))


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int) else UNKNOWN


class _Reader:
    """Evaluates the code once from top to bottom. `None` stands for a value that is not known."""

    def __init__(self, size: int) -> None:
        self.uses: list[ToolUse] = []
        self.is_lost = False
        self._variables: ChainMap[str, Any] = ChainMap()
        self._captured: set[str] = set()
        self._functions = 0
        self._depth = 0
        self._branches = 0
        self._allowance = 16 * size + limits.CODE_CHARACTERS

    def value(self, node: Node | None) -> Any:
        if node is None:
            return None
        self._depth += 1
        if self._depth > limits.CODE_DEPTH:
            raise TooComplexError
        value = self._evaluate(node)
        self._depth -= 1
        return value

    def _spend(self, amount: int) -> None:
        """A variable can double a value in each line, so every use of one is paid for."""
        self._allowance -= amount
        if self._allowance < 0:
            raise TooComplexError

    def _is_known(self, value: Any) -> bool:
        """Whether all of a value is known. Pays for its size."""
        is_known = True
        stack = [(value, 0)]
        while stack:
            item, depth = stack.pop()
            if depth > limits.CODE_DEPTH:
                raise TooComplexError
            self._spend(len(item) + 1 if isinstance(item, str) else 4)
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
                return int(text) if re.fullmatch(r"\d{1,18}", text := text_of(node)) else None
            case kind if kind in _NAMES:
                return self._variable(text_of(node))
            case "array" | "arguments":
                return self._items(node)
            case "object":
                return self._object(node)
            case "parenthesized_expression" | "await_expression" | "template_substitution":
                return [None, *map(self.value, _children(node))][-1]
            case "binary_expression" if _is_sum(node):
                return self._sum(node)
            case "member_expression" | "subscript_expression":
                owner, key = self.value(field("object")), self._key(node)
                if isinstance(owner, list) and isinstance(key, int):
                    return owner[key] if key < len(owner) else None
                return owner.get(key) if isinstance(owner, dict) else None
            case "call_expression":
                return self._call(node)
            case "variable_declarator":
                self._declare(field("name"), self.value(field("value")))
            case "assignment_expression" | "augmented_assignment_expression":
                self._assign(node)
            case "for_in_statement":
                self._loop(node)
            case "program" | "lexical_declaration" | "variable_declaration":
                self._visit(node)
            case "expression_statement":
                self._visit(node)
            case "statement_block":
                with self._scope():
                    self._visit(node)
            case _:
                self._branch(node)
        return None

    def _visit(self, node: Node) -> None:
        for child in _children(node):
            self.value(child)

    @contextmanager
    def _scope(self) -> Iterator[None]:
        outer = self._variables
        self._variables = outer.new_child()
        yield
        self._variables = outer

    def _branch(self, node: Node) -> None:
        """Reads code that may run any number of times."""
        is_function = node.type in _FUNCTIONS
        self._branches += 1
        self._functions += is_function
        with self._scope():
            if is_function:
                field = node.child_by_field_name
                self._declare(field("parameters") or field("parameter"), None)
            self._visit(node)
        self._functions -= is_function
        self._branches -= 1

    def _loop(self, node: Node) -> None:
        field = node.child_by_field_name
        items = self.value(field("right"))
        if not isinstance(items, list) or not any(part.type == "of" for part in node.children):
            items = []
        self._branches += 1
        for item in items or [None]:
            self._spend(node.end_byte - node.start_byte)
            with self._scope():
                self._declare(field("left"), item)
                self.value(field("body"))
        self._branches -= 1

    def _declare(self, target: Node | None, value: Any) -> None:
        if target is None:
            return
        for node in _descendants(target):
            if node.type in _PATTERN_NAMES:
                self._variables[text_of(node)] = value if node == target else None

    def _variable(self, name: str) -> Any:
        self.is_lost |= name in ("tools", "globalThis", "eval")  # these may call anything
        if self._functions:
            self._captured.add(name)
        value = self._variables.get(name)
        self._is_known(value)
        return value

    def _assign(self, node: Node) -> None:
        target, operator = node.child_by_field_name("left"), node.child_by_field_name("operator")
        value = self.value(node.child_by_field_name("right"))
        if target is None:
            return
        if operator:
            before = self.value(target)
            value = _as_text(before) + _as_text(value) if operator.type == "+=" else None
        if target.type in ("member_expression", "subscript_expression"):
            owner, key = self.value(target.child_by_field_name("object")), self._key(target)
            if isinstance(owner, dict) and isinstance(key, str) and not self._branches:
                owner[key] = value
            elif owner is not None:
                self.is_lost = True
        elif target.type == "identifier":
            name = text_of(target)
            # A function that has been read already would see the new value.
            self.is_lost |= name in self._captured
            scopes = self._variables.maps
            scope = next((scope for scope in scopes if name in scope), scopes[-1])
            scope[name] = None if self._branches else value
        else:
            self.is_lost = True

    def _literal(self, node: Node, *, is_raw: bool) -> str:
        parts = _parts(node, is_raw=is_raw)
        return "".join(
            part if isinstance(part, str) else _as_text(self.value(part)) for part in parts
        )

    def _sum(self, node: Node) -> str | None:
        """Reads `a + b + c` in a loop, as a patch may have a term for each of its lines."""
        terms = []
        left: Node | None = node
        while left and _is_sum(left):
            terms.append(left.child_by_field_name("right"))
            left = left.child_by_field_name("left")
        values = [self.value(term) for term in [left, *reversed(terms)]]
        if not any(isinstance(value, str) for value in values):
            return None
        return "".join(map(_as_text, values))

    def _items(self, node: Node) -> list[Any]:
        items: list[Any] = []
        for child in _children(node):
            if child.type == "spread_element":
                spread = self.value(child.named_child(0))
                items += spread if isinstance(spread, list) else [None]
            else:
                items.append(self.value(child))
        return items

    def _object(self, node: Node) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for child in _children(node):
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
            self.value(given)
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
            return self._method(receiver, method, arguments)
        first = arguments[0] if arguments else {}
        name = method if isinstance(method, str) and UNKNOWN not in method else ""
        is_resolved = self._is_known(first) and bool(name)
        self.uses.append(ToolUse(name, deepcopy(first), is_resolved))
        return None

    def _method(self, receiver: Any, method: object, arguments: list[Any]) -> Any:
        match receiver, method, arguments:
            case list(), "join", [] | [str()]:
                separator = arguments[0] if arguments else ","
                self._spend(len(separator) * len(receiver))
                return separator.join(map(_as_text, receiver))
            case list(), "push", _:
                receiver += arguments
            case list(), "unshift" | "splice" | "reverse" | "sort" | "fill", _:
                receiver.append(None)
            case str(), "trim", []:
                return receiver.strip()
            case str(), "trimStart", []:
                return receiver.lstrip()
            case str(), "trimEnd", []:
                return receiver.rstrip()
            case str(), "concat", _:
                return receiver + "".join(map(_as_text, arguments))
        return None


def _is_sum(node: Node) -> bool:
    operator = node.child_by_field_name("operator")
    return node.type == "binary_expression" and operator is not None and operator.type == "+"
