"""The async client."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack

import anyio

from streamhooks._util.closing import close_source
from streamhooks.client.config import config_path, read_config
from streamhooks.client.keywords import (
    GuardSettings,
    OptionChanges,
    Prompt,
    RunSettings,
    build_request,
    check_keywords,
    guard_options,
    run_options,
)
from streamhooks.client.plugin_setup import PluginSetup
from streamhooks.errors import ConfigError
from streamhooks.events import Event, Output
from streamhooks.loop.options import Rewind, ThinkTagsOption
from streamhooks.loop.run import Run, collect
from streamhooks.loop.runner import Runner
from streamhooks.loop.sources import SharedSource
from streamhooks.providers.pool import Pool, TransportName
from streamhooks.providers.protocol import ApiKey, Provider, ProviderSettings
from streamhooks.providers.resolve import (
    FunctionProvider,
    Model,
    ProviderRegistry,
    resolve_provider,
)
from streamhooks.types.request import Request
from streamhooks.types.result import Result

if TYPE_CHECKING:
    import httpx


class Client:
    """Streams from one model through a set of plugins. It serves many runs at once.

        async with Client("openai:gpt-5", plugins=["secrets"], rules="rules/") as client:
            result = await client.run("Write a config for my app.")

    `model` is "PROVIDER:NAME", a `Provider`, or an async generator function. `plugins` are objects,
    modules or installed names, and `rules` are paths or `Rule` objects. The plugins and rules that
    `shadow` names are recorded and not enforced. `max_retries` is a ceiling for each step, and
    `hook_timeout` is the seconds that one async hook may take. `rewind` is how much text waits
    for a consumer that cannot take any back, and `fallback` ends a blocked reply in place of an
    error. `transport="aiohttp"` reads streams with less CPU. docs/client.md has the rest.
    """

    def __init__(
        self,
        model: Model | None = None,
        *,
        plugins: Iterable[object] = (),
        rules: object = None,
        shadow: Iterable[str] = (),
        autoload: bool = True,
        max_retries: int | None = None,
        hook_timeout: float | None = 30,
        think_tags: ThinkTagsOption = True,
        rewind: Rewind = "none",
        fallback: str | None = None,
        base_url: str | None = None,
        api_key: ApiKey | None = None,
        http_client: httpx.AsyncClient | None = None,
        transport: TransportName | None = None,
    ) -> None:
        if transport is None and http_client is None:
            transport = read_config(config_path()).transport
        pool = Pool(http_client, transport)
        self._setup = PluginSetup.first(plugins, rules, shadow, autoload)
        registry = ProviderRegistry()
        self._setup.plugins.register_providers(registry.register)
        provider = None
        if model is not None:
            settings = ProviderSettings(
                model="", base_url=base_url, api_key=api_key, get_http_client=pool.get
            )
            provider = resolve_provider(model, registry.factories, settings)
        self._runner = Runner(
            plugins=self._setup.plugins,
            provider=provider,
            get_http_client=pool.get,
            hook_timeout=hook_timeout,
            max_retries=max_retries,
            think_tags=think_tags,
            rewind=rewind,
            fallback=fallback,
        )
        # What this client built, and so must close.
        self._owned: list[object] = [provider, pool] if isinstance(model, str) else [pool]

    def with_options(self, **changes: Unpack[OptionChanges]) -> Self:
        """A client with other options, on the same model and connections.

        `plugins` and `rules` replace this client's. `add_plugins` and `add_rules` come after them,
        and displace nothing, whatever their names.

        A plugin is shared unless its settings or its watched files have changed, so this is cheap
        enough to call for each request. Close the new client if it adds a plugin with a lifespan.
        """
        check_keywords(changes, OptionChanges.__annotations__)
        return self._derived(changes, self._setup.plugins.outdated())

    def _derived(self, changes: OptionChanges, outdated: Collection[str]) -> Self:
        other = copy.copy(self)
        other._owned = []
        other._setup = self._setup.changed(changes, outdated)
        other._runner = replace(
            self._runner,
            plugins=other._setup.plugins,
            hook_timeout=changes.get("hook_timeout", self._runner.hook_timeout),
            max_retries=changes.get("max_retries", self._runner.max_retries),
            think_tags=changes.get("think_tags", self._runner.think_tags),
            rewind=changes.get("rewind", self._runner.rewind),
            fallback=changes.get("fallback", self._runner.fallback),
        )
        return other

    @property
    def plugin_names(self) -> list[str]:
        """The plugins that are on, in the order they are called."""
        return list(self._runner.plugins.names)

    @property
    def provider(self) -> Provider:
        """The model. Raises `ConfigError` if the client has none."""
        return self._runner.require_provider()

    def stream(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Run[Event]:
        """A run of events. Iterate it inside `async with`.

        `prompt` is a string, or a list of `Message` objects or OpenAI-style dicts. On a `retry`
        event whose context is not "resume", drop what this step has shown.
        """
        options = run_options(self.provider, settings)
        return self._runner.start(build_request(prompt, settings), options)

    def stream_text(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Run[str]:
        """Like `stream`, but it yields the text as strings, and never takes any back."""
        options = run_options(self.provider, settings)
        return self._runner.start_text(build_request(prompt, settings), options)

    async def run(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        """Stream to the end, and return the result or raise the error."""
        return await self._result(prompt, settings, streaming=True)

    async def complete(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        """Like `run`, over non-streaming requests."""
        return await self._result(prompt, settings, streaming=False)

    async def _result(self, prompt: Prompt, settings: RunSettings, *, streaming: bool) -> Result:
        options = replace(
            run_options(self.provider, settings), streaming=streaming, result_only=True
        )
        result = await collect(self._runner.start(build_request(prompt, settings), options))
        if result.error is not None:
            raise result.error
        return result

    def guard(self, source: AsyncIterable[Output], **settings: Unpack[GuardSettings]) -> Run[Event]:
        """Like `stream`, over text that someone else opened. It never retries, and closes it."""
        check_keywords(settings, GuardSettings.__annotations__)
        if not isinstance(source, AsyncIterable):
            raise ConfigError(f"guard() takes an async iterable, not {type(source).__name__}")
        shared = SharedSource(source)
        options = guard_options(FunctionProvider(lambda _: shared, "source"), settings)
        return self._runner.start(Request(), replace(options, max_retries=0, source=shared))

    def http_client(
        self, library: Literal["httpx2", "httpx"] | None = None, *, prefill: bool = False
    ) -> Any:
        """An async HTTP client for an OpenAI or Anthropic SDK, whose replies pass our plugins.

        It is of the library that the installed SDKs use, unless you name one. `prefill` says that
        the SDK's server continues a last message from the assistant, if its address does not.
        """
        from streamhooks.relay.transport import async_http_client  # imports httpx

        return async_http_client(self._runner, library, prefill=prefill)

    async def aclose(self) -> None:
        """Leave the plugins' lifespans, and close the connections.

        A client from `with_options` leaves to its parent whatever the two share.
        """
        with anyio.CancelScope(shield=True):
            try:
                await self._runner.plugins.aclose()
            finally:
                for resource in self._owned:
                    await close_source(resource)

    async def __aenter__(self) -> Self:
        """Enter the plugins' lifespans. Without `async with`, the first run does."""
        plugins = self._runner.plugins
        try:
            await plugins.acquire(plugins, self._runner.hook_timeout)
        except BaseException:
            await self.aclose()
            raise
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


# For the layers above. These are functions so that they are not part of the public class.


def runner_of(client: Client) -> Runner:
    return client._runner


def with_provider(client: Client, provider: Provider) -> Client:
    """The same plugins and connections, in front of another provider. Close only `client`."""
    other = copy.copy(client)
    other._runner = replace(client._runner, provider=provider)
    return other


def plugins_of(client: Client) -> Mapping[str, object]:
    """The plugin objects by name, as they are before `shadow` is applied."""
    return client._setup.selection.plugins


def rebuildable_plugins(client: Client) -> Collection[str]:
    """Those that the client built from their settings. The others are their owners'."""
    return client._setup.selection.built.keys()


def rebuilt(client: Client, outdated: Collection[str]) -> Client:
    """A client with the settings read again, and the `outdated` plugins built anew."""
    return client._derived({}, outdated)
