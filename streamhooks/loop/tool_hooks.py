"""Puts calls and results to the plugins."""

from __future__ import annotations

import json
from collections.abc import Iterator

from streamhooks.hooks.caller import HookCaller
from streamhooks.hooks.plugin_set import Impl
from streamhooks.hooks.verdicts import Abort, Deny, Flag
from streamhooks.types.messages import PLACE, Message, ToolCall, ToolResult
from streamhooks.types.request import Request

WITHHELD = "withheld"
"""In the `provider_data` of a relayed result: its images and files must not be sent either."""

_GENERAL_STAND_IN = "This result was withheld, because it broke a content rule."


async def review_call(
    caller: HookCaller, call: ToolCall
) -> tuple[ToolCall, tuple[Impl, str] | None]:
    """The call as its handler is to get it, and who first denied it and why."""
    denial = None
    for impl in caller.impls["tool_call"]:
        answer = await caller.ask(impl, (ToolCall, Deny), call=call.model_copy(deep=True))
        if isinstance(answer, Deny):
            caller.record(impl, answer, "tool_call", data={"tool": call.name}, tool=call.name)
            if not impl.shadow:
                denial = denial or (impl, str(answer.reason) or "denied")
        elif isinstance(answer, ToolCall) and (answer.id, answer.name) != (call.id, call.name):
            caller.refuse(impl, "changed the id or the name of a call")
        elif isinstance(answer, ToolCall) and not _is_json(answer.arguments):
            caller.refuse(impl, "gave a call whose arguments are not JSON data")
        elif isinstance(answer, ToolCall) and not impl.shadow:
            call = answer
    return call, denial


async def review_result(caller: HookCaller, result: ToolResult, tool: str | None) -> ToolResult:
    caller = caller.for_part(tool)
    for impl in caller.impls["tool_result"]:
        answer = await caller.ask(
            impl, (ToolResult, Abort, Flag), result=result.model_copy(deep=True)
        )
        if isinstance(answer, Abort | Flag):
            caller.record(impl, answer, "tool_result")
            if isinstance(answer, Abort) and not impl.shadow:
                result = withheld(result, answer)
        elif not isinstance(answer, ToolResult):
            continue
        elif answer.call_id != result.call_id or not _is_json(answer.output):
            caller.refuse(impl, "gave a result with another id, or an output that is not JSON")
        elif not impl.shadow:
            result = answer
    return result


def withheld(result: ToolResult, abort: Abort) -> ToolResult:
    """A call must have its answer, so the correction stands in for a result that is blocked."""
    data = result.provider_data
    if data and PLACE in data:
        data = {**data, WITHHELD: True}
    return result.model_copy(update={"output": stand_in_for(abort), "provider_data": data})


def stand_in_for(abort: Abort) -> str:
    return str(abort.correction or _GENERAL_STAND_IN)


def with_tool_names(messages: tuple[Message, ...]) -> Iterator[tuple[Message, dict[str, str]]]:
    """Each message, with the tool of each call id so far. Most APIs name none in a result."""
    names: dict[str, str] = {}
    for message in messages:
        names.update((call.id, call.name) for call in message.tool_calls)
        yield message, names


def tool_of(result: ToolResult, names: dict[str, str]) -> str | None:
    return result.name or names.get(result.call_id)


async def review_history(caller: HookCaller, request: Request) -> Request:
    """A relayed client keeps its results as they were, so all are reviewed in each request."""
    messages = []
    for message, names in with_tool_names(request.messages):
        if message.tool_results:
            parts = [
                await review_result(caller, part, tool_of(part, names))
                if isinstance(part, ToolResult)
                else part
                for part in message.content
            ]
            message = message.model_copy(update={"content": tuple(parts)})
        messages.append(message)
    return request.model_copy(update={"messages": tuple(messages)})


def _is_json(value: object) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
