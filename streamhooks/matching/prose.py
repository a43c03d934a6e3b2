"""Where a sentence ends, and whether a place in Markdown is inside a block of code."""

from __future__ import annotations

import re

_TITLES = ("Mr", "Mrs", "Ms", "Dr", "Prof", "Jr", "Sr")
_ABBREVIATIONS = (*_TITLES, "St", "Mt", "Apt", "Ste", "Ave", "Rd", "Blvd", "vs", "e.g", "i.e")
# What a full stop may follow without ending a sentence. `re` needs each to have one width.
_BEFORE_OTHER_STOPS = [
    *(rf"(?<![^\n]) {{{indent}}}\d{{{digits}}}" for indent in range(7) for digits in (1, 2, 3)),
    r"(?<=[#*] )\d",  # the numbers of items in a list, and of headings
    r"(?<=\*\*)\d",
    r"(?<![\w'\u2019])[A-Z]",  # an initial
    *(rf"\b{re.escape(word)}" for word in _ABBREVIATIONS),
]
_FULL_STOP = r"\." + "".join(rf"(?<!{before}\.)" for before in _BEFORE_OTHER_STOPS)
SENTENCE_END = (
    rf"(?:{_FULL_STOP}|[!?\u2026])[\"')\]*\u201d\u2019]{{0,4}}\s|[\n\u3002\uff01\uff1f\u0964]"
)
#: A match of `SENTENCE_END` is no longer than this, and looks no further back.
SENTENCE_END_REACH = 16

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
