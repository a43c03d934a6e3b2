"""What a call does, in terms that no agent owns."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class FileEdit:
    """The text that a call adds to the file at `path`, and the text that it takes out."""

    path: str
    added: str
    removed: str = ""
