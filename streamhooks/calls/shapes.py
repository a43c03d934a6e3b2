"""Says what each argument of a tool means."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from streamhooks.calls.effects import EditKind
from streamhooks.errors import ConfigError

Place: TypeAlias = tuple[str | int, ...]  # the keys and indices that lead to a value
Names: TypeAlias = str | Iterable[str]
DeclaredRole: TypeAlias = Literal[
    "path", "content", "new", "old", "patch", "command", "javascript", "note"
]
# "input" is free text, which is a patch if it begins as one. "operation" may say "create".
# "edits" is a list of edits that came as one string of JSON, which some agents accept.
Role: TypeAlias = DeclaredRole | Literal["input", "operation", "edits", "other"]

_KINDS_OF_ROLE = {
    "content": ("write",),
    "new": ("edit",),
    "patch": ("write", "edit"),
    "command": ("bash",),
}


@dataclass(frozen=True, slots=True)
class ToolShape:
    """Says which arguments of the tools in `names` edit files or run commands.

        ToolShape("save_note", path="title", content="body")

    Each attribute is one key or several. A key counts at any depth of the arguments, and text
    belongs to the paths in its own object and in the objects around it. The usual keys, such as
    `file_path` and `new_string`, need not be listed.

    Attributes:
        names: The tools' names, in any letter case.
        path: The path of a file.
        content: The whole text of a file.
        new: Text that an edit puts in.
        old: Text that an edit takes out.
        patch: A `*** Begin Patch` envelope, a unified diff or SEARCH/REPLACE blocks.
        command: A shell script, or a list of a program and its arguments.
        javascript: Code that calls other tools, as in `tools.apply_patch("...")`.
        note: The model's remark on the call, which reaches no file.
    """

    names: Names
    _: KW_ONLY
    path: Names = ()
    content: Names = ()
    new: Names = ()
    old: Names = ()
    patch: Names = ()
    command: Names = ()
    javascript: Names = ()
    note: Names = ()

    def __post_init__(self) -> None:
        for attribute in ("names", *get_args(DeclaredRole)):
            given = getattr(self, attribute)
            is_many = isinstance(given, Iterable) and not isinstance(given, str)
            names = tuple(given) if is_many else (given,)
            if not all(isinstance(name, str) and name for name in names):
                raise ConfigError(f"a ToolShape's {attribute} is a string or a list of strings")
            object.__setattr__(self, attribute, names)

    def roles(self) -> dict[str, Role]:
        """The role of each key."""
        return {folded(key): role for role in get_args(DeclaredRole) for key in getattr(self, role)}

    def kinds(self) -> frozenset[str]:
        """Which of "write", "edit" and "bash" the tools are."""
        return kinds_of(self.roles().values())


@dataclass(frozen=True, slots=True)
class Signature:
    """All that is known of one tool's arguments: its shape, and the usual keys.

    `kinds` is empty for a tool without a shape. `is_declared` is false for that too, and for one
    that only borrows a shape, as `mcp__files__write_file` does.
    """

    roles: Mapping[str, Role] = field(repr=False)
    kinds: frozenset[str] = frozenset()
    is_declared: bool = False

    @property
    def has_javascript(self) -> bool:
        return "javascript" in self.roles.values()

    def role_at(self, place: Place) -> Role:
        keys = [folded(step) for step in place if isinstance(step, str)]
        if not keys:
            return "other"
        if any(self.roles.get(key) == "old" for key in keys):
            return "old"
        role = self.roles.get(keys[-1])
        if role is None and place == ("edits",) and "edit" in self.kinds:
            return "edits"
        if role is None:
            return "path" if keys[-1].endswith(("path", "paths")) else "other"
        return role

    def edit_kind(self, role: Role) -> EditKind:
        """The kind of edit that text in this role makes. A tool of one kind makes no other."""
        if self.kinds == {"write"}:
            return "write"
        return "write" if role == "content" and self.kinds != {"edit"} else "edit"


def kinds_of(roles: Iterable[Role]) -> frozenset[str]:
    return frozenset(kind for role in roles for kind in _KINDS_OF_ROLE.get(role, ()))


def folded(key: str) -> str:
    """Make `file_path`, `filePath` and `FilePath` one key."""
    return key.replace("_", "").replace("-", "").lower()


def strings_in(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Each string in JSON data, with its place."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from strings_in(item, (*place, str(key)))
    elif isinstance(value, list | tuple):
        for index, item in enumerate(value):
            yield from strings_in(item, (*place, index))


def decoded_edits(text: str) -> list[Any]:
    """The edits in a string of JSON. Any other string is the one item."""
    try:
        edits = json.loads(text, strict=False)
        json.dumps(edits, indent=0)  # fails on nesting that is too deep to walk
    except (ValueError, RecursionError):
        return [text]
    return edits if isinstance(edits, list) else [edits]


def object_of(place: Place) -> Place:
    """The place of the object that has the string at `place`, alone or in a list."""
    end = len(place)
    while end and isinstance(place[end - 1], int):
        end -= 1
    return place[: max(end - 1, 0)]


def objects_around(place: Place) -> list[Place]:
    """The places of all objects that the string at `place` lies in, the outermost first."""
    return [place[:depth] for depth, step in enumerate(place) if isinstance(step, str)] or [()]


def kind_of_operation(operation: str) -> EditKind:
    """The kind that an argument such as `"type": "create_file"` gives a patch without headers."""
    return "write" if operation.lower().startswith(("create", "add")) else "edit"
