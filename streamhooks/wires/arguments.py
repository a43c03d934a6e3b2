"""Makes one text of a call's arguments, though some servers send parts of them more than once.

    again          {"q":"x"} ¦ {"q":"x"}
    growing        {"q ¦ {"q":" ¦ {"q":"x"}
    placeholder    {} ¦ {"q":"x"}

Two things are always true.

1. Fragments that are valid JSON when joined are given out as just that text. Since
   `{"a": ¦ {"a": ¦ 1}}` begins as a growing text does, what is in doubt is held until it is clear.
2. What is given out is never taken back. It is all that the hooks judge, and all that the tool
   gets. So a second version that contradicts the first is given out after it, and the call fails.
"""

from __future__ import annotations

import json
import re
from operator import itemgetter

from streamhooks._util.fast_paths import fast_path
from streamhooks.wires.json_outline import JsonOutline

_SPACE = re.compile(r"[ \t\r\n]*")
_PLACEHOLDERS = re.compile(r"(?:\s*\{\s*\}(?=\s*\{))*+")
_SAYS_NOTHING_YET = re.compile(r"\s{0,8}(?:\{\s{0,8}(?:\}\s{0,8})?)?", re.ASCII)
_SEAM = re.compile(r"\}\s*\{")

# Objects become sorted tuples, which keep a key that appears twice.
_DECODER = json.JSONDecoder(object_pairs_hook=lambda pairs: tuple(sorted(pairs, key=itemgetter(0))))
_EMPTY_OBJECT = repr(())


class Arguments:
    """`add` and `finish` return the text to give out, which may be empty."""

    def __init__(self) -> None:
        self._given: list[str] = []
        self._size = 0  # of all that is in `_given`
        self._is_growing = False  # the server has been seen to send all the text so far
        # At most one of these three holds anything.
        self._opening = ""  # a beginning that may be a placeholder
        self._doubtful: list[str] = []  # fragments that each begin with the one before
        self._surplus: list[str] = []  # what came after a whole object
        self._outline = JsonOutline()  # of what is given out, and then of what is in doubt

    @property
    def text(self) -> str:
        """All that has been given out."""
        if len(self._given) > 1:
            self._given = ["".join(self._given)]
        return "".join(self._given)

    @property
    def is_empty(self) -> bool:
        return not self._size

    @property
    def is_in_doubt(self) -> bool:
        return bool(self._doubtful)

    @property
    def is_whole(self) -> bool:
        return not self._doubtful and self._outline.end is not None

    @fast_path
    def add_usual(self, fragment: str) -> str | None:
        """Every repeat begins with a brace, so a fragment without one just continues the text."""
        if "{" in fragment or not self._size or self._doubtful or self._surplus:
            return None
        self._given.append(fragment)
        self._outline.add(fragment)
        self._size += len(fragment)
        return fragment

    def add(self, fragment: str) -> str:
        if not fragment:
            return ""
        if self._surplus:
            self._surplus.append(fragment)
            return ""
        if self._doubtful:
            return self._add_in_doubt(fragment)
        if not self._size:
            return self._add_to_opening(fragment)
        if self._may_restate(fragment):
            if self._is_growing:
                return self._add_new(fragment[self._size :])
            if not self.is_whole:
                return self._add_in_doubt(fragment)
        return self._add_new(fragment)

    def finish(self, *, was_cut: bool) -> str:
        """Give out what is held. If the reply `was_cut`, unfinished JSON is just unfinished."""
        rest = ""
        if self._doubtful:
            rest = self._join_doubtful() if was_cut else self._take_last_doubtful()
        surplus = "".join(self._surplus)
        if surplus and not self._only_repeats(surplus):
            rest += self._give(surplus)
        rest += self._opening
        self._opening = ""
        self._surplus = []
        return rest

    def _add_to_opening(self, fragment: str) -> str:
        text = self._opening + fragment
        if self._opening.strip() == "{" and fragment.startswith(self._opening):
            self._is_growing = True
            text = fragment
        text = text[_length_of(_PLACEHOLDERS, text) :]
        if _SAYS_NOTHING_YET.fullmatch(text):
            self._opening = text
            return ""
        self._opening = ""
        return self._add_new(text)

    def _may_restate(self, fragment: str) -> bool:
        if len(fragment) < self._size or not fragment.lstrip().startswith("{"):
            return False
        return fragment.startswith(self.text)

    def _add_new(self, fragment: str) -> str:
        """Give out a fragment, but not a second object that begins in it."""
        self._outline.add(fragment)
        opens_with_brace = self._size and fragment.lstrip().startswith("{")
        if (opens_with_brace or _SEAM.search(fragment)) and self._outline.end is not None:
            cut = max(self._outline.end - self._size, 0)
            if fragment[cut:].strip():
                self._surplus.append(fragment[cut:])
                fragment = fragment[:cut]
        return self._give(fragment)

    def _add_in_doubt(self, fragment: str) -> str:
        """The outline reads the fragments as if joined, to see whether that can be JSON."""
        outline = self._outline
        outline.add(fragment)
        if not self._doubtful or fragment.startswith(self._doubtful[-1]):
            self._doubtful.append(fragment)
            if outline.is_broken:
                return self._take_last_doubtful()
            if outline.end is not None and values_in(self.text + "".join(self._doubtful)):
                return self._join_doubtful()
            return ""
        if outline.is_broken:
            return self._take_last_doubtful() + self.add(fragment)
        self._doubtful.append(fragment)
        return self._join_doubtful()

    def _join_doubtful(self) -> str:
        return self._settle_doubt("".join(self._doubtful))

    def _take_last_doubtful(self) -> str:
        self._is_growing = True
        return self._settle_doubt(self._doubtful[-1][self._size :])

    def _settle_doubt(self, new_text: str) -> str:
        self._doubtful = []
        self._outline = JsonOutline()  # the old one has read what was held
        self._outline.add(self.text)
        return self._add_new(new_text)

    def _only_repeats(self, surplus: str) -> bool:
        copies = values_in(surplus)
        return copies is not None and copies <= {_EMPTY_OBJECT, *(values_in(self.text) or ())}

    def _give(self, text: str) -> str:
        self._given.append(text)
        self._size += len(text)
        return text


def values_in(text: str) -> set[str] | None:
    """Return the JSON values that stand in a row in `text`, or `None` if it holds anything else.

    Each is spelled in one way, whatever its spacing, its escapes and the order of its keys.
    """
    values = set()
    position = _length_of(_SPACE, text)
    try:
        while position < len(text):
            value, position = _DECODER.raw_decode(text, position)
            values.add(repr(value))
            position += _length_of(_SPACE, text, position)
    except (ValueError, RecursionError):
        return None
    return values


def _length_of(pattern: re.Pattern[str], text: str, start: int = 0) -> int:
    match = pattern.match(text, start)
    return match.end() - start if match else 0
