"""Writes the chunks of a reply of Gemini's. Each has the shape of a whole response."""

from __future__ import annotations

from collections.abc import Sequence

from streamhooks import events
from streamhooks.events import Output
from streamhooks.loop.delivery import ReleasedCall
from streamhooks.relay.content import arguments_of
from streamhooks.relay.failures import Refusal, gemini_error
from streamhooks.relay.writer import ClientBlock, ProseEnd, ResponseWriter, to_json
from streamhooks.types.messages import ToolResult
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json, without, without_none
from streamhooks.wires.gemini.decode import NAME, WHOLE_BLOCK_KEYS

_ENVELOPE = ("responseId", "modelVersion", "createTime")
_KNOWN = (*_ENVELOPE, "usageMetadata", "promptFeedback")
_KNOWN_IN_CANDIDATE = ("finishReason", "safetyRatings")
_FINISH_REASONS = {"length": "MAX_TOKENS", "content_filter": "SAFETY"}


class GeminiWriter(ResponseWriter):
    """Parts that are written together share a chunk, so a reply that is not streamed is one chunk.

    The other fields of the upstream's chunks go out with the last, once the attempt has passed.
    """

    names_events = False
    writes_images = True

    def __init__(self, body: Json) -> None:
        self._has_parts = False
        super().__init__(body)

    def _new_attempt(self) -> None:
        super()._new_attempt()
        self._fields: Json = {}
        self._candidate_fields: Json = {}
        self._call_ids: set[str] = set()
        self._has_chunks = False

    def _note(self, item: Json, outputs: Sequence[Output], *, has_content: bool) -> None:
        self._has_chunks = True
        self._fields |= without(item, "candidates")
        for candidate in item.get("candidates") or ():
            self._candidate_fields |= without(candidate, "content")
        self._call_ids.update(call["id"] for call in _calls_of(item) if call.get("id"))

    def _new_chunk(self, parts: list[Json]) -> Json:
        chunk: Json = {"candidates": [{"content": {"role": "model", "parts": parts}, "index": 0}]}
        if self._latest.model:
            chunk["modelVersion"] = self._latest.model
        return chunk | {key: self._fields[key] for key in _ENVELOPE if key in self._fields}

    def _add(self, part: Json) -> None:
        self._has_parts = True
        if not self.out:
            self.out.append(self._new_chunk([]))
        self.out[-1]["candidates"][0]["content"]["parts"].append(part)

    def _begin(self) -> None:
        """This wire has no opening event."""

    def _open(self, prose: ClientBlock) -> None:
        """This wire has no blocks. `prose.own` is the signature that has gone out, if one has."""

    def _piece(self, prose: ClientBlock, text: str, item: Json, *, completes: bool) -> None:
        part = _text_part(prose, text)
        if completes:
            theirs = next(each for each in _parts_of(item) if each.get("text"))
            if theirs.keys().isdisjoint(WHOLE_BLOCK_KEYS):  # a call in it has yet to be judged
                part = theirs | part
                prose.own = part.get("thoughtSignature") or prose.own
        self._add(part)

    def _close(self, prose: ClientBlock, end: ProseEnd) -> None:
        signature = _own(end).get("signature")
        if isinstance(end, events.ReasoningEnd) and NAME in (end.provider_data or {}):
            signature = end.signature
        if signature and signature != prose.own and prose.is_original:
            self._add(_text_part(prose, "") | {"thoughtSignature": signature})

    def _call(self, call: ReleasedCall) -> None:
        arguments = arguments_of(call.arguments) or {}
        if not call.tool.provider_executed:
            function = {"name": call.tool.name, "args": arguments}
            # The loop makes up an id for a call that has none, and Vertex AI would refuse it.
            if call.tool.id in self._call_ids or not self._has_chunks:
                function["id"] = call.tool.id
            self._add({"functionCall": function} | _signature_of(call))
        elif key := _own(call).get("key"):  # or it is another provider's
            self._add({key: arguments} | _signature_of(call))

    def _result(self, result: ToolResult) -> None:
        if key := _own(result).get("key"):
            self._add({key: result.output} | _signature_of(result))

    def _image(self, image: events.ImageEnd) -> None:
        part = {"inlineData": {"mimeType": image.media_type, "data": image.data}}
        self._add(
            part | without_none({"thought": _own(image).get("thought")}) | _signature_of(image)
        )

    def _finish(self, result: Result) -> None:
        if self._has_chunks:
            fields = self._passable(self._fields, _KNOWN)
            ending = _checked(self._passable(self._candidate_fields, _KNOWN_IN_CANDIDATE))
        else:
            fields = _usage(result)
            ending = {"finishReason": _FINISH_REASONS.get(result.finish_reason or "", "STOP")}
        if not self._has_parts:
            self.out.append(fields | ({"candidates": [ending]} if ending else {}))
            return
        if not self.out:  # the SDK's chat would forget a turn that has a chunk without parts
            self._add({"text": ""})
        self.out[-1]["candidates"][0] |= ending
        self.out[-1] |= fields

    def _assembled(self) -> Json:
        whole = self.out[-1]
        if self._has_parts:
            content = whole["candidates"][0]["content"]
            content["parts"] = _joined(content["parts"])
        return whole

    def _calls_in(self, whole: Json) -> list[object]:
        return [call.get("args") or {} for call in _calls_of(whole)]

    def _without_logprobs(self, whole: Json) -> Json:
        if not whole.get("candidates"):
            return whole
        return whole | {"candidates": [_checked(candidate) for candidate in whole["candidates"]]}

    def keep_alive(self) -> bytes:
        """Google's SDKs fail on a comment. Its own streams have empty parts such as this."""
        return self._framed([self._new_chunk([{"text": ""}])])

    def _framed(self, items: list[Json]) -> bytes:
        framed = super()._framed(items)
        if items and "error" in items[-1]:
            # Google's JavaScript SDK raises only for an error that stands outside any event.
            framed += to_json(items[-1]).encode() + b"\n"
        return framed

    def fail(self, refusal: Refusal) -> None:
        self.out.append(gemini_error(refusal))

    def pass_error(self, item: Json) -> bool:
        if is_error := bool(item.get("error")):
            self.out.append({"error": item["error"]})
        return is_error


def _parts_of(chunk: Json) -> list[Json]:
    contents = (candidate.get("content") or {} for candidate in chunk.get("candidates") or ())
    return [part for content in contents for part in content.get("parts") or ()]


def _calls_of(chunk: Json) -> list[Json]:
    return [part["functionCall"] for part in _parts_of(chunk) if part.get("functionCall")]


def _text_part(prose: ClientBlock, text: str) -> Json:
    return {"text": text, "thought": True} if prose.kind == "reasoning" else {"text": text}


def _joined(parts: list[Json]) -> list[Json]:
    """Join the pieces of each text. A part that has a signature takes no more."""
    joined: list[Json] = []
    pieces: list[str] = []
    for part, following in zip(parts, [*parts[1:], {}], strict=True):
        if "text" not in part:
            joined.append(part)
            continue
        pieces.append(part["text"])
        is_plain = part.keys() <= {"text", "thought"}
        is_same_kind = bool(part.get("thought")) == bool(following.get("thought"))
        if not (is_plain and is_same_kind and "text" in following):
            joined.append(part | {"text": "".join(pieces)})
            pieces = []
    return joined


def _checked(candidate: Json) -> Json:
    """Without the model's writing that no plugin has seen: logprobs, and a call that went wrong."""
    if "CALL" in str(candidate.get("finishReason")):
        candidate = without(candidate, "finishMessage")
    return without(candidate, "logprobsResult")


def _own(holder: object) -> Json:
    """What this wire's decoder noted in the `provider_data` of `holder`."""
    data: Json = (getattr(holder, "provider_data", None) or {}).get(NAME) or {}
    return data


def _signature_of(holder: object) -> Json:
    return without_none({"thoughtSignature": _own(holder).get("signature")})


def _usage(result: Result) -> Json:
    read, written = result.usage.input_tokens, result.usage.output_tokens
    if read is None or written is None:
        return {}
    counts = {"promptTokenCount": read, "candidatesTokenCount": written}
    return {"usageMetadata": counts | {"totalTokenCount": read + written}}
