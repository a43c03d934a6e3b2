"""The parts that the detectors' patterns share, and the search for values within a candidate.

Numbers stand next to other numbers, so a pattern takes the whole run, and the part that is valid
is then looked for within it. Where a number alone proves too little, the pattern also takes a cue
in front of it, such as "card". The words after a cue are held, so their count is kept small.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

Span = tuple[int, int]

# Models also write no-break spaces and hyphens. These two go inside a character class.
SPACE = r" \u00a0\u2009\u202f"
DASH = r"\-\u2010-\u2013"
TO_ASCII_SEPARATORS = str.maketrans("\u00a0\u2009\u202f\u2010\u2011\u2012\u2013", "   ----")
# A value does not begin inside a name, a hash or a decimal. It may follow a written-out `\n`.
START = r"(?:(?<![A-Za-z0-9])(?<![0-9]\.)|(?<=\\[nrt]))"
END = r"(?![A-Za-z0-9])"

_PUNCTUATION = rf"""{SPACE}{DASH}\t:\uff1a#=*_"'\u2019`()\[\]<>|/"""
_WORD = r"(?:(?i:n[or]\.)|[A-Za-z\u00c0-\u00ff]{1,12})"


def whole_words(words: str) -> str:
    """Return a pattern for `words` that does not match inside a longer word."""
    return rf"(?:(?<![A-Za-z])|(?<=\\[nrt]))(?:{words})(?![A-Za-z])"


def lead_in(cue: str, *, max_words: int) -> str:
    """Return a pattern for a cue and what may stand between it and a value in the same clause."""
    words = rf"(?:[{_PUNCTUATION}]{{1,4}}{_WORD}){{0,{max_words}}}"
    # Chinese and Japanese put no space between words.
    return rf"(?:{cue}){words}[{_PUNCTUATION}\r\n\u3040-\u9fff]{{0,8}}"


def one_or_more(value: str) -> str:
    """Return a pattern for a list of values, since one cue may stand for them all."""
    return rf"{value}(?:(?:,|,? or|,? and) {value})*"


def valid_spans(
    run: str, token: re.Pattern[str], is_valid: Callable[[str], bool], *, max_tokens: int
) -> Iterator[Span]:
    """Yield the spans of the valid values in a run of tokens, such as groups of digits.

    From each token it takes the longest valid series of up to `max_tokens`, unless the spans
    before it already cover that series. Spans may overlap.
    """
    run = run.translate(TO_ASCII_SEPARATORS)
    tokens = [match.span() for match in token.finditer(run)]
    covered_to = 0
    for number, (start, _) in enumerate(tokens):
        for _, end in reversed(tokens[number : number + max_tokens]):
            if end > covered_to and is_valid(run[start:end]):
                covered_to = end
                yield start, end
                break
