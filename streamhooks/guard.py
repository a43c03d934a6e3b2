"""The ready plugin for patterns."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable
from typing import Any, Literal, get_args

from streamhooks.errors import ConfigError, require_known
from streamhooks.hooks.arguments import Channel, Delta, Passage
from streamhooks.hooks.discovery import as_list
from streamhooks.hookspecs import hookimpl
from streamhooks.matching import Match, Matcher, PassageScan
from streamhooks.verdicts import Abort, Flag, Hold, Replace, Verdict

Action = Literal["retry", "stop", "redact", "warn"]

DEFAULT_CORRECTION = "Your reply broke a content rule and was stopped. Answer in a different way."


class Guard:
    """Keeps matches of `patterns` from the consumer, holding back only what may become one.

    `validate(text)` may reject a candidate. In tool input, decoded strings are matched, and
    "redact" acts as "retry", since arguments are never edited silently.
    """

    def __init__(
        self,
        patterns: str | re.Pattern[str] | Iterable[str | re.Pattern[str]],
        *,
        on: Channel | Iterable[Channel] = ("text", "tool_input"),
        action: Action = "retry",
        correction: str | None = None,
        replacement: str = "[redacted]",
        validate: Callable[[str], object] | None = None,
        name: str | None = None,
    ) -> None:
        patterns, channels = as_list(patterns), as_list(on)
        if not patterns or not channels:
            raise ConfigError("a Guard needs at least one pattern and one channel")
        for channel in channels:
            require_known("channel", channel, get_args(Channel))
        require_known("action", action, get_args(Action))
        if inspect.iscoroutinefunction(validate) or not callable(validate or bool):
            raise ConfigError("validate must be a function, and cannot be async")
        if not isinstance(replacement, str) or not isinstance(correction, str | None):
            raise ConfigError("replacement and correction must be strings")
        self.name = name
        self._matcher = Matcher(patterns)
        self._channels = frozenset(channels)
        self._action = action
        self._correction = correction or DEFAULT_CORRECTION
        self._replacement = replacement
        self._validate = validate

    @hookimpl
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Verdict | list[Verdict] | None:
        scan = state.get("scan")
        if scan is None:
            if delta.type not in self._channels:
                return None
            scan = state["scan"] = PassageScan(self._matcher)
            # An abort need not wait for a greedy match to end, unless its text is to be checked.
            state["hasty"] = self._aborts(delta.type) and self._validate is None
        matches = scan.feed(delta)
        verdicts = self._judge(matches, delta.type) if matches else []
        if state["hasty"] and not verdicts and (pending := scan.pending):
            return self._abort(min(pending))
        if self._action == "warn":
            return verdicts or None
        return [*verdicts, Hold(scan.safe)] if verdicts else Hold(scan.safe)

    @hookimpl
    def stream_passage_end(self, passage: Passage, state: dict[str, Any]) -> list[Verdict] | None:
        return self._judge(state["scan"].finish(), passage.type) if state else None

    def _aborts(self, channel: Channel) -> bool:
        return self._action != "warn" and (self._action != "redact" or channel == "tool_input")

    def _judge(self, matches: list[Match], channel: Channel) -> list[Verdict]:
        if self._validate is not None:
            matches = [match for match in matches if self._validate(match.text)]
        if self._aborts(channel):
            return [self._abort(match.pattern) for match in matches[:1]]
        if self._action == "warn":
            return [Flag(_reason(m.pattern), data={"pattern": m.pattern}) for m in matches]
        return [
            Replace(m.start, m.end, self._replacement, reason=_reason(m.pattern)) for m in matches
        ]

    def _abort(self, pattern: int) -> Abort:
        final = self._action == "stop"
        correction = None if final else self._correction
        return Abort(
            _reason(pattern), correction=correction, final=final, data={"pattern": pattern}
        )


def _reason(pattern: int) -> str:
    # By number, because a literal pattern is the very text that it blocks.
    return f"matched pattern {pattern}"
