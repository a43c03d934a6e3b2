"""The fast paths through text and tool input give exactly what the plain paths give."""

import json
import random
from dataclasses import replace

import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.fast_paths import counted, switched_off
from streamhooks.matching import Matcher, PassageScan
from streamhooks.matching.shortcuts import MAX_GROUP_AGE
from streamhooks.policy import scan_passage
from tests.support.patterns import pattern_lists, spans, texts
from tests.support.runs import cut_at, cut_points, play, plugin, tool_input

SHORTCUTS, PLAIN_FRAGMENT = "Scan._follow_shortcuts", "JsonReader.read_within_string"


def trace(matcher, pieces):
    scan = matcher.scan()
    return [(scan.feed(piece), scan.safe, scan.pending) for piece in pieces], scan.finish()


def compare(run, path):
    """Requires the same of `run()` with `path` as without, and returns how often it was taken."""
    with counted() as taken:
        quick = run()
    with switched_off(path):
        assert quick == run()
    return taken[path]


def test_text():
    taken = []

    @settings(max_examples=4 * settings.default.max_examples)
    @given(pattern_lists, texts, cut_points)
    def same(patterns, text, points):
        taken.append(compare(lambda: trace(Matcher(patterns), cut_at(text, points)), SHORTCUTS))

    same()
    assert sum(map(bool, taken)) > len(taken) / 4


@pytest.mark.parametrize("capacity", [40, 400_000])
def test_groups_that_grow_old_and_a_cache_that_fills(monkeypatch, capacity):
    monkeypatch.setattr("streamhooks.matching.automaton.CACHE_CAPACITY", capacity)
    chance = random.Random(1)
    patterns = ["x.*y", r"\w{0,9}?ab{3}c", rf"\bc[^x]{{{MAX_GROUP_AGE}}}b", r"\w+ y$"]
    text = "".join(chance.choices("ab c\nxy", weights=[30, 40, 10, 5, 1, 1, 1], k=6000))
    assert {number for number, _, _ in spans(patterns, text)} >= {0, 1, 2}
    pieces = cut_at(text, chance.sample(range(6000), 900))
    assert 0 < compare(lambda: trace(Matcher(patterns), pieces), SHORTCUTS) < len(pieces)


def test_one_long_piece():
    patterns, text = ["a+b", "ab", "c$"], "x" * 250 + "a" * 600 + "b" + "c\n" * 300
    (first,), rest = trace(Matcher(patterns), [text])
    assert [(m.pattern, m.start, m.end) for m in first[0] + rest] == spans(patterns, text)


def trace_call(matcher, fragments):
    scans, steps = [], []

    def stream_delta(delta):
        scans[:] = scans or [scan_passage(matcher, delta)]
        steps.append((list(scans[0].feed(delta.text)), scans[0].safe, list(scans[0].unfinished)))

    anyio.run(play, tool_input(*fragments), plugin(stream_delta=stream_delta))
    return steps, scans[0].finish()


_PARTS = [
    "a",
    "b",
    " ",
    "n",
    "u",
    r"\n",
    r"\"",
    "\\\\",
    r"\u0061",
    r"\ud83d",
    r"\q",
    "\n",
    "\u00e9",
]


def test_tool_input():
    taken = []

    @settings(max_examples=2 * settings.default.max_examples)
    @given(
        st.sampled_from(["zz", r"a\s+b", r'\\[^b]*"b', r"\w{0,3}?\nb"]),
        st.lists(st.sampled_from([*_PARTS, '","']), max_size=20).map("".join),
        st.integers(1, 5),
    )
    def same(pattern, raw, size):
        text = f'["{raw}"]'
        fragments = cut_at(text, range(0, len(text), size))
        taken.append(compare(lambda: trace_call(Matcher(pattern), fragments), PLAIN_FRAGMENT))

    same()
    assert sum(map(bool, taken)) > len(taken) / 4


async def test_a_stand_in_for_the_delta_is_read_through_its_strings():
    class LowerCase:
        def __init__(self, delta):
            self._delta = delta
            self.strings = [replace(piece, text=piece.text.lower()) for piece in delta.strings]

        def __getattr__(self, name):
            return getattr(self._delta, name)

    scan, found = PassageScan(Matcher("drop table")), []
    watcher = plugin(stream_delta=lambda delta: found.extend(scan.feed(LowerCase(delta))))
    await play(tool_input('{"q": "', "DROP ", "TABLE", ' users"}'), watcher)
    assert [match.text for match in found] == ["drop table"]


def test_a_match_after_thousands_of_escapes():
    text = json.dumps(["a\n" * 3000 + "key"])
    steps, _ = trace_call(Matcher("key"), cut_at(text, range(0, len(text), 2)))
    (found,) = [match for matches, _, _ in steps for match in matches]
    assert text[found.start : found.end] == "key"
    assert text.index("key") in [safe for _, safe, _ in steps]
