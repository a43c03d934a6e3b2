"""The async client."""

from __future__ import annotations

import copy
from collections.abc import AsyncIterable, Callable, Collection, Iterable, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias, TypedDict, Unpack

from pydantic import ValidationError

from streamhooks._util.lists import as_list
from streamhooks.errors import ConfigError, describe_invalid, require_known
from streamhooks.events import Event, Output
from streamhooks.hooks.discovery import resolve_plugins
from streamhooks.hooks.registry import Registry
from streamhooks.hooks.verdicts import check_max_retries
from streamhooks.loop.driver import Driver
from streamhooks.loop.options import RunOptions
from streamhooks.loop.run import Run, collect, text_of
from streamhooks.loop.sources import SharedSource
from streamhooks.providers.pool import Pool
from streamhooks.providers.protocol import ApiKey, Provider, ProviderSettings
from streamhooks.providers.resolve import (
    FunctionProvider,
    Model,
    provider_factories,
    resolve_provider,
)
from streamhooks.types.messages import Message
from streamhooks.types.request import Request
from streamhooks.types.result import Result
from streamhooks.types.tools import StopCondition, Tool

if TYPE_CHECKING:
    import httpx

Prompt: TypeAlias = str | Iterable[Message | Mapping[str, Any]]


class Policy(TypedDict, total=False):
    """The options of `Client` that `with_options` can change."""

    plugins: Iterable[object]
    rules: object
    shadow: Iterable[str]
    autoload: bool
    max_retries: int | None
    hook_timeout: float | None
    think_tags: bool


class GuardSettings(TypedDict, total=False):
    append_only: bool
    session_id: str | None
    metadata: Mapping[str, Any] | None


class RunSettings(GuardSettings, total=False):
    system: str | None
    tools: Iterable[Tool | Callable[..., Any] | Mapping[str, Any]]
    tool_execution: Literal["auto", "none"]
    tool_concurrency: int
    max_steps: int
    stop_when: StopCondition | None
    max_tokens: int | None
    temperature: float | None
    top_p: float | None
    top_k: int | None
    presence_penalty: float | None
    frequency_penalty: float | None
    seed: int | None
    stop: str | Iterable[str] | None
    extra: Mapping[str, Any] | None


class Client:
    """Streams from one model through a set of plugins. It serves many runs at once."""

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
        think_tags: bool = True,
        base_url: str | None = None,
        api_key: ApiKey | None = None,
        http_client: httpx.AsyncClient | None = None,
    ) -> None:
        self._pool = Pool(http_client)
        self._owns_pool = True
        self._adopt(
            Policy(
                plugins=plugins,
                rules=rules,
                shadow=shadow,
                autoload=autoload,
                max_retries=max_retries,
                hook_timeout=hook_timeout,
                think_tags=think_tags,
            )
        )
        factories = provider_factories(self._registry)
        settings = ProviderSettings(
            model="", base_url=base_url, api_key=api_key, get_http_client=self._pool.get
        )
        self._provider = None if model is None else resolve_provider(model, factories, settings)

    def _adopt(self, policy: Policy) -> None:
        check_max_retries(policy["max_retries"])
        timeout = policy["hook_timeout"]
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise ConfigError(f"hook_timeout must be a number of seconds, not {timeout!r}")
        # As lists, so that `with_options` can read an iterator again.
        listed, shadow = as_list(policy["plugins"]), as_list(policy["shadow"])
        rules = as_list(policy["rules"])
        plugins = resolve_plugins(listed, rules=rules or None, autoload=policy["autoload"])
        self._registry = Registry(plugins, shadow)
        self._policy: Policy = {**policy, "plugins": listed, "shadow": shadow, "rules": rules}

    def with_options(self, **changes: Unpack[Policy]) -> Self:
        """A client with other plugins or rules, on the same model and connection pool."""
        _check_keywords(changes, Policy.__annotations__)
        other = copy.copy(self)
        other._owns_pool = False
        other._adopt({**self._policy, **changes})
        return other

    def _with_provider(self, provider: Provider) -> Self:
        other = copy.copy(self)
        other._owns_pool, other._provider = False, provider
        return other

    @property
    def plugin_names(self) -> list[str]:
        return list(self._registry.names)

    @property
    def provider(self) -> Provider:
        if self._provider is None:
            raise ConfigError("this client has no model, so it can only guard()")
        return self._provider

    def stream(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Run[Event]:
        """A run, whose events are iterated inside `async with`."""
        driver = self._driver(prompt, settings, streaming=True)
        return Run(driver, driver.events())

    def stream_text(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Run[str]:
        """Like `stream`, but append-only, and yielding the text as strings."""
        driver = self._driver(prompt, {**settings, "append_only": True}, streaming=True)
        return Run(driver, text_of(driver.events()))

    async def run(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        """Stream to the end, and return the result or raise the error."""
        return _unless_failed(await collect(self.stream(prompt, **settings)))

    async def complete(self, prompt: Prompt, **settings: Unpack[RunSettings]) -> Result:
        """Like `run`, over non-streaming requests."""
        driver = self._driver(prompt, settings, streaming=False)
        return _unless_failed(await collect(Run(driver, driver.events())))

    def guard(self, source: AsyncIterable[Output], **settings: Unpack[GuardSettings]) -> Run[Event]:
        """Like `stream`, over text that someone else opened. It never retries, and closes it."""
        _check_keywords(settings, GuardSettings.__annotations__)
        if not isinstance(source, AsyncIterable):
            raise ConfigError(f"guard() takes an async iterable, not {type(source).__name__}")
        shared = SharedSource(source)
        options = self._options(FunctionProvider(lambda _: shared, "source"), settings)
        driver = Driver(Request(), replace(options, max_retries=0, source=shared))
        return Run(driver, driver.events())

    def http_client(self, library: Literal["httpx2", "httpx"] | None = None) -> Any:
        """An async HTTP client for an OpenAI or Anthropic SDK, whose replies pass our plugins.

        It is of the library that the installed SDKs use, unless you name one.
        """
        from streamhooks.relay.transport import async_http_client  # imports httpx

        return async_http_client(self, library)

    def _driver(self, prompt: Prompt, settings: RunSettings, *, streaming: bool) -> Driver:
        _check_keywords(settings, RunSettings.__annotations__)
        options = _with_tool_settings(self._options(self.provider, settings), settings)
        if not streaming:
            options = replace(options, generate=self.provider.complete)
        return Driver(_request(prompt, settings), options)

    def _options(self, provider: Provider, settings: GuardSettings) -> RunOptions:
        if not isinstance(settings.get("metadata") or {}, Mapping):
            raise ConfigError("metadata must be a mapping")
        return RunOptions(
            provider=provider,
            generate=provider.stream,
            registry=self._registry,
            hook_timeout=self._policy["hook_timeout"],
            max_retries=self._policy["max_retries"],
            think_tags=self._policy["think_tags"],
            append_only=settings.get("append_only", False),
            session_id=settings.get("session_id"),
            metadata=MappingProxyType(dict(settings.get("metadata") or {})),
        )

    async def aclose(self) -> None:
        """Close the connections. A client from `with_options` leaves them to its parent."""
        if self._owns_pool:
            await self._pool.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()


def _with_tool_settings(options: RunOptions, settings: RunSettings) -> RunOptions:
    execution = settings.get("tool_execution", "auto")
    if execution not in ("auto", "none"):
        raise ConfigError(f'tool_execution is "auto" or "none", not {execution!r}')
    options = replace(
        options,
        runs_tools=execution == "auto",
        tool_concurrency=settings.get("tool_concurrency", options.tool_concurrency),
        max_steps=settings.get("max_steps", options.max_steps),
        stop_when=settings.get("stop_when"),
    )
    for name in ("tool_concurrency", "max_steps"):
        if type(count := getattr(options, name)) is not int or count < 1:
            raise ConfigError(f"{name} must be a whole number from 1, not {count!r}")
    if options.stop_when is not None and not callable(options.stop_when):
        raise ConfigError("stop_when must be a function of the step, such as step_count_is(3)")
    return options


def _request(prompt: Prompt, settings: Mapping[str, Any]) -> Request:
    messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else as_list(prompt)
    if not prompt or not messages:
        raise ConfigError("the prompt is empty")
    given = {k: v for k, v in settings.items() if k in Request.model_fields and v is not None}
    try:
        return Request.model_validate({**given, "messages": messages})
    except ValidationError as error:
        raise ConfigError(f"the request is not valid: {describe_invalid(error)}") from None


def _check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        require_known("keyword", name, known)


def _unless_failed(result: Result) -> Result:
    if result.error is not None:
        raise result.error
    return result
