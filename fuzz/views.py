"""Text as a reader sees it, against the phrase that was disguised and against a real renderer."""

from __future__ import annotations

import html
import re
import unicodedata

from markdown_it import MarkdownIt

from fuzz.choices import Choices, cut
from streamhooks.matching import Matcher
from streamhooks.matching.pieces import OffsetMap
from streamhooks.policy import Normalized

_RENDERER = MarkdownIt("commonmark").enable("strikethrough")
_PHRASE = "ab c\u00e9"
_DISGUISES = {
    "a": ["a", "\uff41", "\u0430", "&#97;", "&#x61;", "\U0001d41a"],
    "b": ["b", "\uff42", "&#98;"],
    " ": [" ", "\u00a0", "&nbsp;", "&#32;"],
    "c": ["c", "\u0441", "&#x63;"],
    "\u00e9": ["\u00e9", "e\u0301", "&eacute;", "\u0435\u0301", "e\u200b\u0301"],
}
_MARKUP = ("", "", "", "*", "**", "_", "__", "`", "~~", "***", "\u200b", "&shy;")
_NOISE = [
    *"aabe  \n*_`~\\&;#1\u200b\u0301\u0323\u00e9\u0430\ufb01\ufdfa\u4e2d\u1100\u1161\uff9e\ud800",
    *("**", "&amp;", "&#97;", "&#0;", "*" * 31, "\u0301" * 31, "&" + "a" * 30, _PHRASE),
]
_VIEWS = [Normalized(), Normalized(accents="ignore"), Normalized(markdown=False)]
_MATCHERS = [Normalized.matcher([_PHRASE, r"\ba+\b", r"a\s*b"], [view] * 3) for view in _VIEWS]


def _read(view: Normalized, deltas: list[str]) -> list[tuple[str, int, int]]:
    """Each character that is judged, with the raw text that it stands for."""
    reader, offsets = view.reader(), OffsetMap()
    characters = []
    for delta in [*deltas, None]:
        safe = reader.safe
        for piece in reader.finish() if delta is None else reader.feed(delta):
            assert safe <= piece.start < piece.end <= reader.safe, deltas
            start = offsets.length
            offsets.add(piece)
            for at, character in enumerate(piece.text, start):
                characters.append((character, offsets.raw_start(at), offsets.raw_end(at + 1)))
    assert reader.safe == sum(map(len, deltas))
    return characters


def _found(matcher: Matcher, deltas: list[str]) -> list[tuple[int, int, int]]:
    scan = matcher.scan()
    found = []
    for delta in [*deltas, None]:
        safe = scan.safe
        for match in scan.finish() if delta is None else scan.feed(delta):
            assert match.start >= safe, deltas
            found.append((match.pattern, match.start, match.end))
    return sorted(found)


def views(data: bytes) -> None:
    choices = Choices(data)
    size = 1 + choices.below(5)
    text = "".join(choices.one_of(_NOISE) for _ in range(choices.below(20)))
    view, matcher = choices.one_of(list(zip(_VIEWS, _MATCHERS, strict=True)))
    assert _read(view, cut(text, size)) == _read(view, [text]), (text, size)
    assert _found(matcher, cut(text, size)) == _found(matcher, [text]), (text, size)

    letters = [choices.one_of(_MARKUP) + choices.one_of(_DISGUISES[each]) for each in _PHRASE]
    text = "".join(letters) + choices.one_of(_MARKUP)
    shown = html.unescape(re.sub("<[^>]*>", "", _RENDERER.renderInline(text)))
    shown = unicodedata.normalize("NFKC", re.sub("[\u200b\u00ad]", "", shown))
    if _PHRASE in shown.translate(str.maketrans("\u0430\u0441", "ac")).replace(
        "\u0435\u0301", "\u00e9"
    ):
        spans = [span for number, *span in _found(_MATCHERS[0], cut(text, size)) if number == 0]
        assert any(
            start < len(letters[0]) and end > sum(map(len, letters[:-1])) for start, end in spans
        ), text
