"""Writes the chunks of a chat completion."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Sequence

from streamhooks import events
from streamhooks._util.http_response import KEEP_ALIVE
from streamhooks.events import Output
from streamhooks.loop.delivery import ReleasedCall
from streamhooks.relay.failures import Refusal, openai_error
from streamhooks.relay.writer import ClientBlock, ProseEnd, ResponseWriter, new_id, textless
from streamhooks.types.messages import ToolResult, compact_json
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json, without, without_none
from streamhooks.wires.openai_chat.decode import REASONING_FIELDS, call_entries

_ENVELOPE = ("id", "object", "created", "model", "system_fingerprint", "service_tier")
_SOURCES = ("provider", "citations", "search_results")  # which the SDK reads in the first chunk
_KNOWN = (*_ENVELOPE, "provider", "usage")
_KNOWN_IN_CHOICE = ("finish_reason", "native_finish_reason")
_CALLS = ("tool_calls", "function_call")
_WRITTEN = ("role", "content", "refusal", *REASONING_FIELDS, *_CALLS, "audio")


class ChatWriter(ResponseWriter):
    """Chunks without content go out with the first content, or else once the attempt has passed."""

    names_events = False
    last_frame = b"data: [DONE]\n\n"

    def __init__(self, body: Json) -> None:
        self._wrote_reasoning = False
        super().__init__(body)
        self._texts: defaultdict[str, list[str]] = defaultdict(list)  # by field of the message
        self._calls: list[Json] = []
        self._last: list[Json] = []
        self._has_role = False

    def _new_attempt(self) -> None:
        super()._new_attempt()
        self._envelope: Json = {}
        self._sources_named: Json = {}
        self._opening: list[Json] = []  # chunks before any content
        self._closing: list[Json] = []  # chunks that wait for the attempt to pass
        self._call_fields: dict[int, Json] = {}
        self._has_content = False
        self._is_legacy = False
        self._joins_reasoning = self._wrote_reasoning

    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None:
        choice, delta = _choice_and_delta(item)
        if not self._envelope.get("id") or not self._envelope.get("model"):
            self._envelope = {key: item[key] for key in _ENVELOPE if key in item}
            self._sources_named = {key: item[key] for key in _SOURCES if key in item}
        has_calls = bool(call_entries(delta))
        if has_calls:
            self._note_calls(delta, outputs)
        self._has_content |= has_content or has_calls or bool(delta.get("reasoning_details"))
        # In a reply without content too, the usage must come last, or the SDK forgets it.
        has_begun = self._has_content or bool(self._closing)
        if not (has_begun or choice.get("finish_reason") or delta.get("annotations")):
            self._opening.append(item)
        elif choice.get("finish_reason"):
            self._closing.append(item)
        elif has_content and not has_calls and self._is_one_piece(item):
            pass  # its fields go out with its text
        elif not choice or item.get("usage") or any(_unwritten(delta).values()):
            self._closing.append(item)

    def _is_one_piece(self, item: Json) -> bool:
        last = (sources[-1] for sources in self._sources.values() if sources)
        return any(source.item is item and source.is_alone for source in last)

    def _note_calls(self, delta: Json, outputs: Sequence[Output]) -> None:
        entries = call_entries(without(delta, "function_call"))
        self._is_legacy |= not entries
        named = [entry for entry in entries if (entry.get("function") or {}).get("name")]
        starts = [output for output in outputs if isinstance(output, events.ToolInputStart)]
        for_client = [start for start in starts if not start.provider_executed]
        if len(for_client) != len(named):  # some entries repeat a call, or go on with one
            ids = {start.id for start in for_client}
            named = [entry for entry in named if (entry.get("id") or "") in ids]
        for start, entry in zip(for_client, named, strict=False):
            self._call_fields[start.index] = without(entry, "index", "id", "type", "function")

    def _chunk(self, delta: Json, finish_reason: str | None = None) -> Json:
        if not self._envelope:
            self._envelope = {
                "id": new_id("chatcmpl-"),
                "created": int(time.time()),
                "model": self._model,
            }
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return self._envelope | {"object": "chat.completion.chunk", "choices": [choice]}

    def _begin(self) -> None:
        for item in self._opening:
            self._emit(self._remainder(item))

    def _emit(self, chunk: Json) -> None:
        """The role goes out once, since the SDK would join its repeats into one word."""
        if not self._has_role and chunk["choices"]:
            self._has_role = True
            first = chunk["choices"][0]
            first = first | {"delta": {"role": "assistant"} | first["delta"]}
            chunk = self._passable(self._sources_named, _KNOWN) | chunk | {"choices": [first]}
        self.out.append(chunk)

    def _open(self, prose: ClientBlock) -> None:
        """This wire has no blocks."""

    def _piece(self, prose: ClientBlock, text: str, item: Json, *, completes: bool) -> None:
        choice, source = _choice_and_delta(item)
        if prose.kind == "text":
            name = "refusal" if source.get("refusal") and not source.get("content") else "content"
            delta: Json = {name: text}
        else:
            delta = _reasoning(text, source)
            self._wrote_reasoning = True
        for name in delta.keys() & {"content", "refusal", *REASONING_FIELDS}:
            if delta[name] is text:
                self._texts[name].append(text)
        if completes and not choice.get("finish_reason") and "delta" in choice:
            if source.keys() != delta.keys():
                delta = without(source, "role", *_CALLS, "audio") | delta
            if details := source.get("reasoning_details"):
                delta["reasoning_details"] = [_with_text(detail, text) for detail in details]
            choice = choice | {"delta": delta}
            self._emit(item | {"choices": [_without_logprobs(choice)]})
        else:
            self._emit(self._chunk(delta))

    def _close(self, prose: ClientBlock, end: ProseEnd) -> None:
        """A signature is in a chunk that we pass on."""

    def _call(self, call: ReleasedCall) -> None:
        if call.tool.provider_executed:
            return
        function = {"name": call.tool.name, "arguments": call.arguments}
        entry = {"id": call.tool.id, "type": "function", "function": function}
        entry |= self._passable(self._call_fields.get(call.origin, {}), ())
        entry |= (call.provider_data or {}).get("openai-chat", {})  # such as a signature
        if self._is_legacy:
            self._emit(self._chunk({"function_call": function}))
        else:
            self._emit(self._chunk({"tool_calls": [{"index": len(self._calls)} | entry]}))
        self._calls.append(entry)

    def _result(self, result: ToolResult) -> None:
        """It is in a field that we pass on."""

    def _finish(self, result: Result) -> None:
        if self._opening or self._closing or self._has_content:
            self._last = [self._remainder(item) for item in self._closing]
        else:
            self._last = [self._chunk({}, result.finish_reason or "stop")]
            options = self._body.get("stream_options")
            wanted = not self._body.get("stream") or (options or {}).get("include_usage")
            if wanted and (usage := _usage(result)):
                self._last.append(self._chunk({}) | {"choices": [], "usage": usage})
        for chunk in self._last:
            self._emit(chunk)

    def _remainder(self, item: Json) -> Json:
        """A chunk without what has been written from events."""
        chunk = self._passable(without(item, "choices", "prompt_logprobs"), _KNOWN)
        if self._whole is not None:
            chunk["object"] = "chat.completion.chunk"
        choice, source = _choice_and_delta(item)
        if not choice:
            return chunk | {"choices": []}
        delta = _unwritten(source)
        if not self._signatures_hold():
            delta.pop("reasoning_details", None)
        delta = self._passable(delta, ("reasoning_details", "images"))
        if source.get("content") == "":
            delta["content"] = ""
        fields = without(choice, "delta" if "delta" in choice else "message")
        choice = _without_logprobs(self._passable(fields, _KNOWN_IN_CHOICE)) | {"delta": delta}
        return chunk | {"choices": [choice]}

    def _signatures_hold(self) -> bool:
        """A client joins all the reasoning that it gets, and a signature is for one original."""
        return not (self._joins_reasoning or self._has_edited_reasoning)

    def _assembled(self) -> Json:
        message: Json = {"role": "assistant", "content": None}
        whole = self._chunk({})
        last = {"index": 0, "finish_reason": None}
        for chunk in self._last:
            choice, delta = _choice_and_delta(chunk)
            whole |= chunk
            last |= without_none(without(choice, "delta"))
            message |= without(delta, "reasoning_details")
        details = _choice_and_delta(self._whole or {})[1].get("reasoning_details")
        if details and self._signatures_hold():
            message["reasoning_details"] = details
        message |= {name: "".join(pieces) for name, pieces in self._texts.items()}
        if self._calls and self._is_legacy:
            message["function_call"] = self._calls[0]["function"]
        elif self._calls:
            message["tool_calls"] = self._calls
        return whole | {"object": "chat.completion", "choices": [last | {"message": message}]}

    def _calls_in(self, whole: Json) -> list[object]:
        entries = call_entries(whole["choices"][0]["message"])
        arguments = [(entry.get("function") or {}).get("arguments") or "" for entry in entries]
        return [text if isinstance(text, str) else compact_json(text) for text in arguments]

    def _without_logprobs(self, whole: Json) -> Json:
        choices = [
            _without_logprobs(choice) | {"message": without(choice["message"], "audio")}
            for choice in whole["choices"]
        ]
        return without(whole, "prompt_logprobs") | {"choices": choices}

    def keep_alive(self) -> bytes:
        """It has a choice, since many programs take the first without looking."""
        if self.has_server and not self._envelope:
            return KEEP_ALIVE  # the server is silent too, and the SDK would keep a made-up id
        return self._framed([self._chunk({})])

    def fail(self, refusal: Refusal) -> None:
        self.out.append(openai_error(refusal))

    def pass_error(self, item: Json) -> bool:
        if is_error := bool(item.get("error")):
            self.out.append(textless(item, (*_KNOWN, "error")))
        return is_error


def _choice_and_delta(item: Json) -> tuple[Json, Json]:
    """In a reply that is not streamed, the message stands for the delta."""
    choice: Json = (item.get("choices") or [{}])[0]
    return choice, choice.get("delta" if "delta" in choice else "message") or {}


def _without_logprobs(choice: Json) -> Json:
    """Their alternatives are text that no plugin has seen."""
    return choice | {"logprobs": None} if choice.get("logprobs") else choice


def _unwritten(delta: Json) -> Json:
    """The fields of an upstream delta that we do not write from deliveries."""
    fields = without(delta, *_WRITTEN)
    if details := fields.pop("reasoning_details", None):
        bare = (without(detail, "text", "summary") for detail in details)
        if sealed := [d for d in bare if d.get("signature") or d.get("data")]:
            fields["reasoning_details"] = sealed
    return fields


def _reasoning(text: str, source: Json) -> Json:
    """In each of the fields that the upstream used."""
    delta: Json = {name: text for name in REASONING_FIELDS if source.get(name)}
    for detail in source.get("reasoning_details") or ():
        if name := next((name for name in ("text", "summary") if detail.get(name)), None):
            labels = textless(detail, ("type",))
            delta["reasoning_details"] = [labels | {name: text}]
    if not delta and isinstance(source.get("content"), list):
        return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}
    return delta or {"reasoning_content": text}


def _with_text(detail: Json, text: str) -> Json:
    return detail | {name: text for name in ("text", "summary") if detail.get(name)}


def _usage(result: Result) -> Json | None:
    read, written = result.usage.input_tokens, result.usage.output_tokens
    if read is None or written is None:
        return None
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
