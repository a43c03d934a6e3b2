"""The budget plugin."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import anyio
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from streamhooks import Abort, ConfigError, Deadline, Delta, Verdict, hookimpl
from streamhooks.policy import Action

_CORRECTIONS = {
    "text": "Give a much shorter answer.",
    "reasoning": "Think briefly, and decide with what you know.",
    "tool_input": "Make smaller tool calls, and fewer at a time.",
}


class _Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    characters: int | None = Field(default=None, ge=0)
    seconds: float | None = Field(default=None, gt=0)

    def passed_by(self, characters: int, seconds: float) -> str | None:
        if self.characters is not None and characters > self.characters:
            return f"{self.characters:,} characters"
        if self.seconds is not None and seconds > self.seconds:
            return f"{self.seconds:g} s"
        return None


class _ChannelLimits(_Limits):
    action: Literal["retry", "stop"] = "retry"
    correction: str | None = None


@dataclass(slots=True)
class _Spent:
    began: float
    characters: int = 0
    # Of this attempt, by channel.
    channel_characters: Counter[str] = field(default_factory=Counter)
    channel_seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    last_channel: str = ""
    last_time: float = 0

    def add(self, channel: str, characters: int, now: float) -> None:
        """A channel's time is that between its deltas, while no other channel comes between."""
        self.characters += characters
        self.channel_characters[channel] += characters
        if channel == self.last_channel:
            self.channel_seconds[channel] += now - self.last_time
        self.last_channel = channel
        self.last_time = now


class Budget:
    """`characters` and `seconds` end a run. A channel's own limits are for each attempt."""

    def __init__(
        self,
        *,
        characters: int | None = None,
        seconds: float | None = None,
        text: Mapping[str, Any] | None = None,
        reasoning: Mapping[str, Any] | None = None,
        tool_input: Mapping[str, Any] | None = None,
    ) -> None:
        tables = {"text": text, "reasoning": reasoning, "tool_input": tool_input}
        self._run = _checked(_Limits, {"characters": characters, "seconds": seconds}, "")
        self._channels: dict[str, _ChannelLimits] = {
            channel: _checked(_ChannelLimits, table, f"{channel}.")
            for channel, table in tables.items()
            if table is not None
        }
        everything = self._run, *self._channels.values()
        if all(limits.characters is None and limits.seconds is None for limits in everything):
            raise ConfigError("it has no limit; set characters or seconds in [plugins.budget]")

    @hookimpl
    def stream_request(self, run_state: dict[str, Any]) -> Abort | Deadline | None:
        now = anyio.current_time()
        earlier = run_state.get("spent") or _Spent(now)
        run_state["spent"] = _Spent(earlier.began, earlier.characters)
        if self._run.seconds is None:
            return None
        left = earlier.began + self._run.seconds - now
        abort = Abort(f"the run is over {self._run.seconds:g} s", final=True)
        return Deadline(left, abort) if left > 0 else abort

    @hookimpl
    def stream_delta(self, delta: Delta, run_state: dict[str, Any]) -> Verdict | None:
        spent: _Spent = run_state["spent"]
        channel = delta.type
        spent.add(channel, len(delta.text), anyio.current_time())
        if limit := self._run.passed_by(spent.characters, 0):
            return Abort(f"the run is over {limit}", final=True)
        limits = self._channels.get(channel)
        if limits is None:
            return None
        limit = limits.passed_by(spent.channel_characters[channel], spent.channel_seconds[channel])
        if limit is None:
            return None
        action = Action(limits.action, correction=limits.correction or _CORRECTIONS[channel])
        return action.verdict(f"{channel} is over {limit}", channel)


def _checked(model: Any, table: Mapping[str, Any], place: str) -> Any:
    try:
        return model.model_validate(dict(table))
    except ValidationError as error:
        problem = error.errors()[0]
        raise ConfigError(f"{place}{problem['loc'][0]}: {problem['msg']}") from None
