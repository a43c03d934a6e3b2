"""A few seeded inputs keep the fuzz targets working. Each past finding is pinned here too."""

import random

import pytest
import regex

from fuzz import replies
from fuzz.targets import ON_RECORDINGS, TARGETS
from fuzz.text_parsers import SEEDS
from streamhooks import Client, Guard
from streamhooks.events import TextDelta
from tests.support.runs import play, tool_input
from tests.support.shared import needs_shared
from tests.support.vendors import VENDORS
from tests.support.wires import text


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_shared] * (n in ON_RECORDINGS)) for n in TARGETS]
)
def test_no_fault_on_seeded_input(name):
    chance = random.Random(1)
    try:
        for data in SEEDS.get(name) or [chance.randbytes(60) for _ in range(100)]:
            assert TARGETS[name](data) is None
    finally:
        replies.close()


async def test_an_index_that_is_no_number():
    assert "a malformed text_delta" in str((await play([TextDelta([], "a")])).result.error)


async def test_tool_input_that_begins_like_a_literal_and_is_no_json():
    seen = await play(tool_input(*"{fku"), Guard(r"\w{0,3}?\nb"))
    assert (seen.shown("tool_input"), seen.result.error) == ("{fku", None)


def test_a_conditional_inside_the_group_that_it_tests():
    pattern, subject = r"(?:((\W)?(?(1)a|b))?(?(1)a|b)){2}", "baaa"
    found = [(match.start, match.end) for match in Guard(pattern).find(subject)]
    assert found == [match.span() for match in regex.finditer(pattern, subject)] == [(0, 4)]


async def test_a_request_that_can_be_read_but_not_written_again(server):
    server.play(VENDORS["responses"].says(text("a")))
    prompt = [{"role": "user", "content": [{"type": 0, "text": "Hi"}]}]
    async with Client(plugins=[Guard("a")]) as client, client.http_client() as http:
        response = await http.post(f"{server.url}/v1/responses", json={"input": prompt})
    assert (response.status_code, response.json()["error"]["code"]) == (400, "invalid_request")
