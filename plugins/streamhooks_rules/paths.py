"""The paths that a tool call names, and the globs that they are tried against."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable

from streamhooks import LimitError
from streamhooks.matching import StringPiece
from streamhooks_rules.front_matter import Line, Problem

LONGEST_PATH = 4096

_OUTSIDE = re.compile(r"^(?:\.\./)+")


class Globs:
    def __init__(self, globs: Iterable[Line]) -> None:
        from wcmatch import glob  # most policies have none

        self.sources: list[str] = []
        self._matchers = []
        for line, text in globs:
            if text.startswith("!"):
                raise Problem(line, f"a glob cannot be negated, as {text!r} is")
            if text.count("{") != text.count("}"):
                raise Problem(line, f"the glob {text!r} has an unclosed brace")
            source = re.sub(r"\s*,\s*", ",", text.replace("\\", "/")).removeprefix("./")
            source += "**" if source.endswith("/") else ""
            flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX
            try:
                # Brackets are also taken as they stand, for folders such as app/[id].
                forms = {source, source.replace("[", "[[]")}
                self._matchers.append(glob.compile(list(forms), flags=flags))
            except Exception as error:  # its limit on braces has no public class
                raise Problem(line, f"cannot use the glob {text!r}: {error}") from None
            self.sources.append(source)

    def match(self, path: str) -> bool:
        if len(path) > LONGEST_PATH:
            raise LimitError(f"a tool call has a path of more than {LONGEST_PATH:,} characters")
        slashed = path.strip().replace("\\", "/")
        normal = _OUTSIDE.sub("", posixpath.normpath(slashed))
        spellings = {path, slashed, normal, posixpath.basename(normal)}
        return any(glob.match(spelling) for glob in self._matchers for spelling in spellings)


def names_a_path(place: tuple[str | int, ...]) -> bool:
    match place:
        case (str(key),):
            return key.lower().endswith("path")
        case (str(key), int()):
            return key.lower().endswith("paths")
    return False


class CallPaths:
    """Collects the paths of one call as its input streams."""

    def __init__(self) -> None:
        self.all: list[str] = []
        self.is_in_one = False
        self._pieces: list[str] = []

    def feed(self, pieces: Iterable[StringPiece]) -> list[str]:
        """The paths that these pieces complete."""
        known = len(self.all)
        for piece in pieces:
            if names_a_path(piece.path):
                self._pieces.append(piece.text)
                self.is_in_one = not piece.final
                if piece.final:
                    self.all.append("".join(self._pieces))
                    self._pieces.clear()
        return self.all[known:]
