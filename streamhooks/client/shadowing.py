"""Works out which plugins and rules the names in `shadow` stand for.

A client's policy is in layers: the base, and one for each call that added to it. A name is looked
up in the newest layer first, so a tenant who reuses a name can put only their own policy in shadow.
Layers that were added after `shadow` was given are not searched, so they are always enforced.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from streamhooks._util.log import logger
from streamhooks.errors import ConfigError, suggest
from streamhooks.hooks.selection import Layer, Selection


@runtime_checkable
class HasRules(Protocol):
    """A plugin whose rules can be put in shadow one by one."""

    @property
    def rule_names(self) -> Collection[str]: ...

    def with_shadow(self, names: frozenset[str]) -> object: ...


class Shadowed(NamedTuple):
    """The plugins to run, by name, and the names of those that are wholly in shadow."""

    plugins: Mapping[str, object]
    in_shadow: Collection[str]


class _Target(NamedTuple):
    layer: int
    plugin: str
    rule: str | None  # `None` is the whole plugin


def apply_shadow(
    selection: Selection, names: Sequence[object], depth: int, *, warn: bool
) -> Shadowed:
    """Put in shadow what `names` stand for in the first `depth` layers of the selection."""
    if not names:
        return Shadowed(selection.plugins, ())
    known: dict[str, list[_Target]] = {}
    for number, layer in enumerate(selection.layers[:depth]):
        known |= _targets_in(number, layer, selection.plugins)
    chosen: set[_Target] = set()
    for name in names:
        if not isinstance(name, str):
            raise ConfigError(f"shadow takes names; these are on: {', '.join(selection.plugins)}")
        chosen.update(_look_up(name, known, warn=warn))

    in_shadow = set()
    rules: defaultdict[str, set[str]] = defaultdict(set)
    for target in chosen:
        if any(other not in chosen for other in _in_every_layer(target, selection.layers)):
            continue  # the plugin is in several layers, and one of them enforces it
        if target.rule is None:
            in_shadow.add(target.plugin)
        else:
            rules[target.plugin].add(target.rule)
    plugins = dict(selection.plugins)
    for name, rule_names in rules.items():
        plugin = plugins[name]
        assert isinstance(plugin, HasRules)
        plugins[name] = plugin.with_shadow(frozenset(rule_names))
    return Shadowed(plugins, in_shadow)


def _targets_in(
    number: int, layer: Layer, plugins: Mapping[str, object]
) -> dict[str, list[_Target]]:
    """All that each name can mean in one layer."""
    targets: defaultdict[str, list[_Target]] = defaultdict(list)
    for name, wanted_name in layer.items():
        for spelling in {name, wanted_name}:
            targets[spelling].append(_Target(number, name, None))
        plugin = plugins[name]
        if isinstance(plugin, HasRules):
            for rule in plugin.rule_names:
                for spelling in {rule, f"{name}:{rule}", f"{wanted_name}:{rule}"}:
                    targets[spelling].append(_Target(number, name, rule))
    return targets


def _look_up(name: str, known: Mapping[str, list[_Target]], *, warn: bool) -> list[_Target]:
    """A plugin of that name if there is one, and otherwise every rule of that name."""
    if name not in known:
        plain_names = [each for each in known if ":" in name or ":" not in each]
        problem = f"no plugin {name!r} is on, and no rule has that name"
        raise ConfigError(f"shadow: {problem}; {suggest(name, plain_names)}")
    plugins = [target for target in known[name] if target.rule is None]
    rules = [target for target in known[name] if target.rule is not None]
    if plugins and rules and warn:
        logger.warning(
            "shadow: %r means the plugin; the rule of that name is %r",
            name,
            f"{rules[0].plugin}:{name}",
        )
    return plugins[:1] or rules


def _in_every_layer(target: _Target, layers: Sequence[Layer]) -> Iterator[_Target]:
    for number, layer in enumerate(layers):
        if target.plugin in layer:
            yield target._replace(layer=number)
