"""The loops plugin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, get_args

from streamhooks import Channel, ConfigError, Delta, Verdict, hookimpl
from streamhooks.policy import Action
from streamhooks_loops.repetition import Repetition, Thresholds

ActionName = Literal["retry", "stop", "warn"]

_USUAL = Thresholds()
_REASON = "runaway repetition"


class Loops:
    """Aborts once the same piece has come `repeats` times in a row, over at least `characters`.

    A piece that is only layout, such as dashes or a table's row, gets `layout_characters`.
    """

    def __init__(
        self,
        *,
        repeats: int = _USUAL.repeats,
        characters: int = _USUAL.characters,
        layout_characters: int = _USUAL.layout_characters,
        on: Channel | Sequence[Channel] = ("text", "reasoning", "tool_input"),
        action: ActionName = "retry",
        correction: str = "Say each thing once, then move on or finish.",
    ) -> None:
        _require_between("repeats", repeats, 2, 100)
        _require_between("characters", characters, 64, 100_000)
        _require_between("layout_characters", layout_characters, 64, 100_000)
        self._channels = {on} if isinstance(on, str) else set(on)
        if not self._channels or not self._channels <= set(get_args(Channel)):
            raise ConfigError(f"on takes one or more of {', '.join(get_args(Channel))}")
        if action not in get_args(ActionName):
            raise ConfigError(f"action is one of {', '.join(get_args(ActionName))}, not {action!r}")
        self._action = Action(action, correction=correction)
        self._thresholds = Thresholds(repeats, characters, layout_characters)

    @hookimpl
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Verdict | None:
        repetition = state.get("repetition")
        if repetition is None:
            if delta.type not in self._channels:
                return None
            repetition = state["repetition"] = Repetition(self._thresholds)
        # Nothing is held: a loop is no secret, and is only known after its first rounds.
        return self._action.verdict(_REASON, delta.type) if repetition.feed(delta.text) else None


def _require_between(name: str, value: int, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ConfigError(f"{name} is a whole number from {low} to {high:,}, not {value!r}")
