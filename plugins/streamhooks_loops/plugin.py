"""The loops plugin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, get_args

from streamhooks import Channel, ConfigError, Delta, Passage, Request, RunInfo, Verdict, hookimpl
from streamhooks.policy import Action, sliceable
from streamhooks_loops.repeated_calls import CallHistory
from streamhooks_loops.repetition import Repetition, Thresholds

ActionName = Literal["retry", "stop", "warn"]

_USUAL = Thresholds()
_REASON = "runaway repetition"
_CORRECTION = "Say each thing once, then move on or finish."
_CALL_CORRECTION = (
    "You keep making the same call, and it brings nothing new. Do not make it again. "
    "Try another way, or say what is stopping you."
)


class Loops:
    """Aborts once the same piece has come `repeats` times in a row, over at least `characters`.

    Layout and markup, such as dashes, a table's row or an HTML card, get `layout_characters`.
    It also aborts the same tool call when that comes `calls` times with no change in its result,
    unless the tool is one of `polling_tools`.
    """

    def __init__(
        self,
        *,
        repeats: int = _USUAL.repeats,
        characters: int = _USUAL.characters,
        layout_characters: int = _USUAL.layout_characters,
        calls: int = 8,
        polling_tools: str | Sequence[str] = ("wait", "write_stdin", "BashOutput", "TaskOutput"),
        on: Channel | Sequence[Channel] = ("text", "reasoning", "tool_input"),
        action: ActionName = "retry",
        correction: str | None = None,
    ) -> None:
        _require_between("repeats", repeats, 2, 100)
        _require_between("characters", characters, 64, 100_000)
        _require_between("layout_characters", layout_characters, 64, 100_000)
        _require_between("calls", calls, 2, 1000)
        self._channels = {on} if isinstance(on, str) else set(on)
        if not self._channels or not self._channels <= set(get_args(Channel)):
            raise ConfigError(f"on takes one or more of {', '.join(get_args(Channel))}")
        if action not in get_args(ActionName):
            raise ConfigError(f"action is one of {', '.join(get_args(ActionName))}, not {action!r}")
        self._action = Action(action, correction=_CORRECTION if correction is None else correction)
        self._call_action = Action(action, correction=correction or _CALL_CORRECTION)
        self._calls = calls
        tools = [polling_tools] if isinstance(polling_tools, str) else polling_tools
        self._polling_tools = {tool.lower() for tool in tools}
        self._thresholds = Thresholds(repeats, characters, layout_characters)

    @hookimpl
    @sliceable
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Verdict | None:
        repetition = state.get("repetition")
        if repetition is None:
            if delta.type not in self._channels:
                return None
            repetition = state["repetition"] = Repetition(self._thresholds)
        # Nothing is held: a loop is no secret, and is only known after its first rounds.
        return self._action.verdict(_REASON, delta.type) if repetition.feed(delta.text) else None

    @hookimpl
    def stream_request(self, request: Request, run: RunInfo, run_state: dict[str, Any]) -> None:
        if run.attempt == 1:  # a correction would look like a new turn, and reset the count
            run_state["messages"] = request.messages
        run_state.pop("calls", None)

    @hookimpl
    def stream_passage_end(self, passage: Passage, run_state: dict[str, Any]) -> Verdict | None:
        tool = passage.tool
        if tool is None or "tool_input" not in self._channels:
            return None
        if "calls" not in run_state:
            run_state["calls"] = CallHistory(run_state["messages"], self._calls)
        is_repeated = run_state["calls"].add(tool.name, passage.text)
        if not is_repeated or tool.name.lower() in self._polling_tools:
            return None
        return self._call_action.verdict("repeated tool call", passage.type)


def _require_between(name: str, value: int, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ConfigError(f"{name} is a whole number from {low} to {high:,}, not {value!r}")
