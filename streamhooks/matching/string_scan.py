"""Scans one string of a tool call's input, and says how far its JSON text is safe."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from pydantic_core import from_json

from streamhooks.matching.json_strings import Path
from streamhooks.matching.matcher import Match, Scan

if TYPE_CHECKING:
    from streamhooks.hooks.arguments import Delta

_ESCAPES_AHEAD = 1000  # of the parser, so that it never takes long to catch up


class StringScan:
    """A delta either glides, or its pieces are fed and `safe_after` is called.

    Only if it `reads_raw` may it take `delta.text` for the JSON of `delta.strings`.
    """

    def __init__(self, scan: Scan, path: Path, *, reads_raw: bool) -> None:
        self.scan = scan
        self._reads_raw = reads_raw
        self._path = path
        self._may_glide = False
        self._backslash = ""  # one that ended the last delta
        # From this offset on the string has had no escape, and lies `_shift` later in the passage.
        self._literal_from = 0
        self._shift = 0
        self._shift_to_parse_at = 0

    def feed(self, text: str) -> list[Match]:
        return [replace(match, path=self._path) for match in self.scan.feed(text)]

    def finish(self) -> list[Match]:
        return [replace(match, path=self._path) for match in self.scan.finish()]

    def safe_after(self, delta: Delta) -> int:
        scan, end = self.scan, delta.offset + len(delta.text)
        length, safe = scan._text.length, delta.raw_offset(self._path, scan.safe)
        is_in_escape = delta.raw_offset(self._path, length) != end
        self._may_glide = self._reads_raw and not is_in_escape
        self._backslash = ""
        self._shift = end - length
        self._shift_to_parse_at = self._shift + _ESCAPES_AHEAD
        self._literal_from = scan.safe if safe == scan.safe + self._shift else length
        return safe

    def glide(self, delta: Delta) -> int | None:
        """The safe offset, if the delta is more of the string and nothing comes of it.

        Most are, and so they need no JSON parser. That catches up when it is next asked.
        """
        scan, raw = self.scan, self._backslash + delta.text
        if not self._may_glide:
            return None
        if "\\" in raw:
            if not self._glide_with_escapes(raw):
                return None
        elif '"' in raw or not scan._glide(raw):
            return None
        if scan.safe >= self._literal_from:
            return scan.safe + self._shift
        return delta.raw_offset(self._path, scan.safe)

    def _glide_with_escapes(self, raw: str) -> bool:
        whole = raw.removesuffix("\\")
        if "\\u" in whole or not whole.isascii() or self._shift > self._shift_to_parse_at:
            return False
        try:
            text = from_json(f'"{whole}"')
        except ValueError:  # the string ends here, or an escape is not what it seemed
            return False
        if not self.scan._glide(text):
            return False
        self._backslash = raw[len(whole) :]
        if len(text) < len(whole):
            self._shift += len(whole) - len(text)
            literal = len(whole) - whole.rfind("\\") - 2
            self._literal_from = self.scan._text.length - max(literal, 0)
        return True
