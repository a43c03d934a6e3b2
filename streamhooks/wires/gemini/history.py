"""What Gemini's generateContent asks of a history."""

from __future__ import annotations

from streamhooks.wires.codec import HistoryRules, Json, Target


class GeminiHistory(HistoryRules):
    def repaired(self, body: Json, target: Target) -> Json:
        contents = [split for content in body["contents"] for split in _responses_apart(content)]
        return body | {"contents": contents}


def _responses_apart(content: Json) -> list[Json]:
    """Text beside a `functionResponse` is refused. In a turn of its own that follows, it is not."""
    given = content.get("parts", ())
    responses = [part for part in given if "functionResponse" in part]
    others = [part for part in given if "functionResponse" not in part]
    return [content | {"parts": parts} for parts in (responses, others) if parts]
