import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import LimitError
from streamhooks._util.text_buffer import TextBuffer
from streamhooks.matching.json_strings import StringsByPath
from tests.support.runs import cut_at, every_cut

strings = st.text('ab"\\/\n\u00e9\U0001f600{}[],: ', max_size=6)
scalars = st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | strings
values = st.recursive(
    scalars, lambda inner: st.lists(inner) | st.dictionaries(strings, inner), max_leaves=6
)


def strings_in(value, path=()):
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from strings_in(item, (*path, key))


def read(fragments):
    parser, found = StringsByPath(), {}
    for fragment in fragments:
        for piece in parser.feed(fragment):
            assert piece.offset == len(found.get(piece.path, ""))
            found[piece.path] = found.get(piece.path, "") + piece.text
    return parser, found


@given(st.dictionaries(strings, values, max_size=3), st.booleans(), st.integers(1, 7))
def test_agrees_with_json(value, escaped, size):
    text = json.dumps(value, ensure_ascii=escaped)
    parser, found = read(cut_at(text, range(0, len(text), size)))
    assert found == dict(strings_in(value))
    for path, string in found.items():
        end = parser.raw_offset(path, len(string))
        for offset in range(len(string)):
            assert json.loads(f'"{text[parser.raw_offset(path, offset) : end]}"') == string[offset:]


@pytest.mark.parametrize(
    ("text", "rest"),
    [
        ("rm -rf /", "rm -rf /"),
        ('{"a": token "x"}', 'token "x"}'),
        (r"{'a': '\u0061'}", "'a': 'a'}"),
    ],
)
def test_what_is_not_json_is_still_read(text, rest):
    for fragments in every_cut(text):
        assert read(fragments)[1] == {(): rest}


def test_lone_surrogates_and_bad_escapes():
    for fragments in every_cut(r'["\ud83dx", "\q\u12"]'):
        assert read(fragments)[1] == {(0,): "\ud83dx", (1,): r"\q\u12"}


def test_a_long_fragment_is_read_as_short_ones_are():
    parts = ["a", "\u00e9", "\t", r"\n", r"\"", "\\\\", r"\u0061", r"\ud83d\ude00", r"\q"]
    raw = "".join(random.Random(1).choices(parts, k=600))
    text = f'["{raw}"]'
    (long, found), (short, expected) = read([text]), read(text)
    assert found == expected
    for offset in range(len(found[0,]) + 1):
        assert long.raw_offset((0,), offset) == short.raw_offset((0,), offset)


def test_depth_is_limited():
    with pytest.raises(LimitError, match="nested"):
        StringsByPath().feed("[" * 1000)


@given(st.lists(st.integers(0, 1500), max_size=8), st.integers(0, 6000), st.integers(0, 6000))
def test_text_buffer_slices_like_a_string(sizes, start, end):
    buffer, whole = TextBuffer(), ""
    for size in sizes:
        piece = "".join(chr(0x100 + len(whole) + n) for n in range(size))
        buffer.append(piece)
        whole += piece
    start, end = sorted([min(start, len(whole)), min(end, len(whole))])
    assert buffer.slice(start, end) == whole[start:end]
    buffer.forget_before(start)
    assert buffer.slice(start, end) == whole[start:end]
