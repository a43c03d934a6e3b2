"""The globs that the paths of a tool call are tried against."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from streamhooks import LimitError
from streamhooks_rules.front_matter import Line, Problem

LONGEST_PATH = 4096

_OUTSIDE = re.compile(r"^(?:\.\./)+")
_ABSOLUTE = re.compile(r"[/~$]|[A-Za-z]:/")
_DEEPEST_PROJECT = 32  # folders


class Globs:
    """A path fits if it fits one of `sources`, or there are none, and it fits no `!glob`."""

    def __init__(self, globs: Iterable[Line]) -> None:
        self.sources: list[str] = []
        self._including: list[Any] = []
        self._excluding: list[Any] = []
        for line, text in globs:
            if text.count("{") != text.count("}"):
                raise Problem(line, f"the glob {text!r} has an unclosed brace")
            source = re.sub(r"\s*,\s*", ",", text.removeprefix("!").strip().replace("\\", "/"))
            source = source.removeprefix("./") + ("**" if source.endswith("/") else "")
            if not source:
                raise Problem(line, f"the glob {text!r} is empty")
            if text.startswith("!"):
                self._excluding.append(_compile(source, line))
            else:
                self._including.append(_compile(source, line))
                self.sources.append(source)

    def match(self, path: str) -> bool:
        if len(path) > LONGEST_PATH:
            raise LimitError(f"a tool call has a path of more than {LONGEST_PATH:,} characters")
        slashed = path.strip().replace("\\", "/")
        normal = _OUTSIDE.sub("", posixpath.normpath(slashed))
        # Only the path's true form can exclude it, or `tests/../a.py` would pass for a test.
        if self._excluding and _any_match(self._excluding, {normal, *_forms(_in_project(normal))}):
            return False
        return not self._including or _any_match(self._including, {path, slashed, *_forms(normal)})


def _compile(source: str, line: int) -> Any:
    from wcmatch import glob  # most policies have none

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.FORCEUNIX
    try:
        # Brackets are also taken as they stand, for folders such as app/[id].
        return glob.compile(list({source, source.replace("[", "[[]")}), flags=flags)
    except Exception as error:  # its limit on braces has no public class
        raise Problem(line, f"cannot use the glob {source!r}: {error}") from None


def _any_match(globs: list[Any], paths: Iterable[str]) -> bool:
    return any(glob.match(path) for path in paths for glob in globs)


def _forms(path: str) -> set[str]:
    """Some agents send absolute paths. The project may then be any of the folders on the way."""
    forms = {path, posixpath.basename(path)}
    if _ABSOLUTE.match(path):
        names = path.split("/")
        forms.update("/".join(names[n:]) for n in range(1, min(len(names), _DEEPEST_PROJECT)))
    return forms


def _in_project(path: str) -> str:
    """Hide the names of the working folder, or `!tests/**` would exclude all of `~/tests/app`."""
    with suppress(OSError):
        folder = os.getcwd().replace("\\", "/")
        if path.startswith(f"{folder}/"):
            return path[len(folder) :]
    return path
