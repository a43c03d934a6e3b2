"""Tells the pieces that repeat in good output, such as rules, grids and markup, from prose.

A loop has no beginning, so its piece may have been cut anywhere: in an escape, a word or a tag.
Each test here gives the same answer wherever that was.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal

Kind = Literal["layout", "markup", "prose"]

_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})|\\x[0-9a-fA-F]{2}|\\.|\b0x[0-9a-fA-F]+")
_KEPT_ESCAPES = {"\\n": "\n", "\\t": "\t", '\\"': '"', "\\/": "/"}
_CELL_BORDER = re.compile("[|\u2502\u2551]")
_NOT_A_WORD = re.compile(r"\b(?:true|false|null|none|nil|nan|undefined)\b|&#?\w+;", re.IGNORECASE)

_TAG = re.compile(r"<(/?)([A-Za-z][\w.:-]*+)(?:=>|[^<>])*+>")
_COMMENT = re.compile(r"<!--[^<>]*+>|\{/\*[^{}]*+\}")
_VOID_ELEMENT = re.compile("area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr")
# Models wrap their own turns in these, and one that repeats them has failed to stop.
_TURN_ELEMENT = re.compile(r"think\w*|thought|reasoning|answer|invoke|(?:tool|function)(?:_\w+)?")

_BRACKET = re.compile(r"(?<![\w.])[\w.]*+[(\[{]|[(\[{]|([)\]}])")
_PHRASE = re.compile(r"(?:\b[^\W\d_]++,? ){3}[^\W\d_]")


def kind_of(piece: str) -> Kind:
    """Layout has no words, or is a table's row. Markup is whole elements or items of data."""
    piece = _rotated_to(_rotated_to(piece, "0x"), r"\\")
    piece = _ESCAPE.sub(_unescape, piece)
    if _is_table_row(piece) or _has_no_words(piece):
        return "layout"
    return "markup" if _is_elements(piece) or _is_items(piece) else "prose"


def _is_table_row(piece: str) -> bool:
    lines = _rotated_to(piece, "\n").split("\n")
    return len(lines) > 1 and all(_CELL_BORDER.search(line) for line in lines if line.strip())


def _has_no_words(piece: str) -> bool:
    """Rules, padding, and rows of numbers or of constants such as `false` have none."""
    piece = _rotated_to(_rotated_to(piece, r"\W"), "&")
    return len(set(filter(str.isalpha, _NOT_A_WORD.sub("", piece)))) < 2


def _is_elements(piece: str) -> bool:
    """Whether it is HTML, XML or JSX that closes what it opens, with no words between elements."""
    piece = _COMMENT.sub("", _rotated_to(piece, "<[A-Za-z/]"))
    tags = list(_TAG.finditer(piece))
    if not tags or any(_TURN_ELEMENT.fullmatch(tag[2]) for tag in tags):
        return False
    between = _text_between(piece, ((tag, _depth_change(tag)) for tag in tags))
    return between is not None and _has_no_words(between)


def _depth_change(tag: re.Match[str]) -> int:
    if tag[0].endswith("/>") or _VOID_ELEMENT.fullmatch(tag[2].lower()):
        return 0
    return -1 if tag[1] else 1


def _is_items(piece: str) -> bool:
    """Whether it is items of a list, each in brackets and without a sentence, as a grid's rows."""
    piece = _rotated_to(piece, r"[)\]}]")
    if _PHRASE.search(piece):
        return False
    brackets = [(found, -1 if found[1] else 1) for found in _BRACKET.finditer(piece)]
    between = _text_between(piece, brackets) if brackets else None
    return between is not None and "," in between and _has_no_words(between)


def _text_between(piece: str, marks: Iterable[tuple[re.Match[str], int]]) -> str | None:
    """The text outside of all that `marks` open and close, or `None` if they do not balance."""
    texts: dict[int, list[str]] = {}
    depth = position = 0
    for mark, change in marks:
        texts.setdefault(depth, []).append(piece[position : mark.start()])
        depth, position = depth + change, mark.end()
    texts.setdefault(depth, []).append(piece[position:])
    # The piece may begin inside an element, so the outside is wherever the depth is least.
    return " ".join(texts[min(texts)]) if depth == 0 else None


def _rotated_to(piece: str, start: str) -> str:
    """Rotate `piece` so that it begins with a match of the pattern `start`, if it has one."""
    found = re.search(start, piece * 2)
    return piece[found.start() :] + piece[: found.start()] if found else piece


def _unescape(escape: re.Match[str]) -> str:
    """Decode the escapes of JSON that matter here. The letters in others are not words."""
    if escape[1]:
        return chr(int(escape[1], 16))
    return _KEPT_ESCAPES.get(escape[0], "")
