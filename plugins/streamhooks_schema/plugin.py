"""The schema plugin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from streamhooks import (
    Aborted,
    ConfigError,
    Delta,
    Hold,
    Passage,
    Release,
    Request,
    RunInfo,
    Verdict,
    hookimpl,
)
from streamhooks.policy import Action, offered_tools, sliceable

if TYPE_CHECKING:
    from streamhooks_schema.checks import Check

State: TypeAlias = dict[str, Any]
Source: TypeAlias = dict[str, Any] | str | Path
ActionName: TypeAlias = Literal["retry", "stop", "warn"]
JsonChannel: TypeAlias = Literal["text", "tool_input"]

_NEEDS_EXTRA = "it needs the 'schema' extra: in a clone of streamhooks, run pip install '.[schema]'"


class Schema:
    """Aborts a JSON reply or a tool call as soon as it can no longer fit its JSON Schema.

    `reply` is the schema of the reply, and `tools` has schemas by the name of the tool. Each is a
    dict or the path of a JSON file. Where none is given, the request's own is used, unless
    `from_request` is false. `hold` says whether a reply waits until all of it is valid. By default
    it does if the request did not ask for JSON, since a retry might then resume in the middle.
    """

    def __init__(
        self,
        *,
        reply: Source | None = None,
        tools: Mapping[str, Source] | None = None,
        from_request: bool = True,
        on: JsonChannel | Sequence[JsonChannel] = ("text", "tool_input"),
        action: ActionName = "retry",
        hold: bool | None = None,
    ) -> None:
        if not find_spec("jsonschema"):
            raise ConfigError(_NEEDS_EXTRA)
        from streamhooks_schema.checks import Checks

        self._channels = {on} if isinstance(on, str) else set(on)
        if not self._channels or not self._channels <= set(get_args(JsonChannel)):
            raise ConfigError(f"on takes one or both of {', '.join(get_args(JsonChannel))}")
        if action not in get_args(ActionName):
            raise ConfigError(f"action is one of {', '.join(get_args(ActionName))}, not {action!r}")
        if reply is None and not tools and not from_request:
            raise ConfigError("without from_request, it needs a schema in reply or in tools")
        self._aborts = Action(action).holds
        self._hold = hold if self._aborts else False
        self._checks = Checks(reply, tools or {}, from_request=from_request, action=action)
        sources = [reply, *(tools or {}).values()]
        self._files = [source for source in sources if isinstance(source, str | Path)]

    @hookimpl
    def watched_files(self) -> list[str | Path]:
        return self._files

    @hookimpl
    def stream_request(self, run_state: State) -> None:
        run_state.pop("reply", None)
        run_state["has_called"] = False

    @hookimpl
    def stream_aborted(self, aborted: Aborted, run_state: State) -> None:
        run_state["released"] = aborted.partial.text  # `before` has only the end of it

    @hookimpl
    @sliceable
    def stream_delta(
        self, delta: Delta, state: State, run: RunInfo, run_state: State
    ) -> list[Verdict | None] | Verdict | None:
        hold = None
        if "check" not in state:
            check = state["check"] = self._check_for(delta, run.request, run_state)
            if check and delta.type == "text":
                # A reply that was asked for as JSON is never resumed, and waits where it must.
                state["holds"] = not delta.is_json if self._hold is None else self._hold
                hold = Hold(0) if state["holds"] else None
                if check.is_blank and offered_tools(run) != set():
                    state["start"] = ""
        if "start" in state:
            return self._read_start(delta, state)
        return [state["check"].feed(delta.text), hold] if state["check"] else None

    def _read_start(self, delta: Delta, state: State) -> list[Verdict | None] | Verdict | None:
        """Text that opens no object or array may announce a call, so it waits for its end."""
        state["start"] = state["start"] or delta.text.lstrip(" \t\r\n")[:1]
        if state["start"] not in ("{", "["):
            return Hold(0) if self._aborts else None
        del state["start"]
        hold = Hold(0) if state["holds"] else Release()
        return [state["check"].feed(delta.text), hold]

    @hookimpl
    def stream_passage_end(
        self, passage: Passage, state: State, run_state: State
    ) -> Verdict | None:
        check: Check | None = state.get("check")
        if check is None:
            return None
        if "start" not in state:
            return check.finish()
        if passage.precedes_call or (run_state.get("has_called") and not state["start"]):
            return None
        return check.feed(passage.text) or check.finish()

    def _check_for(self, first: Delta, request: Request, run_state: State) -> Check | None:
        if first.tool is not None and not first.tool.provider_executed:
            run_state["has_called"] = True
        if first.type not in self._channels:
            return None
        if first.tool is not None:
            declared = () if first.tool.provider_executed else request.tools
            return self._checks.of_call(first.tool.name, declared)
        # All the text of a step is one document, also across a call or a resume.
        if "reply" not in run_state:
            if first.before:
                begun = run_state["prefill"] + run_state["released"]
            else:
                begun = run_state["prefill"] = request.prefill or ""
            run_state["reply"] = self._checks.of_reply(request, begun)
        check: Check | None = run_state["reply"]
        return check
