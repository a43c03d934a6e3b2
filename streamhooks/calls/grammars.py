"""Parses with tree-sitter, which is the `shell` extra and is imported on first use."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from streamhooks.errors import missing_extra

if TYPE_CHECKING:
    from tree_sitter import Language, Node

Grammar = Literal["bash", "javascript"]

_CHUNK_BYTES = 256
_REREADS = 16
_SPARE_BYTES = 2**20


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

    return Parser(language).parse(code.encode(errors="replace")).root_node


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
