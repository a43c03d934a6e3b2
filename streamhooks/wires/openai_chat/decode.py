from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from streamhooks.errors import ProviderError
from streamhooks.events import (
    Event,
    ImageEnd,
    Output,
    ToolInputDelta,
    ToolInputEnd,
    ToolInputStart,
    ToolResultEvent,
)
from streamhooks.types.messages import ImagePart, ToolResult, compact_json
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import (
    Decoder,
    Json,
    Prose,
    count,
    reported_error,
    without,
    without_none,
)

NAME = "openai-chat"
REASONING_FIELDS = ("reasoning_content", "reasoning")

_RARE_KEYS = frozenset(["error", "x_groq", "citations"])
_FINISH_REASONS = {"max_tokens": "length", "function_call": "tool_calls"}


@dataclass(slots=True)
class _Call:
    index: int
    id: str
    name: str = ""
    early_arguments: list[str] = field(default_factory=list)  # fragments that came before the name
    last_fragment: str = ""
    extra_content: Any = None  # where Google's endpoint puts a signature


class ChatDecoder(Decoder):
    def __init__(self) -> None:
        self._prose = Prose()
        self._calls: list[_Call] = []
        self._call_in_slot: dict[object, _Call] = {}
        self._call_with_id: dict[str, _Call] = {}
        self._executed: dict[object, str] = {}
        self._annotations: list[Json] = []
        self._cited_urls: list[str] = []
        self._identified = False
        self._has_choice = False
        self._is_routine = False

    def done_marker(self) -> None:
        self.complete, self.closed = self._has_choice, True

    def whole(self, data: Json) -> Iterator[Output]:
        choices = [{**choice, "delta": choice["message"]} for choice in data.get("choices") or ()]
        for choice in choices:
            calls = enumerate(choice["delta"].get("tool_calls") or ())
            numbered = [{**call, "index": index} for index, call in calls]
            choice["delta"] = {**choice["delta"], "tool_calls": numbered}
        yield from self._any_event({**data, "choices": choices})
        self.complete = bool(choices)

    def event(self, data: Json) -> Iterable[Output]:
        # Nearly every chunk is more of the same text, thought or call, and needs none of the rest.
        choices = data.get("choices")
        if choices and len(choices) == 1 and self._is_routine and _RARE_KEYS.isdisjoint(data):
            choice = choices[0]
            delta = choice.get("delta")
            is_news = data.get("usage") or choice.get("finish_reason") or choice.get("index")
            if delta and not is_news and data.get("object") != "error":
                if len(delta) > 1:  # some servers repeat the role, and spell out their nulls
                    delta = {key: value for key, value in delta.items() if value and key != "role"}
                if len(delta) == 1:
                    ((name, value),) = delta.items()
                    if name == "tool_calls":
                        return (value and self._more_arguments(value)) or self._any_event(data)
                    if type(value) is str and value:
                        if name == "content":
                            return self._prose.text(value)
                        if name in REASONING_FIELDS:
                            return self._think(value, name)
        return self._any_event(data)

    def _more_arguments(self, entries: list[Json]) -> list[Output] | None:
        entry = entries[0]
        if len(entries) == 1 and len(entry) == 2 and "index" in entry:
            function, call = entry.get("function"), self._call_in_slot.get(entry["index"])
            if function and len(function) == 1 and call and call.name:
                text = function.get("arguments")
                if type(text) is str and text:
                    call.last_fragment = text
                    return [ToolInputDelta(call.index, text)]
        return None

    def _any_event(self, data: Json) -> Iterator[Output]:
        if not self._identified:
            self._identified = bool(data.get("model") and data.get("choices"))
            yield Report(model=data.get("model"), response_id=data.get("id"))
        if usage := data.get("usage") or ("x_groq" in data and (data["x_groq"] or {}).get("usage")):
            yield Report(usage=_usage(usage))
        if "citations" in data:
            self._cited_urls = list(data["citations"] or ())
        for choice in data.get("choices") or ():
            if choice.get("index"):
                raise ProviderError("the response has several choices, and only one can be checked")
            if "delta" not in choice and choice.get("text"):
                raise ProviderError("the response is a text completion, not a chat completion")
            # Some servers stream a reply as one whole message; others end with a copy of it.
            delta = choice.get("delta", None if self._has_choice else choice.get("message"))
            self._has_choice = True
            if delta:
                if self.complete and (delta.get("content") or delta.get("tool_calls")):
                    self.complete = False  # the finish reason came too early
                yield from self._delta(delta)
            if reason := choice.get("finish_reason"):
                if reason == "error" and not data.get("error"):
                    raise reported_error(choice)
                self.complete = True
                yield Report(finish_reason=_FINISH_REASONS.get(reason, reason))
        if data.get("error") or data.get("object") == "error":
            raise reported_error(data)
        self._is_routine = self._identified and not self.complete

    def last_events(self) -> Iterator[Output]:
        if citations := (*self._annotations, *({"url": url} for url in self._cited_urls)):
            yield from self._prose.cite(citations)
        yield from self._prose.close()
        for call in self._calls:
            if not call.name:
                raise ProviderError("the response has a tool call without a name")
            data = {NAME: {"extra_content": call.extra_content}} if call.extra_content else None
            yield ToolInputEnd(call.index, provider_data=data)

    def _delta(self, delta: Json) -> Iterator[Output]:
        yield from self._reasoning(delta)
        content = delta.get("content")
        if isinstance(content, list):
            yield from self._content_parts(content)
        elif content:
            yield from self._prose.text(content)
        if refusal := delta.get("refusal"):
            yield from self._prose.text(refusal)
        self._annotations += delta.get("annotations") or ()
        for entry in delta.get("images") or ():  # OpenRouter's
            image = ImagePart.from_url(entry["image_url"]["url"])
            yield from self._prose.close()
            yield ImageEnd(self._prose.new_index(), image.data or "", image.media_type)
        for entry in delta.get("tool_calls") or ():
            yield from self._tool_call(entry)
        if function := delta.get("function_call"):
            yield from self._tool_call({"function": function})
        for entry in delta.get("executed_tools") or ():
            yield from self._executed_tool(entry)

    def _reasoning(self, delta: Json) -> Iterator[Output]:
        """Servers repeat the same text in several fields. It counts once."""
        details = delta.get("reasoning_details") or ()
        texts = [detail.get("text") or detail.get("summary") or "" for detail in details]
        seen = {"".join(texts)}
        for name in REASONING_FIELDS:
            if (text := delta.get(name)) and text not in seen:
                seen.add(text)
                yield from self._think(text, name)
        for detail, text in zip(details, texts, strict=True):
            # Encrypted details are whole, and several can share an index.
            key = (detail.get("type"), detail.get("index"), detail.get("data"))
            yield from self._think(text, "reasoning_details", key)
            ends = self._prose.end_fields
            ends["signature"] = detail.get("signature") or ends.get("signature")
            rest = without(detail, "text", "summary", "signature")
            ends["provider_data"][NAME].setdefault("detail", {}).update(without_none(rest))

    def _think(self, text: str, name: str, key: object = None) -> list[Event]:
        events = self._prose.reasoning(text, key)
        if "provider_data" not in self._prose.end_fields:
            self._prose.end_fields["provider_data"] = {NAME: {"field": name}}
        return events

    def _content_parts(self, parts: list[Json]) -> Iterator[Output]:
        for part in parts:
            if part.get("type") == "thinking":
                inner = part.get("thinking") or ""
                if not isinstance(inner, str):
                    inner = "".join(piece.get("text") or "" for piece in inner)
                yield from self._think(inner, "content") if inner else ()
            elif text := part.get("text") or part.get("refusal"):
                yield from self._prose.text(text)

    def _tool_call(self, entry: Json) -> Iterator[Output]:
        function = entry.get("function") or {}
        name, arguments = function.get("name") or "", function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = compact_json(arguments)
        call = self._call_for(entry.get("index"), entry.get("id") or "", name, arguments)
        call.extra_content = entry.get("extra_content") or call.extra_content
        if not call.name:
            call.early_arguments.append(arguments)
            if not name:
                return
            call.name, arguments = name, "".join(call.early_arguments)
            yield from self._prose.close()
            yield ToolInputStart(call.index, call.id, name)
        if arguments:
            call.last_fragment = arguments
            yield ToolInputDelta(call.index, arguments)

    def _call_for(self, slot: object, call_id: str, name: str, arguments: str) -> _Call:
        """Servers reuse or omit `index`, and some omit ids, so neither alone can be trusted."""
        call = self._call_in_slot.get(slot)
        if call is not None and not name:
            return self._call_with_id.get(call_id, call) if call_id != call.id else call
        if call is not None and not call.name:
            call.id = call.id or call_id
            return call
        if call is not None and name == call.name and call_id in ("", call.id):
            starts_anew = not call_id and call.last_fragment[-1:] + arguments[:1] == "}{"
            if not starts_anew:
                return call
        call = self._call_in_slot[slot] = _Call(self._prose.new_index(), call_id)
        self._calls.append(call)
        if call_id:
            self._call_with_id[call_id] = call
        return call

    def _executed_tool(self, entry: Json) -> Iterator[Output]:
        """Groq sends each of its own calls twice, the second time with the output."""
        slot, name = entry.get("index"), entry.get("name") or entry.get("type") or ""
        if slot not in self._executed:
            yield from self._prose.close()
            index = self._prose.new_index()
            self._executed[slot] = f"executed_{index}"
            yield ToolInputStart(index, self._executed[slot], name, provider_executed=True)
            yield ToolInputDelta(index, entry.get("arguments") or "")
            yield ToolInputEnd(index)
        if (output := entry.get("output")) is not None:
            yield from self._prose.close()
            call_id = self._executed[slot]
            yield ToolResultEvent(
                ToolResult(call_id=call_id, name=name, output=output, provider_executed=True)
            )


def _usage(usage: Json) -> Usage:
    cached = count(usage, "prompt_tokens_details", "cached_tokens")
    return Usage(
        count(usage, "prompt_tokens"),
        count(usage, "completion_tokens"),
        count(usage, "prompt_cache_hit_tokens") if cached is None else cached,
        count(usage, "completion_tokens_details", "reasoning_tokens"),
    )
