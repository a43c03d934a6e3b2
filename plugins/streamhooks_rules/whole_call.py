"""Matches conditions on the syntax of a finished call, such as `"force":true`.

The strings of a call have been matched as they came, line by line. Here the call is one line of
JSON, in which `.*` would run from any line of any file to any other. So a match counts only if its
pattern is written for that syntax, or if it begins in a key or a number.
"""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from functools import cached_property

from anyio.lowlevel import checkpoint

from streamhooks.matching import Match, Matcher
from streamhooks.policy import CallScan
from streamhooks_rules.plan import RuleSet

_STRING = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"(:?)')
_STEP = 64  # characters, by which a scan goes on into a string
_SLICE = 16_384  # characters, after which other tasks get a turn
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

    async def matching(self, rules: RuleSet) -> list[tuple[int, bool]]:
        """The number of each condition that matches, and whether it is written for the syntax."""
        found: list[tuple[int, bool]] = []
        if for_json := rules.for_json:
            matches = await _matches(for_json.matcher, self.compact_json)
            found += [(for_json.numbers[match.pattern], True) for match in matches]
        if for_patch := rules.for_patch:
            for patch in self._scan.patches:
                matches = await _matches(for_patch.matcher, patch)
                found += [(for_patch.numbers[match.pattern], True) for match in matches]
        matcher = rules.matcher.without_markdown
        if not await self._is_clean_outside_long_strings(matcher):
            for match in await _matches(matcher, self._with_line_ends):
                if match.pattern in rules.conditions and self._begins_in_syntax(match):
                    found.append((match.pattern, False))
        return found

    async def _is_clean_outside_long_strings(self, matcher: Matcher) -> bool:
        """True only if no match can begin in the syntax. It spares a second scan of whole files.

        A value is scanned until all that began before it is decided, and then again from as far
        before its end as a pattern can look back. The cut may make a match that is not there, or
        one that hides another. So any match at all leaves the question open.
        """
        if type(matcher) is not Matcher:  # with normalising, there is no bound on looking back
            return False
        text = self._with_line_ends
        scan = _PacedScan(matcher)
        position = left_out = 0
        for string in self._strings:
            start, end = string.span(1)
            resume = end - matcher.lookbehind
            if string[2] or resume - start <= _STEP:
                continue
            for stop in range(start, resume, _STEP):
                if await scan.feed(text[position:stop]):
                    return False
                position = stop
                if scan.safe + left_out >= start:
                    left_out += resume - position
                    position = resume
                    break
        return not await scan.feed(text[position:]) and not scan.finish()

    @cached_property
    def _with_line_ends(self) -> str:
        between_backslashes = self.compact_json.split("\\\\")
        return "\\\\".join(text.replace("\\n", "\n") for text in between_backslashes)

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


class _PacedScan:
    """Lets other tasks run now and then, so that a call of megabytes stalls no other stream."""

    def __init__(self, matcher: Matcher) -> None:
        self._scan = matcher.scan()
        self._since_pause = 0

    @property
    def safe(self) -> int:
        return self._scan.safe

    async def feed(self, text: str) -> list[Match]:
        matches = []
        for start in range(0, len(text), _SLICE):
            if self._since_pause >= _SLICE:
                self._since_pause = 0
                await checkpoint()
            piece = text[start : start + _SLICE]
            self._since_pause += len(piece)
            matches += self._scan.feed(piece)
        return matches

    def finish(self) -> list[Match]:
        return self._scan.finish()


async def _matches(matcher: Matcher, text: str) -> list[Match]:
    scan = _PacedScan(matcher)
    return await scan.feed(text) + scan.finish()
