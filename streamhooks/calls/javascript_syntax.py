"""JavaScript's syntax tree: its literals, and the variables that a piece of it changes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from streamhooks.calls.grammars import text_of

if TYPE_CHECKING:
    from tree_sitter import Node

MEMBERS = {"member_expression", "subscript_expression"}
ASSIGNMENTS = {"assignment_expression", "augmented_assignment_expression"}
#: The methods that change an array, other than `push`.
REORDERING = {"unshift", "splice", "reverse", "sort", "fill", "pop", "shift", "copyWithin"}
#: Functions and methods that are known to leave their arguments as they are.
ONLY_READING = {"text", "log", "error", "stringify", "keys", "values", "entries", "isArray"}
#: What `trim` removes. Python's idea of white space differs a little.
WHITE_SPACE = " \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(
    map(chr, range(0x2000, 0x200B))
)

_ESCAPE = re.compile(
    r"\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|u\{([\da-fA-F]++)\}"
    r"|(?P<octal>[0-3][0-7]{0,2}|[4-7][0-7]?)|(?P<other>.))",
    re.DOTALL | re.ASCII,
)
_LETTERS = dict(zip("bfnrtv", "\b\f\n\r\t\v", strict=True)) | dict.fromkeys("\n\u2028\u2029", "")
_LINE_END = re.compile(r"\r\n?")


def descendants(root: Node) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        yield node
        stack.extend(reversed(node.named_children))


def children(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]


def operator_of(node: Node) -> str:
    operator = node.child_by_field_name("operator")
    return operator.type if operator else ""


def root_name(target: Node | None) -> str:
    """The `a` of `a.b[0]`. It is empty if there is no such variable."""
    while target and target.type in MEMBERS:
        target = target.child_by_field_name("object")
    return text_of(target) if target and target.type == "identifier" else ""


def changed_names(code: Node) -> set[str]:
    """The variables that `code` assigns to anywhere, or whose array or object it changes."""
    names = set()
    for node in descendants(code):
        field = node.child_by_field_name
        if node.type in ASSIGNMENTS or (node.type == "for_in_statement" and not field("kind")):
            names.add(root_name(field("left")))
        elif node.type == "update_expression" or operator_of(node) == "delete":
            names.add(root_name(field("argument")))
        elif node.type == "member_expression" and (method := field("property")):
            if text_of(method) == "push" or text_of(method) in REORDERING:
                names.add(root_name(node))
        elif node.type == "variable_declaration":  # `var` may name a variable that exists
            names.update(root_name(each.child_by_field_name("name")) for each in children(node))
    return names


def handed_over_names(code: Node) -> set[str]:
    """The variables that `code` passes to a function which might change their array or object."""
    names: set[str] = set()
    for node in descendants(code):
        function, given = map(node.child_by_field_name, ("function", "arguments"))
        if function and given and root_name(function) != "tools":
            name = text_of(function.child_by_field_name("property") or function)
            if name not in ONLY_READING:
                names.update(map(root_name, children(given)))
    return names


def parts_of(literal: Node, *, is_raw: bool) -> Iterator[str | Node]:
    """The decoded text of a literal, and the substitutions between its pieces."""
    pieces: list[str] = []
    for child in [*literal.named_children, None]:
        if child and child.type != "template_substitution":
            pieces.append(text_of(child))
            continue
        text = "".join(pieces)
        yield _LINE_END.sub("\n", text) if is_raw else decoded(text)
        pieces.clear()
        if child:
            yield child


def decoded(text: str) -> str:
    """The value of what stands between the quotes of a literal."""
    text = _ESCAPE.sub(_decode_escape, _LINE_END.sub("\n", text))
    # Two escapes may be the halves of one character.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _decode_escape(escape: re.Match[str]) -> str:
    if other := escape["other"]:
        return _LETTERS.get(other, other)
    if escape["octal"]:
        return chr(int(escape["octal"], 8))
    return chr(min(int(escape[1] or escape[2] or escape[3], 16), 0x10FFFF))
