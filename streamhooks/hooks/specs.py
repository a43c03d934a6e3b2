"""The whole plugin contract. docs/hooks.md is its reference.

An implementation is `def` or `async def`, and names only the arguments that it needs. Three
arguments are common to many hooks:

- `run` says where the run is: its session, step, attempt and request.
- `run_state` is a dict that is private to this plugin and this run.
- `state` is a dict that is private to this plugin and this passage.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any

import pluggy

from streamhooks.calls.shapes import ToolShape
from streamhooks.events import Event
from streamhooks.hooks.arguments import Aborted, Delta, Passage, RunInfo
from streamhooks.hooks.verdicts import Abort, Deadline, Deny, Flag, Retry, Verdict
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
) -> Request | Abort | Flag | Deadline | None:
    """Called before each attempt, with the complete request, corrections included.

    Return a changed `Request` to send that instead, an `Abort` to end the run before anything is
    sent, a `Flag`, or a `Deadline` for the attempt.
    """


@hookspec
def stream_delta(
    delta: Delta, state: State, run: RunInfo, run_state: State
) -> Verdict | list[Verdict] | None:
    """Called for every text, reasoning and tool-input delta, before any of it is released.

    Whatever no plugin holds is released as soon as all have answered. A plugin that returns `Hold`
    must implement `stream_passage_end` too.
    """


@hookspec
def stream_passage_end(
    passage: Passage, state: State, run: RunInfo, run_state: State
) -> Verdict | list[Verdict] | None:
    """Called when a passage is complete. Unless a plugin aborts, all that is held then goes out.

    A reply that has no text, call or image is one empty delta and passage of text.
    """


@hookspec
def stream_aborted(aborted: Aborted, run: RunInfo, run_state: State) -> Retry | None:
    """Called after every abort, with the connection closed. Return `Retry` to try again."""


@hookspec
def tool_call(call: ToolCall, run: RunInfo, run_state: State) -> ToolCall | Deny | None:
    """Called before a tool runs. Return `Deny` to refuse the call, or a call with other arguments.

    A changed call goes to the tool's handler only, and not into the history.
    """


@hookspec
def tool_result(
    result: ToolResult, run: RunInfo, run_state: State
) -> ToolResult | Abort | Flag | None:
    """Called before the model or the consumer sees a result. Return another to replace it.

    An `Abort` puts its correction in the result's place, and the run goes on.
    """


@hookspec
def stream_event(event: Event, run: RunInfo, run_state: State) -> None:
    """Called for every event, just before the consumer gets it."""


@hookspec
def stream_end(result: Result, run: RunInfo, run_state: State) -> None:
    """Called once and last, however the run ends."""


@hookspec
def register_providers(register: Callable[[str, ProviderFactory], None]) -> None:
    """Called when a client is built. Add a provider with `register(name, factory)`. Not async."""


@hookspec
def register_tool_shapes(register: Callable[[ToolShape], None]) -> None:
    """Called when a client is built. Say what a tool's arguments mean with `register(shape)`.

    That decides `call.edits` and `call.commands`, and what rules see of a call. Not async.
    """


@hookspec
def lifespan() -> AbstractAsyncContextManager[object] | None:
    """Open what the plugin needs for all its runs, such as a model, a pool or a file.

    Write it as an async generator that yields once, or return an async context manager. It is
    entered before the client's first run and left when the client closes, in one task of its own.
    """


@hookspec
def watched_files() -> Iterable[str | os.PathLike[str]] | None:
    """Name the files that the plugin was built from, and any folder that it searched for them.

    When one changes, the proxy and `with_options` build the plugin again. This hook cannot be
    async, and may be called from any thread.
    """


HOOK_NAMES = tuple(name for name, spec in vars().copy().items() if hasattr(spec, f"{PROJECT}_spec"))

# A function with one of these names and no `@hookimpl` is a mistake, and would never run. The two
# that are left out are ordinary names, which a plugin may well use for something of its own.
RESERVED_NAMES = tuple(name for name in HOOK_NAMES if name not in ("lifespan", "watched_files"))
