"""Starts runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, get_args

from streamhooks.errors import ConfigError, require_known
from streamhooks.events import Event
from streamhooks.hooks.plugin_set import PluginSet
from streamhooks.hooks.verdicts import check_fallback, check_max_retries
from streamhooks.loop.delivery import RelayedRun
from streamhooks.loop.driver import Driver
from streamhooks.loop.options import Rewind, RunOptions, ThinkTagsOption
from streamhooks.loop.run import Run, text_of
from streamhooks.providers.protocol import Provider
from streamhooks.types.deferred import AnyRequest
from streamhooks.types.request import Request

if TYPE_CHECKING:
    import httpx


@dataclass(frozen=True, slots=True, kw_only=True)
class Runner:
    """All that a client's runs have in common. The layers below the client are given this."""

    plugins: PluginSet
    provider: Provider | None
    get_http_client: Callable[[], httpx.AsyncClient]
    hook_timeout: float | None
    max_retries: int | None
    think_tags: ThinkTagsOption
    rewind: Rewind
    fallback: str | None

    def __post_init__(self) -> None:
        check_max_retries(self.max_retries)
        check_fallback(self.fallback)
        require_known("rewind", self.rewind, get_args(Rewind))
        if isinstance(self.think_tags, str) and self.think_tags != "closing":
            raise ConfigError(f'think_tags is True, False or "closing", not {self.think_tags!r}')
        timeout = self.hook_timeout
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ConfigError(f"hook_timeout must be a number of seconds, not {timeout!r}")

    def require_provider(self) -> Provider:
        if self.provider is None:
            raise ConfigError("this client has no model, so it can only guard()")
        return self.provider

    def start(self, request: Request, options: RunOptions) -> Run[Event]:
        """A run of events. Like the two below, it sends nothing until it is iterated."""
        driver = self._driver(request, options)
        return Run(driver, driver.events())

    def start_text(self, request: Request, options: RunOptions) -> Run[str]:
        """A run that yields only its text, which cannot be taken back."""
        driver = self._driver(request, replace(options, append_only=True))
        return Run(driver, text_of(driver.events()))

    def start_relayed(self, request: AnyRequest, options: RunOptions) -> RelayedRun:
        """A run whose consumer is another program's client."""
        return RelayedRun(self._driver(request, replace(options, append_only=True, relayed=True)))

    def _driver(self, request: AnyRequest, options: RunOptions) -> Driver:
        bounds = [bound for bound in (self.max_retries, options.max_retries) if bound is not None]
        options = replace(
            options,
            max_retries=min(bounds, default=None),
            think_tags=options.think_tags and self.think_tags,
            rewind=max(self.rewind, options.rewind, key=get_args(Rewind).index),
            fallback=self.fallback,
        )
        return Driver(request, options, self.plugins, self.hook_timeout)
