"""Builds plugins anew when their files change, and keeps the old ones if the new do not load."""

from __future__ import annotations

import logging
import math
import time
from dataclasses import dataclass, replace

import anyio
import anyio.to_thread

from streamhooks._util.file_stamps import Stamps, stamps_of
from streamhooks.client.async_client import Client, rebuildable_plugins, rebuilt, runner_of
from streamhooks.client.config import config_path
from streamhooks.errors import ConfigError, PluginError
from streamhooks.loop.runner import Runner
from streamhooks.proxy.metrics import Metrics

logger = logging.getLogger("streamhooks.proxy")

LOOK_EVERY = 1.0
_SETTLING_SECONDS = 0.1
_SHARE_FOR_TRYING = 0.05  # of a core, for rules that did not load and have not changed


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
        self._next_try = math.inf
        self._tried = self._in_force = self._look()

    @property
    def stale(self) -> bool:
        """Whether there is a change that did not load."""
        return self._failure is not None

    async def watch(self) -> None:
        """For a proxy that has a lifetime of its own, and so closes the first client too."""
        self._owns_first_client = True
        while rebuildable_plugins(self._client):
            await anyio.sleep(LOOK_EVERY)
            await self.refresh()

    async def refresh(self) -> None:
        """Requests call this too, since a mounted app has no task of its own."""
        if time.monotonic() < self._next_look or not rebuildable_plugins(self._client):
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
            if self._next_try == math.inf:  # it was a `watched_files` hook that failed
                self._next_try = 0
        finally:
            self._metrics.rules_stale.set(self.stale)
            self._next_look = time.monotonic() + LOOK_EVERY / 2

    def _load_if_changed(self) -> Client | None:
        files = self._look()
        if files == self._tried and time.monotonic() < self._next_try:
            return None
        # A file that is being written may be empty for a moment, and so look like no rule.
        time.sleep(_SETTLING_SECONDS)
        if files != self._look():
            return None
        self._tried = files
        before = self._in_force.by_plugin
        outdated = [name for name, stamps in files.by_plugin.items() if stamps != before.get(name)]
        began = time.thread_time()
        try:
            return rebuilt(self._client, outdated)
        finally:
            # Until the switch succeeds. What was missing may be a file that we do not know of.
            self._next_try = time.monotonic() + (time.thread_time() - began) / _SHARE_FOR_TRYING

    async def _switch_to(self, client: Client) -> None:
        """The new plugins are ready before they serve. The old are left after their last run."""
        await client.__aenter__()
        old, self._client = self._client, client
        self.runner = self._timed_runner()
        self._in_force = self._tried
        self._failure = None
        self._next_try = math.inf
        logger.info("reloaded the rules")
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
