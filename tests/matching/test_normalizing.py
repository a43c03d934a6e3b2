"""Normalised matching gives what separate scans of the whole text give, however it is cut."""

import re
import string
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fuzz.fast_paths import switched_off
from streamhooks.matching import Matcher
from streamhooks.matching.pieces import OffsetMap
from streamhooks.policy import Normalized

ZERO_WIDTH = "\u200b"
ACUTE = "\u0301"
FRAGMENTS = [
    *"aabbe  \n*_`~\\&;1",
    *("**", "ab", "&amp;", "&#97;", "*" * 31, ACUTE * 31, ZERO_WIDTH, ACUTE, "\u0323", "\u00e9"),
    *"\u0430\u0431\uff41\ufb01\u4e2d\u1100\u1161",  # Cyrillic, wide, a ligature, Han, Hangul
]
ASCII_PATTERNS = [
    *("ab", r"\bab\b", "a b", r"a\s+b", r"a\w+", "a_b", r"a\*", "[^ ]{3}", "b$", "(?m)^a"),
    *(r"\w{0,3}?b", "(?<=ab)a", "(?<!a)b", r"(a|b)\1", "a(?=bb)", "a.*b", "a&b", "ae", "e+"),
]
OTHER_PATTERNS = ["a\u00e9", "e" + ACUTE, "\u0430\u0431", "[\u0430-\u044f]b", "\uff41b", "\uac00"]

texts = st.lists(st.sampled_from(FRAGMENTS), max_size=24).map("".join)
sizes = st.lists(st.integers(0, 5), min_size=1, max_size=6).filter(any)
views = st.builds(Normalized, accents=st.sampled_from(["keep", "ignore"]), markdown=st.booleans())
seeded = settings(max_examples=150, derandomize=True, deadline=None)


def cut(text, lengths):
    while text:
        for length in lengths:
            yield text[:length]
            text = text[length:]


def read(view, deltas):
    """The judged text, and the raw span of each of its characters."""
    reader = view.reader()
    pieces = [*(piece for delta in deltas for piece in reader.feed(delta)), *reader.finish()]
    offsets = OffsetMap()
    spans = []
    for piece in pieces:
        start = offsets.length
        offsets.add(piece)
        spans += [
            (offsets.raw_start(n), offsets.raw_end(n + 1)) for n in range(start, offsets.length)
        ]
    return "".join(piece.text for piece in pieces), spans


def seen(text, **options):
    return read(Normalized(**options), [text])[0]


def found(matcher, deltas):
    """It also checks that no match begins in text that was called safe."""
    scan = matcher.scan()
    matches = []
    for delta in [*deltas, None]:
        safe = scan.safe
        new = scan.finish() if delta is None else scan.feed(delta)
        assert all(match.start >= safe for match in new)
        assert scan.safe >= safe
        matches += new
    return sorted((match.pattern, match.start, match.end) for match in matches)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("**Acme** _Corp_ ~~is~~ `here`", "Acme Corp is here"),
        ("Ac**m**e ***a*** __b__", "Acme a b"),
        ("snake_case a__b _x_y_ 2 * 3 ~5", "snake_case a__b x_y 2 * 3 ~5"),
        (r"a\_b \*c\* C:\dir \\", "a_b *c* C:\\dir \\"),
        ("AT&amp;T &#75;&#x65; &nope; R&D", "AT&T Ke &nope; R&D"),
        ("K\u200be\u00ads\ufe0ft\U000e0041", "Kest"),
        ("\uff2b\U0001d41e\ufb01\u00a0\u2460\u2011", "Kefi 1-"),
        ("\u041a\u0435str\u0435l \u0406B\u039c \u03f2", "Kestrel IBM c"),
        ("cafe" + ZERO_WIDTH + ACUTE + " \u1112\u1161\u11ab", "caf\u00e9 \ud55c"),
        ("Acme\u2122", "Acme\u2122"),
        ("\u0627\u0647\u0627 \u0417\u0431", "\u0627\u0647\u0627 \u0417\u0431"),  # not "lol 36"
    ],
)
def test_what_a_reader_sees(raw, expected):
    assert seen(raw) == expected


def test_accents_are_left_out_but_vowel_signs_are_not():
    hindi, japanese = "\u0915\u093f", "\u304c"
    raw = f"\u00e9e{ACUTE}\u1ec7 \u0141\u00f8 {hindi}{japanese}"
    assert seen(raw, accents="ignore") == f"eee Lo {hindi}{japanese}"


@pytest.mark.parametrize("accents", ["keep", "ignore"])
def test_a_run_of_letters_is_read_as_its_letters_are(accents):
    view, text = Normalized(accents=accents), "".join(map(chr, range(0x370, 0x483)))
    assert read(view, [text]) == read(view, text)


def test_ascii_is_never_folded():
    assert seen(string.printable, markdown=False, accents="ignore") == string.printable


@seeded
@given(st.text("ae 1\u00e9\u0301\u0323\u0302\ufb01\uff41\u1100\u1161\u11a8\uff76\uff9e"), sizes)
def test_it_is_nfkc(text, lengths):
    text = re.sub("(?<=[ 1])(?=[\u0300-\u036f])", "a", text[:30])
    assert read(Normalized(), cut(text, lengths))[0] == unicodedata.normalize("NFKC", text)


@seeded
@given(views, texts, sizes)
def test_the_view_is_the_same_however_the_text_is_cut(view, text, lengths):
    assert read(view, cut(text, lengths)) == read(view, [text])


@seeded
@given(
    st.lists(
        st.tuples(st.sampled_from(ASCII_PATTERNS + OTHER_PATTERNS), st.none() | views),
        min_size=1,
        max_size=3,
    ),
    texts,
    sizes,
)
def test_matches_are_the_same_however_the_text_is_cut(pairs, text, lengths):
    matcher = Normalized.matcher(*zip(*pairs, strict=True))
    expected = found(matcher, [text])
    assert found(matcher, cut(text, lengths)) == expected
    with switched_off():
        assert found(matcher, cut(text, lengths)) == expected
    for number, (pattern, view) in enumerate(pairs):
        own = [(start, end) for each, start, end in expected if each == number]
        before = [match.span() for match in re.finditer(pattern, text)]
        if view is None:
            assert own == before
        for start, end in before:
            assert any(first < end and start < last for first, last in own)


@seeded
@given(st.sampled_from(ASCII_PATTERNS), views, texts, sizes)
def test_matches_are_those_of_the_text_and_of_its_reading(pattern, view, text, lengths):
    # With a second pattern that can match any accented letter, every letter waits for its marks.
    matcher = Normalized.matcher([pattern, r"\w#"], [view, view])
    reading, places = read(view, [text])
    expected = {match.span() for match in re.finditer(pattern, text)}
    expected |= {
        (places[m.start()][0], places[m.end() - 1][1]) for m in re.finditer(pattern, reading)
    }
    spans = [(start, end) for n, start, end in found(matcher, cut(text, lengths)) if n == 0]
    for start, end in expected:
        assert any(first <= start and end <= last for first, last in spans)
    for first, last in spans:  # it may have grown over markers, and over nothing else
        assert any(
            first <= start
            and end <= last
            and not (text[first:start] + text[end:last]).strip("*_`~" + ZERO_WIDTH)
            for start, end in expected
        )


def test_look_alikes_do_not_count_against_the_size_of_a_pattern(monkeypatch):
    monkeypatch.setattr("streamhooks.limits.PATTERN_SIZE", 110)
    matcher = Normalized.matcher(["(?i)" + "\u043d\u0435" * 50], [Normalized()])
    assert found(matcher, ["\u043de" * 50]) == [(0, 0, 100)]


def test_without_a_view_it_is_a_plain_matcher():
    assert type(Normalized.matcher(["a"], [None])) is Matcher


@pytest.mark.parametrize("accents", ["keep", "ignore"])
@pytest.mark.parametrize("filler", ["*", "_", "`", "\\", "&", ACUTE, "*" + ZERO_WIDTH, "\u1161"])
@pytest.mark.parametrize("start", ["", "Kes"])
def test_a_long_run_is_not_held(start, filler, accents):
    scan = Normalized.matcher(["Kestrel"], [Normalized(accents=accents)]).scan()
    length = 0
    for delta in [start, *[filler * 7] * 200]:
        scan.feed(delta)
        length += len(delta)
        assert length - scan.safe < 100


def test_no_number_of_invisible_characters_hides_a_match():
    text = "Kes" + ZERO_WIDTH * 100_000 + "trel"
    matcher = Normalized.matcher(["Kestrel"], [Normalized()])
    assert found(matcher, cut(text, [100])) == [(0, 0, len(text))]
