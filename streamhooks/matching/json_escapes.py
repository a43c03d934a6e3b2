"""JSON's escapes: what they stand for, and the way back from decoded text to where it was."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from json.decoder import scanstring  # type: ignore[attr-defined]
from typing import TypeAlias

from streamhooks.matching.pieces import Piece

Path: TypeAlias = tuple[str | int, ...]

HEX = "[0-9a-fA-F]"
HIGH_SURROGATE = rf"\\u[dD][89abAB]{HEX}{{2}}"
LOW_SURROGATE = rf"\\u[dD][c-fC-F]{HEX}{{2}}"
# Each stands for one character. A backslash that begins none of them stands for itself.
_ESCAPE = re.compile(rf'\\["\\/bfnrt]|{HIGH_SURROGATE}{LOW_SURROGATE}|\\u{HEX}{{4}}')
_STRAY_BACKSLASH = re.compile(rf"\\(?![/bfnrt]|u{HEX}{{4}})")
_ESCAPES_IN_A_BLOCK = 128
_BLOCK = re.compile(rf"(?:[^\\]*(?:{_ESCAPE.pattern}|\\|\Z)){{1,{_ESCAPES_IN_A_BLOCK}}}")

#: `(text, start, strict)` gives the string from `start` up to a quote, and where that ends.
parse_string: Callable[[str, int, bool], tuple[str, int]] = scanstring


def unescape(raw: str) -> str:
    """Whatever `raw` holds that JSON would not allow in a string stands for itself."""
    if "\\" not in raw:
        return raw
    try:
        text, end = parse_string(raw + '"', 0, False)
        if end > len(raw):
            return text
    except ValueError:
        pass
    # There is a stray backslash or quote. Spelling the escaped ones in hex leaves only those.
    raw = raw.replace("\\\\", r"\u005c").replace('\\"', r"\u0022").replace('"', r"\u0022")
    return parse_string(_STRAY_BACKSLASH.sub(r"\\\\", raw) + '"', 0, False)[0]


class _EscapeIndex:
    """Maps offsets of a decoded text to those of `raw`.

    A huge text is mostly asked about only near its end. So it is cut into blocks, and only the
    escapes of the block that was last asked about are listed.
    """

    def __init__(self, raw: str) -> None:
        self.raw = raw
        self._block_starts = [0]
        self._raw_block_starts = [0]
        if len(raw) > _ESCAPES_IN_A_BLOCK:
            for block in _BLOCK.finditer(raw):
                self._block_starts.append(self._block_starts[-1] + len(unescape(block[0])))
                self._raw_block_starts.append(block.end())
        self._raw_block_starts.append(len(raw))
        self._listed = -1
        self._starts: list[int] = []  # of that block, and after each of its escapes
        self._shifts: list[int] = []

    def raw_offset(self, offset: int) -> int:
        block = bisect_right(self._block_starts, offset, 1) - 1
        if block != self._listed:
            self._list(block)
        return offset + self._shifts[bisect_right(self._starts, offset, 1) - 1]

    def _list(self, block: int) -> None:
        raw_start, raw_end = self._raw_block_starts[block : block + 2]
        shift = raw_start - self._block_starts[block]
        self._listed, self._starts, self._shifts = block, [raw_start - shift], [shift]
        for escape in _ESCAPE.finditer(self.raw, raw_start, raw_end):
            start, end = escape.span()
            shift += end - start - 1
            self._starts.append(end - shift)
            self._shifts.append(shift)


@dataclass(slots=True)
class JsonPiece(Piece):
    """Part of the string at `path`. It maps each character back, also across escapes."""

    path: Path = ()
    raw: str = field(default="", repr=False)  # only if it has escapes
    _index: _EscapeIndex | None = field(default=None, repr=False)  # few pieces are ever asked

    def in_step_from(self) -> int:
        """After the last escape or, since this does not parse it, a little later."""
        if not self.raw:
            return 0
        last = self.raw[self.raw.rfind("\\") :]
        plain = len(last) - (6 if last[1:2] == "u" else 2)
        return len(self.text) - plain if plain > 0 else len(self.text)

    def raw_start(self, offset: int) -> int:
        if not self.raw or offset == 0:
            return self.start + offset
        if self._index is None:
            self._index = _EscapeIndex(self.raw)
        return self.start + self._index.raw_offset(offset)

    raw_end = raw_start


def decoded_piece(path: Path, raw: str, start: int, *, final: bool) -> JsonPiece:
    text = unescape(raw)
    has_escapes = len(text) < len(raw)
    return JsonPiece(text, start, start + len(raw), final, path, raw if has_escapes else "")


class StringOffsets:
    """What an `OffsetMap` does, for one JSON string, and without a piece for each escape.

    The string is a series of stretches. In each, the raw text is ahead by a fixed shift, unless
    the stretch is a piece with escapes. The last begins at `in_step_from`.
    """

    __slots__ = (
        "_escaped",
        "_index",
        "_last_found",
        "_shifts",
        "_starts",
        "in_step_from",
        "length",
        "shift",
    )

    def __init__(self) -> None:
        self.length = 0
        self.in_step_from = 0
        self.shift = 0
        self._starts = array("q")
        self._shifts = array("q")
        self._escaped: dict[int, str] = {}  # the raw text of such pieces, by their stretch
        self._index: _EscapeIndex | None = None  # of the one that was last asked about
        self._last_found = 0

    def add(self, piece: Piece, needed_from: int = 0) -> None:
        """Add the next piece. Nothing is forgotten, so several scans can share one map."""
        start = self.length
        self.length += len(piece.text)
        if isinstance(piece, JsonPiece) and piece.raw:
            self._escaped[len(self._starts)] = piece.raw
            self._begin_stretch(start, piece.start - start)
            self._begin_stretch(start + piece.in_step_from(), piece.end - self.length)
        elif not self._starts:
            self._begin_stretch(0, piece.start)

    def add_escaped(self, raw: str) -> None:
        """Add text that follows a piece. Its escapes must be valid, and none a surrogate."""
        shift = self.shift
        base = self.length + shift
        position = raw.find("\\")
        while position >= 0:
            size = 6 if raw[position + 1] == "u" else 2
            position += size
            shift += size - 1
            self.in_step_from = start = base + position - shift
            self._starts.append(start)
            self._shifts.append(shift)
            position = raw.find("\\", position)
        self.shift = shift
        self.length = base + len(raw) - shift

    def raw_start(self, offset: int) -> int:
        if offset >= self.in_step_from:
            return offset + self.shift
        # The usual question is about the start of held text, which only moves on.
        starts, low = self._starts, self._last_found
        if offset < starts[low]:
            low = 0
        stretch = self._last_found = bisect_right(starts, offset, low + 1) - 1
        raw = self._escaped.get(stretch)
        if raw is not None:
            if self._index is None or self._index.raw is not raw:
                self._index = _EscapeIndex(raw)
            offset = starts[stretch] + self._index.raw_offset(offset - starts[stretch])
        return offset + self._shifts[stretch]

    raw_end = raw_start

    def _begin_stretch(self, start: int, shift: int) -> None:
        self.in_step_from, self.shift = start, shift
        self._starts.append(start)
        self._shifts.append(shift)
