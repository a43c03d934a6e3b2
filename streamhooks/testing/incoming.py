"""Tries a plugin on a text that goes in to the model. That comes whole, so there are no cuts."""

from __future__ import annotations

from dataclasses import replace

from streamhooks.client.sync_client import SyncClient
from streamhooks.errors import ProviderError, StreamhooksError
from streamhooks.hooks.arguments import Screened
from streamhooks.testing.scripted import ScriptedModel
from streamhooks.types.messages import Message, ToolCall, ToolResult, text_message
from streamhooks.types.result import Result


class _RequestSent(ProviderError):
    """Ends the run, so that no made-up reply is judged."""


def history_with(text: str, place: Screened) -> tuple[Message, ...]:
    """A history that has `text` in this place, and no other text that a policy could fire on."""
    if place == "input":
        return (text_message("user", text),)
    call = ToolCall(id="call", name="fetch", arguments={})
    result = ToolResult(call_id=call.id, name=call.name, output=text)
    return (
        text_message("user", ""),
        Message(role="assistant", content=(call,)),
        Message(role="tool", content=(result,)),
    )


def check_incoming(plugin: object, text: str, place: Screened, blocked: str | None) -> Result:
    """The `text` of the result is what the model got in place of `text`."""
    __tracebackhide__ = True
    result, sent = _run(plugin, text, place)
    if result.error is not None and not result.blocked:
        raise AssertionError(f"the plugin failed: {result.error}") from result.error
    if blocked and not _is_kept_back(blocked, text, sent, result):
        hint = "" if result.findings else f"; does it screen {place}?"
        raise AssertionError(f"the plugin let {blocked!r} through, as {sent!r}{hint}")
    return replace(result, message=text_message("user", sent))


def _run(plugin: object, text: str, place: Screened) -> tuple[Result, str]:
    model = ScriptedModel(_RequestSent("no reply is needed"))
    with SyncClient(model, plugins=[plugin], autoload=False) as client:
        try:
            result = client.run(history_with(text, place))
        except StreamhooksError as error:
            if error.result is None:
                raise
            result = error.result
    if not isinstance(result.error, _RequestSent):
        return result, ""
    last = model.requests[0].messages[-1]
    sent = last.text + "".join(each.text for each in last.tool_results)
    return replace(result, error=None), sent


def _is_kept_back(blocked: str, text: str, sent: str, result: Result) -> bool:
    """Whether the text was refused, or replacements cover all of `blocked`."""
    enforced = [finding for finding in result.findings if finding.enforced]
    if any(finding.action == "abort" for finding in enforced):
        return True
    start = text.index(blocked)
    unreplaced = set(range(start, start + len(blocked)))
    for finding in enforced:
        if finding.action == "replace" and finding.span:
            unreplaced.difference_update(range(*finding.span))
    return not unreplaced and blocked not in sent
