"""Reads what a finished call does from its arguments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from streamhooks.calls.budget import Budget
from streamhooks.calls.command import Script
from streamhooks.calls.effects import EditKind, FileEdit
from streamhooks.calls.known_tools import Signatures
from streamhooks.calls.patches import PatchedFile, read_patch
from streamhooks.calls.scripts import InnerCall, inner_calls, is_argument_list, read_words
from streamhooks.calls.shapes import (
    Place,
    Role,
    Signature,
    decoded_edits,
    kind_of_operation,
    object_of,
    objects_around,
    strings_in,
)


class Arguments:
    """The strings of a call's arguments, by the object that has them and by their role."""

    def __init__(self, signature: Signature, arguments: Any) -> None:
        self.signature = signature
        edits = arguments.get("edits") if isinstance(arguments, dict) else None
        if isinstance(edits, str) and signature.role_at(("edits",)) == "edits":
            arguments = {**arguments, "edits": decoded_edits(edits)}
        self.strings = [
            (place, signature.role_at(place), text) for place, text in strings_in(arguments)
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
            operation = self.beside(place, "operation") if len(place) > 1 else []
            yield from edits_in_patch(
                text,
                paths=self.paths_around(place),
                kind=kind_of_operation("".join(operation)),
                is_certain=role == "patch",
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
    # A git header names a file before the next lines say what is done to it.
    told = {file.paths for file in lines if file.kind}
    for file, texts in list(lines.items()):
        if not file.kind and file.paths in told and not (texts["added"] or texts["removed"]):
            del lines[file]
    edits = [
        FileEdit(path, "".join(texts["added"]), "".join(texts["removed"]), file.kind or kind)
        for file, texts in lines.items()
        for path in file.paths or paths
    ]
    changed = {edit.path for edit in edits if edit.added or edit.removed}
    return [edit for edit in edits if edit.added or edit.removed or edit.path not in changed]


def edits_of(
    signatures: Signatures, name: str, arguments: Any, budget: Budget | None = None
) -> Iterator[FileEdit]:
    budget = budget or Budget()
    call = Arguments(signatures.of(name), arguments)
    for string in call.strings:
        yield from call.edits_at(*string)
    for done in _done_by_code(call, signatures, budget):
        if isinstance(done, InnerCall):
            yield from edits_of(signatures, *done, budget)
            continue
        yield from done.edits
        for patch in done.patches:
            yield from edits_in_patch(patch)


def scripts_of(
    signatures: Signatures, name: str, arguments: Any, budget: Budget | None = None
) -> Iterator[Script]:
    budget = budget or Budget()
    for done in _done_by_code(Arguments(signatures.of(name), arguments), signatures, budget):
        if isinstance(done, InnerCall):
            yield from scripts_of(signatures, *done, budget)
        else:
            yield done


def only_edits(signatures: Signatures, name: str, arguments: Any) -> bool:
    signature = signatures.of(name)
    if not signature.is_declared or not signature.kinds or "bash" in signature.kinds:
        return False
    return any(edits_of(signatures, name, arguments))


def _done_by_code(
    call: Arguments, signatures: Signatures, budget: Budget
) -> Iterator[InnerCall | Script]:
    lists: defaultdict[Place, list[str]] = defaultdict(list)
    for place, role, text in call.strings:
        if role == "javascript":
            yield from inner_calls(text, signatures)
        elif role == "command":
            lists[place[:-1] if is_argument_list(place) else place].append(text)
    yield from (read_words(words, budget) for words in lists.values())
