"""What a call does, in terms that no agent owns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

EditKind: TypeAlias = Literal["write", "edit"]


@dataclass(frozen=True, slots=True)
class FileEdit:
    """The text that a call adds to the file at `path`, and the text that it takes out.

    `kind` is "write" if `added` is the whole file, and "edit" if the call changes, moves or deletes
    a file. It plays no part in a comparison.
    """

    path: str
    added: str
    removed: str = ""
    kind: EditKind = field(default="write", compare=False)
