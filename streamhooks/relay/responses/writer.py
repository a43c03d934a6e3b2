"""Writes the events of an OpenAI response."""

from __future__ import annotations

import itertools
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks._util.http_response import KEEP_ALIVE
from streamhooks.events import Output
from streamhooks.loop.delivery import ReleasedCall
from streamhooks.relay.content import arguments_of
from streamhooks.relay.failures import Refusal, openai_error
from streamhooks.relay.request_adapter import UNSIGNED
from streamhooks.relay.responses import items
from streamhooks.relay.responses.items import LABELS, PartKind
from streamhooks.relay.writer import ClientBlock, ProseEnd, ResponseWriter, new_id, textless
from streamhooks.types.messages import ToolResult
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json, without
from streamhooks.wires.openai_responses.decode import NAME, TOP_LEVEL_REASONING, is_other_call

_OPENING = ("response.created", "response.queued", "response.in_progress")
_LAST = ("response.completed", "response.incomplete", "response.failed")
_KNOWN = (
    *("id", "object", "model", "status", "usage", "error", "incomplete_details", "service_tier"),
    *("instructions", "metadata", "reasoning", "text", "tool_choice", "tools", "truncation"),
    *("previous_response_id", "conversation"),
)
_INCOMPLETE_REASONS = {"length": "max_output_tokens", "content_filter": "content_filter"}
_KIND_OF_EVENT = {f"response.{kind.events}.delta": kind for kind in items.PART_KINDS}
_KIND_OF_PART = {kind.type: kind for kind in items.PART_KINDS}


@dataclass(slots=True)
class _UpstreamItem:
    """What the upstream has said of one item, its text aside."""

    added: Json = field(default_factory=dict)
    done: Json = field(default_factory=dict)
    progress: list[Json] = field(default_factory=list)


@dataclass(slots=True)
class _OpenItem:
    """An item of text or reasoning that is being written."""

    item: Json
    address: Json  # the fields that name it in an event
    kind: PartKind | None = None
    upstream_part: object = None
    part_address: Json = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)


class ResponsesWriter(ResponseWriter):
    """Items and events are numbered anew, since the response may span several attempts."""

    def __init__(self, body: Json) -> None:
        self._output: list[Json] = []
        self._ids: set[str] = set()
        self._numbers = itertools.count()
        self._response: Json = {}
        super().__init__(body)

    def _new_attempt(self) -> None:
        super()._new_attempt()
        self._opening: list[Json] = []
        self._items: defaultdict[int, _UpstreamItem] = defaultdict(_UpstreamItem)
        self._others: list[Json] = []  # events that wait for the attempt to pass
        self._last: Json = {}
        # What has been released of the items' reasoning, and of the response's own if it has any.
        self._reasoning: list[str] = []
        self._top_level_reasoning: list[str] | None = None
        # The server keeps nothing of an aborted response, so its reasoning cannot go back.
        self._output = [
            item | {"encrypted_content": UNSIGNED} if item["type"] == "reasoning" else item
            for item in self._output
        ]

    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None:
        kind = str(item.get("type"))
        if kind.endswith(".delta"):
            return
        if item is self._whole:
            if kind not in _LAST:
                kind = f"response.{item.get('status') or 'completed'}"
            self._note_last({"type": kind, "response": item})
        elif kind in _LAST:
            self._note_last(item)
        elif kind in _OPENING:
            self._opening.append(item)
        elif kind == "response.output_item.added":
            said = self._items[item["output_index"]]
            said.added = said.added or item["item"]
        elif kind == "response.output_item.done":
            said = self._items[item["output_index"]]
            said.done = said.done or item["item"]
        elif "output_index" not in item:
            if kind not in ("None", "error", "keepalive"):
                self._others.append(item)
        elif not kind.endswith((".added", ".done")):
            self._items[item["output_index"]].progress.append(item)

    def _note_last(self, event: Json) -> None:
        """Some servers tell of an item only here."""
        self._last = event
        for index, done in enumerate(event["response"].get("output") or ()):
            said = self._items[index]
            if not said.done and said.added.get("type") in (None, done["type"]):
                said.done = done

    def _emit(self, kind: str, *fields: Json) -> None:
        event: Json = {"type": f"response.{kind}"}
        for more in fields:
            event |= more
        event["sequence_number"] = next(self._numbers)
        self.out.append(event)

    def _pass_on(self, event: Json, *fields: Json) -> None:
        self._emit("", event, *fields)

    def _begin(self) -> None:
        for event in self._opening:
            self._response = _without_text(event["response"]) | {"output": []}
            self._pass_on(event, {"response": self._response})
        if not self._opening:
            last = _without_text(self._last.get("response", {}))
            self._response = self._new_response() | textless(last, _KNOWN)
            self._response |= {"status": "in_progress", "output": []}
            self._emit("created", {"response": self._response})
        self.first_id = self._response.get("id")

    def _new_response(self) -> Json:
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": self._model,
            "parallel_tool_calls": True,
            "tool_choice": self._body.get("tool_choice") or "auto",
            "tools": self._body.get("tools") or [],
        }

    def _add(self, item: Json) -> Json:
        address = {"output_index": len(self._output), "item_id": item.get("id")}
        self._output.append(item)
        self._emit("output_item.added", without(address, "item_id"), {"item": item})
        return address

    def _done(self, address: Json, item: Json) -> None:
        self._output[address["output_index"]] = item
        self._emit("output_item.done", without(address, "item_id"), {"item": item})

    def _labels(self, origin: int) -> Json:
        said = self._items[origin]
        return textless(said.added or said.done, LABELS)

    def _open(self, prose: ClientBlock) -> None:
        if prose.origin == TOP_LEVEL_REASONING:  # it is no item, and goes out with the last event
            self._top_level_reasoning = prose.pieces
            return
        item: Json = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
        if prose.kind == "text":
            item = {"id": new_id("msg_"), "type": "message", "role": "assistant", "content": []}
            item["status"] = "in_progress"
        labels = self._labels(prose.origin)
        item = labels | item
        # A server that counts its ids gives each attempt the same ones.
        if labels.get("id") and labels["id"] not in self._ids:
            item["id"] = labels["id"]
        self._ids.add(item["id"])
        prose.own = _OpenItem(item, self._add(item))

    def _piece(self, prose: ClientBlock, text: str, item: Json, *, completes: bool) -> None:
        if prose.origin == TOP_LEVEL_REASONING:
            return
        if prose.kind == "reasoning":
            self._reasoning.append(text)
        state: _OpenItem = prose.own
        kind = _KIND_OF_EVENT.get(item.get("type", "")) or state.kind or self._first_kind(prose)
        upstream_part = item.get("summary_index", item.get("content_index", 0))
        if kind is not state.kind or upstream_part != state.upstream_part:
            self._end_part(state, None)
            self._begin_part(state, kind)
            state.upstream_part = upstream_part
        state.pieces.append(text)
        logprobs: Json = {"logprobs": []} if kind is items.TEXT else {}
        fields = without(item, "logprobs") if completes else {}
        self._emit(f"{kind.events}.delta", fields, state.part_address, {"delta": text}, logprobs)

    def _first_kind(self, prose: ClientBlock) -> PartKind:
        """For text that came without deltas."""
        parts = items.parts_of(self._items[prose.origin].done)
        usual = items.TEXT if prose.kind == "text" else items.SUMMARY
        return _KIND_OF_PART.get(parts[0][1].get("type", ""), usual) if parts else usual

    def _begin_part(self, state: _OpenItem, kind: PartKind) -> None:
        state.kind = kind
        state.pieces = []
        number = len(state.item.get(kind.place) or ())
        state.part_address = state.address | {f"{kind.place}_index": number}
        self._emit(f"{kind.part_events}.added", state.part_address, {"part": kind.part("")})

    def _end_part(self, state: _OpenItem, original: Json | None) -> None:
        if (kind := state.kind) is None:
            return
        text = "".join(state.pieces)
        part = original if original and items.text_in(original) == text else kind.part(text)
        for number, note in enumerate(part.get("annotations") or ()):
            cited = {"annotation_index": number, "annotation": note}
            self._emit("output_text.annotation.added", state.part_address, cited)
        logprobs: Json = {"logprobs": []} if kind is items.TEXT else {}
        self._emit(f"{kind.events}.done", state.part_address, {kind.field: text}, logprobs)
        self._emit(f"{kind.part_events}.done", state.part_address, {"part": part})
        state.item = state.item | {kind.place: [*(state.item.get(kind.place) or ()), part]}

    def _close(self, prose: ClientBlock, end: ProseEnd) -> None:
        if prose.origin == TOP_LEVEL_REASONING:
            return
        state: _OpenItem = prose.own
        done = {} if prose.is_cut else items.without_logprobs(self._items[prose.origin].done)
        parts = [part for _, part in items.parts_of(done)]
        # Its own copy of the text has been through no plugin, so it must equal what has.
        agrees = "".join(map(items.text_in, parts)) == "".join(prose.pieces)
        as_sent = bool(done) and agrees and prose.is_original and not self.differs_from_upstream
        if as_sent:
            self._end_part(state, parts[-1] if parts else None)
            item = done
        else:
            self._end_part(state, None)
            item = state.item | without(textless(done, LABELS), "id")
        if isinstance(end, events.TextEnd):
            if item.get("status") == "in_progress":
                item = item | {"status": "completed"}
        elif not as_sent:
            is_signed = NAME in (end.provider_data or {}) and prose.is_original
            item = item | {"encrypted_content": end.signature if is_signed else UNSIGNED}
        self._done(state.address, item)

    def _call(self, call: ReleasedCall) -> None:
        item_type = self._labels(call.origin).get("type", "")
        if call.tool.provider_executed and not is_other_call(item_type):
            return  # another provider's, or one that only stands for an item's text
        item = self._item_for(call)
        if item["type"] in items.STREAMED_INPUT:
            address = self._stream_input(item)
        else:
            address = self._add(item)
        if call.tool.provider_executed:
            for event in self._items[call.origin].progress:
                self._pass_on(event, address)
        self._done(address, item)

    def _item_for(self, call: ReleasedCall) -> Json:
        """The finished item, with the released input in place of the upstream's."""
        item = self._items[call.origin].done or self._labels(call.origin)
        item = item or {"id": new_id("fc_"), "type": "function_call"}
        if item["type"] == "function_call":
            item = {"status": "completed"} | self._passable(item, LABELS)
            item |= {"call_id": call.tool.id, "name": call.tool.name}
        input_field, _ = items.STREAMED_INPUT.get(item["type"], ("", ""))
        if input_field == "arguments":
            return item | {"arguments": call.arguments}
        if input_field or call.is_edited:  # the hooks saw these fields as the call's arguments
            return without(item, input_field) | (arguments_of(call.arguments) or {})
        return item

    def _stream_input(self, item: Json) -> Json:
        """Add a call whose input has events of its own, and return its address."""
        input_field, event_name = items.STREAMED_INPUT[item["type"]]
        text = item.get(input_field) or ""
        address = self._add(textless(item, LABELS) | {input_field: "", "status": "in_progress"})
        self._emit(f"{event_name}.delta", address, {"delta": text})
        called = {"name": item["name"]} if item["type"] == "function_call" else {}
        self._emit(f"{event_name}.done", address, called, {input_field: text})
        return address

    def _result(self, result: ToolResult) -> None:
        if (result.provider_data or {}).get(NAME, {}).get("whole"):  # others are in their call
            self._done(self._add(result.output), result.output)

    def _finish(self, result: Result) -> None:
        if not self.differs_from_upstream:
            for event in self._others:
                self._pass_on(event)
        self._end_with(self._last or _ending(result), self.differs_from_upstream)

    def _end_with(self, event: Json, differs: bool) -> None:
        """Send the last event, whose `output` is the items as we wrote them."""
        response = event["response"]
        theirs = []
        if differs:
            event = textless(event, ("type",))
            response = textless(response, _KNOWN)
        else:
            theirs = list(map(items.without_logprobs, response.get("output") or ()))
        output = list(self._output)
        for index, their in enumerate(theirs[: len(output)]):
            if their and items.is_same(output[index], their):
                output[index] = their
        is_upstreams_own = bool(self._last) and not differs
        if is_upstreams_own and not theirs:
            output = []  # as the ChatGPT backend leaves it
        if self._resumed and self.keeps_first_id and "id" in response:
            response = response | {"id": self._response["id"], "streamhooks_id": response["id"]}
        base = {} if is_upstreams_own else self._response
        self._response = base | self._with_released_text(response) | {"output": output}
        self._pass_on(event, {"response": self._response})

    def _with_released_text(self, response: Json) -> Json:
        """Put what was released in the fields where a response has text beside its items."""
        fields = {}
        if isinstance(response.get("reasoning"), str):
            own = self._top_level_reasoning
            fields["reasoning"] = "".join(self._reasoning if own is None else own)
        if response.get("output_text"):
            messages = (item for item in self._output if item["type"] == "message")
            parts = (part for message in messages for _, part in items.parts_of(message))
            fields["output_text"] = "".join(part.get("text") or "" for part in parts)
        return response | fields

    def _assembled(self) -> Json:
        return self._response

    def _calls_in(self, whole: Json) -> list[object]:
        calls = (item for item in whole["output"] or () if item.get("call_id"))
        return [call.get("arguments") or call.get("input") or "" for call in calls]

    def _without_logprobs(self, whole: Json) -> Json:
        output = list(map(items.without_logprobs, whole["output"]))
        return self._with_released_text(whole) | {"output": output}

    def keep_alive(self) -> bytes:
        # To open the response now would give the client the id of an attempt that may not pass.
        if self.needs_opening_first and not self._begun:
            return KEEP_ALIVE
        return self._framed([{"type": "keepalive", "sequence_number": next(self._numbers)}])

    def fail_response(self, refusal: Refusal) -> None:
        self._begin_once()
        failure = {"status": "failed", "error": {"code": refusal.code, "message": str(refusal)}}
        self._end_with({"type": "response.failed", "response": failure}, differs=True)

    def fail(self, refusal: Refusal) -> None:
        # The SDKs raise on the nested form, and the documented one is flat.
        error = openai_error(refusal)["error"]
        self._pass_on(error, {"type": "error", "error": error})

    def pass_error(self, item: Json) -> bool:
        if item.get("type") == "response.failed" or item.get("status") == "failed":
            self._begin_once()
            event = item if "response" in item else {"type": "response.failed", "response": item}
            self._end_with(event, differs=True)
        elif item.get("type") == "error" or item.get("error"):
            self._pass_on(textless(item, ("error", "code", "message", "param")), {"type": "error"})
        else:
            return False
        return True


def _without_text(response: Json) -> Json:
    """Its `reasoning` is the request's settings if it is an object, and else the model's own."""
    if isinstance(response.get("reasoning"), str):
        return without(response, "output_text", "reasoning")
    return without(response, "output_text")


def _ending(result: Result) -> Json:
    """The last event for a model that has none of this wire."""
    response: Json = {"status": "completed", "incomplete_details": None}
    if reason := _INCOMPLETE_REASONS.get(result.finish_reason or ""):
        response = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    usage = result.usage
    if usage.input_tokens is not None and usage.output_tokens is not None:
        response["usage"] = {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens or 0},
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
            "total_tokens": usage.input_tokens + usage.output_tokens,
        }
    return {"type": f"response.{response['status']}", "response": response}
