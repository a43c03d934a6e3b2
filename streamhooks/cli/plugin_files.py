"""Lets `-p` name a Python file, for a plugin that is not packaged yet."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from pathlib import Path
from types import ModuleType

from streamhooks.errors import ConfigError
from streamhooks.hooks.discovery import build_plugin
from streamhooks.hooks.registry import marked_hooks


def plugins_for(option: str) -> list[object]:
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
        found = [value for value in public if not inspect.ismodule(value) and marked_hooks(value)]
        objects = [value for value in found if not inspect.isclass(value)]
        classes = [
            cls
            for cls in found
            if inspect.isclass(cls)
            and cls.__module__ == module.__name__
            and not any(isinstance(value, cls) for value in objects)
        ]
        plugins = [*objects, *(build_plugin(cls, {}) for cls in classes)]
    except Exception as error:
        raise ConfigError(f"{option}: {type(error).__name__}: {error}") from error
    return [module, *plugins] if marked_hooks(module) or not plugins else plugins


def _import(path: Path) -> ModuleType:
    name = path.stem if path.stem not in sys.modules else f"{path.stem}_plugin"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
