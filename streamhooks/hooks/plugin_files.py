"""Lets `-p` name a Python file, for a plugin that is not packaged yet."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from streamhooks.errors import ConfigError
from streamhooks.hooks.discovery import build_plugin
from streamhooks.hooks.registry import HOOK_NAMES, marked_hooks


def plugins_for(options: Iterable[str]) -> list[object]:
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
        public = [value for name, value in vars(module).items() if not name.startswith("_")]
        values = [item for v in public for item in (v if isinstance(v, list | tuple) else [v])]
        found = {id(v): v for v in values if not inspect.ismodule(v) and _is_plugin(v)}.values()
        objects = [value for value in found if not inspect.isclass(value)]
        classes = [v for v in found if inspect.isclass(v) and v.__module__ == module.__name__]
        in_use = {base for cls in classes for base in cls.__mro__[1:]}
        in_use |= {base for value in objects for base in type(value).__mro__}
        plugins = [*objects, *(build_plugin(cls, {}) for cls in classes if cls not in in_use)]
    except Exception as error:
        raise ConfigError(f"{option}: {type(error).__name__}: {error}") from error
    return [module, *plugins] if _is_plugin(module) or not plugins else plugins


def _is_plugin(value: object) -> bool:
    """A forgotten `@hookimpl` counts, so that it is reported and not passed over."""
    members = (inspect.getattr_static(value, hook, None) for hook in HOOK_NAMES)
    return bool(marked_hooks(value)) or any(map(inspect.isfunction, members))


def _import(path: Path) -> ModuleType:
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_plugin"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
