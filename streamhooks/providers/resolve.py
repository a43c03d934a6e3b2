"""Turns what a client was given as its model into a provider."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterable, Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from streamhooks.errors import ConfigError, missing_extra, require_known, suggest
from streamhooks.events import Output
from streamhooks.providers.local import LocalProvider
from streamhooks.providers.presets import PRESETS
from streamhooks.providers.protocol import Provider, ProviderFactory, ProviderSettings
from streamhooks.types.request import Request

Generate: TypeAlias = Callable[[Request], AsyncIterable[Output]]
Model: TypeAlias = str | Provider | Generate


class FunctionProvider(Provider):
    """An async generator function as a model."""

    def __init__(self, generate: Generate, name: str = "custom") -> None:
        self._generate = generate
        self.name = name

    def stream(self, request: Request) -> AsyncIterable[Output]:
        return self._generate(request)


def _from_preset(name: str, settings: ProviderSettings) -> Provider:
    from streamhooks.providers.vendors import build_provider  # imports httpx

    return build_provider(name, PRESETS[name], settings)


def _gemini_grpc(settings: ProviderSettings) -> Provider:
    try:
        from streamhooks.providers.gemini_grpc.provider import GeminiGrpcProvider  # imports grpc
    except ModuleNotFoundError as error:
        raise missing_extra("grpc", "gemini-grpc needs") from error
    return GeminiGrpcProvider(settings)


class ProviderRegistry:
    """The providers that a model's name may begin with: ours, and those that plugins add."""

    def __init__(self) -> None:
        self.factories: dict[str, ProviderFactory] = {
            "local": LocalProvider,
            "gemini-grpc": _gemini_grpc,
        }
        self.factories |= {name: partial(_from_preset, name) for name in PRESETS}
        self._added: set[str] = set()

    def register(self, name: str, factory: ProviderFactory) -> None:
        """A plugin may take one of our names, so it keeps its own when we add such a preset."""
        if not name or ":" in name:
            raise ConfigError(f"{name!r} cannot be a provider's name")
        if name in self._added:
            raise ConfigError(f"there already is a provider {name!r}")
        self._added.add(name)
        self.factories[name] = factory


def resolve_provider(
    model: Model, factories: dict[str, ProviderFactory], settings: ProviderSettings
) -> Provider:
    if isinstance(model, Provider):
        return model
    if not isinstance(model, str):
        plain = inspect.iscoroutinefunction(model) or inspect.isgeneratorfunction(model)
        if plain or inspect.isclass(model) or not callable(model):
            raise ConfigError(
                'a model is "PROVIDER:NAME", a Provider object or an async generator function'
            )
        return FunctionProvider(model)
    provider, colon, name = model.partition(":")
    if not colon or not name:
        raise ConfigError(f"model {model!r} is not PROVIDER:NAME; {suggest(provider, factories)}")
    require_known("provider", provider, factories)
    return factories[provider](replace(settings, model=name))
