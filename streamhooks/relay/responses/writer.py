from __future__ import annotations

import itertools
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from streamhooks import events
from streamhooks.events import Output
from streamhooks.gate.block import Block
from streamhooks.loop.attempt import Attempt
from streamhooks.relay.failures import Refusal
from streamhooks.relay.request_adapter import UNSIGNED, arguments_of
from streamhooks.relay.responses import items
from streamhooks.relay.responses.items import LABELS, PartKind
from streamhooks.relay.writer import Prose, ProseEnd, ResponseWriter, new_id, vouched
from streamhooks.types.messages import ToolResult
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json, without
from streamhooks.wires.openai_responses.decode import NAME

_OPENING = ("response.created", "response.queued", "response.in_progress")
_LAST = ("response.completed", "response.incomplete", "response.failed")
_KNOWN = (
    *("id", "object", "model", "status", "usage", "error", "incomplete_details", "service_tier"),
    *("instructions", "metadata", "reasoning", "text", "tool_choice", "tools", "truncation"),
    *("previous_response_id", "conversation"),
)
_KIND_OF_EVENT = {f"response.{kind.events}.delta": kind for kind in items.PART_KINDS}
_KIND_OF_PART = {kind.type: kind for kind in items.PART_KINDS}


@dataclass(slots=True)
class _Upstream:
    """What the upstream has said of one item, its text aside."""

    added: Json = field(default_factory=dict)
    done: Json = field(default_factory=dict)
    progress: list[Json] = field(default_factory=list)


@dataclass(slots=True)
class _Open:
    """An item of text or reasoning that is being written."""

    item: Json
    address: Json  # the fields that name it in an event
    kind: PartKind | None = None
    upstream_part: object = None
    part_address: Json = field(default_factory=dict)
    pieces: list[str] = field(default_factory=list)


class ResponsesWriter(ResponseWriter):
    def __init__(self, body: Json, current_attempt: Callable[[], Attempt | None]) -> None:
        self._output: list[Json] = []
        self._ids: set[str] = set()
        self._numbers = itertools.count()
        self._response: Json = {}
        super().__init__(body, current_attempt)

    def _new_attempt(self) -> None:
        super()._new_attempt()
        self._opening: list[Json] = []
        self._items: defaultdict[int, _Upstream] = defaultdict(_Upstream)
        self._others: list[Json] = []  # events that wait for the attempt to pass
        self._last: Json = {}
        # The server keeps nothing of an aborted response, so its reasoning cannot go back.
        self._output = [
            item | {"encrypted_content": UNSIGNED} if item["type"] == "reasoning" else item
            for item in self._output
        ]

    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None:
        kind = str(item.get("type"))
        if kind.endswith(".delta"):
            return
        if item is self._whole or kind in _LAST:
            response = item if item is self._whole else item["response"]
            kind = kind if kind in _LAST else f"response.{response.get('status') or 'completed'}"
            self._last = ({} if item is self._whole else item) | {
                "type": kind,
                "response": response,
            }
            for index, done in enumerate(response.get("output") or ()):
                said = self._items[index]
                if not said.done and said.added.get("type") in (None, done["type"]):
                    said.done = done
        elif kind in _OPENING:
            self._opening.append(item)
        elif kind == "response.output_item.added":
            said = self._items[item["output_index"]]
            said.added = said.added or item["item"]
        elif kind == "response.output_item.done":
            said = self._items[item["output_index"]]
            said.done = said.done or item["item"]
        elif "output_index" not in item:
            self._others += [item] if kind not in ("None", "error", "keepalive") else []
        elif not kind.endswith((".added", ".done")):
            self._items[item["output_index"]].progress.append(item)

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
            self._response = without(event["response"], "output_text") | {"output": []}
            self._pass_on(event, {"response": self._response})
        if not self._opening:
            self._response = self._new_response() | vouched(self._last.get("response", {}), _KNOWN)
            self._response |= {"status": "in_progress", "output": []}
            self._emit("created", {"response": self._response})

    def _new_response(self) -> Json:
        return {
            "id": new_id("resp_"),
            "object": "response",
            "created_at": int(time.time()),
            "model": self._attempt.report.model or self._body.get("model"),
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

    def _labels(self, block: Block) -> Json:
        said = self._items[block.origin]
        return vouched(said.added or said.done, LABELS)

    def _open(self, prose: Prose) -> None:
        item: Json = {"id": new_id("rs_"), "type": "reasoning", "summary": []}
        if prose.block.kind == "text":
            item = {"id": new_id("msg_"), "type": "message", "role": "assistant", "content": []}
        labels = self._labels(prose.block)
        # A server that counts its ids gives each attempt the same ones.
        is_free = labels.get("id") and labels["id"] not in self._ids
        item = labels | item | ({"id": labels["id"]} if is_free else {})
        self._ids.add(item["id"])
        item |= {"status": "in_progress"} if prose.block.kind == "text" else {}
        prose.own = _Open(item, self._add(item))

    def _piece(self, prose: Prose, text: str, item: Json, *, completes: bool) -> None:
        state: _Open = prose.own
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

    def _first_kind(self, prose: Prose) -> PartKind:
        """For text that came without deltas."""
        parts = items.parts_of(self._items[prose.block.origin].done)
        usual = items.TEXT if prose.block.kind == "text" else items.SUMMARY
        return _KIND_OF_PART.get(parts[0][1].get("type", ""), usual) if parts else usual

    def _begin_part(self, state: _Open, kind: PartKind) -> None:
        state.kind, state.pieces = kind, []
        number = len(state.item.get(kind.place) or ())
        state.part_address = state.address | {f"{kind.place}_index": number}
        self._emit(f"{kind.part_events}.added", state.part_address, {"part": kind.part("")})

    def _end_part(self, state: _Open, original: Json | None) -> None:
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

    def _close(self, prose: Prose, end: ProseEnd) -> None:
        state: _Open = prose.own
        done = {} if prose.is_cut else items.without_logprobs(self._items[prose.block.origin].done)
        parts = [part for _, part in items.parts_of(done)]
        # Its own copy of the text has been through no plugin, so it must equal what has.
        agrees = "".join(map(items.text_in, parts)) == "".join(prose.pieces)
        as_sent = bool(done) and agrees and prose.is_original and not self.touched
        self._end_part(state, parts[-1] if as_sent and parts else None)
        item = done if as_sent else state.item | without(vouched(done, LABELS), "id")
        if isinstance(end, events.TextEnd):
            item = item | ({"status": "completed"} if item.get("status") == "in_progress" else {})
        elif not as_sent:
            is_ours = NAME in (end.provider_data or {}) and prose.is_original
            item = item | {"encrypted_content": end.signature if is_ours else UNSIGNED}
        self._done(state.address, item)

    def _call(self, block: Block, arguments: str) -> None:
        assert block.tool is not None
        said, labels = self._items[block.origin], self._labels(block)
        if not labels and block.tool.provider_executed:
            return  # another provider's, which this wire has no word for
        item = said.done or labels or {"id": new_id("fc_"), "type": "function_call"}
        name, event_name = items.STREAMED_INPUT.get(item["type"], ("", ""))
        if item["type"] == "function_call":
            item = {"status": "completed"} | self.vouched(item, LABELS)
            item |= {"call_id": block.tool.id, "name": block.tool.name}
        if name == "arguments":
            item = item | {name: arguments}
        elif name or block.rewritten:
            item = without(item, name) | (arguments_of(arguments) or {})
        empty = {name: "", "status": "in_progress"} if name else {}
        address = self._add((vouched(item, LABELS) if name else item) | empty)
        if name:
            self._emit(f"{event_name}.delta", address, {"delta": item.get(name) or ""})
            called = {"name": item["name"]} if item["type"] == "function_call" else {}
            self._emit(f"{event_name}.done", address, called, {name: item.get(name) or ""})
        for event in said.progress if block.tool.provider_executed else ():
            self._pass_on(event, address)
        self._done(address, item)

    def _result(self, result: ToolResult) -> None:
        if (result.provider_data or {}).get(NAME, {}).get("whole"):  # others are in their call
            self._done(self._add(result.output), result.output)

    def _finish(self, result: Result) -> None:
        for event in () if self.touched else self._others:
            self._pass_on(event)
        self._end_with(self._last or _ending(result), self.touched)

    def _end_with(self, event: Json, touched: bool) -> None:
        response = event["response"]
        if touched:
            event, response = vouched(event, ("type",)), vouched(response, _KNOWN)
        theirs = [
            items.without_logprobs(item) for item in event.get("response", {}).get("output") or ()
        ]
        output = [
            their if their and items.is_same(our, their) else our
            for our, their in zip(self._output, itertools.chain(theirs, itertools.repeat({})))  # noqa: B905
        ]
        if self._last and not touched and not theirs:
            output = []  # as the ChatGPT backend leaves it
        if self._resumed and self.keeps_first_id and "id" in response:
            response = response | {"id": self._response["id"], "streamhooks_id": response["id"]}
        base = {} if self._last and not touched else self._response
        self._response = base | response | {"output": output}
        self._pass_on(event, {"response": self._response})

    def _assembled(self) -> Json:
        return self._response

    def _without_logprobs(self, whole: Json) -> Json:
        return whole | {"output": list(map(items.without_logprobs, whole["output"]))}

    def fail(self, refusal: Refusal) -> None:
        # The SDKs raise on the nested form, and the documented one is flat.
        error = refusal.body(anthropic=False)["error"]
        self._pass_on(error, {"type": "error", "error": error})

    def pass_error(self, item: Json) -> bool:
        if item.get("type") == "response.failed" or item.get("status") == "failed":
            self._begin_once()
            event = item if "response" in item else {"type": "response.failed", "response": item}
            self._end_with(event, touched=True)
        elif item.get("type") == "error" or item.get("error"):
            self._pass_on(vouched(item, ("error", "code", "message", "param")), {"type": "error"})
        else:
            return False
        return True


def _ending(result: Result) -> Json:
    reason = {"length": "max_output_tokens", "content_filter": "content_filter"}.get(
        result.finish_reason or ""
    )
    status, usage = "incomplete" if reason else "completed", result.usage
    response: Json = {"status": status, "incomplete_details": reason and {"reason": reason}}
    if usage.input_tokens is not None and usage.output_tokens is not None:
        response["usage"] = {
            "input_tokens": usage.input_tokens,
            "input_tokens_details": {"cached_tokens": usage.cached_tokens or 0},
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens or 0},
            "total_tokens": usage.input_tokens + usage.output_tokens,
        }
    return {"type": f"response.{status}", "response": response}
