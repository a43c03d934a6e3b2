"""Calls a user's function that may block."""

from collections.abc import Callable
from inspect import isawaitable, iscoroutinefunction
from typing import Any

import anyio.to_thread


async def call_without_blocking(function: Callable[[], Any]) -> Any:
    """Await an async function, or run a plain one in a thread."""
    if iscoroutinefunction(function):
        return await function()
    # A thread cannot be stopped, so on cancellation it is left to finish by itself.
    value = await anyio.to_thread.run_sync(function, abandon_on_cancel=True)
    return await value if isawaitable(value) else value
