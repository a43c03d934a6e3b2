from __future__ import annotations

from base64 import b64decode, b64encode
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks.events import Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, count, reported_error, total, without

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
    kind: str  # the key that the wire puts it under
    start: Json = field(default_factory=dict)
    signature: str = ""
    redacted: bool = False
    items: list[Json] = field(default_factory=list)  # citations, or a result's content
    image: bytearray = field(default_factory=bytearray)


class ConverseDecoder(Decoder):
    """The usage comes after `messageStop`, so the stream is read to its end."""

    def __init__(self) -> None:
        self._blocks: dict[int, _Block] = {}
        self._tool_names: dict[str, str] = {}

    def whole(self, data: Json) -> Iterator[Output]:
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
                    yield Report(finish_reason=reason and _FINISH_REASONS.get(reason, reason))
                case "metadata" if usage := body.get("usage"):
                    cached = count(usage, "cacheReadInputTokens")
                    written = count(usage, "cacheWriteInputTokens")
                    prompt = total(count(usage, "inputTokens"), cached, written)
                    yield Report(usage=Usage(prompt, count(usage, "outputTokens"), cached))
                case _ if name == "error" or name.endswith("Exception"):
                    raise reported_error(body or name)

    def last_events(self) -> Iterator[Output]:
        for index in list(self._blocks):
            yield from self._stop(index)

    def _start(self, index: int, start: Json) -> Iterator[Output]:
        for kind, fields in start.items():
            self._blocks[index] = _Block(kind, fields)
        if call := start.get("toolUse"):
            self._tool_names[call["toolUseId"]] = call["name"]
            by_provider = call.get("type") == "server_tool_use"
            yield events.ToolInputStart(index, call["toolUseId"], call["name"], by_provider)

    def _delta(self, index: int, delta: Json) -> Iterator[Output]:
        if index not in self._blocks:  # text and reasoning have no start event
            thinks = "reasoningContent" in delta
            self._blocks[index] = _Block("reasoningContent" if thinks else "text")
            yield events.ReasoningStart(index) if thinks else events.TextStart(index)
        block = self._blocks[index]
        match delta:
            case {"text": text}:
                yield events.TextDelta(index, text)
            case {"reasoningContent": thought}:
                block.redacted |= "redactedContent" in thought
                block.signature += thought.get("signature") or thought.get("redactedContent") or ""
                yield events.ReasoningDelta(index, thought.get("text") or "")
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
        match block := self._blocks.pop(index, None):
            case _Block("text"):
                yield events.TextEnd(index, citations=tuple(block.items))
            case _Block("reasoningContent"):
                data = {NAME: {"redacted": True} if block.redacted else {}}
                yield events.ReasoningEnd(index, "", block.signature or None, data)
            case _Block("toolUse", start):
                arguments = start.get("input") or {}
                yield events.ToolInputEnd(index, arguments=arguments, provider_data={NAME: {}})
            case _Block("image", start):
                yield events.ImageEnd(
                    index, b64encode(block.image).decode(), f"image/{start['format']}"
                )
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
    """A whole block, as the stream would have sent it."""
    match block:
        case {"reasoningContent": thought}:
            return [{"reasoningContent": thought.get("reasoningText") or thought}]
        case {"toolResult": result}:
            return [{"toolResult": result["content"]}]
        case {"citationsContent": cited}:
            citations = ({"citation": each} for each in cited.get("citations") or ())
            return [*(cited.get("content") or ()), *citations]
    return [] if "toolUse" in block else [block]
