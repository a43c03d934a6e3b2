"""Checks a plugin against the hook specifications, and lists the hooks that it implements."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, get_args

import pluggy

from streamhooks._util.lists import as_list
from streamhooks._util.log import logger
from streamhooks.errors import ConfigError, suggest
from streamhooks.hooks import specs
from streamhooks.hooks.arguments import Screened
from streamhooks.hooks.specs import HOOK_NAMES, RESERVED_NAMES

_CALLED_WITHOUT_A_LOOP = ("register_providers", "register_tool_shapes", "watched_files")
_MAY_BE_GENERATORS = ("lifespan", "watched_files")


def checked_hooks(name: str, plugin: object) -> dict[str, list[pluggy.HookImpl]]:
    """The plugin's implementations, by hook.

    Raises `ConfigError` for whatever would be accepted and then not run as its author meant.
    """
    if inspect.isclass(plugin):
        raise ConfigError(f"plugin {name!r} is a class; pass an instance of it")
    manager = pluggy.PluginManager(specs.PROJECT)
    manager.add_hookspecs(specs)
    _check_functions(manager, name, plugin)
    try:
        manager.register(plugin, name)
    except pluggy.PluginValidationError as error:
        raise ConfigError(" ".join(str(error).split())) from None
    return {hook: getattr(manager.hook, hook).get_hookimpls() for hook in HOOK_NAMES}


def checked_screens(name: str, plugin: object) -> set[str]:
    """What the plugin asks to be shown, of what goes in to the model."""
    screens = getattr(plugin, "screens", ())
    if not isinstance(screens, str | list | tuple | set | frozenset):
        return set()  # the name is used for something else
    for place in as_list(screens):
        if place not in get_args(Screened):
            logger.warning(
                'plugin %r: screens takes "input" and "tool_result", not %r', name, place
            )
    return {place for place in get_args(Screened) if place in as_list(screens)}


def marked_hooks(target: object) -> list[str]:
    """The hooks that a module, object or class marks with `@hookimpl`. Nothing is called."""
    hooks = []
    for name, member in inspect.getmembers_static(target):
        if inspect.isroutine(member):
            function = getattr(member, "__func__", member)
            if options := getattr(function, f"{specs.PROJECT}_impl", None):
                hooks.append(options.get("specname") or name)
    return list(dict.fromkeys(hooks))


def _check_functions(manager: pluggy.PluginManager, name: str, plugin: object) -> None:
    has_hook = False
    for attribute in dir(plugin):
        options = manager.parse_hookimpl_opts(plugin, attribute)
        if options is not None:
            has_hook = True
            hook = options.get("specname") or attribute
            if problem := _problem(hook, getattr(plugin, attribute), options):
                raise ConfigError(f"plugin {name!r}: {hook} {problem}")
        elif attribute in HOOK_NAMES and callable(getattr(plugin, attribute)):
            message = f"plugin {name!r}: {attribute} lacks @hookimpl, so it would not run"
            if attribute in RESERVED_NAMES:
                raise ConfigError(message)
            logger.warning("%s", message)
    if not has_hook:
        hint = "; to enforce a scanner, pass Policy(scanner)" if hasattr(plugin, "scan") else ""
        raise ConfigError(f"plugin {name!r} has no function marked with @hookimpl{hint}")


def _problem(hook: str, function: Callable[..., Any], options: Mapping[str, Any]) -> str | None:
    """What is wrong with one implementation, as the rest of a sentence that names it."""
    if hook not in HOOK_NAMES:
        return None if options.get("optionalhook") else f"is no hook; {suggest(hook, HOOK_NAMES)}"
    if options.get("wrapper") or options.get("hookwrapper"):
        return "is a wrapper, and wrappers are not supported"
    return _problem_with_kind(hook, function) or _problem_with_parameters(hook, function)


def _problem_with_kind(hook: str, function: Callable[..., Any]) -> str | None:
    is_coroutine = inspect.iscoroutinefunction(function)
    is_generator = inspect.isgeneratorfunction(function)
    is_async_generator = inspect.isasyncgenfunction(function)
    if (is_generator or is_async_generator) and hook not in _MAY_BE_GENERATORS:
        return "is a generator; return a list of verdicts instead"
    if (is_coroutine or is_async_generator) and hook in _CALLED_WITHOUT_A_LOOP:
        return "cannot be async, since clients are built synchronously"
    if (is_coroutine or is_generator) and hook == "lifespan":
        return "must be an `async def` with one `yield`, or return an async context manager"
    return None


def _problem_with_parameters(hook: str, function: Callable[..., Any]) -> str | None:
    known = inspect.signature(getattr(specs, hook)).parameters
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            return f"takes {parameter.name!r} as keyword-only or variadic; it would not be passed"
        # pluggy 1.7 passes such a parameter and earlier versions do not. A hook must not mean
        # one thing or another by what is installed, and we always have a value to give.
        if parameter.default is not parameter.empty:
            return f"has a default for {parameter.name!r}; remove it, as a value is always given"
        if parameter.name not in known:
            return f"has no argument {parameter.name!r}; {suggest(parameter.name, known)}"
    return None
