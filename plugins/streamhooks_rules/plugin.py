"""The rules plugin."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import anyio

from streamhooks import (
    Abort,
    ConfigError,
    Delta,
    Hold,
    Passage,
    Pending,
    Retry,
    RunInfo,
    Shadow,
    StreamhooksError,
    ToolResult,
    Verdict,
    hookimpl,
)
from streamhooks.policy import own_calls_only, sliceable
from streamhooks_judge import JudgeModel
from streamhooks_rules.call_scan import CallRuleScan
from streamhooks_rules.calls import file_of
from streamhooks_rules.definition import CONTEXTS
from streamhooks_rules.loading import files_and_folders, load_rules, put_in_shadow
from streamhooks_rules.plan import Plans
from streamhooks_rules.rule import Rule
from streamhooks_rules.rule_scan import RuleHit, RuleScan, sparing_shadow
from streamhooks_rules.scope import SCREENED
from streamhooks_rules.unused_scopes import UnusedScopes

State = dict[str, Any]

_SHADOW_COPIES_KEPT = 16


class Rules:
    """Enforces rules, given as paths or `Rule` objects. `Client(rules=...)` builds one.

    The rules that `shadow` names are recorded and not enforced, as with `shadow: true`.
    The judge answers the rules that have a `question`; its settings are those of `JudgeModel`.
    """

    def __init__(
        self,
        rules: Any = (),
        *,
        shadow: str | Sequence[str] = (),
        judge_model: Any = None,
        judge_base_url: str | None = None,
        judge_api_key_env: str | None = None,
        judge_timeout: float = 20,
    ) -> None:
        sources = [rules] if isinstance(rules, str | os.PathLike | Rule) else list(rules)
        if not sources:
            raise ConfigError("no rules were given; name a file or a folder of them")
        loaded = put_in_shadow(load_rules(sources), shadow)
        enabled = [rule for rule in loaded if rule.enabled]
        #: The names that a client's `shadow` may use. A rule that is not enabled has one too.
        self.rule_names = frozenset(rule.name for rule in loaded)
        self._use(enabled)
        self._shadow_copies = lru_cache(_SHADOW_COPIES_KEPT)(self._copy_with_shadow)
        self._unused_scopes = UnusedScopes(enabled)
        self._paths = [source for source in sources if not isinstance(source, Rule)]
        self._word_files = [rule.word_file for rule in enabled if rule.word_file]
        questions = [f"{rule.origin}:{rule.question.number}" for rule in enabled if rule.question]
        if questions:
            if judge_model is None:
                advice = 'set judge_model = "PROVIDER:NAME" in [plugins.rules] of streamhooks.toml'
                raise ConfigError(f"{questions[0]}: a question needs a judge; {advice}")
            self._judge = JudgeModel(
                judge_model,
                base_url=judge_base_url,
                api_key_env=judge_api_key_env,
                timeout=judge_timeout,
            )

    def with_shadow(self, names: frozenset[str]) -> Rules:
        """A plugin like this one, with these rules in shadow too. No file is read again."""
        return self._shadow_copies(names)

    def only_warning(self) -> Rules:
        """A plugin like this one for trials: no rule hides another by aborting, or fails unseen."""
        rules = self.enabled_rules
        return self._copy([replace(rule, action="warn", shadow=False) for rule in rules])

    def _copy_with_shadow(self, names: frozenset[str]) -> Rules:
        rules = self.enabled_rules
        return self._copy(put_in_shadow(rules, names & {rule.name for rule in rules}))

    def _copy(self, rules: list[Rule]) -> Rules:
        other: Rules = copy.copy(self)
        other._use(rules)
        other._shadow_copies = lru_cache(_SHADOW_COPIES_KEPT)(other._copy_with_shadow)
        return other

    def _use(self, rules: list[Rule]) -> None:
        """Set up all that keeps a rule. A copy with changed rules does so again."""
        self.enabled_rules = rules
        self._plans = Plans(rules)
        self.screens = {place for place in SCREENED if self._plans.for_passage(place, None).rules}
        # A judge may answer differently next time, and a rule in shadow may fail unnoticed.
        self.cache_screening = type(self) is Rules and not any(
            rule.question or rule.shadow
            for place in SCREENED
            for rule in self._plans.for_passage(place, None).rules
        )
        self.returns_pending = any(rule.question and not rule.shadow for rule in rules)

    @hookimpl
    @sliceable
    def stream_delta(
        self, delta: Delta, state: State, run_state: State
    ) -> Verdict | list[Verdict] | None:
        scan = state.get("rule scan")
        if scan is None:
            scan = state["rule scan"] = self._open_scan(delta)
        if hits := scan.feed(delta.text):
            return [*_verdicts(hits, delta, run_state), Hold(scan.safe)]
        return Hold(scan.safe)

    @hookimpl
    async def stream_passage_end(
        self, passage: Passage, state: State, run: RunInfo, run_state: State
    ) -> list[Verdict]:
        # Not in `stream_request`, for which the proxy would also read requests that it passes on.
        self._unused_scopes.check(run)
        scan: RuleScan | None = state.get("rule scan")
        if scan is None:
            return []
        verdicts = _verdicts(await scan.finish(passage), passage, run_state)
        suspects = scan.suspects(passage)
        if suspects and (text := scan.text_for_the_judge(passage)).strip():
            called = f"A call of the tool {passage.tool.name}: " if passage.tool else ""
            ask = partial(self._ask, called + text, passage, run_state)
            if enforced := [hit for hit in suspects if not hit.rule.shadow]:
                verdicts.append(Pending(scan.safe, partial(ask, enforced)))
            if in_shadow := [hit for hit in suspects if hit.rule.shadow]:
                verdicts.append(Shadow(Pending(None, partial(ask, in_shadow))))
        return verdicts

    @hookimpl
    def stream_aborted(self, run_state: State) -> Retry | None:
        run_state.pop("warned", None)  # those calls will never run
        return _one_retry([rule.retry for rule in run_state.pop("broken", ())])

    @hookimpl
    @own_calls_only
    def tool_result(self, result: ToolResult, run_state: State) -> ToolResult | None:
        """The model learns of a warning on a call from that call's result."""
        rules = run_state.get("warned", {}).pop(result.call_id, ())
        if not (notes := [rule.body for rule in rules if rule.body]):
            return None
        return result.model_copy(update={"output": "\n\n".join([*notes, result.text])})

    @hookimpl
    def watched_files(self) -> Iterator[Path]:
        yield from self._word_files
        for path in self._paths:
            with suppress(ConfigError):  # a folder that cannot be read has changed, too
                yield from files_and_folders(path)

    def _open_scan(self, first: Delta) -> RuleScan:
        if first.tool is not None:
            return CallRuleScan(self._plans, first)
        return RuleScan(self._plans.for_passage(first.type, None), first)

    async def _ask(
        self, text: str, passage: Passage, run_state: State, suspects: list[RuleHit]
    ) -> list[Verdict]:
        """The questions are answered together, so that one retry has every rule's correction."""
        confirmed = await self._confirmed([hit.rule for hit in suspects], text)
        return _verdicts([hit for hit in suspects if hit.rule in confirmed], passage, run_state)

    async def _confirmed(self, rules: list[Rule], text: str) -> list[Rule]:
        """Those to whose question the judge does not clearly say no."""
        answers: dict[Rule, str] = {}
        failures: list[StreamhooksError] = []

        async def ask(rule: Rule) -> None:
            assert rule.question is not None
            try:
                with sparing_shadow(rule):
                    answers[rule] = await self._judge.ask(rule.question.text, text)
            except StreamhooksError as error:
                failures.append(error)  # not raised here, where it would be wrapped in a group
                questions.cancel_scope.cancel()

        async with anyio.create_task_group() as questions:
            for rule in rules:
                questions.start_soon(ask, rule)
        if failures:
            raise failures[0]
        return [rule for rule in rules if answers.get(rule, "no") != "no"]


def _verdicts(hits: list[RuleHit], place: Delta | Passage, run_state: State) -> list[Verdict]:
    """It also notes the rules that aborted, and those that warned of a call, for later hooks."""
    verdicts: list[Verdict] = []
    broken: list[Rule] = []
    for rule, span, part in hits:
        # With a question, the match alone was not at fault.
        avoids_match = rule.avoids_match and rule.question is None
        verdict = rule.action_on(place.type).verdict(
            f"rule {rule.name}",  # and not its description, which may well quote what it forbids
            place.type,
            rule=rule.name,
            span=span,
            data={"rule": rule.name},
            avoid_in=place if avoids_match else None,
        )
        if verdict is None or rule in broken:
            continue
        if rule.shadow:
            verdicts.append(Shadow(verdict))
            continue
        if isinstance(verdict, Abort):
            broken.append(rule)
            verdict = replace(verdict, fallback=rule.fallback)
            if verdict.correction and place.tool is not None:
                culprit = _culprit(place.tool.name, file_of(rule, part) if part else None)
                verdict = replace(verdict, correction=f"{verdict.correction}\n\n{culprit}")
        elif place.tool is not None:
            run_state.setdefault("warned", {}).setdefault(place.tool.id, {})[rule] = None
        verdicts.append(verdict)
    if broken and place.type not in SCREENED:  # where there is nothing to retry
        run_state["broken"] = [rule for rule in broken if rule.action != "stop"]
    return verdicts


def _culprit(tool: str, path: str | None) -> str:
    """The model's next request does not have the call that was aborted."""
    on_file = f" on {path}" if path else ""
    return f"Your call of {tool}{on_file} broke this rule, and was not carried out."


def _one_retry(retries: Sequence[Retry]) -> Retry | None:
    """Only the terms: each message travels with its abort, so that none is ever sent twice."""
    if not retries:
        return None
    contexts = [retry.context for retry in retries if retry.context]
    bounds = [retry.max_retries for retry in retries if retry.max_retries is not None]
    context = min(contexts, key=CONTEXTS.index, default=None)
    return Retry(context=context, max_retries=min(bounds, default=None))
