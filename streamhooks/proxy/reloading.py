"""Builds plugins anew when their files change, and keeps the old ones if the new do not load."""

from __future__ import annotations

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import anyio
import anyio.to_thread

from streamhooks._util.file_stamps import Stamps, noting_reads, stamps_of
from streamhooks.client.async_client import Client, rebuildable_plugins, rebuilt, runner_of
from streamhooks.client.config import config_path, read_plugin_settings
from streamhooks.errors import ConfigError, PluginError
from streamhooks.loop.runner import Runner
from streamhooks.proxy.metrics import Metrics

logger = logging.getLogger("streamhooks.proxy")

LOOK_EVERY = 1.0
_SETTLING_SECONDS = 0.1
_REOPEN_AFTER = 5.0


@dataclass(frozen=True, slots=True)
class _Files:
    """The state of the settings file, and of each plugin's `watched_files`."""

    config: Stamps
    by_plugin: dict[str, Stamps]


class Reloader:
    """A request keeps the `runner` that it began with, and so that runner's plugins."""

    def __init__(self, client: Client, metrics: Metrics) -> None:
        self._first_client = self._client = client
        self._metrics = metrics
        self._owns_first_client = False
        self.runner = self._timed_runner()
        self._failure: str | None = None
        self._next_look = 0.0
        # What a build that failed has read or missed. The plugins in force may not watch it.
        self._suspects: Stamps = {}
        self._unopened: Client | None = None  # built, but a lifespan of its failed
        self._next_opening = 0.0
        self._tried: _Files | None
        self._tried = self._in_force = self._look()

    @property
    def stale(self) -> bool:
        """Whether there is a change that did not load."""
        return self._failure is not None

    async def watch(self) -> None:
        """For a proxy that has a lifetime of its own, and so closes the first client too."""
        self._owns_first_client = True
        while True:
            await anyio.sleep(LOOK_EVERY)
            await self.refresh()

    async def refresh(self) -> None:
        """Requests call this too, since a mounted app has no task of its own."""
        if time.monotonic() < self._next_look or not self._can_change():
            return
        self._next_look = math.inf  # one at a time, and the others do not wait
        try:
            client = await anyio.to_thread.run_sync(self._load_if_changed)
            if client is not None:
                await self._switch_to(client)
        except (ConfigError, PluginError) as error:
            if str(error) != self._failure:
                logger.error("the old rules stay in force; the new do not load: %a", str(error))
            self._failure = str(error)
        finally:
            self._metrics.rules_stale.set(self.stale)
            self._next_look = time.monotonic() + LOOK_EVERY / 2

    def _can_change(self) -> bool:
        """Even if no plugin is on, the settings file may come to enable one."""
        return bool(rebuildable_plugins(self._client)) or config_path() is not None

    def _load_if_changed(self) -> Client | None:
        try:
            files = self._look()
        except ConfigError:  # a `watched_files` hook has failed, so anything may have changed
            self._tried = None
            raise
        suspects = stamps_of(self._suspects)
        if files == self._tried and suspects == self._suspects:
            # A lifespan may have failed for a server that was down, which no file would show.
            return self._unopened if time.monotonic() >= self._next_opening else None
        # A file that is being written may be empty for a moment, and so look like no rule.
        time.sleep(_SETTLING_SECONDS)
        if files != self._look() or suspects != stamps_of(self._suspects):
            return None
        self._tried = files
        self._suspects = {}
        self._unopened = None
        before = self._in_force.by_plugin
        outdated = [name for name, stamps in files.by_plugin.items() if stamps != before.get(name)]
        named = stamps_of(_paths_in_settings())
        with noting_reads() as read:
            try:
                return rebuilt(self._client, outdated)
            except ConfigError as error:
                self._suspects = stamps_of(_paths_in(error)) | named | read
                raise

    async def _switch_to(self, client: Client) -> None:
        """The new plugins are ready before they serve. The old are left after their last run."""
        self._unopened = client
        self._next_opening = time.monotonic() + _REOPEN_AFTER
        await client.__aenter__()
        self._unopened = None
        old, self._client = self._client, client
        self.runner = self._timed_runner()
        self._in_force = self._tried or self._in_force
        self._failure = None
        logger.info("reloaded the rules")
        if gone := [name for name in old.plugin_names if name not in client.plugin_names]:
            logger.warning("these plugins are now off: %s", ", ".join(gone))
        if old is not self._first_client or self._owns_first_client:
            # Only its plugins are let go, since the first client's connections are still in use.
            old_plugins = runner_of(old).plugins
            try:
                await old_plugins.release(old_plugins)
            except PluginError as error:
                logger.error("%s", error)

    def _timed_runner(self) -> Runner:
        runner = runner_of(self._client)
        return replace(runner, plugins=runner.plugins.wrapped(self._metrics.timed))

    def _look(self) -> _Files:
        config = config_path()
        plugins = runner_of(self._client).plugins
        return _Files(
            stamps_of([config] if config else []),
            {name: plugins.stamps(name) for name in rebuildable_plugins(self._client)},
        )


def _paths_in_settings() -> Iterator[str]:
    """Any string there may name a file or a folder that a plugin needs."""
    with suppress(ConfigError):
        for table in read_plugin_settings(config_path()).values():
            for value in table.values():
                values = value if isinstance(value, list) else [value]
                yield from (os.path.expanduser(each) for each in values if isinstance(each, str))


def _paths_in(error: BaseException | None) -> Iterator[str]:
    """The files that a plugin tried to open by itself, and could not."""
    while error is not None:
        if isinstance(error, OSError) and isinstance(error.filename, str | os.PathLike):
            yield os.fspath(error.filename)
        error = error.__context__
