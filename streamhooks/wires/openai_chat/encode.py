from __future__ import annotations

from streamhooks.errors import ConfigError
from streamhooks.messages import Message, ReasoningPart
from streamhooks.request import Request, Tool
from streamhooks.wires.codec import Json, Target, merged, without_none
from streamhooks.wires.openai_chat.decode import NAME


def encode(request: Request, target: Target) -> tuple[str, Json]:
    if request.extra.get("n") not in (None, 1):
        raise ConfigError("n > 1 is not supported: only one reply can be checked")
    # OpenAI's reasoning models refuse the old name, and many other servers know no other.
    limit = "max_completion_tokens" if "max_completion_tokens" in target.quirks else "max_tokens"
    body = {
        "model": target.model,
        "messages": encode_messages(request),
        "stream": target.streaming,
        "stream_options": {"include_usage": True} if target.streaming else None,
        "tools": [encode_tool(tool) for tool in request.tools] or None,
        limit: request.max_tokens,
        "temperature": request.temperature,
        "top_p": request.top_p,
        "top_k": request.top_k,
        "presence_penalty": request.presence_penalty,
        "frequency_penalty": request.frequency_penalty,
        "seed": request.seed,
        "stop": list(request.stop) or None,
    }
    return "/chat/completions", merged(without_none(body), request.extra)


def encode_tool(tool: Tool) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def encode_messages(request: Request) -> list[Json]:
    entries = [{"role": "system", "content": request.system}] if request.system else []
    for message in request.messages:
        entries += [_assistant(message)] if message.role == "assistant" else message.to_dicts()
    return entries


def _assistant(message: Message) -> Json:
    (entry,) = message.to_dicts()
    for call, encoded in zip(message.tool_calls, entry.get("tool_calls", ()), strict=True):
        encoded.update((call.provider_data or {}).get(NAME, {}))
    thinking = []
    for part in message.content:
        if not isinstance(part, ReasoningPart) or NAME not in (part.provider_data or {}):
            continue
        origin = (part.provider_data or {})[NAME]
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
