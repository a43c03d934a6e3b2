from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks.events import Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import (
    Decoder,
    Json,
    count,
    reported_error,
    total,
    without,
    without_none,
)

NAME = "anthropic"

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}


@dataclass(slots=True)
class _Block:
    start: Json
    signature: str
    citations: list[Json] = field(default_factory=list)


class MessagesDecoder(Decoder):
    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._tool_names: dict[str, str] = {}
        self._usage: Json = {}

    def whole(self, data: Json) -> Iterator[Output]:
        if "content" not in data:
            raise reported_error(data)
        yield from self._message(data)
        self.complete = True

    def event(self, data: Json) -> Iterator[Output]:
        match data.get("type"):
            case "content_block_delta":
                yield from self._delta(data["index"], data["delta"])
            case "content_block_start":
                yield from self._start(data["index"], data["content_block"])
            case "content_block_stop":
                yield from self._stop(data["index"])
            case "message_start":
                yield from self._message(data["message"])
            case "message_delta":
                yield self._report({**data["delta"], "usage": data.get("usage")})
            case "message_stop":
                self.complete = self.closed = True
            case _ if data.get("error"):
                raise reported_error(data)

    def last_events(self) -> Iterator[Output]:
        for index in list(self._blocks):
            yield from self._stop(index)

    def _message(self, message: Json) -> Iterator[Output]:
        yield self._report(message)
        for index, block in enumerate(message.get("content") or ()):
            yield from self._start(index, block)
            yield from self._stop(index)

    def _report(self, message: Json) -> Report:
        self._usage |= without_none(message.get("usage") or {})
        usage, reason = self._usage, message.get("stop_reason")
        cached = count(usage, "cache_read_input_tokens")
        written = count(usage, "cache_creation_input_tokens")
        return Report(
            model=message.get("model"),
            response_id=message.get("id"),
            finish_reason=reason and _FINISH_REASONS.get(reason, reason),
            usage=Usage(
                total(count(usage, "input_tokens"), cached, written),
                count(usage, "output_tokens"),
                cached,
                count(usage, "output_tokens_details", "thinking_tokens"),
            ),
        )

    def _start(self, index: int, block: Json) -> Iterator[Output]:
        citations = list(block.get("citations") or ())
        self._blocks[index] = _Block(dict(block), block.get("signature") or "", citations)
        kind = block["type"]
        if kind == "text":
            yield events.TextStart(index)
            yield events.TextDelta(index, block.get("text") or "")
        elif kind == "thinking":
            yield events.ReasoningStart(index)
            yield events.ReasoningDelta(index, block.get("thinking") or "")
        elif kind.endswith("tool_use"):
            self._tool_names[block["id"]] = block["name"]
            yield events.ToolInputStart(index, block["id"], block["name"], kind != "tool_use")

    def _delta(self, index: int, delta: Json) -> Iterator[Output]:
        block = self._blocks[index]
        match delta["type"]:
            case "text_delta":
                yield events.TextDelta(index, delta["text"])
            case "thinking_delta":
                yield events.ReasoningDelta(index, delta["thinking"])
            case "input_json_delta":
                yield events.ToolInputDelta(index, delta["partial_json"])
            case "signature_delta":
                block.signature += delta["signature"]
            case "citations_delta":
                block.citations.append(delta["citation"])
            case _:  # such as a compaction's summary, which arrives whole and must go back
                block.start.update(without_none(without(delta, "type")))

    def _stop(self, index: int) -> Iterator[Output]:
        block = self._blocks.pop(index)
        start = block.start
        kind = start["type"]
        if kind == "text":
            data: Json | None = {NAME: {}} if block.citations else None
            yield events.TextEnd(index, "", tuple(block.citations), data)
        elif kind == "thinking":
            yield events.ReasoningEnd(index, "", block.signature or None, {NAME: {}})
        elif kind == "redacted_thinking":
            yield events.ReasoningEnd(index, "", start["data"], {NAME: {"redacted": True}})
        elif kind.endswith("tool_use"):
            data = {NAME: without(start, "id", "name", "input")}
            yield events.ToolInputEnd(index, arguments=start.get("input") or {}, provider_data=data)
        else:  # the result of the provider's own tool, or a block that only it understands
            call_id = start.get("tool_use_id") or ""
            result = ToolResult(
                call_id=call_id,
                name=self._tool_names.get(call_id) or kind,
                output=start.get("content"),
                is_error=bool(start.get("is_error")),
                provider_executed=True,
                provider_data={NAME: without(start, "content")},
            )
            yield events.ToolResultEvent(result)
