"""Writes the events of an Anthropic message."""

from __future__ import annotations

from collections.abc import Sequence

from streamhooks import events
from streamhooks.events import Output
from streamhooks.loop.delivery import ReleasedCall
from streamhooks.relay.content import arguments_of
from streamhooks.relay.failures import Refusal, anthropic_error
from streamhooks.relay.request_adapter import UNSIGNED
from streamhooks.relay.writer import ClientBlock, ProseEnd, ResponseWriter, new_id, textless
from streamhooks.types.messages import ToolResult
from streamhooks.types.result import Result
from streamhooks.wires.anthropic.decode import NAME
from streamhooks.wires.claude import is_claude
from streamhooks.wires.codec import Json, without

_KNOWN = (
    *("id", "type", "role", "model", "usage", "delta"),
    *("stop_reason", "stop_sequence", "container", "context_management"),
)
_STOP_REASONS = {
    "stop": "end_turn",
    "length": "max_tokens",
    "tool_calls": "tool_use",
    "content_filter": "refusal",
}
_FIELDS = {"text": "text", "reasoning": "thinking"}


class AnthropicWriter(ResponseWriter):
    """Blocks are numbered anew, since the client's message may span several of the upstream's."""

    refuses_blank_text = True

    def __init__(self, body: Json) -> None:
        self._message: Json = {}
        self._content: list[Json] = []
        self._has_signed = False
        super().__init__(body)

    def _new_attempt(self) -> None:
        super()._new_attempt()
        # Claude takes back a message's thinking only as one response had it.
        self._may_sign = not (self._has_signed and is_claude(str(self._body.get("model"))))
        self._first: Json = {}
        self._starts: dict[int, Json] = {}
        self._closing: list[Json] = []  # events that wait for the attempt to pass

    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None:
        match item.get("type"):
            case _ if item is self._whole:
                self._first = {"message": item}
                ending = {key: item.get(key) for key in ("stop_reason", "stop_sequence")}
                usage = item.get("usage") or {}
                self._closing = [{"type": "message_delta", "delta": ending, "usage": usage}]
            case "message_start":
                self._first = item
            case "content_block_start":
                self._starts[item["index"]] = item
            case "ping" | "error":
                pass
            case str(kind) if not kind.startswith("content_block"):
                self._closing.append(item)

    def _begin(self) -> None:
        message = self._first.get("message") or {
            "id": new_id("msg_"),
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {"input_tokens": 0, "output_tokens": 0},
        }
        if message.get("content") or message.get("incomplete_content"):
            # Its other fields may tell of that content.
            message = textless(message, _KNOWN)
        self._message = message | {"content": []}
        self.out.append(self._first | {"type": "message_start", "message": self._message})

    def _start_block(self, block: Json, event: Json) -> int:
        index = len(self._content)
        self._content.append(dict(block))
        self.out.append(
            event | {"type": "content_block_start", "index": index, "content_block": block}
        )
        return index

    def _delta(self, index: int, delta: Json) -> None:
        self.out.append({"type": "content_block_delta", "index": index, "delta": delta})

    def _stop(self, index: int) -> None:
        self.out.append({"type": "content_block_stop", "index": index})

    def _open(self, prose: ClientBlock) -> None:
        name = _FIELDS[prose.kind]
        end = prose.end
        event = self._starts.get(prose.origin, {})
        start = event.get("content_block", {})
        if start.get(name):  # it began with text, which its other fields may tell of
            event, start = {}, {}
        block = start | {"type": name, name: ""}
        if isinstance(end, events.ReasoningEnd) and _own(end).get("redacted") and self._may_sign:
            block = {"type": "redacted_thinking", "data": end.signature}
        elif name == "thinking":
            block["signature"] = ""
        elif block.get("citations"):
            block["citations"] = []
        prose.own = self._start_block(block, event)

    def _piece(self, prose: ClientBlock, text: str, item: Json, *, completes: bool) -> None:
        name = _FIELDS[prose.kind]
        if completes and item["type"] == "content_block_delta":
            self.out.append(item | {"index": prose.own, "delta": item["delta"] | {name: text}})
        else:
            self._delta(prose.own, {"type": f"{name}_delta", name: text})

    def _close(self, prose: ClientBlock, end: ProseEnd) -> None:
        index, block = prose.own, self._content[prose.own]
        is_ours = NAME in (end.provider_data or {})
        if isinstance(end, events.TextEnd):
            block["text"] = "".join(prose.pieces)
            if is_ours and end.citations:
                block["citations"] = list(end.citations)
                for citation in end.citations:
                    self._delta(index, {"type": "citations_delta", "citation": citation})
        elif block["type"] == "thinking":
            is_signed = is_ours and prose.is_original and self._may_sign
            signature = (end.signature or "") if is_signed else UNSIGNED
            block |= {"thinking": "".join(prose.pieces), "signature": signature}
            if signature:
                self._delta(index, {"type": "signature_delta", "signature": signature})
        if isinstance(end, events.ReasoningEnd):
            self._has_signed |= block.get("signature") != UNSIGNED
        self._stop(index)

    def _call(self, call: ReleasedCall) -> None:
        labels = _own(call)
        if call.tool.provider_executed and not labels:
            return  # another provider's, which this wire has no word for
        fields = {"id": call.tool.id, "name": call.tool.name, "input": {}}
        index = self._start_block({"type": "tool_use"} | labels | fields, {})
        self._content[index]["input"] = arguments_of(call.arguments) or {}
        self._delta(index, {"type": "input_json_delta", "partial_json": call.arguments})
        self._stop(index)

    def _result(self, result: ToolResult) -> None:
        if labels := _own(result):
            content = {} if result.output is None else {"content": result.output}
            self._stop(self._start_block(labels | content, {}))

    def _finish(self, result: Result) -> None:
        closing = [without(self._passable(item, _KNOWN), "index") for item in self._closing]
        if not self._first:
            reason = result.finish_reason or "stop"
            ending = {"stop_reason": _STOP_REASONS.get(reason, reason), "stop_sequence": None}
            usage = {
                "input_tokens": result.usage.input_tokens or 0,
                "output_tokens": result.usage.output_tokens or 0,
            }
            closing = [{"type": "message_delta", "delta": ending, "usage": usage}]
        for item in closing:
            if item["type"] == "message_delta":
                item["delta"] = self._passable(item["delta"], _KNOWN)
                usage = (self._message.get("usage") or {}) | (item.get("usage") or {})
                self._message = self._message | item["delta"] | {"usage": usage}
        self.out += closing
        if not closing or closing[-1]["type"] != "message_stop":
            self.out.append({"type": "message_stop"})

    def _assembled(self) -> Json:
        return self._message | {"content": self._content}

    def _calls_in(self, whole: Json) -> list[object]:
        return [None for block in whole["content"] or () if block["type"] == "tool_use"]

    def keep_alive(self) -> bytes:
        return self._framed([{"type": "ping"}])

    def fail(self, refusal: Refusal) -> None:
        self.out.append(anthropic_error(refusal))

    def pass_error(self, item: Json) -> bool:
        if is_error := bool(item.get("error")):
            self.out.append(textless(item, ("error", "request_id")) | {"type": "error"})
        return is_error


def _own(holder: object) -> Json:
    """What this wire's decoder noted in the `provider_data` of `holder`."""
    data: Json = (getattr(holder, "provider_data", None) or {}).get(NAME) or {}
    return data
