"""Runs texts through a client's plugins, and notes what fired on each.

Each plugin gets a run of its own, and none is in shadow. In a shared run, the first abort would
hide what the others find. In shadow, a failure would only be logged, and look like a clean text.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import anyio

from streamhooks.cli.labels.places import Place, RequestSent
from streamhooks.client.async_client import Client, plugins_of, runner_of
from streamhooks.errors import ConfigError, StreamAbortedError
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.loop.run import collect
from streamhooks.types.result import Finding, Result
from streamhooks_rules import Rules


class Firing(NamedTuple):
    """`rule` is the rule or detector within the plugin, if the finding names one."""

    plugin: str
    rule: str | None
    place: str


class Outcome(NamedTuple):
    """What came of one text. With a `failure`, it is no result."""

    firings: tuple[Firing, ...] = ()
    failure: str | None = None


class Trial:
    def __init__(self, client: Client, places: Sequence[Place], system: str | None) -> None:
        plugins = dict(plugins_of(client))
        #: For each plugin that is made of rules, their names.
        self.rules: dict[str, list[str]] = {}
        for name, plugin in plugins.items():
            if isinstance(plugin, Rules):
                plugins[name] = plugin.only_warning()
                self.rules[name] = [rule.name for rule in plugin.enabled_rules]
        self._plugins = PluginSet(plugins)
        self.plugin_names = self._plugins.names
        self._system = system
        self._hook_timeout = runner_of(client).hook_timeout
        self._runs = [
            (place, replace(runner_of(client), plugins=alone))
            for alone in map(self._plugins.only, plugins)
            for place in places
            if place.is_seen_by(alone)
        ]
        if not self._runs:
            names = " or ".join(place.name for place in places)
            raise ConfigError(
                f"no plugin that is on looks at {names}; name another place with --on"
            )

    async def run(
        self, texts: Sequence[str], *, at_once: int, on_progress: Callable[[], None]
    ) -> list[Outcome]:
        """Return the outcome of each text, in their order."""
        outcomes: dict[int, Outcome] = {}
        waiting = enumerate(texts)

        async def work() -> None:
            for number, text in waiting:
                outcomes[number] = await self._try(text)
                on_progress()
                await anyio.lowlevel.checkpoint()  # a run need not wait, and Ctrl-C must get in

        try:
            await self._plugins.acquire(self._plugins, self._hook_timeout)
            async with anyio.create_task_group() as workers:
                for _ in range(min(at_once, len(texts))):
                    workers.start_soon(work)
        finally:
            with anyio.CancelScope(shield=True):
                await self._plugins.aclose()
        return [outcomes[number] for number in range(len(texts))]

    async def _try(self, text: str) -> Outcome:
        firings = []
        for place, runner in self._runs:
            result = await collect(runner.start(*place.stage(text, self._system)))
            if failure := _failure(result, place):
                return Outcome(failure=failure)
            firings += [
                Firing(finding.plugin, finding.rule, place.name)
                for finding in result.findings
                if _is_about_the_text(finding, place)
            ]
        return Outcome(tuple(dict.fromkeys(firings)))


def _is_about_the_text(finding: Finding, place: Place) -> bool:
    return not place.is_in_reply or finding.type in ("text", "reasoning", "tool_input", "tool_call")


def _failure(result: Result, place: Place) -> str | None:
    if result.error is None or isinstance(result.error, RequestSent):
        return None
    if not isinstance(result.error, StreamAbortedError):
        return str(result.error)
    if any(_is_about_the_text(finding, place) for finding in result.findings):
        return None
    return f"the request was {result.error}, so the text was not tried as a reply"
