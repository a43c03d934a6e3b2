"""A few seeded inputs keep the fuzz targets working. Each past finding is pinned here too."""

import json
import random
import shutil

import pytest
import regex

from fuzz.choices import cut
from fuzz.targets import ON_RECORDINGS, PROGRAMS, TARGETS, close
from fuzz.text_parsers import SEEDS
from streamhooks import Client, Guard
from streamhooks.calls.patches import PatchReader
from streamhooks.events import TextDelta, ToolInputDelta
from streamhooks.wires.repeats import RepeatFilter
from tests.support.rules import rule
from tests.support.runs import play, tool_input
from tests.support.shared import needs_shared
from tests.support.vendors import VENDORS
from tests.support.wires import text


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[needs_shared] * (n in ON_RECORDINGS)) for n in TARGETS]
)
def test_no_fault_on_seeded_input(name):
    if name in PROGRAMS and not shutil.which(PROGRAMS[name]):
        pytest.skip(f"needs {PROGRAMS[name]}")
    chance = random.Random(1)
    try:
        for data in SEEDS.get(name) or [chance.randbytes(60) for _ in range(100)]:
            assert TARGETS[name](data) is None
    finally:
        close()


async def test_an_index_that_is_no_number():
    assert "a malformed text_delta" in str((await play([TextDelta([], "a")])).result.error)


def test_a_fast_path_leaves_a_malformed_fragment_to_the_plain_one():
    assert RepeatFilter(lambda *_: None).take_usual([ToolInputDelta([], {})]) is None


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


def test_a_patch_that_opens_with_an_index_line_in_pieces():
    reader = PatchReader(is_certain=False)
    lines = [line for each in "Index: a.py\n+b\n" for line in reader.feed(each)]
    assert "".join(line.text for line in lines if line.role == "added") == "b\n"


@pytest.mark.parametrize(("kind", "fires"), [("edit", True), ("write", False)])
@pytest.mark.parametrize("size", [1, 1000])
async def test_the_kind_of_a_git_diff_at_any_cut(kind, fires, size):
    patch = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@\n+kiwi\n"
    pieces = cut(json.dumps({"input": patch}), size)
    rules = rule(f"condition: kiwi\nscope: tool:{kind}(*.py)\naction: stop")
    seen = await play(tool_input(*pieces, name="apply_patch"), client={"rules": rules})
    assert (seen.result.error is not None) == fires


def test_emphasis_that_opens_after_an_entity():
    assert Guard("cat", normalize=True).find("&#99;_at_")
