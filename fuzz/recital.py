"""The recital plugin's scanner, against a plain search for the words that two texts share."""

from __future__ import annotations

from fuzz.choices import Choices, cut
from streamhooks_recital.excerpts import Excerpts
from streamhooks_recital.scanner import CopyScanner

_LIMIT = 3
# The spellings of each word. None is the start of another, or could be the label of an item.
_WORDS = [
    ("red", "RED", "r\u00e9d", "re\u0301d", "r\u0435d", "r\u200bed"),
    ("fig", "\ufb01g", "\uff26ig", "fi'g"),
    ("\u0434\u043e\u043c", "\u0414\u041e\u041c"),
]
_GAPS = (" ", ", ", "\n", "** ", "\n1. ", "\n- ", " (a) ", "\\n", "\u00a0")
_NOISE = [
    *"aivn1 .)\n\\'\u0301\u4e2d\u3042\ufdfa\u00bd\u00df\ud800",
    *("red", "red ", "fig ", "re", "d", "12 ", "x" * 23),
]


def _covered(excerpts: Excerpts, pieces: list[str]) -> set[int]:
    scan = CopyScanner(excerpts, whole=True).scan()
    covered: set[int] = set()
    for piece in [*pieces, None]:
        safe = scan.safe
        for hit in scan.finish() if piece is None else scan.feed(piece):
            assert safe <= hit.start < hit.end, pieces
            covered.update(range(hit.start, hit.end))
    return covered


def recital(data: bytes) -> None:
    choices = Choices(data)
    size, length = 1 + choices.below(5), _LIMIT + 1
    prompt, reply = ([choices.one_of(_WORDS) for _ in range(count)] for count in (12, 9))
    text, spans = "", []
    for word in reply:
        spelling = choices.one_of(word)
        spans.append((len(text), len(text) + len(spelling)))
        text += spelling + choices.one_of(_GAPS)
    runs = [prompt[at : at + length] for at in range(len(prompt) - _LIMIT)]
    expected: set[int] = set()
    for at in range(len(reply) - _LIMIT):
        if reply[at : at + length] in runs:
            expected.update(range(spans[at][0], spans[at + _LIMIT][1]))
    excerpts = Excerpts(" ".join(word[0] for word in prompt), _LIMIT, (), ())
    assert _covered(excerpts, cut(text, size)) == expected, (prompt, text)

    noise = [choices.one_of(_NOISE) for _ in range(choices.below(30))]
    excerpts = Excerpts("".join(noise), 2, (), ())
    assert bool(_covered(excerpts, noise)) == bool(excerpts), noise  # a text copies itself
    noise.insert(choices.below(len(noise) + 1), choices.one_of(_NOISE))
    text = "".join(noise)
    assert _covered(excerpts, cut(text, size)) == _covered(excerpts, [text]), noise
