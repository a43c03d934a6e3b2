"""Tries rules outside a real run, for `streamhooks check`."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import anyio

from streamhooks import Channel, Client, Provider, StreamhooksError
from streamhooks.matching import can_hold_without_bound
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_rules.front_matter import Line
from streamhooks_rules.paths import names_a_path
from streamhooks_rules.reading import extensions_of
from streamhooks_rules.rule import Rule
from streamhooks_rules.scope import Scope

Build = Callable[[list[Rule]], object]  # the rules plugin, with the user's settings


class _Place(NamedTuple):
    channel: Channel
    tool: str = "write"

    def model(self, content: str | dict[str, Any]) -> ScriptedModel:
        if isinstance(content, dict):
            return ScriptedModel(tool_input(self.tool, content))
        return ScriptedModel(content if self.channel == "text" else reasoning(content))


def _places_for(rule: Rule) -> list[_Place]:
    """Prose if the rule applies there, and otherwise each of its tools."""
    channels: tuple[Channel, ...] = "text", "reasoning"
    for channel in () if rule.ast_patterns or rule.files else channels:
        if rule.covers(channel, None):
            return [_Place(channel)]
    names = sorted({name or "write" for name in rule.scope.tool_names}) or ["write"]
    return [_Place("tool_input", name) for name in names]


def unbounded_holds(rule: Rule) -> Iterator[Line]:
    if any(rule.holds(channel) for channel in (*rule.scope.channels, "tool_input")):
        for line, pattern in rule.conditions:
            if can_hold_without_bound(pattern):
                advice = "give its repeats a limit, such as {0,200}"
                yield Line(line, f"this pattern can hold text back without bound; {advice}")


def failed_examples(rule: Rule, build: Build) -> Iterator[Line]:
    plugins = {gated: build([rule if gated else _ungated(rule)]) for gated in (True, False)}
    for examples, expected in ((rule.must_match, True), (rule.must_pass, False)):
        for line, text in examples:
            try:
                fired = any(
                    _fires(plugins[gated], place, content, every_cut=rule.question is None)
                    for place in _places_for(rule)
                    for gated, content in _readings(rule, place, text)
                )
            except (AssertionError, StreamhooksError) as failure:
                yield Line(line, f"the example {text!r}: {failure}")
                continue
            if fired != expected:
                how = "does not match" if expected else "matches, but is listed as clean"
                yield Line(line, f"the example {text!r} {how}")


def _ungated(rule: Rule) -> Rule:
    scope = Scope(rule.scope.channels, frozenset(rule.scope.tool_names))
    return replace(rule, scope=scope, globs=None)


def _readings(rule: Rule, place: _Place, text: str) -> Iterator[tuple[bool, Any]]:
    """What an example stands for, each with whether the rule's globs apply to it."""
    arguments = _json_object(text) if rule.scope.tool_names else None
    if arguments and any(names_a_path((key,)) or names_a_path((key, 0)) for key in arguments):
        yield True, arguments
        return
    if rule.files:
        yield False, {"path": text}
    if place.channel != "tool_input":
        yield False, text
    elif rule.ast_patterns:
        for extension in extensions_of(rule):
            yield False, {"path": f"example.{extension}", "content": text}
    else:
        yield False, {"content": text}
    if arguments:
        yield False, arguments


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _fires(plugin: object, place: _Place, content: Any, *, every_cut: bool) -> bool:
    """Each cut would be another question to a judge, so such a rule gets one try."""
    if every_cut:
        on = place.channel
        return bool(
            check(plugin, content, on=on, tool=place.tool, blocked="", resume=False).findings
        )
    client = Client(place.model(content), plugins=[plugin], autoload=False, max_retries=0)
    return bool(anyio.run(_findings, client))


async def _findings(client: Client) -> Sequence[Any]:
    try:
        return (await client.run("(a check)")).findings
    except StreamhooksError as error:
        if error.result is None or not any(f.action == "abort" for f in error.result.findings):
            raise
        return tuple(error.result.findings)


class Census:
    """Finds every match of every rule, as if all of them only warned."""

    def __init__(self, rules: list[Rule], build: Build) -> None:
        self.rules = rules
        # Named by number, since rules in different folders may share a name.
        counting = [
            replace(rule, name=str(number), action="warn", shadow=False)
            for number, rule in enumerate(rules)
        ]
        self._all = build(counting)
        by_place: defaultdict[_Place, list[Rule]] = defaultdict(list)
        for rule in counting:
            for place in _places_for(rule):
                by_place[place].append(rule)
        self._by_place = {place: build(group) for place, group in by_place.items()}

    async def of(self, response: Provider, plugin: object = None) -> list[tuple[Rule, str]]:
        """A rule and a channel for each match."""
        client = Client(response, plugins=[plugin or self._all], autoload=False)
        return [(self.rules[int(f.data["rule"])], f.type) for f in await _findings(client)]

    async def of_text(self, text: str, path: str) -> list[tuple[Rule, str]]:
        """A rule for tool calls takes the text as what a call writes to `path`."""
        matches: Counter[tuple[Rule, str]] = Counter()
        for place, plugin in self._by_place.items():
            in_call = place.channel == "tool_input"
            model = place.model({"path": path, "content": text} if in_call else text)
            matches |= Counter(await self.of(model, plugin))  # once, whichever tool finds it
        return list(matches.elements())
