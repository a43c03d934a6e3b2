"""Enters a plugin's `lifespan` hook, and keeps it open for as long as anyone needs the plugin."""

from __future__ import annotations

import inspect
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any
from weakref import WeakSet

import anyio

from streamhooks._util.log import logger
from streamhooks._util.tasks import BackgroundTask
from streamhooks.errors import ConfigError, PluginError, describe_raised


class LifespanConfigError(PluginError, ConfigError):
    """A lifespan raised `ConfigError`, as for a missing model. It can be caught as either."""


class Lifespan:
    """The lifespan of one plugin object, which several clients and runs may share.

    A *holder* is a plugin set or a run. The lifespan is entered when a holder first needs it, and
    left when the last one lets go. It can be entered again after that, and after a failure.
    """

    def __init__(self, plugin: str, functions: Sequence[Callable[[], Any]]) -> None:
        self._plugin = plugin
        self._functions = functions
        self._current: _OpenLifespan | None = None
        self.holders: WeakSet[object] = WeakSet()

    async def ensure_entered(self) -> None:
        """Raises `PluginError` if the hook fails. Callers that come together share one try."""
        self._require_its_event_loop()
        while self._current is not None and self._current.is_leaving:
            await self._current.task.wait()
        if self._current is None or self._current.task.has_ended:
            self._current = _OpenLifespan(self._plugin, self._functions)
        await self._current.wait_until_entered()

    async def leave(self) -> None:
        """Raises `PluginError` if the hook fails as it closes."""
        self._require_its_event_loop()
        if self._current is not None and not self._current.task.has_ended:
            await self._current.leave()

    def _require_its_event_loop(self) -> None:
        current = self._current
        if current and not current.task.has_ended and current.thread != threading.get_ident():
            problem = "is open on another thread's event loop; give each thread its own client"
            raise _lifespan_error(self._plugin, problem)


class _OpenLifespan:
    """One time from entering to leaving. It has its own task, so a hook may open a task group."""

    def __init__(self, plugin: str, functions: Sequence[Callable[[], Any]]) -> None:
        self._plugin = plugin
        self._functions = functions
        self._is_entered = False
        self._settled = anyio.Event()  # it has been entered, or never will be
        self._told_to_leave = anyio.Event()
        self.thread = threading.get_ident()
        self.task = BackgroundTask(self._live)

    @property
    def is_leaving(self) -> bool:
        return self._told_to_leave.is_set() and not self.task.has_ended

    async def wait_until_entered(self) -> None:
        if not self._settled.is_set():
            await self._settled.wait()
        if not self._is_entered:
            await self.task.wait()
            raise self._failure(self.task.error) from self.task.error

    async def leave(self) -> None:
        self._told_to_leave.set()
        if not self._is_entered:
            self.task.cancel()
        await self.task.wait()
        if self.task.error is not None:
            raise self._failure(self.task.error) from self.task.error

    async def _live(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                for function in self._functions:
                    if (manager := _manager_of(function)) is not None:
                        await stack.enter_async_context(manager)
                self._is_entered = True
                self._settled.set()
                await self._told_to_leave.wait()
        except Exception as error:
            if self._is_entered and not self._told_to_leave.is_set():  # so nobody is waiting
                logger.error("%s; the next run enters it again", self._failure(error))
            raise
        finally:
            self._settled.set()

    def _failure(self, error: Exception | None) -> PluginError:
        if isinstance(error, ConfigError):
            message = f"plugin {self._plugin!r}: {error}"
            return LifespanConfigError(message, plugin=self._plugin, hook="lifespan")
        what = "was closed as it began" if error is None else f"raised {describe_raised(error)}"
        return _lifespan_error(self._plugin, what)


def _lifespan_error(plugin: str, what: str) -> PluginError:
    return PluginError(f"plugin {plugin!r}: lifespan {what}", plugin=plugin, hook="lifespan")


def _manager_of(function: Callable[[], Any]) -> AbstractAsyncContextManager[object] | None:
    value = function()
    if inspect.isasyncgen(value):
        return asynccontextmanager(lambda: value)()
    if value is None or isinstance(value, AbstractAsyncContextManager):
        return value
    raise ConfigError(f"lifespan returned {type(value).__name__}, not an async context manager")
