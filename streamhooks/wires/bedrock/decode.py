"""Decodes Bedrock's Converse. Each object of a stream has one key, the name of the event:

    contentBlockStart    a call, a tool's result or an image; text and reasoning have no start
    contentBlockDelta    more of the block at `contentBlockIndex`
    contentBlockStop
    messageStop          the stop reason
    metadata             the usage

The usage comes after `messageStop`, so the stream is read to its end.
"""

from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks.events import Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, without
from streamhooks.wires.decoding import finish_reason, reported_error, sum_counts, token_count

NAME = "bedrock"

_FINISH_REASONS = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "tool_use": "tool_calls",
    "content_filtered": "content_filter",
    "guardrail_intervened": "content_filter",
}


@dataclass(slots=True)
class _Block:
    """What is kept of an open block for its end event."""

    kind: str  # the key that the wire puts it under
    start: Json = field(default_factory=dict)
    signature: str = ""
    redacted: bool = False
    items: list[Json] = field(default_factory=list)  # citations, or a result's content
    image: bytearray = field(default_factory=bytearray)


class ConverseDecoder(Decoder):
    def __init__(self) -> None:
        self._open_blocks: dict[int, _Block] = {}
        self._tool_names: dict[str, str] = {}  # by call id

    def whole_response(self, data: Json) -> Iterator[Output]:
        if "output" not in data:
            raise reported_error(data)
        for index, block in enumerate(data["output"]["message"]["content"]):
            if block.keys() & {"toolUse", "toolResult", "image"}:
                yield from self._start(index, block)
            for delta in _as_deltas(block):
                yield from self._delta(index, delta)
            yield from self._stop(index)
        yield from self.event({"messageStop": data, "metadata": data})

    def event(self, data: Json) -> Iterator[Output]:
        for name, body in data.items():
            match name:
                case "contentBlockDelta":
                    yield from self._delta(body["contentBlockIndex"], body["delta"])
                case "contentBlockStart":
                    yield from self._start(body["contentBlockIndex"], body["start"])
                case "contentBlockStop":
                    yield from self._stop(body["contentBlockIndex"])
                case "messageStop":
                    self.complete = True
                    reason = body.get("stopReason")
                    yield Report(finish_reason=finish_reason(reason, _FINISH_REASONS))
                case "metadata" if usage := body.get("usage"):
                    yield Report(usage=_usage(usage))
                case _ if name == "error" or name.endswith("Exception"):
                    raise reported_error(body or name)

    def last_events(self) -> Iterator[Output]:
        for index in list(self._open_blocks):
            yield from self._stop(index)

    def _start(self, index: int, start: Json) -> Iterator[Output]:
        for kind, fields in start.items():
            self._open_blocks[index] = _Block(kind, fields)
        if call := start.get("toolUse"):
            self._tool_names[call["toolUseId"]] = call["name"]
            provider_executed = call.get("type") == "server_tool_use"
            yield events.ToolInputStart(index, call["toolUseId"], call["name"], provider_executed)

    def _implicit_start(self, index: int, first_delta: Json) -> Output:
        """Open a block of text or reasoning, for which the stream has no start event."""
        if "reasoningContent" in first_delta:
            self._open_blocks[index] = _Block("reasoningContent")
            return events.ReasoningStart(index)
        self._open_blocks[index] = _Block("text")
        return events.TextStart(index)

    def _delta(self, index: int, delta: Json) -> Iterator[Output]:
        if index not in self._open_blocks:
            yield self._implicit_start(index, delta)
        block = self._open_blocks[index]
        match delta:
            case {"text": text}:
                yield events.TextDelta(index, text)
            case {"reasoningContent": reasoning}:
                if "redactedContent" in reasoning:
                    block.redacted = True
                signature = reasoning.get("signature") or reasoning.get("redactedContent")
                block.signature += signature or ""
                yield events.ReasoningDelta(index, reasoning.get("text") or "")
            case {"toolUse": call}:
                yield events.ToolInputDelta(index, call["input"])
            case {"toolResult": content}:
                block.items += content
            case {"citation": citation}:
                block.items.append(citation)
            case {"image": {"error": error}}:
                raise reported_error(error)
            case {"image": image}:  # each piece is encoded by itself
                block.image += b64decode(image["source"]["bytes"])

    def _stop(self, index: int) -> Iterator[Output]:
        match block := self._open_blocks.pop(index, None):
            case _Block("text"):
                yield events.TextEnd(index, citations=tuple(block.items))
            case _Block("reasoningContent"):
                data = {NAME: {"redacted": True} if block.redacted else {}}
                yield events.ReasoningEnd(index, "", block.signature or None, data)
            case _Block("toolUse", start):
                arguments = start.get("input") or {}
                yield events.ToolInputEnd(index, arguments=arguments, provider_data={NAME: {}})
            case _Block("image", start):
                image = b64encode(block.image).decode()
                yield events.ImageEnd(index, image, f"image/{start['format']}")
            case _Block("toolResult", start):
                result = ToolResult(
                    call_id=start["toolUseId"],
                    name=self._tool_names.get(start["toolUseId"], ""),
                    output=block.items,
                    is_error=start.get("status") == "error",
                    provider_executed=True,
                    provider_data={NAME: without(start, "content")},
                )
                yield events.ToolResultEvent(result)


def _as_deltas(block: Json) -> list[Json]:
    """Return the deltas that a stream would have sent for a whole block."""
    match block:
        case {"reasoningContent": reasoning}:
            return [{"reasoningContent": reasoning.get("reasoningText") or reasoning}]
        case {"toolResult": result}:
            return [{"toolResult": result["content"]}]
        case {"citationsContent": cited}:
            citations = ({"citation": each} for each in cited.get("citations") or ())
            return [*(cited.get("content") or ()), *citations]
    if "toolUse" in block:
        return []  # its arguments are already in its start
    return [block]


def _usage(usage: Json) -> Usage:
    """Our count of input tokens includes those that were read from the cache or written to it."""
    cache_read = token_count(usage, "cacheReadInputTokens")
    cache_written = token_count(usage, "cacheWriteInputTokens")
    input_tokens = sum_counts(token_count(usage, "inputTokens"), cache_read, cache_written)
    return Usage(input_tokens, token_count(usage, "outputTokens"), cache_read)
