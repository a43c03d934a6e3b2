"""Splits a secret of several lines, so that each line gets a placeholder of its own.

What stands between the lines depends on where the secret is quoted: line numbers in a file that an
agent has read, signs in a patch, escapes in a string. None of it may come back with the secret.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterator

_HEADER = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----")
_FOOTER = "-----END "
# Base64, in which JSON may have escaped a character. An escaped line break is passed over.
_BASE64_RUN = re.compile(r"\\+[nrt]|(?P<run>(?:[A-Za-z0-9+/=]|\\+(?=[/u]))+)|\\+")
_LINE = re.compile(r"\S(?:.*\S)?")
_SHORTEST_FULL_LINE = 16


def lines_of(text: str, start: int, end: int, known: Container[str]) -> Iterator[tuple[int, int]]:
    """The spans to mask of the secret from `start` to `end`. `known` has those masked before."""
    if header := _HEADER.match(text, start, end):
        return _key_lines(text, header, end, known)
    return (line.span() for line in _LINE.finditer(text, start, end))


def _key_lines(
    text: str, header: re.Match[str], end: int, known: Container[str]
) -> Iterator[tuple[int, int]]:
    footer = text.rfind(_FOOTER, header.end(), end)
    is_added_by_a_patch = text.endswith("+", 0, header.start())
    has_begun = False
    for found in _BASE64_RUN.finditer(text, header.end(), end if footer < 0 else footer):
        line, start = found["run"], found.start()
        if line is None:
            continue
        # A patch's plus is a character of base64 too.
        if line[0] == "+" and line not in known and (is_added_by_a_patch or line[1:] in known):
            line, start = line[1:], start + 1
        if len(line) >= _SHORTEST_FULL_LINE or (has_begun and _may_be_a_last_line(line)):
            has_begun = True
            yield start, found.end()


def _may_be_a_last_line(run: str) -> bool:
    """As opposed to a line number, a sign, or a tag such as `<br>`."""
    return len(run) >= 4 and not run.isdigit()
