"""The shapes of the items of a response."""

from __future__ import annotations

from typing import NamedTuple

from streamhooks.wires.codec import Json, without

LABELS = ("id", "type", "status", "role", "phase", "call_id", "name", "namespace", "server_label")


class PartKind(NamedTuple):
    """One kind of a part of a message or of reasoning, and the names of its events."""

    type: str
    events: str
    place: str = "content"
    field: str = "text"

    @property
    def part_events(self) -> str:
        return "reasoning_summary_part" if self.place == "summary" else "content_part"

    def part(self, text: str) -> Json:
        rest: Json = {"annotations": [], "logprobs": []} if self is TEXT else {}
        return {"type": self.type, self.field: text} | rest


TEXT = PartKind("output_text", "output_text")
SUMMARY = PartKind("summary_text", "reasoning_summary_text", place="summary")
PART_KINDS = (
    TEXT,
    SUMMARY,
    PartKind("refusal", "refusal", field="refusal"),
    PartKind("reasoning_text", "reasoning_text"),
)

# By type of call: the field that streams, and the name of its events.
STREAMED_INPUT = {
    "function_call": ("arguments", "function_call_arguments"),
    "mcp_call": ("arguments", "mcp_call_arguments"),
    "code_interpreter_call": ("code", "code_interpreter_call_code"),
    "custom_tool_call": ("input", "custom_tool_call_input"),
}


def parts_of(item: Json) -> list[tuple[str, Json]]:
    return [(place, part) for place in ("summary", "content") for part in item.get(place) or ()]


def text_in(part: Json) -> str:
    return str(part.get("text") or part.get("refusal") or "")


def without_logprobs(item: Json) -> Json:
    """Their alternatives are text that no plugin has seen."""
    if item.get("type") != "message" or not item.get("content"):
        return item
    parts = [part | {"logprobs": []} if part.get("logprobs") else part for part in item["content"]]
    return item | {"content": parts}


def is_same(one: Json, other: Json) -> bool:
    """Servers seal reasoning anew in each event, and some change ids."""
    return without(one, "id", "encrypted_content") == without(other, "id", "encrypted_content")
