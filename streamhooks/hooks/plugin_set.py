"""The plugins of one client: their hooks in calling order, and their lifetime."""

from __future__ import annotations

import copy
import itertools
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, get_args
from weakref import WeakValueDictionary

import anyio

from streamhooks._util.file_stamps import Stamps, stamps_of
from streamhooks._util.log import logger
from streamhooks._util.pacing import paced_form
from streamhooks._util.text_cache import TextCache
from streamhooks.calls.known_tools import BUILT_IN, Signatures
from streamhooks.calls.shapes import ToolShape
from streamhooks.errors import ConfigError, PluginError
from streamhooks.hooks import screening_cache
from streamhooks.hooks.arguments import Screened
from streamhooks.hooks.history import reads_history
from streamhooks.hooks.lifespan import Lifespan
from streamhooks.hooks.slicing import is_sliceable
from streamhooks.hooks.specs import HOOK_NAMES
from streamhooks.hooks.validation import checked_hooks, checked_screens
from streamhooks.providers import ProviderFactory

_serials = itertools.count()


@dataclass(frozen=True, slots=True)
class Impl:
    """One plugin's implementation of one hook."""

    plugin: str
    hook: str
    function: Callable[..., Any]
    arguments: tuple[str, ...]
    shadow: bool
    is_sliceable: bool = False
    #: Then `function` gives a coroutine that only computes, and has no time limit.
    is_paced: bool = False
    reads_history: bool = True


class _Member:
    """What is known of one plugin object, whichever related sets it is in."""

    def __init__(self, name: str, plugin: object) -> None:
        self.plugin = plugin  # kept alive, since its `id` is the key to this member
        self.hooks = checked_hooks(name, plugin)
        self.screens = checked_screens(name, plugin)
        self.caches_screening = screening_cache.is_allowed_by(plugin)
        self.serial = next(_serials)  # unlike an `id`, it is never used again
        functions = [impl.function for impl in self.hooks["lifespan"]]
        self.lifespan = Lifespan(name, functions) if functions else None
        self.first_stamps: Stamps | None = None


class PluginSet:
    """A fixed set of plugins, by name. Building one checks them.

    A set with a `parent` is of its family. Within a family each plugin object is checked once and
    has one lifespan, which is why `Client.with_options` is cheap.
    """

    def __init__(
        self,
        plugins: Mapping[str, object],
        shadow: Collection[str] = (),
        parent: PluginSet | None = None,
    ) -> None:
        self.names = tuple(plugins)
        self._shadow = shadow
        self._is_root = parent is None
        self._family: WeakValueDictionary[int, _Member] = (
            WeakValueDictionary() if parent is None else parent._family
        )
        # What the family has entered. The members must outlive a set that nobody closes.
        self._entered: dict[Lifespan, _Member] = {} if parent is None else parent._entered
        self._members: dict[str, _Member] = {}
        for name, plugin in plugins.items():
            self._add(name, plugin)
        self.impls = {hook: self._in_calling_order(hook) for hook in HOOK_NAMES}
        self.signatures = self._read_tool_shapes()
        self._lifespans = {n: m.lifespan for n, m in self._members.items() if m.lifespan}
        self.returns_pending = any(
            getattr(member.plugin, "returns_pending", False) is True and name not in shadow
            for name, member in self._members.items()
        )
        #: For "input" and "tool_result", the plugins that are to be shown it, if there are any.
        self.screeners = {
            place: names
            for place in get_args(Screened)
            if (names := {name for name, each in self._members.items() if place in each.screens})
        }
        self.screened: TextCache[screening_cache.Outcome] = (
            screening_cache.new_cache() if parent is None else parent.screened
        )
        #: Whether some plugin is handed the messages of every request, without asking for them.
        self.reads_history = bool(self.screeners) or any(
            impl.reads_history for impls in self.impls.values() for impl in impls
        )
        self._passage_judges = {impl.plugin for impl in self.impls["stream_passage_end"]}
        for name, member in self._members.items():
            if member.first_stamps is None:
                member.first_stamps = self.stamps(name)
        self._hold(self)

    def _add(self, name: str, plugin: object) -> None:
        member = self._family.get(id(plugin)) or _Member(name, plugin)
        if member in self._members.values():
            raise ConfigError(f"plugin {name!r} is listed twice")
        self._members[name] = self._family[id(plugin)] = member

    def _in_calling_order(self, hook: str) -> tuple[Impl, ...]:
        """As listed, where pluggy would call the last first. `tryfirst` and `trylast` move one."""
        found = [(n, impl) for n, member in self._members.items() for impl in member.hooks[hook]]
        found.sort(key=lambda pair: pair[1].trylast - pair[1].tryfirst)
        return tuple(self._impl(name, hook, each.function, each.argnames) for name, each in found)

    def _impl(
        self, plugin: str, hook: str, function: Callable[..., Any], arguments: tuple[str, ...]
    ) -> Impl:
        impl = Impl(
            plugin,
            hook,
            function,
            arguments,
            plugin in self._shadow,
            is_sliceable(function),
            reads_history=reads_history(hook, function),
        )
        if hook == "stream_request" and (paced := paced_form(function)):
            return replace(impl, function=paced, is_paced=True)
        return impl

    def screeners_key(self, place: str) -> str | None:
        """Stands for a place's screeners in `screened`. `None` unless all of them allow that."""
        names = [name for name in self.names if name in self.screeners[place]]
        if not all(self._members[name].caches_screening for name in names):
            return None
        return repr([(name, self._members[name].serial, name in self._shadow) for name in names])

    # For the gate.

    def may_hold(self, plugin: str) -> bool:
        """Only a plugin that judges the end of a passage may hold, or its last words slip by."""
        return plugin in self._passage_judges

    def rank(self, plugin: str) -> int:
        """A plugin's place in the order in which passages are judged."""
        impls = (*self.impls["stream_delta"], *self.impls["stream_passage_end"])
        return [impl.plugin for impl in impls].index(plugin)

    def wrapped(self, wrap: Callable[[Impl], Callable[..., Any]]) -> PluginSet:
        """The same set for runs to use, with each hook called through `wrap(impl)`."""
        other = copy.copy(self)
        other.impls = {
            hook: tuple(replace(impl, function=wrap(impl)) for impl in impls)
            for hook, impls in self.impls.items()
        }
        return other

    def only(self, plugin: str) -> PluginSet:
        """The same set for runs to use, in which only this plugin's hooks are called."""
        other = copy.copy(self)
        other.impls = {
            hook: tuple(impl for impl in impls if impl.plugin == plugin)
            for hook, impls in self.impls.items()
        }
        other.screeners = {
            place: {plugin} for place, names in self.screeners.items() if plugin in names
        }
        return other

    # The hooks that are called outside any run.

    def register_providers(self, register: Callable[[str, ProviderFactory], None]) -> None:
        for impl in self.impls["register_providers"]:
            with _as_config_error(impl):
                impl.function(*(register for _ in impl.arguments))

    def _read_tool_shapes(self) -> Signatures:
        """A plugin in shadow adds none, since they would change what the others block."""
        shapes: list[ToolShape] = []

        def register(shape: ToolShape) -> None:
            if not isinstance(shape, ToolShape):
                raise TypeError(f"register takes a ToolShape, not {type(shape).__name__}")
            shapes.append(shape)

        for impl in self.impls["register_tool_shapes"]:
            if not impl.shadow:
                with _as_config_error(impl):
                    impl.function(*(register for _ in impl.arguments))
        return Signatures(shapes) if shapes else BUILT_IN

    def stamps(self, plugin: str) -> Stamps:
        """The present state of the files that a plugin watches."""
        stamps: Stamps = {}
        for impl in self.impls["watched_files"]:
            if impl.plugin == plugin:
                with _as_config_error(impl):
                    stamps |= stamps_of(_as_paths(impl.function()))
        return stamps

    def outdated(self) -> set[str]:
        """The plugins for which a file or folder that they named when they were built has changed.

        The hooks are not asked again, since listing a folder costs more than this whole check.
        """
        return {
            name
            for name, member in self._members.items()
            if member.first_stamps and stamps_of(member.first_stamps) != member.first_stamps
        }

    # Lifetime.

    async def acquire(self, holder: object, shadow_timeout: float | None) -> None:
        """Enter each lifespan that is not open, and keep all open until `release(holder)`.

        A plugin in shadow changes nothing by failing, and is waited for only as long as a hook.
        """
        self._hold(holder)
        for name, lifespan in self._lifespans.items():
            self._entered[lifespan] = self._members[name]
            if name not in self._shadow:
                await lifespan.ensure_entered()
                continue
            with anyio.move_on_after(shadow_timeout):
                try:
                    await lifespan.ensure_entered()
                except PluginError as error:
                    logger.warning("shadow %s", error)

    async def release(self, holder: object) -> None:
        """Leave the lifespans that nobody else holds."""
        for lifespan in self._lifespans.values():
            lifespan.holders.discard(holder)
        await self._leave_unheld(list(self._lifespans.values()))

    async def aclose(self) -> None:
        """Let go of the plugins. The first set of a family does so for the whole family.

        A run that is still going keeps its own plugins open until it ends.
        """
        if self._is_root:
            for lifespan in self._entered:
                lifespan.holders -= {h for h in lifespan.holders if isinstance(h, PluginSet)}
            await self._leave_unheld(list(self._entered))
        await self.release(self)

    def _hold(self, holder: object) -> None:
        for lifespan in self._lifespans.values():
            lifespan.holders.add(holder)

    async def _leave_unheld(self, lifespans: list[Lifespan]) -> None:
        """Leave them all, the last first, and only then raise the first failure."""
        failures = []
        for lifespan in reversed(lifespans):
            if lifespan.holders:
                continue
            self._entered.pop(lifespan, None)
            try:
                await lifespan.leave()
            except PluginError as error:
                if error.plugin in self._shadow:
                    logger.warning("shadow %s", error)
                else:
                    failures.append(error)
        if failures:
            raise failures[0]


def _as_paths(answer: Any) -> Iterable[str | os.PathLike[str]]:
    return [answer] if isinstance(answer, str | os.PathLike) else answer or ()


@contextmanager
def _as_config_error(impl: Impl) -> Iterator[None]:
    """No model has written anything yet, so the exception's own message is safe to show."""
    try:
        yield
    except Exception as error:
        message = f"plugin {impl.plugin!r}: {impl.hook} raised {type(error).__name__}: {error}"
        if not impl.shadow:
            raise ConfigError(message) from error
        logger.warning("shadow %s", message)
