"""Parses with tree-sitter, which is the `shell` extra and is imported on first use."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from streamhooks.errors import missing_extra

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Grammar = Literal["bash", "javascript"]

_SHORT_BYTES = 8192
_CHUNK_BYTES = 256
_REREADS = 64


class TooComplexError(Exception):
    """The code is nested too deeply, or would take too much work to read."""


@cache
def load_grammar(grammar: Grammar) -> Language:
    """Raises `ConfigError` if the extra is missing."""
    try:
        from tree_sitter import Language

        return Language(import_module(f"tree_sitter_{grammar}").language())
    except ModuleNotFoundError:
        raise missing_extra("shell", "reading commands needs") from None


def parse(grammar: Grammar, code: str) -> Node:
    language = load_grammar(grammar)
    from tree_sitter import Parser

    source = code.encode(errors="replace")
    if len(source) > _SHORT_BYTES:
        allowance = _REREADS * len(source)

        def read(offset: int, _: object) -> bytes:
            nonlocal allowance
            allowance -= _CHUNK_BYTES
            return source[offset : offset + _CHUNK_BYTES] if allowance > 0 else b""

        # On some broken code the lexer scans to the end from every token. This trial cuts that
        # short. Its tree is of no use, as a node's text would be fetched through `read` too.
        Parser(language).parse(read)
        if allowance <= 0:
            raise TooComplexError
    return Parser(language).parse(source).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
