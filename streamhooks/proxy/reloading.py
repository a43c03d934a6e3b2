"""Puts changed rule files in force, and keeps the old rules if they do not load."""

from __future__ import annotations

import logging
import math
import time
from contextlib import suppress
from pathlib import Path

import anyio
import anyio.to_thread

from streamhooks.client.async_client import Client
from streamhooks.client.config import config_path
from streamhooks.errors import ConfigError
from streamhooks.proxy.metrics import Metrics
from streamhooks_rules import Rules

logger = logging.getLogger("streamhooks.proxy")

LOOK_EVERY = 1.0
_SETTLING_SECONDS = 0.1
_SHARE_FOR_TRYING = 0.05  # of a core, for rules that did not load and have not changed

Stamps = dict[Path, tuple[int, int, int]]


class Reloader:
    """A request keeps the `client` that it began with."""

    def __init__(self, client: Client, metrics: Metrics) -> None:
        self.first_client = self._latest = client
        self.client = metrics.timing(client)
        self._failure: str | None = None
        self._metrics = metrics
        self._next_look = 0.0
        self._next_try = math.inf
        self._rules = _rules_of(client)
        self._stamps = _stamps(self._rules)

    @property
    def stale(self) -> bool:
        return self._failure is not None

    async def watch(self) -> None:
        while self._rules:
            await anyio.sleep(LOOK_EVERY)
            await self.refresh()

    async def refresh(self) -> None:
        """Requests call this too, since a mounted app has no task of its own."""
        if not self._rules or time.monotonic() < self._next_look:
            return
        self._next_look = math.inf  # one at a time, and the others do not wait
        try:
            if (client := await anyio.to_thread.run_sync(self._load_if_changed)) is not None:
                self._latest, self.client = client, self._metrics.timing(client)
        finally:
            self._metrics.rules_stale.set(self.stale)
            self._next_look = time.monotonic() + LOOK_EVERY / 2

    def _load_if_changed(self) -> Client | None:
        if (stamps := _stamps(self._rules)) == self._stamps and time.monotonic() < self._next_try:
            return None
        # A file that is being written may be empty for a moment, and so look like no rule.
        time.sleep(_SETTLING_SECONDS)
        if stamps != _stamps(self._rules):
            return None
        self._stamps, began = stamps, time.thread_time()
        try:
            client = self._latest.with_options()
        except ConfigError as error:
            if str(error) != self._failure:
                logger.error("the old rules stay in force; the new do not load: %a", str(error))
            self._failure = str(error)
            # What was missing may be a file that we do not know, so we try again unprompted.
            self._next_try = time.monotonic() + (time.thread_time() - began) / _SHARE_FOR_TRYING
            return None
        self._failure, self._next_try, self._rules = None, math.inf, _rules_of(client)
        logger.info("reloaded the rules")
        return client


def _rules_of(client: Client) -> Rules | None:
    """One that was passed as an object is its owner's, and cannot be built again."""
    plugin = client._registry.plugins.get("rules")
    is_ours = isinstance(plugin, Rules) and plugin not in client._policy["plugins"]
    return plugin if isinstance(plugin, Rules) and is_ours else None


def _stamps(rules: Rules | None) -> Stamps:
    stamps = {}
    for file in filter(None, [config_path(), *rules._files()] if rules else ()):
        with suppress(OSError):  # its absence is a change too
            status = file.stat()
            stamps[file] = status.st_mtime_ns, status.st_size, status.st_ino
    return stamps
