"""Turns an action into a verdict. This is the one place that knows what the four words mean."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias, get_args

from streamhooks.errors import ConfigError, require_known
from streamhooks.hooks.arguments import Delta, Passage
from streamhooks.hooks.verdicts import Abort, Flag, Replace
from streamhooks.policy.avoiding import strings_to_avoid

ActionName: TypeAlias = Literal["retry", "stop", "redact", "warn"]

DEFAULT_CORRECTION = "Your reply broke a content rule and was stopped. Answer in a different way."


@dataclass(frozen=True, slots=True)
class Action:
    """What to do about a hit.

    "retry" aborts and asks for another attempt with `correction`, and "stop" aborts for good.
    "redact" releases `replacement` in place of the hit. In tool input it acts as "retry", since
    arguments are never edited silently. "warn" records a finding, and holds nothing back.

    In the user's input, "retry" and "stop" both end the run. In a tool's result, both put
    `correction` in the result's place.
    """

    name: ActionName
    _: KW_ONLY
    correction: str | None = None
    replacement: str = "[redacted]"

    def __post_init__(self) -> None:
        require_known("action", self.name, get_args(ActionName))
        if not isinstance(self.replacement, str) or not isinstance(self.correction, str | None):
            raise ConfigError("replacement and correction must be strings")

    @property
    def holds(self) -> bool:
        """Whether text that may become a hit has to be held back."""
        return self.name != "warn"

    def aborts(self, channel: str) -> bool:
        """Whether a hit on this channel ends the attempt."""
        return self.name in ("retry", "stop") or (self.name == "redact" and channel == "tool_input")

    def verdict(
        self,
        reason: str,
        channel: str,
        *,
        rule: str | None = None,
        span: tuple[int, int] | None = None,
        score: float | None = None,
        data: Any = None,
        avoid_in: Delta | Passage | None = None,
    ) -> Abort | Replace | Flag | None:
        """The verdict on one hit. `rule`, `span`, `score` and `data` go into its finding.

        Pass the hook's delta or passage as `avoid_in`, and a retry is told to avoid the hit's text.

        A hit without a span cannot be redacted, so that aborts. One whose span is empty lies in
        text that was released before the passage. Nothing is left to redact, and that gives `None`.
        """
        if self.name == "warn":
            return Flag(reason, data=data, rule=rule, span=span, score=score)
        if span is not None and not self.aborts(channel):
            start, end = span
            if start == end:
                return None
            return Replace(
                start,
                end,
                self.replacement,
                reason=reason,
                rule=rule,
                score=score,
                is_plain_text=True,
            )
        if channel == "tool_result":  # the correction stands in for it, and nothing is retried
            return Abort(
                reason, correction=self.correction, data=data, rule=rule, span=span, score=score
            )
        if self.name == "stop":
            return Abort(reason, final=True, data=data, rule=rule, span=span, score=score)
        correction = DEFAULT_CORRECTION if self.correction is None else self.correction
        avoid = strings_to_avoid(span, avoid_in) if span and avoid_in is not None else ()
        return Abort(
            reason, correction=correction, avoid=avoid, data=data, rule=rule, span=span, score=score
        )
