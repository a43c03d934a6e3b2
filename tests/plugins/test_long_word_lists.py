"""A list of words that is too long for one pattern."""

import random
import string

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import ConfigError, limits
from streamhooks_rules import Rules, patterns


def test_it_is_refused_by_its_name_before_any_pattern_is_built(tmp_path, monkeypatch):
    letters = random.Random(1).choices(string.ascii_lowercase, k=900_000)
    words = ("".join(letters[start : start + 9]) for start in range(0, len(letters), 9))
    (tmp_path / "names.txt").write_text("\n".join(words))
    (tmp_path / "rule.md").write_text("---\nwords: names.txt\n---")
    monkeypatch.delattr(patterns, "_add_word")
    limit = f"{limits.PATTERN_SIZE:,} characters"
    with pytest.raises(ConfigError, match=rf"names\.txt has 100,000 words.* {limit}"):
        Rules(tmp_path / "rule.md")


@given(st.lists(st.text("abAB'\u00e9\u00c9\u0301\u0130\u00df.", min_size=1), min_size=1))
def test_the_quick_count_refuses_no_list_that_would_fit(words):
    frame = len(patterns.from_words(["a"])) - 1
    assert patterns._least_size(words) <= len(patterns.from_words(words)) - frame
