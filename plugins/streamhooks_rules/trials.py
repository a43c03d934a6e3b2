"""Tries rules outside a real run, for `streamhooks check`."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import anyio

from streamhooks import Client, Finding, Message, Provider, StreamhooksError, TextPart, ToolCall
from streamhooks.matching import can_hold_without_bound
from streamhooks.policy import Place
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_rules.front_matter import Line
from streamhooks_rules.reading import extensions_of
from streamhooks_rules.rule import Rule
from streamhooks_rules.scope import KINDS, SCREENED, Scope

# Builds the rules plugin for some rules, with the user's settings.
BuildPlugin = Callable[[list[Rule]], object]

_PROSE: tuple[Place, ...] = ("text", "reasoning", "tool_result", "input")
# The prompt of a trial, on which no rule for input can fire.
_NO_WORDS = Message(role="user", content=(TextPart(text=""),))


class _Target(NamedTuple):
    """Where text is played to a rule: a channel, and for tool input the name of the tool."""

    channel: Place
    tool: str = "write"

    def model(self, content: str | dict[str, Any]) -> ScriptedModel:
        """Return a model that sends `content` here. A dict is the arguments of a tool call."""
        if isinstance(content, dict):
            return ScriptedModel(tool_input(self.tool, content))
        return ScriptedModel(content if self.channel == "text" else reasoning(content))


def _targets_for(rule: Rule) -> list[_Target]:
    """Return one channel of prose if the rule applies there, and otherwise each of its tools."""
    needs_tool_call = rule.ast_patterns or rule.needs_no_match
    if not needs_tool_call:
        for channel in _PROSE:
            if rule.covers(channel, None):
                return [_Target(channel)]
    return _tool_targets(rule, rule.scope.tool_names or {None})


def _tool_targets(rule: Rule, tools: set[str | None]) -> list[_Target]:
    usual = ["write"]
    if rule.commands:
        usual = ["bash", "write"] if rule.patterns or rule.ast_patterns or rule.files else ["bash"]
    names = sorted({name for tool in tools for name in ([tool] if tool else usual)})
    return [_Target("tool_input", name) for name in names]


def unbounded_holds(rule: Rule) -> Iterator[Line]:
    """Yield a warning for each condition that can hold back any amount of text."""
    if not any(rule.holds(channel) for channel in (*rule.scope.channels, "tool_input")):
        return
    for line, pattern in rule.conditions:
        if can_hold_without_bound(pattern):
            advice = "give its repeats a limit, such as {0,200}"
            yield Line(line, f"this pattern can hold text back without bound; {advice}")


def failed_examples(rule: Rule, build: BuildPlugin) -> Iterator[Line]:
    """Run the examples of a rule, and yield a message for each that does not do as it says."""
    with_globs = build([rule])
    without_globs = build([_without_globs(rule)])

    def fires_on(example: str) -> bool:
        # Each cut would be another question to a judge, so a rule with a question gets one try.
        every_cut = rule.question is None
        targets = _targets_for(rule)
        if targets[0].channel in SCREENED:  # an example may also be a call of one of its tools
            targets += _tool_targets(rule, rule.scope.tool_names - SCREENED)
        if rule.scope.tool_names & KINDS and "command" in (_json_object(example) or ()):
            targets.append(_Target("tool_input", "bash"))  # which can write files too
        for target in targets:
            for globs_apply, content in _interpretations(rule, target, example):
                plugin = with_globs if globs_apply else without_globs
                if _fires(plugin, target, content, every_cut=every_cut):
                    return True
        return False

    for examples, should_fire in ((rule.must_match, True), (rule.must_pass, False)):
        for line, text in examples:
            try:
                fired = fires_on(text)
            except (AssertionError, StreamhooksError) as failure:
                yield Line(line, f"the example {text!r}: {failure}")
                continue
            if fired != should_fire:
                how = "does not match" if should_fire else "matches, but is listed as clean"
                yield Line(line, f"the example {text!r} {how}")


def _without_globs(rule: Rule) -> Rule:
    """Return the rule as it would be if it applied to every path."""
    scope = Scope(rule.scope.channels, frozenset(rule.scope.tool_names))
    return replace(rule, scope=scope, globs=None)


def _interpretations(rule: Rule, target: _Target, text: str) -> Iterator[tuple[bool, Any]]:
    """Yield each thing that an example may stand for, after whether the rule's globs apply to it.

    The globs apply only to a JSON object or a patch that names a path. Any other example has no
    path for them to test.
    """
    if target.channel in SCREENED:
        yield False, text
        return
    arguments = _json_object(text) if rule.scope.tool_names else None
    if arguments and _names_a_file(arguments):
        yield True, arguments
        return
    if rule.scope.tool_names and _names_a_file({"input": text}):
        yield True, {"input": text}
        return
    if rule.forbids_files:
        yield rule.matches_anything, {"path": text}
        if rule.matches_anything:
            return
    if target.tool == "bash" or (rule.commands and target.tool != "write"):
        yield False, {"command": text}
    if target.channel != "tool_input":
        yield False, text
    elif rule.ast_patterns:
        for extension in extensions_of(rule):
            yield False, {"path": f"example.{extension}", "content": text}
    elif target.tool != "bash":
        yield False, {"content": text}
    if arguments:
        yield False, arguments


def _names_a_file(arguments: dict[str, Any]) -> bool:
    if any(key.lower().endswith(("path", "paths")) for key in arguments):
        return True
    return bool(ToolCall(id="", name="", arguments=arguments).edits)


def _json_object(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _fires(plugin: object, target: _Target, content: Any, *, every_cut: bool) -> bool:
    """Return whether the plugin finds anything in `content`."""
    if every_cut or target.channel in SCREENED:  # what goes in is never cut
        result = check(
            plugin, content, on=target.channel, tool=target.tool, blocked="", resume=False
        )
        return bool(result.findings)
    client = Client(target.model(content), plugins=[plugin], autoload=False, max_retries=0)
    return bool(anyio.run(_findings, client))


async def _findings(client: Client) -> Sequence[Any]:
    """Run the client once, and return its findings. An abort is a finding, not a failure."""
    try:
        result = await client.run([_NO_WORDS])
    except StreamhooksError as error:
        if error.result is None:
            raise
        result = error.result
        if not any(finding.action == "abort" for finding in result.findings):
            raise
    return result.findings


def _screened_findings(plugin: object, place: Place, text: str) -> Sequence[Finding]:
    try:
        return check(plugin, text, on=place).findings
    except AssertionError as failure:  # the error of a judge that is down, for example
        raise failure.__cause__ or failure from None


class MatchFinder:
    """Finds every match of every rule, as if all of them only warned."""

    def __init__(self, rules: list[Rule], build: BuildPlugin) -> None:
        self.rules = rules
        # Named by number, since rules in different folders may share a name.
        warning_rules = [
            replace(rule, name=str(number), action="warn", shadow=False)
            for number, rule in enumerate(rules)
        ]
        self._plugin_with_all_rules = build(warning_rules)
        rules_by_target: defaultdict[_Target, list[Rule]] = defaultdict(list)
        for rule in warning_rules:
            for target in _targets_for(rule):
                rules_by_target[target].append(rule)
        self._plugin_by_target = {target: build(group) for target, group in rules_by_target.items()}

    async def in_response(
        self, response: Provider, plugin: object = None
    ) -> list[tuple[Rule, str]]:
        """Return the rule and the channel of each match in a response."""
        client = Client(response, plugins=[plugin or self._plugin_with_all_rules], autoload=False)
        return self._matches(await _findings(client))

    def _matches(self, findings: Sequence[Finding]) -> list[tuple[Rule, str]]:
        return [(self.rules[int(finding.data["rule"])], finding.type) for finding in findings]

    async def in_text(self, text: str, path: str) -> list[tuple[Rule, str]]:
        """Return the rule and the channel of each match in plain text.

        A rule for tool calls sees the text as what a call writes to `path`.
        """
        matches: Counter[tuple[Rule, str]] = Counter()
        for target, plugin in self._plugin_by_target.items():
            if target.channel in SCREENED:
                found = self._matches(_screened_findings(plugin, target.channel, text))
            elif target.channel == "tool_input":
                call = target.model({"path": path, "content": text})
                found = await self.in_response(call, plugin)
            else:
                found = await self.in_response(target.model(text), plugin)
            # A union and not a sum, so that a match counts once however many tools find it.
            matches |= Counter(found)
        return list(matches.elements())
