"""Where a sentence ends, and whether a place in Markdown is inside a block of code."""

from __future__ import annotations

import re

# Not after a digit alone on its line, which numbers a list's item.
SENTENCE_END = (
    r"(?<!^\d)(?<!\n\d)[.!?\u2026][\"')\]*\u201d\u2019]{0,4}\s|[\n\u3002\uff01\uff1f\u0964]"
)

# Any indent counts, since a fence in a list's item is indented as far as the item.
FENCE = re.compile(r"[ \t]*(?P<marker>`{3,}+|~{3,}+)(?P<language>[^`\n]*)")
_LONGEST_FENCE_LINE = 256


class CodeFences:
    """Follows text as it arrives. `open` is the marker of the block that it is in, or empty."""

    def __init__(self, text: str = "") -> None:
        self.open = ""
        self._line = ""
        self.feed(text)

    def feed(self, text: str) -> None:
        """A fence counts once its line has ended."""
        *lines, begun = (self._line + text).split("\n")
        self._line = begun[:_LONGEST_FENCE_LINE]
        for fence in filter(None, map(FENCE.fullmatch, lines)):
            if not self.open:
                self.open = fence["marker"]
            elif fence["marker"].startswith(self.open) and not fence["language"].strip():
                self.open = ""
