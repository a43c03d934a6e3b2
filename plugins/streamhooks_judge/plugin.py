"""The judge plugin."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Literal, get_args

from streamhooks import Abort, ConfigError, Judge, Verdict
from streamhooks.policy import Action, Place
from streamhooks_judge.model import JudgeModel

ActionName = Literal["retry", "stop", "redact", "warn"]


class Question(Judge):
    """Holds each sentence until `model` has said no to `question`. Any other answer blocks it."""

    def __init__(
        self,
        question: str,
        *,
        model: Any,
        base_url: str | None = None,
        api_key_env: str | None = None,
        timeout: float = 20,
        every: Literal["sentence", "line", "passage"] = "sentence",
        on: Place | Sequence[Place] = ("text",),
        action: ActionName = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        name: str | None = None,
    ) -> None:
        if not question.strip():
            raise ConfigError("the question is empty")
        if action not in get_args(ActionName):
            raise ConfigError(f"action is one of {', '.join(get_args(ActionName))}, not {action!r}")
        if action == "redact" and "tool_input" in on:
            raise ConfigError("tool input is never edited, so it takes another action than redact")
        super().__init__(self._ask, every=every, on=on, name=name)
        self._model = JudgeModel(model, base_url=base_url, api_key_env=api_key_env, timeout=timeout)
        self._question = question
        if not correction and "tool_result" in self.screens:  # which it may stand in for
            correction = f"This was blocked, since the answer to this must be no: {question}"
        correction = correction or f"Write so that the answer to this is no: {question}"
        self._on_yes = Action(action, correction=correction, replacement=replacement)

    async def _ask(self, text: str) -> Verdict | None:
        if not text:
            return None
        answer = await self._model.ask(self._question, text)
        if answer == "no":
            return None
        reason = "the judge said yes" if answer == "yes" else "the judge's answer was unclear"
        without_space = len(text) - len(text.lstrip()), len(text.rstrip())
        verdict = self._on_yes.verdict(reason, "text", span=without_space)
        if isinstance(verdict, Abort):  # also with "stop", it may have to stand in for a result
            return replace(verdict, correction=self._on_yes.correction)
        return verdict
