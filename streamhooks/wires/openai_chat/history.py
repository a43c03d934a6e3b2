"""What the servers of Chat Completions ask of a history. `Preset` explains their quirks."""

from __future__ import annotations

import re

from streamhooks.wires.claude import is_claude, with_users_before_system
from streamhooks.wires.codec import HistoryRules, Json, Target, without
from streamhooks.wires.encoding import AFTER_RESULTS

# A prefill is asked for in the last message or in the body. Each quirk has its field's name.
_MESSAGE_FLAGS = ("prefix", "partial")
_BODY_FLAGS = {"continue_final_message": True, "add_generation_prompt": False}

# The chat templates of these models have the rule, so it holds whoever serves them.
_NO_USER_AFTER_TOOL = re.compile(r"(?:mi|code|dev|magi|mini)stral|[mp]ixtral|gemma", re.IGNORECASE)


class ChatHistory(HistoryRules):
    def repaired(self, body: Json, target: Target) -> Json:
        messages = body["messages"]
        if "no_user_after_tool" in target.quirks or _NO_USER_AFTER_TOOL.search(target.model):
            messages = _with_assistant_after_tools(messages)
        if is_claude(target.model):
            messages = with_users_before_system(messages)
        return _with_prefill_flags(body | {"messages": messages}, target)

    def path_for(self, path: str, body: Json, target: Target) -> str:
        if "prefix_in_beta" in target.quirks and _last(body).get("prefix"):
            return re.sub(r"(?:/beta)?(?:/v1)?(?=/chat/completions)", "/beta", path, count=1)
        return path

    def quirks_shown_by(self, body: Json) -> frozenset[str]:
        flags = {flag for flag in _MESSAGE_FLAGS if _last(body).get(flag)}
        if body.get("continue_final_message") and _ends_in_prefill(body):
            flags.add("continue_final_message")
        return frozenset(flags)

    def takes_prefill(self, body: Json, target: Target, *, usually: bool) -> bool:
        return bool(self.quirks_shown_by(body)) or (
            usually and not _has_refused_tools(body, target)
        )


def _last(body: Json) -> Json:
    last: Json = body["messages"][-1] if body["messages"] else {}
    return last


def _ends_in_prefill(body: Json) -> bool:
    return _last(body).get("role") == "assistant" and not _last(body).get("tool_calls")


def _has_refused_tools(body: Json, target: Target) -> bool:
    """DeepSeek takes no prefill in a conversation with tools."""
    has_tools = body.get("tools") or any(each.get("tool_calls") for each in body["messages"])
    return "prefix_in_beta" in target.quirks and bool(has_tools)


def _with_assistant_after_tools(messages: list[Json]) -> list[Json]:
    ordered: list[Json] = []
    for message in messages:
        if message["role"] == "user" and ordered and ordered[-1]["role"] == "tool":
            ordered.append({"role": "assistant", "content": AFTER_RESULTS})
        ordered.append(message)
    return ordered


def _with_prefill_flags(body: Json, target: Target) -> Json:
    """A retry may have put other messages after a caller's prefill, or made one of its own."""
    *earlier, last = body["messages"] or [{}]
    if not last:
        return body
    if not _ends_in_prefill(body):
        if body.get("continue_final_message"):
            body = without(body, *_BODY_FLAGS)
    elif not _has_refused_tools(body, target):
        last = last | {flag: True for flag in _MESSAGE_FLAGS if flag in target.quirks}
        if "continue_final_message" in target.quirks:
            body = _BODY_FLAGS | body
    return body | {"messages": [*(without(each, *_MESSAGE_FLAGS) for each in earlier), last]}
