from __future__ import annotations

from collections.abc import Iterator

from streamhooks.events import Output, ToolInputDelta, ToolInputEnd, ToolInputStart
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, Prose, count, reported_error

NAME = "cohere"

_FINISH_REASONS = {
    "COMPLETE": "stop",
    "STOP_SEQUENCE": "stop",
    "MAX_TOKENS": "length",
    "TOOL_CALL": "tool_calls",
}


class CohereDecoder(Decoder):
    def __init__(self) -> None:
        self._prose = Prose()

    def whole(self, data: Json) -> Iterator[Output]:
        message = data.get("message")
        if not isinstance(message, dict):
            raise reported_error(data)
        yield Report(response_id=data.get("id"))
        yield from self._plan(message)
        for content in message.get("content") or ():
            yield from self._content(content)
        if citations := message.get("citations"):
            yield from self._prose.cite(citations)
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
                yield from self._prose.cite([message["citations"]])
            case "message-start":
                yield Report(response_id=data.get("id"))
            case "message-end":
                self.closed = True
                yield from self._end(data["delta"])
            case _ if data.get("error") or isinstance(data.get("message"), str):
                raise reported_error(data)

    def last_events(self) -> Iterator[Output]:
        yield from self._prose.close()

    def _plan(self, message: Json) -> Iterator[Output]:
        """A plan is reasoning that does not go back: some models refuse to be sent one."""
        if plan := message.get("tool_plan"):
            yield from self._prose.reasoning(plan, "plan")

    def _content(self, content: Json) -> Iterator[Output]:
        if thinking := content.get("thinking"):
            yield from self._prose.reasoning(thinking)
            self._prose.end_fields["provider_data"] = {NAME: {}}
        if text := content.get("text"):
            yield from self._prose.text(text)

    def _start_call(self, index: int, call: Json) -> Iterator[Output]:
        yield from self._prose.close()
        yield ToolInputStart(index, call.get("id") or "", call["function"]["name"])
        yield ToolInputDelta(index, call["function"].get("arguments") or "")

    def _end(self, end: Json) -> Iterator[Output]:
        reason, usage = end.get("finish_reason"), end.get("usage") or {}
        tokens = usage.get("tokens") or usage.get("billed_units")
        counts = count(tokens, "input_tokens"), count(tokens, "output_tokens")
        yield Report(
            finish_reason=reason and _FINISH_REASONS.get(reason, reason),
            usage=Usage(*counts, count(usage, "cached_tokens")),
        )
        if end.get("error") or reason == "ERROR":
            raise reported_error(end.get("error"))
        self.complete = True
