"""Checks a client's plugins against the hook specifications, and puts them in calling order."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

import pluggy

from streamhooks.errors import ConfigError, suggest
from streamhooks.hooks import specs

HOOK_NAMES = tuple(
    name for name, spec in vars(specs).items() if hasattr(spec, f"{specs.PROJECT}_spec")
)


@dataclass(frozen=True, slots=True)
class Impl:
    """One plugin's implementation of one hook."""

    plugin: str
    hook: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    shadow: bool


class Registry:
    def __init__(self, plugins: Mapping[str, object], shadow: Collection[str] = ()) -> None:
        self.plugins = plugins
        self.names = tuple(plugins)
        for name in shadow:
            if not isinstance(name, str):
                raise ConfigError(f"shadow takes names; these are on: {', '.join(plugins)}")
            if name not in plugins:
                raise ConfigError(f"shadow: no plugin {name!r} is on; {suggest(name, plugins)}")
        manager = pluggy.PluginManager(specs.PROJECT)
        manager.add_hookspecs(specs)
        for name, plugin in plugins.items():
            _register(manager, name, plugin)
        self.impls: dict[str, tuple[Impl, ...]] = {}
        for hook in HOOK_NAMES:
            # pluggy calls the last registered first; we promise the order listed.
            found = sorted(
                getattr(manager.hook, hook).get_hookimpls(),
                key=lambda impl: (impl.trylast - impl.tryfirst, self.names.index(impl.plugin_name)),
            )
            self.impls[hook] = tuple(
                Impl(i.plugin_name, hook, i.function, i.argnames, i.plugin_name in shadow)
                for i in found
            )
        self._judges = {impl.plugin for impl in self.impls["stream_passage_end"]}

    def may_hold(self, plugin: str) -> bool:
        return plugin in self._judges

    def rank(self, plugin: str) -> int:
        """A plugin's place in the order in which passages are judged."""
        impls = (*self.impls["stream_delta"], *self.impls["stream_passage_end"])
        return [impl.plugin for impl in impls].index(plugin)


def marked_hooks(target: object) -> list[str]:
    """The names that a module, object or class marks with `@hookimpl`."""
    marker = f"{specs.PROJECT}_impl"
    return [
        options.get("specname") or name
        for name, member in inspect.getmembers_static(target)
        if inspect.isroutine(member)
        and (options := getattr(getattr(member, "__func__", member), marker, None))
    ]


def _register(manager: pluggy.PluginManager, name: str, plugin: object) -> None:
    """Refuses whatever pluggy would accept and then never call as the author meant."""
    if inspect.isclass(plugin):
        raise ConfigError(f"plugin {name!r} is a class; pass an instance of it")
    count = 0
    for attribute in dir(plugin):
        options = manager.parse_hookimpl_opts(plugin, attribute)
        if options is not None:
            hook = options.get("specname") or attribute
            if problem := _problem(hook, getattr(plugin, attribute), options):
                raise ConfigError(f"plugin {name!r}: {hook} {problem}")
            count += 1
        elif attribute in HOOK_NAMES and callable(getattr(plugin, attribute)):
            raise ConfigError(f"plugin {name!r}: {attribute} lacks @hookimpl, so it would not run")
    if not count:
        raise ConfigError(f"plugin {name!r} has no function marked with @hookimpl")
    try:
        manager.register(plugin, name)
    except ValueError:
        raise ConfigError(f"plugin {name!r} is listed twice") from None
    except pluggy.PluginValidationError as error:
        raise ConfigError(" ".join(str(error).split())) from None


def _problem(hook: str, function: Callable[..., Any], options: Mapping[str, Any]) -> str | None:
    if hook not in HOOK_NAMES:
        return None if options.get("optionalhook") else f"is no hook; {suggest(hook, HOOK_NAMES)}"
    if options.get("wrapper") or options.get("hookwrapper"):
        return "is a wrapper, and wrappers are not supported"
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "is a generator; return a list of verdicts instead"
    if hook == "register_providers" and inspect.iscoroutinefunction(function):
        return "cannot be async, since clients are built synchronously"
    known = inspect.signature(getattr(specs, hook)).parameters
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD):
            return f"takes {parameter.name!r} as keyword-only or variadic; it would not be passed"
        if parameter.default is not parameter.empty:
            return f"has a default for {parameter.name!r}, which would then not be passed"
        if parameter.name not in known:
            return f"has no argument {parameter.name!r}; {suggest(parameter.name, known)}"
    return None
