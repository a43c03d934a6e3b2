"""Decodes Cohere's chat API. Each object of a stream has a `type`:

    message-start
    content-start, content-delta                     text or thinking
    tool-plan-delta                                  what the model means to do with its tools
    tool-call-start, tool-call-delta, tool-call-end  a call, identified by its `index`
    citation-start                                   a whole citation
    message-end                                      the finish reason and the usage

The content of an event is under `delta.message`. Events of other types are skipped.
"""

from __future__ import annotations

from collections.abc import Iterator

from streamhooks.events import Output, ToolInputDelta, ToolInputEnd, ToolInputStart
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.block_builder import BlockBuilder
from streamhooks.wires.codec import Decoder, Json
from streamhooks.wires.decoding import finish_reason, reported_error, token_count

NAME = "cohere"

_FINISH_REASONS = {
    "COMPLETE": "stop",
    "STOP_SEQUENCE": "stop",
    "MAX_TOKENS": "length",
    "TOOL_CALL": "tool_calls",
}


class CohereDecoder(Decoder):
    def __init__(self) -> None:
        self._blocks = BlockBuilder()

    def whole_response(self, data: Json) -> Iterator[Output]:
        message = data.get("message")
        if not isinstance(message, dict):
            raise reported_error(data)
        yield Report(response_id=data.get("id"))
        yield from self._plan(message)
        for content in message.get("content") or ():
            yield from self._content(content)
        if citations := message.get("citations"):
            yield from self._blocks.add_citations(citations)
        for index, call in enumerate(message.get("tool_calls") or ()):
            yield from self._start_call(index, call)
            yield ToolInputEnd(index)
        yield from self._end(data)

    def event(self, data: Json) -> Iterator[Output]:
        message = (data.get("delta") or {}).get("message") or {}
        match data.get("type"):
            case "content-delta" | "content-start":
                yield from self._content(message["content"])
            case "tool-plan-delta":
                yield from self._plan(message)
            case "tool-call-start":
                yield from self._start_call(data["index"], message["tool_calls"])
            case "tool-call-delta":
                yield ToolInputDelta(data["index"], message["tool_calls"]["function"]["arguments"])
            case "tool-call-end":
                yield ToolInputEnd(data["index"])
            case "citation-start":
                yield from self._blocks.add_citations([message["citations"]])
            case "message-start":
                yield Report(response_id=data.get("id"))
            case "message-end":
                self.closed = True
                yield from self._end(data["delta"])
            case _ if data.get("error") or isinstance(data.get("message"), str):
                raise reported_error(data)

    def last_events(self) -> Iterator[Output]:
        yield from self._blocks.close()

    def _plan(self, message: Json) -> Iterator[Output]:
        """Decode a tool plan as reasoning.

        It gets no provider data and so is never sent back, since some models refuse a plan.
        """
        if plan := message.get("tool_plan"):
            yield from self._blocks.add_reasoning(plan, key="plan")

    def _content(self, content: Json) -> Iterator[Output]:
        if thinking := content.get("thinking"):
            yield from self._blocks.add_reasoning(thinking)
            self._blocks.end_fields["provider_data"] = {NAME: {}}
        if text := content.get("text"):
            yield from self._blocks.add_text(text)

    def _start_call(self, index: int, call: Json) -> Iterator[Output]:
        yield from self._blocks.close()
        yield ToolInputStart(index, call.get("id") or "", call["function"]["name"])
        yield ToolInputDelta(index, call["function"].get("arguments") or "")

    def _end(self, end: Json) -> Iterator[Output]:
        reason = end.get("finish_reason")
        usage = _usage(end.get("usage") or {})
        yield Report(finish_reason=finish_reason(reason, _FINISH_REASONS), usage=usage)
        if end.get("error") or reason == "ERROR":
            raise reported_error(end.get("error"))
        self.complete = True


def _usage(usage: Json) -> Usage:
    tokens = usage.get("tokens") or usage.get("billed_units")
    return Usage(
        token_count(tokens, "input_tokens"),
        token_count(tokens, "output_tokens"),
        token_count(usage, "cached_tokens"),
    )
