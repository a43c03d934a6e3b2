"""Tells whether files have changed, without reading them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# By path: the time of the last change, the size and the inode. A missing file has `None`.
Stamps: TypeAlias = dict[str, tuple[int, int, int] | None]

_NOTEBOOKS: ContextVar[tuple[Stamps, ...]] = ContextVar("stamps of files read", default=())


def stamps_of(paths: Iterable[str | os.PathLike[str]]) -> Stamps:
    stamps: Stamps = {}
    for given in paths:
        path = os.fspath(given)
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            stamps[path] = None
        else:
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps


def changed_between(stamps: Stamps, start_ns: int, end_ns: int) -> bool:
    return any(stamp is not None and start_ns < stamp[0] <= end_ns for stamp in stamps.values())


@contextmanager
def noting_reads() -> Iterator[Stamps]:
    """Collect by absolute path the state that each file had just before it was read, or missed."""
    stamps: Stamps = {}
    token = _NOTEBOOKS.set((*_NOTEBOOKS.get(), stamps))
    try:
        yield stamps
    finally:
        _NOTEBOOKS.reset(token)


def note_read(path: str | os.PathLike[str]) -> None:
    for stamps in _NOTEBOOKS.get():
        for name, stamp in stamps_of([os.path.abspath(path)]).items():
            stamps.setdefault(name, stamp)
