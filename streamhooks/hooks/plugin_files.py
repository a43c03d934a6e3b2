"""Lets `-p` name a Python file, for a plugin that is not packaged yet."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from pydantic import ValidationError

from streamhooks.errors import ConfigError, describe_invalid
from streamhooks.hooks.discovery import build_plugin
from streamhooks.hooks.specs import RESERVED_NAMES
from streamhooks.hooks.validation import marked_hooks


def plugins_for(options: Iterable[str]) -> list[object]:
    """What the `-p` options of a command stand for, as a client's `plugins`."""
    return [plugin for option in options for plugin in _named_by(option)]


def _named_by(option: str) -> list[object]:
    """An installed name as it is, or the plugins in a file.

    Those are its module-level hooks, its plugin objects, and the classes that have no object.
    """
    if not option.endswith(".py"):
        return [option]
    if not Path(option).is_file():
        raise ConfigError(f"{option}: no such file")
    try:
        module = _import(Path(option))
        plugins = _plugins_in(module)
    except Exception as error:
        raise ConfigError(f"{option}: {type(error).__name__}: {error}") from error
    if _is_plugin(module) or not plugins:  # a file with none is refused when the client checks it
        return [module, *plugins]
    return plugins


def _plugins_in(module: ModuleType) -> list[object]:
    found: dict[int, object] = {}  # by identity, since one may have several names
    for name, value in vars(module).items():
        if name.startswith("_"):
            continue
        for item in value if isinstance(value, list | tuple) else [value]:
            if not inspect.ismodule(item) and _is_plugin(item):
                found[id(item)] = item
    objects = [item for item in found.values() if not inspect.isclass(item)]
    classes = [item for item in found.values() if inspect.isclass(item)]
    classes = [cls for cls in classes if cls.__module__ == module.__name__]
    # A class that has an instance or a subclass here is on already, through that.
    in_use = {base for cls in classes for base in cls.__mro__[1:]}
    in_use |= {base for item in objects for base in type(item).__mro__}
    return [*objects, *(_instance_of(cls) for cls in classes if cls not in in_use)]


def _instance_of(cls: type) -> object:
    try:
        return build_plugin(cls, {})
    except ValidationError as error:
        advice = f"a file's classes get no settings, so make an instance of {cls.__name__} in it"
        raise ConfigError(f"{describe_invalid(error)}; {advice}") from None


def _is_plugin(value: object) -> bool:
    """A forgotten `@hookimpl` counts, so that it is reported and not passed over."""
    members = (inspect.getattr_static(value, hook, None) for hook in RESERVED_NAMES)
    return bool(marked_hooks(value)) or any(map(inspect.isfunction, members))


def _import(path: Path) -> ModuleType:
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_plugin"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
