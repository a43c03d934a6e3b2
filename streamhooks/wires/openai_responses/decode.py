"""Items are told apart by `output_index`, since some servers change their ids on every event."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks.errors import ProviderError
from streamhooks.events import Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, count, reported_error, without, without_none

NAME = "openai-responses"

_INCOMPLETE_REASONS = {"max_output_tokens": "length"}
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FOR_THE_CLIENT = (
    "custom_tool_call",
    "apply_patch_call",
    "local_shell_call",
    "computer_call",
    "mcp_approval_request",
)
_HOSTED = (
    "web_search_call",
    "file_search_call",
    "code_interpreter_call",
    "image_generation_call",
    "mcp_call",
)
# The fields of a call that are not the model's writing: what came of it, and what names it.
_OUTPUT_FIELDS = ("output", "outputs", "results", "error")
_LABEL_FIELDS = ("id", "type", "status", "call_id", "container_id")


@dataclass(slots=True)
class _Item:
    follows: str | None  # the reasoning item that the server will want to see before this one
    kind: str | None = None  # known once it has started
    has_deltas: bool = False
    done: bool = False
    # For reasoning, the length of each summary and content part, to cut the text up again.
    layout: dict[tuple[str, int], int] = field(default_factory=dict)


class ResponsesDecoder(Decoder):
    def __init__(self, *, relayed: bool = False) -> None:
        self.relayed = relayed  # to a client that can answer every kind of call
        self._items: dict[int, _Item] = {}
        self._call_ids: set[str] = set()
        self._last_reasoning: str | None = None

    def whole(self, data: Json) -> Iterator[Output]:
        if "output" not in data:
            raise reported_error(data)
        return self._end(data)

    def event(self, data: Json) -> Iterator[Output]:
        match kind := data.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                yield events.TextDelta(data["output_index"], data["delta"])
            case "response.reasoning_summary_text.delta":
                yield self._thought(data, "summary", data.get("summary_index", 0))
            case "response.reasoning_text.delta":
                yield self._thought(data, "content", data.get("content_index", 0))
            case "response.function_call_arguments.delta" | "response.mcp_call_arguments.delta":
                yield from self._input(data["output_index"], data["delta"])
            case "response.function_call_arguments.done":
                if not self._item(data["output_index"]).has_deltas:
                    yield from self._input(data["output_index"], data["arguments"])
            case "response.code_interpreter_call_code.delta":
                opening = "" if self._item(data["output_index"]).has_deltas else '{"code":"'
                code = json.dumps(data["delta"], ensure_ascii=False)[1:-1]
                yield from self._input(data["output_index"], opening + code)
            case "response.output_item.added":
                yield from self._start(data["output_index"], data["item"])
            case "response.output_item.done":
                yield from self._finish_item(data["output_index"], data["item"])
            case "response.created":
                yield Report(
                    model=data["response"].get("model"), response_id=data["response"].get("id")
                )
            case _ if kind in _LAST_EVENTS:
                self.closed = True
                yield from self._end({"status": kind.removeprefix("response."), **data["response"]})
            case _ if kind == "error" or (kind is None and data.get("error")):
                raise reported_error(data)

    def _end(self, response: Json) -> Iterator[Output]:
        status, usage = response.get("status"), response.get("usage")
        reason = (response.get("incomplete_details") or {}).get("reason") or status
        yield Report(
            model=response.get("model"),
            response_id=response.get("id"),
            finish_reason="stop"
            if status == "completed"
            else _INCOMPLETE_REASONS.get(reason or "", reason),
            usage=Usage(
                count(usage, "input_tokens"),
                count(usage, "output_tokens"),
                count(usage, "input_tokens_details", "cached_tokens"),
                count(usage, "output_tokens_details", "reasoning_tokens"),
            ),
        )
        if status == "failed" or response.get("error"):
            raise reported_error(response.get("error"))
        output = dict(enumerate(response.get("output") or ()))
        # If this list is numbered otherwise than the stream was, it would repeat what we have.
        if all(output.get(n, {}).get("type") == item.kind for n, item in self._items.items()):
            for index, item in output.items():
                if index in self._items or item.get("call_id") not in self._call_ids:
                    yield from self._finish_item(index, item)
        self.complete = status not in ("queued", "in_progress", "cancelled")

    def _item(self, index: int) -> _Item:
        if index not in self._items:
            self._items[index] = _Item(self._last_reasoning)
        return self._items[index]

    def _thought(self, data: Json, place: str, number: int) -> Output:
        layout = self._item(data["output_index"]).layout
        layout[place, number] = layout.get((place, number), 0) + len(data["delta"])
        return events.ReasoningDelta(data["output_index"], data["delta"])

    def _input(self, index: int, text: str) -> Iterator[Output]:
        if text:
            self._item(index).has_deltas = True
            yield events.ToolInputDelta(index, text)

    def _start(self, index: int, item: Json) -> Iterator[Output]:
        state, kind = self._item(index), item["type"]
        if state.kind is not None:
            return
        state.kind = kind
        if kind in _FOR_THE_CLIENT and not self.relayed:
            raise ProviderError(f"the reply has a {kind}; only function calls can be answered")
        if kind == "message":
            yield events.TextStart(index)
        elif kind == "reasoning":
            yield events.ReasoningStart(index)
        elif kind == "function_call":
            self._call_ids.add(item.get("call_id") or "")
            yield events.ToolInputStart(index, item.get("call_id") or "", item["name"])
        elif _is_other_call(kind):
            # In doubt it is the client's, which must not get it before the attempt has passed.
            by_provider = kind in _HOSTED or not self.relayed
            yield events.ToolInputStart(index, item.get("id") or "", _name(item), by_provider)

    def _finish_item(self, index: int, item: Json) -> Iterator[Output]:
        state, kind = self._item(index), item["type"]
        if state.done:
            return
        state.done = True
        yield from self._start(index, item)
        if kind == "message":
            parts = item.get("content") or ()
            text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
            citations = tuple(note for part in parts for note in part.get("annotations") or ())
            yield Report(message_id=item.get("id"))
            yield events.TextEnd(index, text, citations, _data(state, _only(item, "id", "phase")))
        elif kind == "reasoning":
            yield self._finish_reasoning(index, item, state)
        elif kind == "function_call":
            if not state.has_deltas:
                yield from self._input(index, item.get("arguments") or "")
            labels = without(item, "arguments", "call_id", "name", "status", "type")
            yield events.ToolInputEnd(index, provider_data=_data(state, labels))
        elif _is_other_call(kind):
            yield from self._finish_other_call(index, item, state)
        else:  # a list of tools, a compaction: nothing that a reader is shown
            yield _result(item, item, {"whole": True})

    def _finish_reasoning(self, index: int, item: Json, state: _Item) -> Output:
        parts = [
            (place, p["text"]) for place in ("summary", "content") for p in item.get(place) or ()
        ]
        layout = [[place, size] for (place, _), size in state.layout.items()]
        layout = layout or [[place, len(text)] for place, text in parts]
        self._last_reasoning = item.get("id")
        return events.ReasoningEnd(
            index,
            "".join(text for _, text in parts),
            item.get("encrypted_content"),
            {NAME: {"item": _only(item, "id"), "layout": layout}},
        )

    def _finish_other_call(self, index: int, item: Json, state: _Item) -> Iterator[Output]:
        kind = item["type"]
        image = item.get("result") if kind == "image_generation_call" else None
        arguments = without(item, *_LABEL_FIELDS, *_OUTPUT_FIELDS, "result")
        labels = _only(item, *_LABEL_FIELDS)
        output = {key: item[key] for key in _OUTPUT_FIELDS if key in item}
        if "sources" in (item.get("action") or ()):  # what a search found, inside what it asked
            output["sources"] = item["action"]["sources"]
            arguments["action"] = without(item["action"], "sources")
        if kind == "mcp_call":
            labels, arguments = without(item, "arguments", *_OUTPUT_FIELDS), {}
            if not state.has_deltas:
                yield from self._input(index, item.get("arguments") or "")
        elif state.has_deltas:
            yield events.ToolInputDelta(index, '"}')
        yield events.ToolInputEnd(index, arguments=arguments, provider_data=_data(state, labels))
        if output:
            yield _result(item, output, {})
        if image:
            media_type = f"image/{item.get('output_format') or 'png'}"
            yield events.ImageEnd(index, image, media_type, {NAME: {"call": item.get("id")}})


def _is_other_call(kind: str) -> bool:
    """Whatever else the model writes for a tool. It is checked, sent back, and never run here."""
    return kind.endswith("_call") or kind in ("program", *_FOR_THE_CLIENT)


def _name(item: Json) -> str:
    return str(item.get("name") or item["type"].removesuffix("_call"))


def _only(item: Json, *keys: str) -> Json:
    return without_none({key: item.get(key) for key in keys})


def _data(state: _Item, labels: Json) -> Json:
    return {NAME: without_none({"item": labels, "follows": state.follows})}


def _result(item: Json, output: Json, data: Json) -> Output:
    result = ToolResult(
        call_id=item.get("id") or "",
        name=_name(item),
        output=output,
        is_error=bool(item.get("error")),
        provider_executed=True,
        provider_data={NAME: data},
    )
    return events.ToolResultEvent(result)
