"""The parts of a tool call: what each text in it is, and which files it belongs to."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from streamhooks.calls.command import Script

PartRole: TypeAlias = Literal["added", "path", "command", "note", "markup", "other"]
PathTest: TypeAlias = Callable[[str], bool]


class Holder:
    """An object of the arguments, or a file in a patch, with the paths that it has named so far."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = list(paths)
        self.operation = ""  # as in "create_file"
        self.parts: list[CallPart] = []  # those that a further path concerns
        self._tried: dict[PathTest, tuple[int, str | None]] = {}

    def find_path(self, test: PathTest) -> str | None:
        """No path is put to the same test twice, however often this is asked."""
        tried, found = self._tried.get(test, (0, None))
        if found is None:
            found = next(filter(test, self.paths[tried:]), None)
            self._tried[test] = len(self.paths), found
        return found


@dataclass(slots=True, eq=False, repr=False)
class CallPart:
    """One argument of a call, one file of a patch, or one thing that a script does.

    Attributes:
        role: "added" is text for a file, and "markup" is the headers of a patch. A "note" is the
            model's remark on the call.
        tool: The tool that gets it, in lower case. In JavaScript that is the one which is called.
        kinds: Which of "write", "edit" and "bash" it is a part of.
        is_settled: Whether its paths and kinds are final. If not, later arguments may add to them.
        is_derived: Whether it was worked out from code, and so may repeat what stood there.
        is_guessed: Whether only its key, `content`, says that it is for a file.
        script: The commands, if it is a script that has ended.
        span: Where in the call it stands, if it is derived.
    """

    role: PartRole
    tool: str
    kinds: frozenset[str] = frozenset()
    holders: tuple[Holder, ...] = ()
    is_settled: bool = False
    is_derived: bool = False
    is_guessed: bool = False
    script: Script | None = None
    span: tuple[int, int] | None = None
    pieces: list[list[str]] = field(default_factory=list)

    @property
    def paths(self) -> Iterator[str]:
        return (path for holder in self.holders for path in holder.paths)

    @property
    def texts(self) -> list[str]:
        """Its text so far. In a patch, each stretch of added lines is one."""
        return ["".join(pieces) for pieces in self.pieces]

    def find_path(self, test: PathTest) -> str | None:
        """One of its paths that passes `test`."""
        found = (holder.find_path(test) for holder in self.holders)
        return next((path for path in found if path is not None), None)
