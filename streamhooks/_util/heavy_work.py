"""Keeps work on large inputs from holding up the event loop."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

import anyio
import anyio.to_thread
from anyio.lowlevel import RunVar

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

LARGE_BYTES = 2**16  # below this, the way to a thread and back is much of the cost
# Each busy thread makes the event loop wait longer for the interpreter's lock. They are not taken
# from anyio's usual threads, all of which slow checks and tools may be using.
_THREADS = 2
_limiter = RunVar[anyio.CapacityLimiter]("streamhooks_heavy_work")


async def run_by_size(size: int, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Do `work` on an input of `size` bytes: at once, or in a thread if that is large."""
    if size < LARGE_BYTES:
        return work(*arguments)
    limiter = _limiter.get(None)
    if limiter is None:
        limiter = anyio.CapacityLimiter(_THREADS)
        _limiter.set(limiter)
    return await anyio.to_thread.run_sync(work, *arguments, limiter=limiter)
