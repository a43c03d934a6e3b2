"""Keeps the lines of an address in one sentence, so that they are held and judged together."""

from __future__ import annotations

import re

from streamhooks.policy import Piece
from streamhooks_pii.addresses import MOST_PARTS, may_go_on

# Unicode's pictures of white space. They end no sentence, and leave all offsets as they are.
_HIDE = str.maketrans("\n\r ", "\u2424\u240d\u2423")
_SHOW = {picture: space for space, picture in _HIDE.items()}
_BREAK = re.compile(r"\n|(?<=\.)[ \r]")
_LONGEST_LINE = 200


def with_breaks(text: str) -> str:
    """Undo what `JoinedAddresses` did to a text."""
    return text.translate(_SHOW)


class JoinedAddresses:
    """A view that hides a line end, or the space after a full stop, where an address may go on."""

    def reader(self) -> _Reader:
        return _Reader()


class _Reader:
    def __init__(self) -> None:
        self.safe = 0
        self._line = ""  # the end of the one that is open, within its sentence
        self._hidden = 0  # breaks in this sentence, counted so that no list is held for ever

    def feed(self, text: str) -> list[Piece]:
        context = self._line[-1:]
        characters = list(text)
        position = 0
        for found in _BREAK.finditer(context + text, len(context)):
            offset = found.start() - len(context)
            self._add(text[position:offset])
            position = offset + 1
            characters[offset] = self._read_break(found[0])
        self._add(text[position:])
        start, self.safe = self.safe, self.safe + len(text)
        return [Piece("".join(characters), start, self.safe)] if text else []

    def finish(self) -> list[Piece]:
        return []

    def _add(self, text: str) -> None:
        self._line = (self._line + text)[-_LONGEST_LINE:]

    def _read_break(self, space: str) -> str:
        gap = " " if space == " " else "\n"
        if self._hidden < 2 * MOST_PARTS and may_go_on(self._line.removesuffix("\r"), gap):
            self._hidden += 1
            self._line = space if space == "\n" else self._line + space
            return space.translate(_HIDE)
        self._line, self._hidden = "", 0
        return space
