"""What the wires' encoders share: sampling settings, `extra`, and preparing the history."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Literal

from streamhooks.errors import ConfigError
from streamhooks.types.messages import ImagePart, Message, Part, ToolCall, ToolResult
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, without_none

# The fields of `Request` that are sampling settings.
SAMPLING = (
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "presence_penalty",
    "frequency_penalty",
    "seed",
    "stop",
)

#: What the assistant is made to say, for a model that takes no user's turn after tool results.
AFTER_RESULTS = "I have the results."

Role = Literal["user", "assistant"]


def sampling_fields(request: Request, wire: str, **wire_names: str) -> Json:
    """Return the sampling settings that the request sets, under the wire's names for them.

    `wire_names` maps our name to the wire's. To set one that the wire lacks is a `ConfigError`.
    """
    fields = {}
    for setting in SAMPLING:
        value = getattr(request, setting)
        if setting == "stop":
            value = list(value) or None
        if value is None:
            continue
        if setting not in wire_names:
            raise ConfigError(f"{wire} has no setting {setting}")
        fields[wire_names[setting]] = value
    return fields


def with_extra(body: Json, request: Request) -> Json:
    """Finish a body: drop its fields that are `None`, and merge in the request's `extra`."""
    return _merged(without_none(body), request.extra)


def _merged(body: Json, extra: Json) -> Json:
    """Objects are merged, `tools` and `include` are added to, and `None` removes a field."""
    result = dict(body)
    for key, value in extra.items():
        ours = result.get(key)
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(ours, dict):
            result[key] = _merged(ours, value)
        elif key in ("tools", "include") and isinstance(value, list) and isinstance(ours, list):
            result[key] = ours + [item for item in value if item not in ours]
        else:
            result[key] = value
    return result


def require_single_reply(count: object, field: str) -> None:
    """Refuse a request whose `field` asks for several alternative replies."""
    if count not in (None, 1):
        raise ConfigError(f"{field} > 1 is not supported: only one reply can be checked")


def wire_data_of(part: Part, wire: str) -> Json | None:
    """Return what the decoder of `wire` kept with a part, or `None` if it kept nothing.

    An empty dict therefore still says that the part came from this wire.
    """
    data: Json | None = (part.provider_data or {}).get(wire)
    return data


def system_text(request: Request) -> str | None:
    """Join the system prompt and all system messages, for wires that take them in one field."""
    texts = [request.system]
    texts += [message.text for message in request.messages if message.role == "system"]
    return "\n\n".join(text for text in texts if text) or None


def image_data(image: ImagePart, wire: str) -> str:
    """Return an image's base64, for wires that do not accept a URL."""
    if image.data is None:
        raise ConfigError(f"{wire} takes an image as data, not as a URL")
    return image.data


def sendable_parts(request: Request, wire: str) -> Iterator[tuple[Role, list[Part]]]:
    """Yield the role of each message but the system's, and the parts that `wire` can be sent.

    Tool results count as the user's. They get the name of their call, which some wires need and
    OpenAI-style dicts lack.
    """
    tool_names: dict[str, str] = {}  # by call id
    for message in request.messages:
        if message.role == "system":
            continue
        parts: list[Part] = []
        for part in message.content:
            if not _can_be_sent(part, wire):
                continue
            if isinstance(part, ToolCall):
                tool_names[part.id] = part.name
            elif isinstance(part, ToolResult) and not part.name:
                part = part.model_copy(update={"name": tool_names.get(part.call_id, "")})
            parts.append(part)
        role: Role = "assistant" if message.role == "assistant" else "user"
        yield role, parts


def _can_be_sent(part: Part, wire: str) -> bool:
    """Reasoning and a provider's own tools can go back only to the wire that they came from."""
    is_wire_specific = part.type == "reasoning" or getattr(part, "provider_executed", False)
    return not is_wire_specific or wire_data_of(part, wire) is not None


def alternating_turns(
    request: Request,
    wire: str,
    encode_part: Callable[[Part], Json | None],
    *,
    thinking_first: bool = False,
) -> list[tuple[Role, list[Json]]]:
    """Encode the history for a wire whose roles must alternate.

    Neighbouring messages of one role become one turn, so a correction joins the tool results
    before it. A part for which `encode_part` returns `None` is left out.
    """
    turns: list[tuple[Role, list[Json]]] = []
    for role, parts in sendable_parts(request, wire):
        if thinking_first:
            parts = _with_thinking_first(parts)
        blocks = [block for block in map(encode_part, parts) if block is not None]
        if turns and turns[-1][0] == role:
            turns[-1][1].extend(blocks)
        elif blocks:
            turns.append((role, blocks))
    return turns


def without_stale_reasoning(request: Request) -> Request:
    """For a model that binds its reasoning, on a wire where system messages join the system prompt.

    Each such message changes the prompt to which all the reasoning before it was bound.
    """
    roles = [message.role for message in request.messages]
    if "system" not in roles:
        return request
    last_system = len(roles) - 1 - roles[::-1].index("system")
    earlier = [
        Message(
            role=message.role, content=tuple(p for p in message.content if p.type != "reasoning")
        )
        for message in request.messages[:last_system]
    ]
    return request.model_copy(update={"messages": (*earlier, *request.messages[last_system:])})


def _with_thinking_first(parts: list[Part]) -> list[Part]:
    """Claude wants a turn to open with its thinking, but a resumed one opens with earlier text."""
    text = list(takewhile(lambda part: part.type == "text", parts))
    thinking = list(takewhile(lambda part: part.type == "reasoning", parts[len(text) :]))
    return [*thinking, *text, *parts[len(text) + len(thinking) :]]
