"""Finds the plugins that are installed, and builds them from their settings."""

from __future__ import annotations

import inspect
import os
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import BaseModel, ValidationError

from streamhooks._util.signatures import Signature
from streamhooks.errors import ConfigError, describe_invalid, require_known

AUTOLOAD_GROUP = "streamhooks"
OPTIONAL_GROUP = "streamhooks.optional"


@dataclass(frozen=True, slots=True)
class Installed:
    """A plugin that a distribution offers through an entry point. It is imported on demand."""

    entry_point: EntryPoint

    @property
    def name(self) -> str:
        return self.entry_point.name

    @property
    def autoloads(self) -> bool:
        return self.entry_point.group == AUTOLOAD_GROUP

    @property
    def distribution(self) -> str:
        dist = self.entry_point.dist
        return f"{dist.name} {dist.version}" if dist else "an unknown distribution"

    def load(self) -> object:
        try:
            return self.entry_point.load()
        except Exception as error:
            raise self._failure(f"{type(error).__name__}: {error}") from error

    def build(self, settings: Mapping[str, Any]) -> object:
        target = self.load()
        try:
            return build_plugin(target, settings)
        except ValidationError as error:
            raise self._failure(f"[plugins.{self.name}]: {describe_invalid(error)}") from None
        except ConfigError as error:
            raise self._failure(str(error)) from None
        except Exception as error:
            raise self._failure(f"{type(error).__name__}: {error}") from error

    def _failure(self, cause: str) -> ConfigError:
        return ConfigError(f"plugin {self.name!r} ({self.distribution}): {cause}")


def installed_plugins() -> list[Installed]:
    points = entry_points()
    found = [*points.select(group=AUTOLOAD_GROUP), *points.select(group=OPTIONAL_GROUP)]
    return sorted(map(Installed, found), key=lambda plugin: plugin.name)


def autoload_allowed() -> bool:
    return os.environ.get("STREAMHOOKS_AUTOLOAD", "").lower() not in ("0", "false", "no", "off")


def build_plugin(target: object, settings: Mapping[str, Any]) -> object:
    """An instance of a class, with `settings` checked against its signature; else `target`."""
    if not inspect.isclass(target):
        if settings:
            raise ConfigError("it takes no settings, but has some")
        return target
    if issubclass(target, BaseModel):
        if target.model_config.get("extra") != "allow":
            _refuse_unknown(settings, list(inspect.signature(target).parameters))
        return target.model_validate(settings)
    signature = Signature(target, arbitrary_types=True)
    if not signature.open_ended:
        _refuse_unknown(settings, signature.names)
    positional, keywords = signature.bind(signature.model.model_validate(settings))
    return target(*positional, **keywords)


def _refuse_unknown(settings: Mapping[str, Any], names: list[str]) -> None:
    for key in settings:
        require_known("setting", key, names)
