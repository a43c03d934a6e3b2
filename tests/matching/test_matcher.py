import json
import random
import re
import string
import tracemalloc

import pytest
from hypothesis import given, settings

from streamhooks import ConfigError, LimitError
from streamhooks.matching import Matcher
from tests.support.patterns import pattern_lists, spans, texts
from tests.support.runs import cut_at, cut_points, every_cut
from tests.support.shared import SHARED, needs_shared


def assert_agrees_with_re(patterns, pieces, matcher=None):
    text = "".join(pieces)
    expected = spans(patterns, text)
    scan, found = (matcher or Matcher(patterns)).scan(), []
    for piece in pieces:
        earlier = scan.safe
        found += scan.feed(piece)
        reported = {(match.pattern, match.start, match.end) for match in found}
        assert scan.safe >= earlier
        assert all(span[1] >= scan.safe for span in expected if span not in reported)
        assert expected or not scan.certain
    found += scan.finish()
    assert sorted((match.pattern, match.start, match.end) for match in found) == expected
    assert all(match.text == text[match.start : match.end] for match in found)
    assert scan.safe == len(text)


@settings(max_examples=10 * settings.default.max_examples)
@given(pattern_lists, texts, cut_points)
def test_agrees_with_re(patterns, text, points):
    assert_agrees_with_re(patterns, cut_at(text, points))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("foo(?!bar)", "foob foobar foo"),
        (r"a\Bb", "xab a b"),
        ("end$", "end\nend\n"),
        ("end$", "end\n\n"),
        ("(?>end$|end)\n?", "end\nend\n"),
        (r"(?=\w\w)\w+\b", "x\u00b2 e\u0301e"),
        (r"(?=..)a\s", "a\x1c a "),
        ("(?i)k(?=ss)", "\u212a\u017fs Kss"),
        (r"(?i)(\w+) \1", "The the end"),
        ("(a)?(?(1)b|c)", "ab c ac"),
        ("(?:|a)*b", "aab"),
        ("a++b", "aab aa"),
        ("(?<=a(?=bcd))b", "abc abcd"),
        (r"(?<=\bkey: )\S+", "monkey: a key: b"),
        (r"[ab]{0,3}?[bc]{0,2}?d", "aaabbcd ad d"),
        (re.compile("a . b  # comment", re.VERBOSE | re.DOTALL), "a\nb"),
    ],
)
def test_hard_patterns_at_every_cut(pattern, text):
    for pieces in every_cut(text):
        assert_agrees_with_re([pattern], pieces)


def test_huge_counts():
    assert_agrees_with_re(
        ["a{2000}", "b{3,5000}?c"], cut_at("a" * 4100 + "bbbc", range(0, 5000, 7))
    )


@pytest.mark.parametrize(
    ("pattern", "text", "held"),
    [
        (r"ZX-\d{4}", "code ZX-4", "ZX-4"),
        (r"ZX-\d{4}", "code ZX-a", ""),
        (r"\bprint\(", "blueprin", ""),
        (r"(?<=key: )\S+", "any word", ""),
        (r"\w{0,3}?key", "abcdefgk", "efgk"),
        (r"(?s)<a>.*?</a>", "<a>x</a> and on", ""),
        ("end$", "a line\n", ""),
        ("end$", "the end\n", "end\n"),
    ],
)
def test_holds_only_what_may_become_a_match(pattern, text, held):
    scan = Matcher(pattern).scan()
    scan.feed(text)
    assert text[scan.safe :] == held


def test_a_match_is_reported_with_its_last_character():
    assert [match.text for match in Matcher(r"ZX-\d{4}").scan().feed("ZX-4821")] == ["ZX-4821"]


def test_certain_does_not_wait_for_a_greedy_end():
    scan = Matcher(["x", r"sk-\w{3,}"]).scan()
    assert (scan.feed("sk-ab"), scan.certain) == ([], False)
    assert (scan.feed("c"), scan.certain, scan.pending) == ([], True, {1: 6})


def test_the_end_of_a_piece_is_no_boundary():
    scan = Matcher([r"cat\b", "cat$"]).scan()
    assert (scan.feed("cat"), scan.certain) == ([], False)
    assert scan.feed("s") + scan.finish() == []


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(", "not a valid regular expression"),
        ("a*", "empty string"),
        ("(?=a)", "empty string"),
        ("(?<=a+)b", "fixed width"),
        ("(?:(?:a{1000}){1000}){1000}", "expands to more than"),
        ("a" * 500_001, "longer than"),
        ("(" * 5000 + "a" + ")" * 5000, "nested too deeply"),
        (b"bytes", "must be a string"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_patterns(pattern, cause):
    with pytest.raises(ConfigError, match=cause):
        Matcher([pattern])


def test_nested_repeats_do_not_backtrack():
    scan = Matcher("(a+)+$").scan()
    assert scan.feed("a" * 20_000 + "!") + scan.finish() == []


def test_runaway_backtracking_is_an_error(monkeypatch):
    monkeypatch.setattr("streamhooks.limits.BACKTRACKING_SECONDS", 0.01)
    with pytest.raises(LimitError, match="backtracked"):
        Matcher(r"(a|aa)+\1(?=bc)").scan().feed("a" * 200 + "bd")


def test_a_full_cache_changes_no_result(monkeypatch):
    monkeypatch.setattr("streamhooks.matching.automaton.CACHE_CAPACITY", 50)
    text = "".join(random.Random(1).choices("ab", k=3000))
    assert_agrees_with_re(["a[ab]{9}bb", "(?<=b{5})a+"], cut_at(text, range(0, 3000, 50)))


def test_a_scan_forgets_clean_text():
    scan = Matcher("secret").scan()
    tracemalloc.start()
    for number in range(300):
        scan.feed(f"{number:1000}")
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 50_000


@needs_shared
def test_a_real_rule_set():
    entries = json.loads((SHARED / "patterns/gitleaks.json").read_text())
    patterns, rng = [entry["pattern"] for entry in entries], random.Random(2)

    def noise(size, alphabet=string.ascii_lowercase + string.digits):
        return "".join(rng.choices(alphabet, k=size))

    lines = [
        f"my.{noise(rng.choice([0, 3, 60]))}{vendor}_key = '{noise(size, '0123456789abcdef')}'"
        for vendor in ("adobe", "okta", "cohere", "twitter", "plain")
        for size in (12, 32, 40, 64)
    ]
    text = "\n".join([*lines, "gh" + "p_" + noise(36), "curl -u " + "name:word x", "the end\n"])
    assert len({span[0] for span in spans(patterns, text)}) >= 5
    assert_agrees_with_re(patterns, cut_at(text, rng.sample(range(len(text)), 400)))


@pytest.mark.parametrize("pattern", [r"(?i)\b(\w+)\s+\1\b", r"\b([a-z]+) (?i:\1)\b"])
def test_a_backreference_that_ignores_case_holds_no_more_than_two_words(pattern):
    scan, text = Matcher(pattern).scan(), "one two three " * 50
    for fed, character in enumerate(text, 1):
        assert scan.feed(character) == []
        assert fed - scan.safe <= len("two three ")


@pytest.mark.parametrize(
    ("group", "text"),
    [
        ("[^a]", "A=a"),
        (r"\w", "k=\u212a"),
        ("\u03a3", "\u03a3=\u03c3"),
        ("[\u00df]", "\u00df=\u1e9e"),
    ],
)
def test_a_backreference_finds_its_group_in_any_case(group, text):
    pattern = rf"({group})=(?i:\1)"
    scan = Matcher(pattern).scan()
    found = [match for character in text for match in scan.feed(character)] + scan.finish()
    assert [(match.start, match.end) for match in found] == [re.search(pattern, text).span()]
