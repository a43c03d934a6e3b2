"""The strings of a tool call by path, as `Delta.strings` and `Delta.raw_offset` give them."""

from __future__ import annotations

from dataclasses import dataclass, field

from streamhooks.matching.json_escapes import Path, StringOffsets
from streamhooks.matching.json_reader import JsonReader


@dataclass(frozen=True, slots=True)
class StringPiece:
    """Decoded `text` from `offset` of the string at `path`. `final` says that the string ends."""

    path: Path
    text: str = field(repr=False)
    offset: int
    final: bool


class StringsByPath:
    """Feed it JSON fragments, and it returns the pieces of string values in each."""

    def __init__(self) -> None:
        self._reader = JsonReader()
        self._offsets: dict[Path, StringOffsets] = {}
        self._open: tuple[Path, StringOffsets] | None = None

    def feed(self, fragment: str) -> list[StringPiece]:
        if self._open is not None:
            path, offsets = self._open
            more = self._reader.read_within_string(fragment, offsets)
            if more is not None:
                return [StringPiece(path, more, offsets.length - len(more), final=False)]
        pieces = []
        for piece in self._reader.feed(fragment):
            if self._open is None:
                self._offsets[piece.path] = StringOffsets()
            offsets = self._offsets[piece.path]
            pieces.append(StringPiece(piece.path, piece.text, offsets.length, piece.final))
            offsets.add(piece)
            self._open = None if piece.final else (piece.path, offsets)
        return pieces

    def raw_offset(self, path: Path, offset: int) -> int:
        """Where character `offset` of the latest string at `path` begins in the JSON text."""
        return self._offsets[tuple(path)].raw_start(offset)
