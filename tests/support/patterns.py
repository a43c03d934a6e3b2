"""Generates patterns and texts over an alphabet small enough that they often match."""

import re

from hypothesis import strategies as st

_ATOMS = ["a", "b", "a", "b", "c", "A", " ", r"\n", ".", r"\w", r"\W", r"\s", r"\d", "[ab]", "[^a]"]
_ANCHORS = [r"\b", r"\B", "^", "$", r"\A", r"\Z", "(?m:^)", "(?m:$)", "(?<=ab)", "(?<!a)", "(?!b)"]
_REPEATS = ["*", "+", "?", "{2}", "{0,2}", "{1,3}", "*?", "+?", "??", "{0,3}?"]
_WRAPPERS = ["(?i:%s)", "(?s:%s)", "(?:%s|)", "(?=%s)", "(?!%s)", "(?>%s)", r"(%s)\1"]


def _grow(inner):
    return st.one_of(
        st.lists(inner, min_size=2, max_size=3).map("".join),
        st.builds("(?:{}|{})".format, inner, inner),
        st.builds("(?:{}){}".format, inner, st.sampled_from(_REPEATS)),
        st.builds(str.__mod__, st.sampled_from(_WRAPPERS), inner),
    )


def _compiles(pattern):
    try:
        re.compile(pattern)
    except re.error:
        return False
    return True


_parts = st.recursive(st.sampled_from(_ATOMS * 2 + _ANCHORS), _grow, max_leaves=5) | st.just("")
_leads = st.sampled_from(["", "", "", r"\w{0,3}?"])
# The atom in the middle keeps the pattern from matching the empty string.
patterns = st.tuples(_leads, _parts, st.sampled_from(_ATOMS), _parts).map("".join).filter(_compiles)
pattern_lists = st.lists(patterns, min_size=1, max_size=3)
texts = st.text("aaabbbc  \n\nA1\u00e9\u00b2\x1c\u0301", max_size=24)


def spans(pattern_list, text):
    found = (
        (number, *match.span())
        for number, pattern in enumerate(pattern_list)
        for match in re.finditer(pattern, text)
    )
    return sorted(found)
