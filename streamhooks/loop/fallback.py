"""The text that ends a blocked reply in place of an error."""

from __future__ import annotations

from streamhooks.events import Event, TextDelta, TextEnd, TextStart
from streamhooks.matching.prose import CodeFences


def fallback_events(fallback: str, released: str, index: int) -> list[Event]:
    """One block of text, which is a paragraph of its own after what has been released."""
    if not fallback:
        return []
    text = _separator(released) + fallback
    return [TextStart(index), TextDelta(index, text), TextEnd(index, text)]


def _separator(released: str) -> str:
    if not released:
        return ""
    line_end = "" if released.endswith("\n") else "\n"
    if fence := CodeFences(released + line_end).open:  # or the fallback would be shown as code
        return f"{line_end}{fence}\n\n"
    return "" if released.endswith("\n\n") else f"{line_end}\n"
