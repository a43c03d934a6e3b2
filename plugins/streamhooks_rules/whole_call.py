"""Matches conditions on the syntax of a finished call, such as `"force":true`.

The strings of a call have been matched as they came, line by line. Here the call is one line of
JSON, in which `.*` would run from any line of any file to any other. So a match counts only if its
pattern is written for that syntax, or if it begins in a key or a number.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from streamhooks.matching import Match, Matcher
from streamhooks.policy import CallScan

_SPACE = r"(?:\\s[*+?]?| [*?]?)?"
# A quote beside JSON's punctuation, or an escape as JSON spells it.
_FOR_JSON = re.compile(rf'"\)?{_SPACE}\\?[:,}}\]](?<!"\])|[:{{\[]{_SPACE}\\?"(?<!\[")|\\\\[nt"]')
# The sign of an added line, or a header.
_FOR_PATCH = re.compile(r"(?:\^|\\n)(?:\\\+|\[\+\])|\bFile:")

_STRING = re.compile(r'"((?:[^"\\]|\\.)*+)"(:?)')
_LINE_END = re.compile(r"(\\\\)|\\n")
# A rule against `input(` or `content.*x` is not about the key that every edit has.
_KEY_OF_TEXT = re.compile(
    r"(?i)input|contents?|patch(?:text)?|diff|edits|(?:new|file)_?(?:str|text)\w*"
)


class WholeCall:
    """Each reading is made only if a rule asks for it."""

    def __init__(self, text: str, scan: CallScan) -> None:
        self._text = text
        self._scan = scan

    @cached_property
    def compact_json(self) -> str:
        """Without what the call removes. It is empty if the call is not JSON, and so cannot run."""
        try:
            arguments = self._scan.without_old_text(json.loads(self._text or "{}"))
            return json.dumps(arguments, ensure_ascii=False, separators=(",", ":"))
        except (ValueError, RecursionError):
            return ""

    def matching(self, matcher: Matcher, conditions: dict[int, str]) -> Iterator[tuple[int, bool]]:
        """The number of each condition that matches, and whether it is written for the syntax."""
        for_json = {n for n, condition in conditions.items() if _FOR_JSON.search(condition)}
        if for_json:
            found = _matches(matcher, self.compact_json)
            yield from ((match.pattern, True) for match in found if match.pattern in for_json)
        for_patch = {n for n, condition in conditions.items() if _FOR_PATCH.search(condition)}
        for patch in self._scan.patches if for_patch else ():
            found = _matches(matcher, patch)
            yield from ((match.pattern, True) for match in found if match.pattern in for_patch)
        for match in _matches(matcher, self._with_line_ends):
            if match.pattern in conditions and self._begins_in_syntax(match):
                yield match.pattern, False

    @cached_property
    def _with_line_ends(self) -> str:
        return _LINE_END.sub(lambda escape: escape[1] or "\n", self.compact_json)

    @cached_property
    def _strings(self) -> list[re.Match[str]]:
        return list(_STRING.finditer(self._with_line_ends))

    def _begins_in_syntax(self, match: Match) -> bool:
        strings = self._strings
        following = bisect_right(strings, match.start, key=re.Match.start)
        if following and match.start < (string := strings[following - 1]).end(1) + 1:
            return bool(string[2]) and not _KEY_OF_TEXT.fullmatch(string[1])
        # It begins between strings. One that runs on into a string may have begun with `.*`.
        ends_between = following == len(strings) or match.end <= strings[following].start(1)
        return ends_between or self._with_line_ends[match.start].isalnum()


def _matches(matcher: Matcher, text: str) -> list[Match]:
    scan = matcher.scan()
    return scan.feed(text) + scan.finish()
