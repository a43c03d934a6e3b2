"""Text in any alphabet is matched as `re` matches it, and a large alphabet adds little work."""

import random
import re
import sys
from unittest.mock import patch

import pytest

from fuzz.choices import cut
from fuzz.fast_paths import counted, switched_off
from streamhooks.matching import Matcher
from streamhooks.matching.alphabet import Alphabet, has_case
from streamhooks.matching.matcher import Scan
from streamhooks.matching.nfa import Graph
from streamhooks.matching.normalizing_reader import Reading, special_characters
from streamhooks.matching.shortcuts import Shortcuts
from streamhooks.matching.syntax import parse
from streamhooks.policy import Normalized
from streamhooks_rules.patterns import from_words
from tests.matching.test_matcher import assert_agrees_with_re
from tests.matching.test_normalizing import found, read
from tests.support.patterns import spans

HAN = "".join(map(chr, range(0x4E00, 0x6000)))
FAMILIES = [
    "kK\u212a",  # the Kelvin sign
    "iI\u0131\u0130",  # with and without a dot
    "sS\u017f\u00df\u1e9e",  # long and sharp
    "\u03a3\u03c3\u03c2",  # sigma
    "\u0430\u0410\u044f\u0451",
    "\u4e00\u4e01\u4e02\u4e2d\u4e2e",
    "1\u0663\u00b2\uff11",
    " \n\u3000\u0085\uff0c",
    "\U00010400\U00010428\U00020000\U0001f600\ud83d",
]
CATEGORIES = [r"\w", r"\W", r"\d", r"\D", r"\s", r"\S", "."]


def random_class(chance, letters):
    first = chance.choice(letters)
    low, high = re.escape(first), re.escape(chr(ord(first) + chance.choice([0, 1, 2, 32, 300])))
    category = chance.choice(CATEGORIES)
    forms = [low, low, high, f"[{low}-{high}]", f"[^{low}-{high}]", category, f"[^{category}{low}]"]
    return f"(?{chance.choice(['', 'i', 'i', 'a', 'ai'])}:{chance.choice(forms)})"


def random_pattern(chance, letters):
    def one():
        return random_class(chance, letters)

    def anchor():
        return chance.choice(["", "", r"\b", r"\B", "$", f"(?<={one()})", f"(?!{one()})"])

    words = [one() + one() * chance.randrange(2) for _ in range(chance.choice([1, 2, 20]))]
    # A pattern must not begin with `(?a:...)`, since `re` looks for its start without the flag.
    lead = chance.choice(["(?=(?s:.))", "(?=(?s:.))", one() + "{0,3}?"])
    return f"{lead}{anchor()}(?:{'|'.join(words)}){chance.choice(['', '{1,2}', '{2}'])}{anchor()}"


@pytest.mark.parametrize("capacity", [60, 400_000])
def test_agrees_with_re(monkeypatch, capacity):
    monkeypatch.setattr("streamhooks.matching.automaton.CACHE_CAPACITY", capacity)
    chance = random.Random(capacity)
    for _ in range(50):
        letters = "".join(chance.sample(FAMILIES, 2))
        patterns = [random_pattern(chance, letters) for _ in range(2)]
        text = "".join(chance.choices(letters * 4 + "".join(FAMILIES), k=40))
        assert_agrees_with_re(patterns, cut(text, chance.choice([1, 4, 40])))


def test_the_facts_of_a_character_are_what_re_says():
    chance, letters, graph = random.Random(1), "".join(FAMILIES), Graph()
    for _ in range(60):
        graph.add(parse(random_class(chance, letters)), exact=True)
    alphabet = Alphabet(graph.facts)
    neighbours = [ord(letter) + step for letter in letters for step in (-1, 0, 1)]
    text = "".join(map(chr, [*range(0x600), *range(0, sys.maxunicode, 997), *neighbours]))
    for source, fact in graph.facts.items():
        if isinstance(source, str):
            members = [each for each in text if alphabet.kind_of(each)[1] >> fact & 1]
            assert members == re.findall(source, text)


def test_ignoring_case_joins_no_character_without_a_case_to_another():
    """The alphabet relies on this, and it depends on the version of Unicode."""
    characters = list(map(chr, range(0x20000)))
    cased = "".join(filter(has_case, characters))
    uncased = "".join(each for each in characters if not has_case(each))
    assert not re.search(f"(?i)[{cased}]", uncased)
    assert not re.search(f"(?i)[{re.escape(uncased[:0xD000])}]", cased)


def test_characters_that_no_pattern_tells_apart_share_their_steps():
    def work(text):
        with (
            patch.object(Shortcuts, "_build", autospec=True, side_effect=Shortcuts._build) as steps,
            patch.object(Alphabet, "_test", autospec=True, side_effect=Alphabet._test) as tests,
        ):
            Matcher([r"\bkey\w+", r"(?i)\w{3}="]).scan().feed(text)
        return steps.call_count, tests.call_count

    assert work(HAN) == work(HAN[0] * 100)


def test_the_caches_are_bounded_whatever_the_alphabet(monkeypatch):
    monkeypatch.setattr("streamhooks.matching.automaton.CACHE_CAPACITY", 1000)
    matcher = Matcher([r"\w{3}=", "|".join(HAN[:100:2])])
    matcher.scan().feed(HAN * 2)
    shortcuts = matcher._shortcuts._cache.values()
    assert len(matcher._automaton.alphabet._kinds) < 1000
    assert sum(len(shortcut.next) for shortcut in shortcuts) < 1000


def test_a_long_list_of_chinese_words():
    chance = random.Random(1)
    words = ["".join(chance.choices(HAN[:60], k=chance.randint(2, 4))) for _ in range(600)]
    patterns, text = [from_words(words)], "".join(chance.choices(HAN[:70] + " a\n", k=3000))
    assert len(spans(patterns, text)) > 50
    assert_agrees_with_re(patterns, cut(text, 4))


def test_of_a_long_piece_only_the_surroundings_of_a_match_are_walked():
    text = (HAN + "key") * 5
    with patch.object(Scan, "_walk", autospec=True, side_effect=Scan._walk) as walk:
        assert len(Matcher("key").scan().feed(text)) == 5
    assert sum(len(call.args[1]) for call in walk.call_args_list) < 100


@pytest.mark.parametrize("view", [Normalized(), Normalized(accents="ignore", markdown=False)])
def test_reading_in_step_gives_what_the_tokens_give(view):
    codes = [*range(0x500), *range(0x2000, 0x2200), *range(0x3000, 0x3200), *range(0xFF00, 0xFFF0)]
    characters = list(map(chr, [*codes, *range(0x500, 0x20000, 61)]))
    random.Random(1).shuffle(characters)
    deltas = cut("".join(characters), 2)
    with counted() as taken:
        quick = read(view, deltas)
    with switched_off("NormalizingReader._read_in_step"):
        assert quick == read(view, deltas)
    assert taken["NormalizingReader._read_in_step"] > len(deltas) / 3


@pytest.mark.parametrize("ignores_accents", [False, True])
def test_what_is_taken_as_plain_is_not_folded(ignores_accents):
    plain = special_characters(frozenset()).sub("", "".join(map(chr, range(0x5000))))
    assert "".join(map(Reading(True, ignores_accents).fold, plain)) == plain


@pytest.mark.parametrize(
    ("pattern", "text", "span"),
    [
        ("a,b", "a\uff0cb", (0, 3)),
        ("a\uff0cb", "a,b", (0, 3)),
        ("a[ -/]b", "a\uff0cb", (0, 3)),
        ("(?<=,)b", "a\uff0cb", (2, 3)),
        ("a(?![^,])", "a\uff0cb", (0, 1)),
        ("[,a]{0,2}?b", "a\uff0cb", (0, 3)),
        (r"a(?=(\W)\1)", "a\uff0c,", (0, 1)),
    ],
)
def test_wide_punctuation_is_folded_for_a_pattern_that_can_tell(pattern, text, span):
    matcher = Normalized.matcher(["other", pattern], [Normalized()] * 2)
    assert found(matcher, text) == [(1, *span)]


def test_chinese_prose_is_scanned_once_for_a_list_of_words():
    matcher = Normalized.matcher([from_words([HAN[:2], "word"])], [Normalized()])
    with patch.object(Scan, "fork", side_effect=AssertionError):
        assert found(matcher, cut(f"{HAN[5:9]}\uff0c{HAN[:2]}\uff01", 2)) == [(0, 5, 7)]
