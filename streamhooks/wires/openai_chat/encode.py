from __future__ import annotations

from collections.abc import Callable

from streamhooks.types.messages import Message, ReasoningPart
from streamhooks.types.request import Request
from streamhooks.types.tools import Tool
from streamhooks.wires.codec import Json, Target, without_none
from streamhooks.wires.encoding import SAMPLING, own_data, refuse_several, sampling, with_extra
from streamhooks.wires.openai_chat.decode import NAME


def encode(request: Request, target: Target) -> tuple[str, Json]:
    refuse_several(request.extra.get("n"), "n")
    quirks = target.quirks
    names = {
        # OpenAI's reasoning models refuse the old name, and many other servers know no other.
        "max_tokens": "max_completion_tokens"
        if "max_completion_tokens" in quirks
        else "max_tokens",
        "seed": "random_seed" if "random_seed" in quirks else "seed",
    }
    body = {
        "model": target.model,
        "messages": encode_messages(request, _assistant, quirks),
        "stream": target.streaming,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        **sampling(request, NAME, **{name: names.get(name, name) for name in SAMPLING}),
    }
    if target.streaming and "no_stream_options" not in quirks:
        body["stream_options"] = {"include_usage": True}
    if "continue_final_message" in quirks and request.prefill is not None:
        body |= {"continue_final_message": True, "add_generation_prompt": False}
    return "/chat/completions", with_extra(body, request)


def encode_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def encode_messages(
    request: Request, assistant: Callable[[Message], Json], quirks: frozenset[str] = frozenset()
) -> list[Json]:
    """The history. Wires of this shape differ only in how they write the assistant's turn."""
    entries = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        after_tool = bool(entries) and entries[-1]["role"] == "tool"
        if message.role == "user" and after_tool and "no_user_after_tool" in quirks:
            entries.append({"role": "assistant", "content": "I have the results."})
        if message.role != "assistant":
            entries += message.to_dicts()
        elif message.text or message.tool_calls:  # an empty turn is refused
            entries.append(assistant(message))
    return entries


def _assistant(message: Message) -> Json:
    (entry,) = message.to_dicts()
    for call, encoded in zip(message.tool_calls, entry.get("tool_calls", ()), strict=True):
        encoded.update(own_data(call, NAME) or {})
    thinking = []
    for part in message.content:
        if not isinstance(part, ReasoningPart) or not (origin := own_data(part, NAME)):
            continue
        if origin["field"] == "content":
            thinking.append({"type": "text", "text": part.text})
        elif origin["field"] == "reasoning_details":
            entry.setdefault("reasoning_details", []).append(_detail(part, origin["detail"]))
        else:
            entry[origin["field"]] = entry.get(origin["field"], "") + part.text
    if thinking:
        text = [{"type": "text", "text": message.text}] if message.text else []
        entry["content"] = [{"type": "thinking", "thinking": thinking}, *text]
    return entry


def _detail(part: ReasoningPart, detail: Json) -> Json:
    field = "summary" if detail.get("type") == "reasoning.summary" else "text"
    text = None if "data" in detail else part.text
    return {**detail, **without_none({field: text, "signature": part.signature})}
