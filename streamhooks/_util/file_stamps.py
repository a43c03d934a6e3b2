"""Tells whether files have changed, without reading them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import TypeAlias

# By path: the time of the last change, the size and the inode. A missing file has `None`.
Stamps: TypeAlias = dict[str, tuple[int, int, int] | None]


def stamps_of(paths: Iterable[str | os.PathLike[str]]) -> Stamps:
    stamps: Stamps = {}
    for given in paths:
        path = os.fspath(given)
        try:
            status = os.stat(path)
        except OSError:
            stamps[path] = None
        else:
            stamps[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps
