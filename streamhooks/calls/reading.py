"""Reads what a finished call does from its arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from streamhooks.calls.effects import EditKind, FileEdit
from streamhooks.calls.patches import PatchedFile, read_patch
from streamhooks.calls.shapes import (
    Place,
    Role,
    Signature,
    kind_of_operation,
    object_of,
    objects_around,
)


class Arguments:
    """The strings of a call's arguments, by the object that has them and by their role."""

    def __init__(self, signature: Signature, arguments: Any) -> None:
        self.signature = signature
        self.strings = [
            (place, signature.role_at(place), text) for place, text in _strings(arguments)
        ]
        self._by_role: defaultdict[tuple[Place, Role], list[str]] = defaultdict(list)
        for place, role, text in self.strings:
            self._by_role[object_of(place), role].append(text)

    def beside(self, place: Place, role: Role) -> list[str]:
        """The strings in `role` of the object that has `place`."""
        return self._by_role.get((object_of(place), role), [])

    def paths_around(self, place: Place) -> list[str]:
        around = objects_around(place)
        return [path for each in around for path in self._by_role.get((each, "path"), ())]

    def edits_at(self, place: Place, role: Role, text: str) -> Iterator[FileEdit]:
        """The edits that one string makes, if it is no command."""
        if role in ("content", "new"):
            removed = "".join(self.beside(place, "old"))
            for path in self.paths_around(place):
                yield FileEdit(path, text, removed, self.signature.edit_kind(role))
        elif role == "old" and not (self.beside(place, "new") or self.beside(place, "content")):
            yield from (FileEdit(path, "", text, "edit") for path in self.paths_around(place))
        elif role in ("patch", "input"):
            yield from edits_in_patch(
                text,
                paths=self.paths_around(place),
                kind=kind_of_operation("".join(self.beside(place, "operation"))),
                is_certain=self.signature.is_surely_a_patch(role),
            )
        elif role == "operation" and text.lower() == "delete_file":
            yield from (FileEdit(path, "", "", "edit") for path in self.paths_around(place))


def edits_in_patch(
    patch: str, *, paths: Iterable[str] = (), kind: EditKind = "edit", is_certain: bool = True
) -> list[FileEdit]:
    """One edit for each file. `paths` and `kind` are for the lines that have no header."""
    lines: dict[PatchedFile, defaultdict[str, list[str]]] = {}
    for line in read_patch(patch, is_certain=is_certain):
        if line.file.paths or line.role in ("added", "removed"):
            lines.setdefault(line.file, defaultdict(list))[line.role].append(line.text)
    edits = [
        FileEdit(path, "".join(texts["added"]), "".join(texts["removed"]), file.kind or kind)
        for file, texts in lines.items()
        for path in file.paths or paths
    ]
    changed = {edit.path for edit in edits if edit.added or edit.removed}
    return [edit for edit in edits if edit.added or edit.removed or edit.path not in changed]


def _strings(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _strings(item, (*place, str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from _strings(item, (*place, index))


def edits_of(signature: Signature, arguments: Any) -> tuple[FileEdit, ...]:
    call = Arguments(signature, arguments)
    return tuple(edit for string in call.strings for edit in call.edits_at(*string))


def only_edits(signature: Signature, arguments: Any) -> bool:
    if not signature.is_declared or not signature.kinds or "bash" in signature.kinds:
        return False
    return bool(edits_of(signature, arguments))
