"""The whole plugin contract. docs/hooks.md is its reference.

An implementation is `def` or `async def`, and names only the arguments it needs. `run` says where
the run is. `run_state` is a dict private to this plugin and this run, and `state` one private to
this plugin and this passage.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from streamhooks.events import Event
    from streamhooks.hooks.arguments import Aborted, Delta, Passage, RunInfo
    from streamhooks.hooks.verdicts import Abort, Deadline, Deny, Retry, Verdict
    from streamhooks.providers import ProviderFactory
    from streamhooks.types.messages import ToolCall, ToolResult
    from streamhooks.types.request import Request
    from streamhooks.types.result import Result

PROJECT = "streamhooks"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

State = dict[str, Any]


@hookspec
def stream_request(
    request: Request, run: RunInfo, run_state: State
) -> Request | Abort | Deadline | None:
    """Before each attempt, on the complete request. An abort here is final."""


@hookspec
def stream_delta(
    delta: Delta, state: State, run: RunInfo, run_state: State
) -> Verdict | list[Verdict] | None:
    """On every text, reasoning and tool-input delta, before any of it is released."""


@hookspec
def stream_passage_end(
    passage: Passage, state: State, run: RunInfo, run_state: State
) -> Verdict | list[Verdict] | None:
    """When a passage is complete, before what is still held of it is released."""


@hookspec
def stream_aborted(aborted: Aborted, run: RunInfo, run_state: State) -> Retry | None:
    """After every abort, with the connection closed."""


@hookspec
def tool_call(call: ToolCall, run: RunInfo, run_state: State) -> ToolCall | Deny | None:
    """Before a tool runs. A changed call goes to the handler only, not into the history."""


@hookspec
def tool_result(result: ToolResult, run: RunInfo, run_state: State) -> ToolResult | None:
    """Before the model or the consumer sees a result."""


@hookspec
def stream_event(event: Event, run: RunInfo, run_state: State) -> None:
    """On every event, just before the consumer gets it."""


@hookspec
def stream_end(result: Result, run: RunInfo, run_state: State) -> None:
    """Once, however the run ends."""


@hookspec
def register_providers(register: Callable[[str, ProviderFactory], None]) -> None:
    """When a client is built. This one cannot be async."""
