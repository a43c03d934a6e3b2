"""Appends to a file that other processes append to as well."""

from __future__ import annotations

import os
import stat
import sys
from pathlib import Path

if sys.platform != "win32":
    import fcntl


def append(path: Path, lines: bytes) -> None:
    """The file is opened each time, so it may be rotated or removed between runs."""
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        if sys.platform != "win32":
            fcntl.flock(file, fcntl.LOCK_EX)  # one write may still be cut in two by the system
        status = os.fstat(file.fileno())
        if lines and stat.S_ISREG(status.st_mode) and not _ends_a_line(path, status.st_size):
            lines = b"\n" + lines
        file.write(lines)


def _ends_a_line(path: Path, size: int) -> bool:
    """A crash or a full disk may have left half a line, which must not spoil the next."""
    try:
        with path.open("rb") as file:
            file.seek(max(size - 1, 0))
            return file.read(1) in (b"", b"\n")
    except OSError:  # rotated away just now, or not ours to read
        return True
