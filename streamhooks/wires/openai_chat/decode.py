"""Decodes Chat Completions, as OpenAI and the servers that imitate it send them.

A stream is a series of chunks, and then `[DONE]`:

    {"id": ..., "model": ..., "choices": [{"index": 0, "delta": {"content": "Hi"}}]}
    {"choices": [{"delta": {"tool_calls": [{"index": 0, "id": ..., "function": {"name": ...}}]}}]}
    {"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"arguments": "{"}}]}}]}
    {"choices": [{"delta": {}, "finish_reason": "tool_calls"}]}
    {"choices": [], "usage": {...}}

Nothing marks the end of a block. Text and reasoning end when something else arrives. Calls end
with the stream, because the fragments of several calls may be interleaved.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from streamhooks._util.fast_paths import fast_path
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
from streamhooks.wires.block_builder import BlockBuilder
from streamhooks.wires.codec import Decoder, Json, without, without_none
from streamhooks.wires.decoding import finish_reason, openai_usage, reported_error
from streamhooks.wires.json_outline import JsonOutline

NAME = "openai-chat"
_COPILOT_REASONING = "reasoning_text"  # not sent back, since we do not keep its signature
REASONING_FIELDS = ("reasoning_content", "reasoning", _COPILOT_REASONING)

_FINISH_REASONS = {"max_tokens": "length", "function_call": "tool_calls"}


@dataclass(slots=True)
class _Call:
    """A tool call. It is announced once it has a name, which may come after its first fragments."""

    index: int  # of our block, which is not the `index` that the server gives the call
    id: str
    name: str = ""
    early_arguments: list[str] = field(default_factory=list)  # fragments that came before the name
    outline: JsonOutline = field(default_factory=JsonOutline)  # of its arguments
    extra_content: Any = None  # where Google's endpoint puts a signature


class ChatDecoder(Decoder):
    """`event` can decode every chunk. `usual_event` is a fast path in front of it."""

    def __init__(self) -> None:
        self._blocks = BlockBuilder()
        self._calls: list[_Call] = []
        self._call_by_server_index: dict[object, _Call] = {}
        self._call_by_id: dict[str, _Call] = {}
        self._suspected_originals: dict[int, int] = {}
        self._executed_call_ids: dict[object, str] = {}  # by the server's index
        self._annotations: list[Json] = []
        self._cited_urls: list[str] = []
        self._has_reported_model = False
        self._has_seen_choice = False
        self._is_mid_reply = False  # the model has been reported, and the reply is not complete

    def whole_response(self, data: Json) -> Iterator[Output]:
        choices = [{**choice, "delta": choice["message"]} for choice in data.get("choices") or ()]
        for choice in choices:
            choice["delta"] = _with_numbered_calls(choice["delta"])
        yield from self.event({**data, "choices": choices})
        self.complete = bool(choices)

    def suspected_original(self, index: int) -> int | None:
        return self._suspected_originals.get(index)

    def on_done_marker(self) -> None:
        """On this wire `[DONE]` completes a reply, even one that had no finish reason."""
        self.complete = self._has_seen_choice
        self.closed = True

    def last_events(self) -> Iterator[Output]:
        citations = self._annotations + [{"url": url} for url in self._cited_urls]
        if citations:
            yield from self._blocks.add_citations(citations)
        yield from self._blocks.close()
        for call in self._calls:
            if not call.name:
                raise ProviderError("the response has a tool call without a name")
            data = {NAME: {"extra_content": call.extra_content}} if call.extra_content else None
            yield ToolInputEnd(call.index, provider_data=data)

    def event(self, data: Json) -> Iterator[Output]:
        if not self._has_reported_model:
            self._has_reported_model = bool(data.get("model") and data.get("choices"))
            yield Report(model=data.get("model"), response_id=data.get("id"))
        if usage := _usage_of(data):
            yield Report(usage=usage)
        if "citations" in data:
            self._cited_urls = list(data["citations"] or ())
        yield from self._stray_reasoning(data)
        for choice in data.get("choices") or ():
            yield from self._choice(choice, data)
        if data.get("error") or data.get("object") == "error":
            raise reported_error(data)
        self._is_mid_reply = self._has_reported_model and not self.complete

    def _choice(self, choice: Json, chunk: Json) -> Iterator[Output]:
        if choice.get("index"):
            raise ProviderError("the response has several choices, and only one can be checked")
        if "delta" in choice:
            delta = choice["delta"]
        elif choice.get("text"):
            raise ProviderError("the response is a text completion, not a chat completion")
        else:
            # Some servers stream a reply as one whole message; others end with a copy of it.
            delta = None if self._has_seen_choice else choice.get("message")
        self._has_seen_choice = True
        if delta:
            if self.complete and (delta.get("content") or delta.get("tool_calls")):
                self.complete = False  # the finish reason came too early
            yield from self._delta(delta)
        if reason := choice.get("finish_reason"):
            # If the chunk has an error of its own, the caller raises that one.
            if reason == "error" and not chunk.get("error"):
                raise reported_error(choice)
            self.complete = True
            yield Report(finish_reason=finish_reason(reason, _FINISH_REASONS))

    def _delta(self, delta: Json) -> Iterator[Output]:
        yield from self._reasoning(delta)
        content = delta.get("content")
        if isinstance(content, list):
            yield from self._content_parts(content)
        elif content:
            yield from self._blocks.add_text(content)
        if refusal := delta.get("refusal"):
            yield from self._blocks.add_text(refusal)
        self._annotations += delta.get("annotations") or ()
        for entry in delta.get("images") or ():  # OpenRouter's
            image = ImagePart.from_url(entry["image_url"]["url"])
            yield from self._blocks.close()
            yield ImageEnd(self._blocks.new_index(), image.data or "", image.media_type)
        for position, entry in enumerate(call_entries(delta)):
            yield from self._tool_call(entry, is_first_in_chunk=position == 0)
        for entry in delta.get("executed_tools") or ():
            yield from self._executed_tool(entry)

    def _reasoning(self, delta: Json) -> Iterator[Output]:
        """Yield the delta's reasoning once, though servers repeat it in several fields."""
        details = delta.get("reasoning_details") or ()
        detail_texts = [detail.get("text") or detail.get("summary") or "" for detail in details]
        seen = {"".join(detail_texts)}
        for field_name in REASONING_FIELDS:
            text = delta.get(field_name)
            if text and text not in seen:
                seen.add(text)
                yield from self._add_reasoning(text, field_name)
        for detail, text in zip(details, detail_texts, strict=True):
            # Encrypted details are whole, and several can share an index.
            key = (detail.get("type"), detail.get("index"), detail.get("data"))
            yield from self._add_reasoning(text, "reasoning_details", key)
            self._keep_detail(detail)

    def _stray_reasoning(self, chunk: Json) -> Iterator[Output]:
        """Yield reasoning from the other places where gateways put it. It is never sent back."""
        choice: Json = next(iter(chunk.get("choices") or ()), {})
        delta = choice.get("delta") or {}
        seen = [delta.get(field_name) for field_name in REASONING_FIELDS]
        seen += [detail.get("text") for detail in delta.get("reasoning_details") or ()]
        thinking = delta.get("thinking")
        if isinstance(thinking, dict):
            thinking = thinking.get("content")
        for text in (chunk.get("reasoning"), choice.get("reasoning"), thinking):
            if text and isinstance(text, str) and text not in seen:
                seen.append(text)
                yield from self._blocks.add_reasoning(text, key="stray")

    def _add_reasoning(self, text: str, field_name: str, key: object = None) -> list[Event]:
        """Add reasoning, and note which field it came in, so that it can go back in the same."""
        events = self._blocks.add_reasoning(text, key)
        if "provider_data" not in self._blocks.end_fields and field_name != _COPILOT_REASONING:
            self._blocks.end_fields["provider_data"] = {NAME: {"field": field_name}}
        return events

    def _keep_detail(self, detail: Json) -> None:
        """Keep all but the text of an entry of `reasoning_details` for the block's end event."""
        end_fields = self._blocks.end_fields
        end_fields["signature"] = detail.get("signature") or end_fields.get("signature")
        other_fields = without_none(without(detail, "text", "summary", "signature"))
        end_fields["provider_data"][NAME].setdefault("detail", {}).update(other_fields)

    def _content_parts(self, parts: list[Json]) -> Iterator[Output]:
        """Decode a `content` that is a list of typed parts instead of a string."""
        for part in parts:
            if part.get("type") == "thinking":
                if thinking := _thinking_text(part):
                    yield from self._add_reasoning(thinking, "content")
            elif text := part.get("text") or part.get("refusal"):
                yield from self._blocks.add_text(text)

    def _tool_call(self, entry: Json, *, is_first_in_chunk: bool) -> Iterator[Output]:
        function = entry.get("function") or {}
        name = function.get("name") or ""
        arguments = function.get("arguments") or ""
        if not isinstance(arguments, str):
            arguments = compact_json(arguments)
        server_index = entry.get("index")
        previous = self._call_by_server_index.get(server_index)
        if previous is None and server_index is None and self._calls:
            previous = self._calls[0]  # which `function_call` may repeat, for older clients
        call = self._call_for(server_index, entry.get("id") or "", name, arguments)
        if name and previous and previous.name == name and not (call.id or call.name):
            # With no id of its own it may be a repeat, unless the server never tells calls apart.
            has_same_index = server_index is not None and is_first_in_chunk
            if previous.id or has_same_index:
                self._suspected_originals[call.index] = previous.index
        call.extra_content = entry.get("extra_content") or call.extra_content
        if not call.name:
            call.early_arguments.append(arguments)
            if not name:
                return
            call.name = name
            arguments = "".join(call.early_arguments)
            yield from self._blocks.close()
            yield ToolInputStart(call.index, call.id, name)
        if arguments:
            call.outline.add(arguments)
            yield ToolInputDelta(call.index, arguments)

    def _call_for(self, server_index: object, call_id: str, name: str, arguments: str) -> _Call:
        """Find the call that an entry of `tool_calls` continues, or begin a new one.

        Servers reuse or omit `index`, and some omit ids, so neither alone can be trusted.
        """
        call = self._call_by_server_index.get(server_index)
        if call is None:
            if not name and call_id in self._call_by_id:
                return self._call_by_id[call_id]
            return self._new_call(server_index, call_id)
        if not name:  # more arguments, which belong to another call only if the id says so
            return call if call_id == call.id else self._call_by_id.get(call_id, call)
        if not call.name:  # the name has come late
            call.id = call.id or call_id
            return call
        if name != call.name or call_id not in ("", call.id):
            return self._new_call(server_index, call_id)
        # The name is repeated. Without an id, only a new JSON object shows that the call is new.
        if not call_id and arguments.startswith("{") and call.outline.end is not None:
            return self._new_call(server_index, call_id)
        return call

    def _new_call(self, server_index: object, call_id: str) -> _Call:
        call = _Call(self._blocks.new_index(), call_id)
        self._calls.append(call)
        self._call_by_server_index[server_index] = call
        if call_id:
            self._call_by_id[call_id] = call
        return call

    def _executed_tool(self, entry: Json) -> Iterator[Output]:
        """Decode a call that Groq ran itself. Each is sent twice, the second time with output."""
        server_index = entry.get("index")
        name = entry.get("name") or entry.get("type") or ""
        if server_index not in self._executed_call_ids:
            yield from self._blocks.close()
            index = self._blocks.new_index()
            call_id = self._executed_call_ids[server_index] = f"executed_{index}"
            yield ToolInputStart(index, call_id, name, provider_executed=True)
            yield ToolInputDelta(index, entry.get("arguments") or "")
            yield ToolInputEnd(index)
        if (output := entry.get("output")) is not None:
            yield from self._blocks.close()
            call_id = self._executed_call_ids[server_index]
            yield ToolResultEvent(
                ToolResult(call_id=call_id, name=name, output=output, provider_executed=True)
            )

    @fast_path
    def usual_event(self, data: Json) -> list[Event] | None:
        """Decode a chunk that holds more text, reasoning or arguments, and nothing else."""
        choices = data.get("choices")
        if not self._is_mid_reply or type(choices) is not list or len(choices) != 1:
            return None
        if "error" in data or "x_groq" in data or "citations" in data or "reasoning" in data:
            return None
        if data.get("usage") or data.get("object") == "error":
            return None
        choice = choices[0]
        if type(choice) is not dict or choice.get("finish_reason") or choice.get("index"):
            return None
        delta = choice.get("delta")
        if type(delta) is not dict or "reasoning" in choice:
            return None
        if len(delta) != 1:  # some servers repeat the role, and spell out their nulls
            delta = {key: value for key, value in delta.items() if value and key != "role"}
            if len(delta) != 1:
                return None

        (field_name,) = delta
        value = delta[field_name]
        if not value:
            return None
        if type(value) is not str:
            is_call = field_name == "tool_calls" and type(value) is list
            return self._more_arguments(value) if is_call else None
        if field_name == "content":
            return self._blocks.add_text(value)
        if field_name in REASONING_FIELDS:
            return self._add_reasoning(value, field_name)
        return None

    def _more_arguments(self, entries: list[Json]) -> list[Event] | None:
        """The part of `usual_event` for `[{"index": ..., "function": {"arguments": ...}}]`."""
        entry = entries[0]
        if len(entries) != 1 or type(entry) is not dict or len(entry) != 2 or "index" not in entry:
            return None
        function = entry.get("function")
        call = self._call_by_server_index.get(entry["index"])
        if type(function) is not dict or len(function) != 1 or call is None or not call.name:
            return None
        fragment = function.get("arguments")
        if type(fragment) is not str or not fragment:
            return None
        call.outline.add(fragment)
        return [ToolInputDelta(call.index, fragment)]


def call_entries(delta: Json) -> list[Json]:
    """Return the entries of `tool_calls`, and one for the older `function_call`.

    Some servers, such as Snowflake's, write out a call of empty strings where there is none.
    """
    entries = [*(delta.get("tool_calls") or ()), {"function": delta.get("function_call")}]
    return [entry for entry in entries if not _is_blank(entry)]


def _is_blank(entry: Json) -> bool:
    values = without(entry, "index", "type").values()
    return not any(any(value.values()) if isinstance(value, dict) else value for value in values)


def _with_numbered_calls(message: Json) -> Json:
    """Give each call of a whole message the `index` that it would have in a stream."""
    calls = message.get("tool_calls") or ()
    return {**message, "tool_calls": [{**call, "index": n} for n, call in enumerate(calls)]}


def _thinking_text(part: Json) -> str:
    """A part of type "thinking" holds either a string or a list of text parts."""
    thinking = part.get("thinking") or ""
    if isinstance(thinking, str):
        return thinking
    return "".join(piece.get("text") or "" for piece in thinking)


def _usage_of(chunk: Json) -> Usage | None:
    usage = chunk.get("usage")
    if not usage and chunk.get("x_groq"):
        usage = chunk["x_groq"].get("usage")
    if not usage:
        return None
    return openai_usage(usage, "prompt_tokens", "completion_tokens")
