"""Decodes Google's Interactions. Each object of a stream has an `event_type`:

    interaction.created      the id and the model
    step.start               an `index`, and the step: output, a thought, a call or a result
    step.delta               more text, summary or arguments, an image, or more fields of the step
    step.stop
    interaction.completed    the status and the usage

The server stores each interaction, so a follow-up can name it instead of repeating the history.
That is right only while the stored copy equals ours. So each part records the index of its step,
and each function call records what was stored, for the encoder to compare with its history.
"""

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
from streamhooks.wires.codec import Decoder, Json, without, without_none
from streamhooks.wires.decoding import reported_error, sum_counts, token_count

NAME = "gemini-interactions"

_FINISH_REASONS = {
    "completed": "stop",
    "budget_exceeded": "length",
    "requires_action": "tool_calls",
}
_ECHOED_INPUT_STEPS = ("user_input", "system_input", "function_result")


class InteractionsDecoder(Decoder):
    def __init__(self) -> None:
        self._interaction_id: str | None = None
        self._function_calls: dict[int, Json] = {}
        self._step_count = 0
        self._open_steps: dict[int, Json] = {}  # with what their deltas have added

    def whole_response(self, data: Json) -> Iterator[Output]:
        if "status" not in data:
            raise reported_error(data)
        yield self._report_identity(data)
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
                yield self._report_identity(data["interaction"])
            case "interaction.completed":
                self.closed = True
                yield self._report_identity(data["interaction"])
                yield from self._end(data["interaction"])
            case _ if data.get("error"):
                raise reported_error(data)

    def last_events(self) -> Iterator[Output]:
        for index in list(self._open_steps):
            yield from self._stop(index)
        request_digest = history_digest(self.request.messages) if self.request else None
        for index, step in self._function_calls.items():
            stored = {
                "id": self._interaction_id,
                "steps": self._step_count,
                "asked": request_digest,
            }
            yield _call_end(index, step, stored=stored)

    def _report_identity(self, interaction: Json) -> Report:
        self._interaction_id = interaction.get("id") or self._interaction_id
        return Report(
            model=interaction.get("model"),
            message_id=self._interaction_id,
            response_id=self._interaction_id,
        )

    def _end(self, interaction: Json) -> Iterator[Output]:
        status = interaction["status"]
        usage = _usage(interaction.get("usage"))
        yield Report(finish_reason=_FINISH_REASONS.get(status, status), usage=usage)
        if status == "failed":
            raise reported_error(interaction.get("error") or interaction.get("errors"))
        self.complete = status not in ("queued", "in_progress", "cancelled")

    def _start(self, index: int, step: Json) -> Iterator[Output]:
        kind = step["type"]
        self._open_steps[index] = dict(step)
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
            provider_executed = kind != "function_call"
            yield events.ToolInputStart(index, step.get("id") or "", name, provider_executed)

    def _delta(self, index: int, delta: Json) -> Iterator[Output]:
        step = self._open_steps[index]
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
                yield events.ImageEnd(index, delta["data"], media_type, _provider_data(index))
            case "image" | "audio" | "video" | "document":
                raise ProviderError(
                    f"the response has {delta['type']} content that we cannot carry"
                )
            case _:  # a signature, or more fields of the provider's own call or result
                step.update(without(delta, "type", "annotations"))

    def _stop(self, index: int) -> Iterator[Output]:
        step = self._open_steps.pop(index)
        kind = step["type"]
        citations = tuple(step.pop("annotations", ()))
        if kind == "model_output":
            yield events.TextEnd(index, "", citations, _provider_data(index))
        elif kind == "thought":
            yield events.ReasoningEnd(index, "", step.get("signature"), _provider_data(index))
        elif kind == "function_call":
            self._function_calls[index] = step  # ended last, when the number of steps is known
        elif kind.endswith("_call"):
            yield _call_end(index, step)
        elif kind not in _ECHOED_INPUT_STEPS:
            result = ToolResult(
                call_id=step.get("call_id") or "",
                name=kind.removesuffix("_result"),
                output=step.get("result"),
                is_error=bool(step.get("is_error")),
                provider_executed=True,
                provider_data=_provider_data(index, step=without(step, "result")),
            )
            yield events.ToolResultEvent(result)


def _call_end(index: int, step: Json, **wire_data: object) -> Output:
    data = _provider_data(index, step=without(step, "arguments"), **wire_data)
    return events.ToolInputEnd(index, arguments=step.get("arguments") or {}, provider_data=data)


def _provider_data(index: int, **wire_data: object) -> Json:
    return {NAME: without_none({"index": index, **wire_data})}


def _usage(usage: Json | None) -> Usage:
    thoughts = token_count(usage, "total_thought_tokens")
    prompt = token_count(usage, "total_input_tokens")
    tool_use = token_count(usage, "total_tool_use_tokens")
    return Usage(
        sum_counts(prompt, tool_use),
        sum_counts(token_count(usage, "total_output_tokens"), thoughts),
        token_count(usage, "total_cached_tokens"),
        thoughts,
    )


def history_digest(messages: Sequence[Message]) -> str:
    """Return a hash that changes if anything in the messages does."""
    text = json.dumps([message.model_dump() for message in messages], sort_keys=True, default=repr)
    return hashlib.sha256(text.encode()).hexdigest()
