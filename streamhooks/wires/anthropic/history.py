"""What Anthropic's Messages asks of a history."""

from __future__ import annotations

from itertools import groupby
from operator import itemgetter

from streamhooks.wires.claude import may_bind_thinking, with_users_before_system
from streamhooks.wires.codec import HistoryRules, Json, Target


class MessagesHistory(HistoryRules):
    def repaired(self, body: Json, target: Target) -> Json:
        messages = _with_users_joined(with_users_before_system(body["messages"]))
        binds = may_bind_thinking(target.model)
        return body | {"messages": _with_results_for_code_alone(messages, drops_thinking=binds)}

    def takes_prefill(self, body: Json, target: Target, *, usually: bool) -> bool:
        """Claude takes none from 4.6 on, nor while it thinks. A caller's own shows that it does."""
        if (body.get("thinking") or {}).get("type") in ("enabled", "adaptive"):
            return False
        last = body["messages"][-1:]
        return usually or any(_is_prefill(message) for message in last)

    def can_resume(self, body: Json) -> bool:
        """Not while a tool of the server's is under way, since each attempt brings its result."""
        blocks = [block for message in body["messages"] for block in as_blocks(message["content"])]
        begun = {block.get("id") for block in blocks if block.get("type") == "server_tool_use"}
        ended = {block.get("tool_use_id") for block in blocks}
        return begun <= ended and super().can_resume(body)


def as_blocks(content: str | list[Json]) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _is_prefill(message: Json) -> bool:
    kinds = {block.get("type") for block in as_blocks(message["content"])}
    return message["role"] == "assistant" and kinds == {"text"}


def _with_users_joined(messages: list[Json]) -> list[Json]:
    """The API would join them too, but not every server that imitates it does."""
    joined: list[Json] = []
    for role, run in groupby(messages, key=itemgetter("role")):
        first, *others = run
        if role == "user" and others:
            blocks = [block for message in others for block in as_blocks(message["content"])]
            joined.append(_extended(first, blocks))
        else:
            joined += [first, *others]
    return joined


def _with_results_for_code_alone(messages: list[Json], *, drops_thinking: bool) -> list[Json]:
    """While code that the server runs waits for results, the turn that brings them has no text.

    A result would not do as the place for it, since only the code reads that. So the text goes to
    the last turn that the model reads, and the thinking that was bound to the old one is dropped.
    """
    users = [number for number, message in enumerate(messages) if message["role"] == "user"]
    read_by_model = [number for number in users if not _answers_code(messages, number)]
    if not read_by_model or read_by_model[-1] == users[-1]:
        return messages
    earlier, last = read_by_model[-1], users[-1]
    blocks = as_blocks(messages[last]["content"])
    results = [block for block in blocks if block["type"] == "tool_result"]
    others = [block for block in blocks if block["type"] != "tool_result"]
    if not others:
        return messages
    moved = list(messages)
    moved[earlier] = _extended(messages[earlier], others)
    moved[last] = messages[last] | {"content": results}
    if drops_thinking:
        moved[earlier:] = map(_without_thinking, moved[earlier:])
    return moved


def _answers_code(messages: list[Json], number: int) -> bool:
    asked = as_blocks(messages[number - 1]["content"]) if number else []
    callers = (block.get("caller") or {} for block in asked if block["type"] == "tool_use")
    return any(caller.get("type", "direct") != "direct" for caller in callers)


def _extended(message: Json, blocks: list[Json]) -> Json:
    return message | {"content": [*as_blocks(message["content"]), *blocks]}


def _without_thinking(message: Json) -> Json:
    blocks = as_blocks(message["content"])
    kept = [block for block in blocks if block["type"] not in ("thinking", "redacted_thinking")]
    return message if kept == blocks else message | {"content": kept}
