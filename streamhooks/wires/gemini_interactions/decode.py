from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence

from streamhooks import events
from streamhooks.errors import ProviderError
from streamhooks.events import Output
from streamhooks.types.messages import Message, ToolResult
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

NAME = "gemini-interactions"

_FINISH_REASONS = {
    "completed": "stop",
    "budget_exceeded": "length",
    "requires_action": "tool_calls",
}
_ECHOED_INPUT = ("user_input", "system_input", "function_result")


class InteractionsDecoder(Decoder):
    def __init__(self) -> None:
        self._id: str | None = None
        self._calls: dict[int, Json] = {}
        self._step_count = 0
        self._steps: dict[int, Json] = {}  # the open ones, with what their deltas have added

    def whole(self, data: Json) -> Iterator[Output]:
        if "status" not in data:
            raise reported_error(data)
        yield self._identify(data)
        for index, step in enumerate(data.get("steps") or ()):
            yield from self._start(index, step)
            yield from self._stop(index)
        yield from self._end(data)

    def event(self, data: Json) -> Iterator[Output]:
        match data.get("event_type"):
            case "step.delta":
                yield from self._delta(data["index"], data["delta"])
            case "step.start":
                yield from self._start(data["index"], data["step"])
            case "step.stop":
                yield from self._stop(data["index"])
            case "interaction.created":
                yield self._identify(data["interaction"])
            case "interaction.completed":
                self.closed = True
                yield self._identify(data["interaction"])
                yield from self._end(data["interaction"])
            case _ if data.get("error"):
                raise reported_error(data)

    def last_events(self) -> Iterator[Output]:
        for index in list(self._steps):
            yield from self._stop(index)
        # What the server has stored, for the encoder to compare with the history that it is given.
        asked = self.request and digest(self.request.messages)
        for index, step in self._calls.items():
            stored = {"id": self._id, "steps": self._step_count, "asked": asked}
            yield self._call_end(index, step, stored=stored)

    def _identify(self, interaction: Json) -> Report:
        self._id = interaction.get("id") or self._id
        return Report(model=interaction.get("model"), message_id=self._id, response_id=self._id)

    def _end(self, interaction: Json) -> Iterator[Output]:
        status, usage = interaction["status"], interaction.get("usage")
        thoughts = count(usage, "total_thought_tokens")
        yield Report(
            finish_reason=_FINISH_REASONS.get(status, status),
            usage=Usage(
                total(count(usage, "total_input_tokens"), count(usage, "total_tool_use_tokens")),
                total(count(usage, "total_output_tokens"), thoughts),
                count(usage, "total_cached_tokens"),
                thoughts,
            ),
        )
        if status == "failed":
            raise reported_error(interaction.get("error") or interaction.get("errors"))
        self.complete = status not in ("queued", "in_progress", "cancelled")

    def _start(self, index: int, step: Json) -> Iterator[Output]:
        kind = step["type"]
        self._steps[index] = dict(step)
        self._step_count += 1
        if step.get("error"):
            raise reported_error(step)
        if kind == "model_output":
            yield events.TextStart(index)
            for content in step.get("content") or ():
                yield from self._delta(index, content)
        elif kind == "thought":
            yield events.ReasoningStart(index)
            for content in step.get("summary") or ():
                yield events.ReasoningDelta(index, content.get("text") or "")
        elif kind.endswith("_call"):
            name = step.get("name") or kind.removesuffix("_call")
            yield events.ToolInputStart(index, step.get("id") or "", name, kind != "function_call")

    def _delta(self, index: int, delta: Json) -> Iterator[Output]:
        step = self._steps[index]
        step.setdefault("annotations", []).extend(delta.get("annotations") or ())
        match delta["type"]:
            case "text":
                yield events.TextDelta(index, delta["text"])
            case "thought_summary":
                yield events.ReasoningDelta(index, delta["content"].get("text") or "")
            case "arguments_delta":
                yield events.ToolInputDelta(index, delta.get("arguments") or "")
            case "image" if "data" in delta:
                media_type = delta.get("mime_type") or "image/png"
                yield events.ImageEnd(index, delta["data"], media_type, self._data(index))
            case "image" | "audio" | "video" | "document":
                raise ProviderError(
                    f"the response has {delta['type']} content that we cannot carry"
                )
            case _:  # a signature, or more fields of the provider's own call or result
                step.update(without(delta, "type", "annotations"))

    def _stop(self, index: int) -> Iterator[Output]:
        step = self._steps.pop(index)
        kind, citations = step["type"], tuple(step.pop("annotations", ()))
        if kind == "model_output":
            yield events.TextEnd(index, "", citations, self._data(index))
        elif kind == "thought":
            yield events.ReasoningEnd(index, "", step.get("signature"), self._data(index))
        elif kind == "function_call":
            self._calls[index] = step  # ended last, when the number of steps is known
        elif kind.endswith("_call"):
            yield self._call_end(index, step)
        elif kind not in _ECHOED_INPUT:
            result = ToolResult(
                call_id=step.get("call_id") or "",
                name=kind.removesuffix("_result"),
                output=step.get("result"),
                is_error=bool(step.get("is_error")),
                provider_executed=True,
                provider_data=self._data(index, step=without(step, "result")),
            )
            yield events.ToolResultEvent(result)

    def _call_end(self, index: int, step: Json, **notes: object) -> Output:
        data = self._data(index, step=without(step, "arguments"), **notes)
        return events.ToolInputEnd(index, arguments=step.get("arguments") or {}, provider_data=data)

    def _data(self, index: int, **notes: object) -> Json:
        return {NAME: without_none({"index": index, **notes})}


def digest(messages: Sequence[Message]) -> str:
    text = json.dumps([message.model_dump() for message in messages], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()
