"""Waits until some processes have nothing left to do, however slow or busy the machine is."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

# Work passes from one process to another, so one look can miss it.
LOOKS = 4
LONGEST_WAIT = 5


def wait_for_quiet(pids: Sequence[int]) -> None:
    deadline = time.monotonic() + LONGEST_WAIT
    quiet = 0
    while quiet < LOOKS and time.monotonic() < deadline:
        time.sleep(0.0005)
        quiet = 0 if any(map(_is_busy, pids)) else quiet + 1


def _is_busy(pid: int) -> bool:
    with suppress(psutil.NoSuchProcess):
        # Linux keeps a state for each thread, and "running" includes waiting for a core.
        ids = [thread.id for thread in psutil.Process(pid).threads()] if psutil.LINUX else [pid]
        busy = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        return any(psutil.Process(each).status() in busy for each in ids)
    return False
