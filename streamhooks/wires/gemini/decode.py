from __future__ import annotations

from collections.abc import Iterator

from streamhooks import events
from streamhooks.errors import ProviderError
from streamhooks.events import Output
from streamhooks.types.messages import ToolResult
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from streamhooks.wires.codec import Decoder, Json, Prose, count, reported_error, total, without_none

NAME = "gemini"

_FINISH_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    **dict.fromkeys(["SAFETY", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII"], "content_filter"),
}
_OWN_CALLS = ("executableCode", "toolCall")
_OWN_RESULTS = ("codeExecutionResult", "toolResponse")


class GeminiDecoder(Decoder):
    """There is no last event, and STOP can come in the middle: the end of the body decides."""

    needs_clean_end = True

    def __init__(self) -> None:
        self._prose = Prose()
        self._identified = False
        self._citations: Json = {}
        self._own_call = ("", "")  # the id and name of the provider's latest call
        self._awaits_own_result = False

    def whole(self, data: Json) -> Iterator[Output]:
        yield from self.event(data)
        self.complete = self.complete or bool(data.get("candidates"))

    def event(self, data: Json) -> Iterator[Output]:
        if data.get("error"):
            raise reported_error(data)
        if not self._identified:
            self._identified = "modelVersion" in data
            yield Report(model=data.get("modelVersion"), response_id=data.get("responseId"))
        if usage := _usage(data.get("usageMetadata")):
            yield Report(usage=usage)
        if (data.get("promptFeedback") or {}).get("blockReason"):
            self.complete = True
            yield Report(finish_reason="content_filter")
        for candidate in data.get("candidates") or ():
            if candidate.get("index"):
                raise ProviderError("the response has several candidates; only one can be checked")
            for part in (candidate.get("content") or {}).get("parts") or ():
                self.complete &= part.get("text") == ""
                yield from self._part(part)
            for key in ("groundingMetadata", "citationMetadata"):
                if candidate.get(key):
                    self._citations[key] = candidate[key]
            reason = candidate.get("finishReason")
            if reason and reason != "FINISH_REASON_UNSPECIFIED":
                self.complete = not (reason == "STOP" and self._awaits_own_result)
                yield Report(finish_reason=_FINISH_REASONS.get(reason, reason))

    def last_events(self) -> Iterator[Output]:
        if self._citations:
            yield from self._prose.cite([self._citations])
        yield from self._prose.close()

    def _part(self, part: Json) -> Iterator[Output]:
        signature = part.get("thoughtSignature")
        if "text" in part or part.keys() <= {"thought", "thoughtSignature"}:
            yield from self._text(part.get("text") or "", bool(part.get("thought")), signature)
            return
        yield from self._prose.close()
        index, own = self._prose.new_index(), without_none({"signature": signature})
        if call := part.get("functionCall"):
            if call.get("willContinue") or call.get("partialArgs"):
                raise ProviderError("streamFunctionCallArguments is not supported")
            arguments = call.get("args") or {}
            yield events.ToolInputEnd(
                index, call.get("id") or "", call["name"], arguments, False, {NAME: own}
            )
        elif (blob := part.get("inlineData")) and blob["mimeType"].startswith("image/"):
            own |= without_none({"thought": part.get("thought")})
            yield events.ImageEnd(index, blob["data"], blob["mimeType"], {NAME: own})
        elif key := next((key for key in _OWN_CALLS if key in part), None):
            name = (part[key].get("toolType") or "code_execution").lower()
            self._own_call = (part[key].get("id") or f"{name}_{index}", name)
            self._awaits_own_result = True
            data = {NAME: {**own, "key": key}}
            yield events.ToolInputEnd(index, *self._own_call, part[key], True, data)
        elif key := next((key for key in _OWN_RESULTS if key in part), None):
            self._awaits_own_result = False
            result = ToolResult(
                call_id=part[key].get("id") or self._own_call[0],
                name=self._own_call[1],
                output=part[key],
                provider_executed=True,
                provider_data={NAME: {**own, "key": key}},
            )
            yield events.ToolResultEvent(result)
        else:
            raise ProviderError("the response has a part that cannot be checked, such as audio")

    def _text(self, text: str, thought: bool, signature: str | None) -> Iterator[Output]:
        prose = self._prose
        if not text and not signature:
            return
        if signature and "provider_data" in prose.end_fields:
            yield from prose.close()  # a part has room for one signature
        yield from prose.reasoning(text) if thought else prose.text(text)
        if signature and thought:
            prose.end_fields |= {"signature": signature, "provider_data": {NAME: {}}}
        elif signature:
            prose.end_fields["provider_data"] = {NAME: {"signature": signature}}


def _usage(usage: Json | None) -> Usage | None:
    prompt = total(count(usage, "promptTokenCount"), count(usage, "toolUsePromptTokenCount"))
    if prompt is None:
        return None
    thoughts = count(usage, "thoughtsTokenCount")
    # Protocol buffers leave out a zero.
    output = total(0, count(usage, "candidatesTokenCount"), thoughts)
    return Usage(prompt, output, count(usage, "cachedContentTokenCount"), thoughts)
