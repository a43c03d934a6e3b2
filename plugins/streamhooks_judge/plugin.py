"""The judge plugin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, get_args

from streamhooks import Abort, Channel, ConfigError, Flag, Judge, Replace
from streamhooks_judge.model import JudgeModel

Action = Literal["retry", "stop", "redact", "warn"]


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
        on: Channel | Sequence[Channel] = ("text",),
        action: Action = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        name: str | None = None,
    ) -> None:
        if not question.strip():
            raise ConfigError("the question is empty")
        if action not in get_args(Action):
            raise ConfigError(f"action is one of {', '.join(get_args(Action))}, not {action!r}")
        if action == "redact" and "tool_input" in on:
            raise ConfigError("tool input is never edited, so it takes another action than redact")
        super().__init__(self._ask, every=every, on=on, name=name)
        self._model = JudgeModel(model, base_url=base_url, api_key_env=api_key_env, timeout=timeout)
        self._question = question
        self._action = action
        self._correction = correction or f"Write so that the answer to this is no: {question}"
        self._replacement = replacement

    async def _ask(self, text: str) -> Abort | Replace | Flag | None:
        answer = await self._model.ask(self._question, text)
        if answer == "no":
            return None
        reason = "the judge said yes" if answer == "yes" else "the judge's answer was unclear"
        if self._action == "warn":
            return Flag(reason)
        if self._action == "redact":
            start, end = len(text) - len(text.lstrip()), len(text.rstrip())
            return Replace(start, end, self._replacement, reason=reason)
        final = self._action == "stop"
        return Abort(reason, correction=None if final else self._correction, final=final)
