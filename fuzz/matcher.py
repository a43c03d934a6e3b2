"""The streaming matcher against `re`."""

from __future__ import annotations

import re

from fuzz.choices import Choices, cut
from streamhooks import ConfigError
from streamhooks.matching import Matcher

_CHARACTERS = ("a", "b", "A", " ", r"\n", ".", r"\w", r"\W", r"\s", r"\d", "[ab]", "[^a]", "\u00e9")
_ANCHORS = (r"\b", r"\B", "^", "$", r"\A", r"\Z", "(?m:^)", "(?m:$)", "(?<=a)", "(?<!ab)")
_AROUND_ONE = (
    *("(?:{})*", "(?:{})+", "(?:{})?", "(?:{})*?", "(?:{})+?", "(?:{}){{2}}", "(?:{}){{1,3}}?"),
    *("(?i:{})", "(?s:{})", "(?={})", "(?!{})", "(?>{})", r"({})\1", "({})?(?(1)a|b)"),
)
_LEADS = ("", "", r"\w{0,2}?", "[ab]{0,3}?")
_TEXT = "aabb A1\n\u00e9\u00b2\x1c"


def _pattern(choices: Choices, depth: int) -> str:
    kind = choices.below(6) if depth else 0
    if kind < 2:
        return choices.one_of(_ANCHORS if kind else _CHARACTERS)
    form = choices.one_of(_AROUND_ONE) if kind < 4 else "{}{}" if kind == 4 else "(?:{}|{})"
    return form.format(*(_pattern(choices, depth - 1) for _ in range(form.count("{}"))))


def matcher(data: bytes) -> None:
    choices = Choices(data)
    text = "".join(choices.one_of(_TEXT) for _ in range(choices.below(14)))
    size = 1 + choices.below(4)
    patterns = [choices.one_of(_LEADS) + _pattern(choices, 3) for _ in range(1 + choices.below(3))]
    try:
        scan = Matcher(patterns).scan()
    except ConfigError:
        return
    expected = {(n, *m.span()) for n, p in enumerate(patterns) for m in re.finditer(p, text)}
    for piece in [*cut(text, size), None]:
        safe = scan.safe
        for match in scan.finish() if piece is None else scan.feed(piece):
            assert (match.pattern, match.start, match.end) in expected, (patterns, text)
            expected.remove((match.pattern, match.start, match.end))
        assert safe <= scan.safe <= min((s for _, s, _ in expected), default=len(text)), patterns
    assert not expected, (patterns, text)
