"""Decodes Gemini's generateContent. Each object of a stream has the shape of a whole response:

    {"candidates": [{"content": {"parts": [{"text": "Hi"}]}, "finishReason": "STOP"}],
     "usageMetadata": {...}, "modelVersion": ..., "responseId": ...}

A part is a piece of text or reasoning, or a whole call, result or image. Any part may carry a
`thoughtSignature`, which is kept so that it can go back on the same part.

No event marks the end, and STOP can come in the middle, so the end of the body decides.
"""

from __future__ import annotations

from collections.abc import Iterator

from streamhooks import events
from streamhooks._util.fast_paths import fast_path
from streamhooks.errors import ProviderError
from streamhooks.events import Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.block_builder import BlockBuilder
from streamhooks.wires.codec import Decoder, Json, without_none
from streamhooks.wires.decoding import finish_reason, reported_error, sum_counts, token_count

NAME = "gemini"

_FINISH_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    **dict.fromkeys(["SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"], "content_filter"),
}
# The keys of the parts that belong to tools which Google runs itself.
_PROVIDER_CALL_KEYS = ("executableCode", "toolCall")
_PROVIDER_RESULT_KEYS = ("codeExecutionResult", "toolResponse")
WHOLE_BLOCK_KEYS = ("functionCall", "inlineData", *_PROVIDER_CALL_KEYS, *_PROVIDER_RESULT_KEYS)
# All that the usual event has, at each level.
_USUAL_KEYS = {"candidates", "usageMetadata", "modelVersion", "responseId", "createTime"}
_USUAL_CANDIDATE_KEYS = {"content", "index"}
_USUAL_PART_KEYS = {"text", "thought"}


class GeminiDecoder(Decoder):
    needs_clean_end = True

    def __init__(self) -> None:
        self._blocks = BlockBuilder()
        self._has_reported_model = False
        self._citations: Json = {}
        # The latest call to a tool that the provider runs.
        self._provider_call_id = ""
        self._provider_call_name = ""
        self._awaits_provider_result = False
        self._has_had_provider_result = False

    def whole_response(self, data: Json) -> Iterator[Output]:
        yield from self.event(data)
        if data.get("candidates"):
            self.complete = True

    def event(self, data: Json) -> Iterator[Output]:
        if data.get("error"):
            raise reported_error(data)
        if not self._has_reported_model:
            self._has_reported_model = "modelVersion" in data
            yield Report(model=data.get("modelVersion"), response_id=data.get("responseId"))
        if usage := _usage(data.get("usageMetadata")):
            yield Report(usage=usage)
        if (data.get("promptFeedback") or {}).get("blockReason"):
            self.complete = True
            yield Report(finish_reason="content_filter")
        for candidate in data.get("candidates") or ():
            yield from self._candidate(candidate)

    @fast_path
    def usual_event(self, data: Json) -> list[Output] | None:
        """Decode an event that has one part of text or reasoning, and at most the usage besides."""
        if not self._has_reported_model or not data.keys() <= _USUAL_KEYS:
            return None
        try:
            (candidate,) = data["candidates"]
            (part,) = candidate["content"]["parts"]
            text = part["text"]
        except (KeyError, TypeError, ValueError):
            return None
        if not (candidate.keys() <= _USUAL_CANDIDATE_KEYS and part.keys() <= _USUAL_PART_KEYS):
            return None
        if not text or candidate.get("index"):
            return None
        usage = _usage(data.get("usageMetadata"))
        self.complete = self._awaits_provider_result = False
        add = self._blocks.add_reasoning if part.get("thought") else self._blocks.add_text
        return [Report(usage=usage), *add(text)] if usage else [*add(text)]

    def last_events(self) -> Iterator[Output]:
        if self._citations:
            yield from self._blocks.add_citations([self._citations])
        yield from self._blocks.close()

    def _candidate(self, candidate: Json) -> Iterator[Output]:
        if candidate.get("index"):
            raise ProviderError("the response has several candidates; only one can be checked")
        for part in (candidate.get("content") or {}).get("parts") or ():
            if part.get("text") != "" or part.get("functionCall"):
                self.complete = False  # any earlier finish reason was not the end
                self._awaits_provider_result = False
            yield from self._part(part)
        for key in ("groundingMetadata", "citationMetadata"):
            if candidate.get(key):
                self._citations[key] = candidate[key]
        reason = candidate.get("finishReason")
        if reason and reason != "FINISH_REASON_UNSPECIFIED":
            is_pause_for_tool = reason == "STOP" and self._awaits_provider_result
            self.complete = not is_pause_for_tool
            yield Report(finish_reason=finish_reason(reason, _FINISH_REASONS))

    def _part(self, part: Json) -> Iterator[Output]:
        signature = part.get("thoughtSignature")
        text, is_thought = part.get("text") or "", bool(part.get("thought"))
        is_text = "text" in part or part.keys() <= {"thought", "thoughtSignature"}
        if is_text and not any(part.get(key) for key in WHOLE_BLOCK_KEYS):
            yield from self._text(text, is_thought, signature)
        else:
            # Google never puts text in the same part as a call, but a gateway may.
            yield from self._text(text, is_thought, None)
            yield from self._blocks.close()
            yield self._whole_block(part, without_none({"signature": signature}))

    def _text(self, text: str, is_thought: bool, signature: str | None) -> Iterator[Output]:
        if not text and not signature:
            return
        blocks = self._blocks
        if signature and "provider_data" in blocks.end_fields:
            yield from blocks.close()  # a part has room for one signature
        if is_thought:
            yield from blocks.add_reasoning(text)
            if signature:
                blocks.end_fields |= {"signature": signature, "provider_data": {NAME: {}}}
        else:
            yield from blocks.add_text(text)
            if signature:
                blocks.end_fields["provider_data"] = {NAME: {"signature": signature}}

    def _whole_block(self, part: Json, wire_data: Json) -> Output:
        """Decode a part that is a block by itself. `wire_data` is kept for the encoder."""
        index = self._blocks.new_index()
        if call := part.get("functionCall"):
            return _function_call(index, call, wire_data)
        blob = part.get("inlineData")
        if blob and blob["mimeType"].startswith("image/"):
            wire_data = wire_data | without_none({"thought": part.get("thought")})
            return events.ImageEnd(index, blob["data"], blob["mimeType"], {NAME: wire_data})
        for key in _PROVIDER_CALL_KEYS:
            if key in part:
                return self._provider_call(index, part[key], {**wire_data, "key": key})
        for key in _PROVIDER_RESULT_KEYS:
            if key in part:
                return self._provider_result(part[key], {**wire_data, "key": key})
        raise ProviderError("the response has a part that cannot be checked, such as audio")

    def _provider_call(self, index: int, call: Json, wire_data: Json) -> Output:
        name = (call.get("toolType") or "code_execution").lower()
        call_id = call.get("id") or f"{name}_{index}"
        self._provider_call_id = call_id
        self._provider_call_name = name
        # Some calls never get a result. One is due only if the calls before it have had theirs.
        self._awaits_provider_result = self._has_had_provider_result
        return events.ToolInputEnd(
            index, call_id, name, call, provider_executed=True, provider_data={NAME: wire_data}
        )

    def _provider_result(self, output: Json, wire_data: Json) -> Output:
        self._has_had_provider_result = True
        result = ToolResult(
            call_id=output.get("id") or self._provider_call_id,
            name=self._provider_call_name,
            output=output,
            provider_executed=True,
            provider_data={NAME: wire_data},
        )
        return events.ToolResultEvent(result)


def _function_call(index: int, call: Json, wire_data: Json) -> Output:
    if call.get("willContinue") or call.get("partialArgs"):
        raise ProviderError("streamFunctionCallArguments is not supported")
    arguments = call.get("args") or {}
    return events.ToolInputEnd(
        index, call.get("id") or "", call["name"], arguments, provider_data={NAME: wire_data}
    )


def _usage(usage: Json | None) -> Usage | None:
    prompt = sum_counts(
        token_count(usage, "promptTokenCount"), token_count(usage, "toolUsePromptTokenCount")
    )
    if prompt is None:
        return None
    thoughts = token_count(usage, "thoughtsTokenCount")
    # Protocol buffers leave out a zero.
    output = sum_counts(0, token_count(usage, "candidatesTokenCount"), thoughts)
    return Usage(prompt, output, token_count(usage, "cachedContentTokenCount"), thoughts)
