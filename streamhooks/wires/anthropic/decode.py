"""Decodes Anthropic's Messages. Each object of a stream has a `type`:

    message_start          the id, the model and the usage so far
    content_block_start    an `index`, and the block: text, thinking, a call or a tool's result
    content_block_delta    more text, thinking or arguments, a signature or a citation
    content_block_stop
    message_delta          the stop reason and more usage
    message_stop

The three block events repeat for each block.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks._util.fast_paths import fast_path
from streamhooks.events import Event, Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, without, without_none
from streamhooks.wires.decoding import (
    calls_to_check,
    finish_reason,
    prose_keys,
    reported_error,
    sum_counts,
    token_count,
)

NAME = "anthropic"

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "tool_use": "tool_calls",
    "refusal": "content_filter",
}
# For each type of delta that is passed on as it comes: our event, and the field with the text.
_STREAMED_DELTAS: dict[str, tuple[Callable[[int, str], Event], str]] = {
    "text_delta": (events.TextDelta, "text"),
    "thinking_delta": (events.ReasoningDelta, "thinking"),
    "input_json_delta": (events.ToolInputDelta, "partial_json"),
}


@dataclass(slots=True)
class _Block:
    """What is kept of an open block for its end event."""

    start: Json  # the block as `content_block_start` gave it
    signature: str
    citations: list[Json] = field(default_factory=list)
    prose: dict[str, list[str]] = field(default_factory=dict)  # of an unfamiliar block, by field

    def add_fields(self, fields: Json) -> None:
        """Take a delta of an unfamiliar type. Text adds to its field, and all else replaces it."""
        for key, value in fields.items():
            if isinstance(value, str) and key in prose_keys(self.start["type"]):
                self.prose.setdefault(key, [self.start.get(key) or ""]).append(value)
            else:
                self.start[key] = value


class MessagesDecoder(Decoder):
    def __init__(self) -> None:
        self._open_blocks: dict[int, _Block] = {}
        self._tool_names: dict[str, str] = {}  # by call id
        self._usage: Json = {}

    def whole_response(self, data: Json) -> Iterator[Output]:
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

    @fast_path
    def usual_event(self, data: Json) -> list[Event] | None:
        """Decode more text, thinking or arguments of an open block."""
        try:
            if data["type"] != "content_block_delta" or data["index"] not in self._open_blocks:
                return None
            delta = data["delta"]
            event_class, key = _STREAMED_DELTAS[delta["type"]]
            return [event_class(data["index"], delta[key])]
        except (KeyError, TypeError):
            return None

    def last_events(self) -> Iterator[Output]:
        for index in list(self._open_blocks):
            yield from self._stop(index)

    def _message(self, message: Json) -> Iterator[Output]:
        """Decode a whole message, or the one that opens a stream."""
        yield self._report(message)
        for index, block in enumerate(message.get("content") or ()):
            yield from self._start(index, block)
            yield from self._stop(index)
        first_index = len(message.get("content") or ())
        for index, block in enumerate(message.get("incomplete_content") or (), first_index):
            yield from _incomplete_block(index, block)

    def _report(self, message: Json) -> Report:
        # Each event may give only some of the counts.
        self._usage |= without_none(message.get("usage") or {})
        return Report(
            model=message.get("model"),
            response_id=message.get("id"),
            finish_reason=finish_reason(message.get("stop_reason"), _FINISH_REASONS),
            usage=_usage(self._usage),
        )

    def _start(self, index: int, block: Json) -> Iterator[Output]:
        citations = list(block.get("citations") or ())
        self._open_blocks[index] = _Block(dict(block), block.get("signature") or "", citations)
        kind = block["type"]
        if kind == "text":
            yield events.TextStart(index)
            yield events.TextDelta(index, block.get("text") or "")
        elif kind == "thinking":
            yield events.ReasoningStart(index)
            yield events.ReasoningDelta(index, block.get("thinking") or "")
        elif kind.endswith("tool_use"):
            self._tool_names[block["id"]] = block["name"]
            provider_executed = kind != "tool_use"  # such as server_tool_use
            yield events.ToolInputStart(index, block["id"], block["name"], provider_executed)

    def _delta(self, index: int, delta: Json) -> Iterator[Output]:
        block = self._open_blocks[index]
        match delta["type"]:
            case str(kind) if kind in _STREAMED_DELTAS:
                event_class, key = _STREAMED_DELTAS[kind]
                yield event_class(index, delta[key])
            case "signature_delta":
                block.signature += delta["signature"]
            case "citations_delta":
                block.citations.append(delta["citation"])
            case "compaction_delta":  # which has the whole summary, and not more of it
                block.start.update(without_none(without(delta, "type")))
            case _:
                block.add_fields(without_none(without(delta, "type")))

    def _stop(self, index: int) -> Iterator[Output]:
        block = self._open_blocks.pop(index)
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
        else:
            start |= {key: "".join(pieces) for key, pieces in block.prose.items()}
            yield from calls_to_check(index, start)
            yield events.ToolResultEvent(self._provider_result(start))

    def _provider_result(self, block: Json) -> ToolResult:
        """Wrap the result of the provider's own tool, or a block that only it understands."""
        call_id = block.get("tool_use_id") or ""
        return ToolResult(
            call_id=call_id,
            name=self._tool_names.get(call_id) or block["type"],
            output=block.get("content"),
            is_error=bool(block.get("is_error")),
            provider_executed=True,
            provider_data={NAME: without(block, "content")},
        )


def _incomplete_block(index: int, block: Json) -> Iterator[Output]:
    """Decode a block that the end of a whole message has cut. A stream has it as a usual one."""
    match block["type"]:
        case "incomplete_text":
            yield events.TextEnd(index, block["text"])
        case "incomplete_thinking":
            yield events.ReasoningEnd(index, block["thinking"])
        case kind:  # a call, which is to be checked but never run
            yield events.ToolInputStart(index, "", block.get("name") or kind, True)
            yield events.ToolInputDelta(index, block.get("partial_json") or "")
            yield events.ToolInputEnd(index)


def _usage(usage: Json) -> Usage:
    """Our count of input tokens includes those that were read from the cache or written to it."""
    cache_read = token_count(usage, "cache_read_input_tokens")
    cache_written = token_count(usage, "cache_creation_input_tokens")
    return Usage(
        sum_counts(token_count(usage, "input_tokens"), cache_read, cache_written),
        token_count(usage, "output_tokens"),
        cache_read,
        token_count(usage, "output_tokens_details", "thinking_tokens"),
    )
