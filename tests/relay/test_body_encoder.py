"""A changed request goes upstream as the JSON that it is, or not at all."""

import json

import pytest

from fuzz.fast_paths import switched_off
from streamhooks.relay.body_encoder import encoded

EVERY_KIND_OF_CHARACTER = "".join(map(chr, [*range(0x300), 0x2028, 0xFFFF, 0x1F600]))
VALUES = [None, True, -(10**30), 1e100, 0.1, EVERY_KIND_OF_CHARACTER, "\\\ud800", {"\udc00": 1}]
VALUES += [{7: 1, None: 2}, (1, 2), json.loads("[" * 200 + "]" * 200)]


@pytest.mark.parametrize("items", [0, 1, 32, 33, 64, 100])
def test_it_is_the_same_json_with_and_without_the_fast_path(items):
    for value in VALUES:
        body = {"a": value, '\u00e9"': [{"n": [n, value]} for n in range(items)], 7: [value]}
        written = encoded(body)
        assert json.loads(written.decode()) == json.loads(json.dumps(body))
        with switched_off("_BodyEncoder._encode_usual"):
            assert encoded(body) == written


@pytest.mark.parametrize("value", [float("nan"), float("inf"), b"x", {1}, {(1,): 1}, object()])
def test_what_json_cannot_hold_is_refused(value):
    for body in ({"a": value}, {"a": [*range(40), {"b": value}]}):
        with pytest.raises((TypeError, ValueError)):
            encoded(body)
