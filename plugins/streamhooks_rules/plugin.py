"""The rules plugin."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cache
from typing import Any

from streamhooks import (
    Abort,
    ConfigError,
    Delta,
    Flag,
    Hold,
    Passage,
    Replace,
    Retry,
    ToolResult,
    Verdict,
    hookimpl,
)
from streamhooks_rules.loading import load_rules
from streamhooks_rules.rule import CONTEXTS, Rule
from streamhooks_rules.watch import Hit, RuleSet, Watch


class Rules:
    """Enforces rules, given as paths or `Rule` objects. `Client(rules=...)` builds one."""

    def __init__(self, rules: Any = ()) -> None:
        sources = [rules] if isinstance(rules, str | os.PathLike | Rule) else list(rules)
        if not sources:
            raise ConfigError("no rules were given; name a file or a folder of them")
        enabled = [rule for rule in load_rules(sources) if rule.enabled]
        rule_set = cache(lambda rules: RuleSet(rules) if rules else None)
        tools = {None, *(tool for rule in enabled for tool in rule.scope.tools)}
        places = [("text", None), ("reasoning", None), *(("tool_input", tool) for tool in tools)]
        # Warnings hold nothing back, so they get an automaton apart from the rules that do.
        self._sets: dict[tuple[str, str | None], tuple[RuleSet | None, RuleSet | None]] = {}
        for place in places:
            here = [rule for rule in enabled if rule.scope.covers(*place)]
            self._sets[place] = (
                rule_set(tuple(rule for rule in here if rule.action != "warn")),
                rule_set(tuple(rule for rule in here if rule.action == "warn")),
            )

    @hookimpl
    def stream_delta(
        self, delta: Delta, state: dict[str, Any], run_state: dict[str, Any]
    ) -> Verdict | list[Verdict] | None:
        enforced, warned = state.get("watches") or self._watch(delta, state)
        hits = warned.feed(delta) if warned else []
        if enforced is None:
            return _verdicts(hits, delta, run_state) if hits else None
        hits += enforced.feed(delta)
        hits += [hit for hit in enforced.certain() if _aborts(hit.rule, delta.type)]
        hold = Hold(enforced.scan.safe)
        return [*_verdicts(hits, delta, run_state), hold] if hits else hold

    @hookimpl
    def stream_passage_end(
        self, passage: Passage, state: dict[str, Any], run_state: dict[str, Any]
    ) -> list[Verdict]:
        watches = filter(None, state.get("watches", ()))
        hits = [hit for watch in watches for hit in watch.finish(passage)]
        return _verdicts(hits, passage, run_state)

    @hookimpl
    def stream_aborted(self, run_state: dict[str, Any]) -> Retry | None:
        run_state.pop("warned", None)  # those calls will never run
        return _one_retry([rule.retry for rule in run_state.pop("broken", ())])

    @hookimpl
    def tool_result(self, result: ToolResult, run_state: dict[str, Any]) -> ToolResult | None:
        """The model learns of a warning on a call from that call's result."""
        rules = run_state.get("warned", {}).pop(result.call_id, ())
        if not (notes := [rule.body for rule in rules if rule.body]):
            return None
        return result.model_copy(update={"output": "\n\n".join([*notes, result.text])})

    def _watch(self, delta: Delta, state: dict[str, Any]) -> tuple[Watch | None, Watch | None]:
        tool = delta.tool.name.lower() if delta.tool else None
        enforced, warned = self._sets.get((delta.type, tool)) or self._sets[delta.type, None]
        watches = Watch(enforced) if enforced else None, Watch(warned) if warned else None
        state["watches"] = watches
        return watches


def _aborts(rule: Rule, channel: str) -> bool:
    return rule.action != "warn" and (rule.action != "redact" or channel == "tool_input")


def _verdicts(hits: list[Hit], place: Delta | Passage, run_state: dict[str, Any]) -> list[Verdict]:
    """A reason names the rule only: its description may well quote what it forbids."""
    verdicts: list[Verdict] = []
    broken: dict[Rule, None] = {}
    for rule, match in hits:
        reason, data = f"rule {rule.name}", {"rule": rule.name}
        if rule.action == "warn":
            verdicts.append(Flag(reason, data=data))
            if place.tool is not None:
                run_state.setdefault("warned", {}).setdefault(place.tool.id, {})[rule] = None
        elif match and not _aborts(rule, place.type):
            verdicts.append(Replace(match.start, match.end, rule.replacement, reason=reason))
        elif rule not in broken:
            broken[rule] = None
            final = rule.action == "stop"
            correction = None if final else rule.retry.message
            verdicts.append(Abort(reason, correction=correction, final=final, data=data))
    if broken:
        run_state["broken"] = [rule for rule in broken if rule.action != "stop"]
    return verdicts


def _one_retry(retries: Sequence[Retry]) -> Retry | None:
    """Only the terms: each message travels with its abort, so that none is ever sent twice."""
    if not retries:
        return None
    contexts = [retry.context for retry in retries if retry.context]
    bounds = [retry.max_retries for retry in retries if retry.max_retries is not None]
    context = min(contexts, key=CONTEXTS.index, default=None)
    return Retry(context=context, max_retries=min(bounds, default=None))
