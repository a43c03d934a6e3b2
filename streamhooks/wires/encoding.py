"""What the wires' encoders share."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import Literal

from streamhooks.errors import ConfigError
from streamhooks.types.messages import ImagePart, Part, ToolCall, ToolResult
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, without_none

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

Role = Literal["user", "assistant"]


def sampling(request: Request, wire: str, **names: str) -> Json:
    """The settings that are set, under the wire's `names`. One that it lacks is an error."""
    fields = {}
    for setting in SAMPLING:
        value = list(request.stop) or None if setting == "stop" else getattr(request, setting)
        if value is not None:
            if setting not in names:
                raise ConfigError(f"{wire} has no setting {setting}")
            fields[names[setting]] = value
    return fields


def with_extra(body: Json, request: Request) -> Json:
    return _merged(without_none(body), request.extra)


def _merged(body: Json, extra: Json) -> Json:
    """Objects merge, the provider's own tools join ours, and `None` removes a field."""
    result = dict(body)
    for key, value in extra.items():
        ours = result.get(key)
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(ours, dict):
            result[key] = _merged(ours, value)
        elif key in ("tools", "include") and isinstance(value, list) and isinstance(ours, list):
            result[key] = [*ours, *(item for item in value if item not in ours)]
        else:
            result[key] = value
    return result


def refuse_several(count: object, field: str) -> None:
    if count not in (None, 1):
        raise ConfigError(f"{field} > 1 is not supported: only one reply can be checked")


def own_data(part: Part, wire: str) -> Json | None:
    """What `wire` noted about a part that came from it. `None` for any other part."""
    data: Json | None = (part.provider_data or {}).get(wire)
    return data


def system_text(request: Request) -> str | None:
    """For wires that take instructions apart from the messages."""
    texts = [request.system, *(m.text for m in request.messages if m.role == "system")]
    return "\n\n".join(filter(None, texts)) or None


def image_data(image: ImagePart, wire: str) -> str:
    if image.data is None:
        raise ConfigError(f"{wire} takes an image as data, not as a URL")
    return image.data


def sendable_parts(request: Request, wire: str) -> Iterator[tuple[Role, list[Part]]]:
    """Each message but the system's, without what only another wire could take back.

    Results get the name of their call, which some wires need and OpenAI-style dicts lack.
    """
    names: dict[str, str] = {}
    for message in request.messages:
        if message.role == "system":
            continue
        parts: list[Part] = []
        for part in message.content:
            native = part.type == "reasoning" or getattr(part, "provider_executed", False)
            if native and own_data(part, wire) is None:
                continue
            if isinstance(part, ToolCall):
                names[part.id] = part.name
            elif isinstance(part, ToolResult) and not part.name:
                part = part.model_copy(update={"name": names.get(part.call_id, "")})
            parts.append(part)
        yield "assistant" if message.role == "assistant" else "user", parts


def turns(
    request: Request,
    wire: str,
    encode_part: Callable[[Part], Json | None],
    *,
    thinking_first: bool = False,
) -> list[tuple[Role, list[Json]]]:
    """For wires whose roles must alternate: a correction joins the tool results before it."""
    result: list[tuple[Role, list[Json]]] = []
    for role, parts in sendable_parts(request, wire):
        if thinking_first:
            parts = _with_thinking_first(parts)
        blocks = [block for part in parts if (block := encode_part(part)) is not None]
        if result and result[-1][0] == role:
            result[-1][1].extend(blocks)
        elif blocks:
            result.append((role, blocks))
    return result


def _with_thinking_first(parts: list[Part]) -> list[Part]:
    """Claude wants a turn to open with its thinking, but a resumed one opens with earlier text."""
    text = list(takewhile(lambda part: part.type == "text", parts))
    thinking = list(takewhile(lambda part: part.type == "reasoning", parts[len(text) :]))
    return [*thinking, *text, *parts[len(text) + len(thinking) :]]
