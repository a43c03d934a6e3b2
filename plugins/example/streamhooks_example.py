"""Stops a model that writes a placeholder in place of the work, and asks for the real thing."""

from typing import Any

from streamhooks import Abort, Delta, Hold, Verdict, hookimpl


class NoPlaceholders:
    """The arguments come from `[plugins.example]` in streamhooks.toml, and are type-checked."""

    def __init__(
        self, marker: str = "TODO", correction: str = "Write the complete code, every part of it."
    ) -> None:
        if not marker:
            raise ValueError("the marker is empty")
        self.marker = marker
        self.correction = correction

    @hookimpl
    def stream_delta(self, delta: Delta, state: dict[str, Any]) -> Verdict | None:
        if delta.type != "text":
            return None
        # The marker may be cut across deltas, so look at this one together with what came before.
        recent = state.get("recent", delta.before) + delta.text
        if self.marker in recent:
            return Abort("wrote a placeholder", correction=self.correction)
        # Keep back the longest ending that could still become the marker.
        sizes = range(min(len(recent), len(self.marker)), -1, -1)
        size = next(size for size in sizes if recent.endswith(self.marker[:size]))
        state["recent"] = recent[len(recent) - size :]
        return Hold(max(delta.offset + len(delta.text) - size, 0))

    @hookimpl
    def stream_passage_end(self) -> None:
        """What is still held never became the marker, so it may go."""
