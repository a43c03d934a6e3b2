import json
import random

import pytest

from streamhooks import ConfigError
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_loops import Loops
from streamhooks_loops.layout import kind_of
from streamhooks_loops.repetition import Repetition, Thresholds
from tests.support.runs import cut_at, play


def found_at(text):
    repetition = Repetition(Thresholds())
    return next((at for at in range(0, len(text), 8) if repetition.feed(text[at : at + 8])), None)


def prose(length, seed=0):
    return "".join(random.Random(seed).choices("etaoin shrdlu", k=length))


@pytest.mark.parametrize("period", [2, 7, 64, 240, 1000, 4096])
def test_a_loop_is_found_within_a_few_repeats(period):
    piece = "ab" + prose(period - 2)
    needed = max(4 * period, 500)
    assert (
        needed - 16 <= found_at(prose(300, 1) + piece * (20_000 // period + 2)) - 300 < needed + 64
    )


def test_a_piece_with_repeats_of_its_own():
    a, b = prose(100, 1), prose(90, 2)
    assert found_at((a + a + b + a + b + b) * 6)


LAYOUT = {
    "dashes": "-" * 3000,
    "rule": "-=" * 1000,
    "equal rows": "| Name | Value |\n|---|---|\n" + "| to be decided | not known |\n" * 40,
    "box": "\u2502 empty cell \u2502\n\u2500\u2500\u2500\u2502\u2500\u2500\n" * 60,
    "zeros": "0, " * 1000,
    "hex": "0x00, 0xFF, " * 300,
    "blank lines": "\n\t" * 1000,
}


@pytest.mark.parametrize("name", LAYOUT)
def test_layout_passes_as_text_and_as_json_until_it_runs_away(name):
    for text in (LAYOUT[name], json.dumps(LAYOUT[name])[1:-1]):
        assert all(found_at("x" * shift + text) is None for shift in range(0, 64, 5))
    assert found_at(LAYOUT[name] * 12)


CARD = """  <!-- A card -->
  <div class="card">
    <img src="/img/placeholder.png" alt="Product"><br>
    <h3>Product name</h3>
    <p>A short description of the product goes here.</p>
  </div>
"""
MARKUP = {
    "card": (CARD, 6),
    "long card": (f"<section><p>{prose(3000)}</p></section>\n", 12),
    "jsx": ("{/* Slot */}\n<Slot.Item onClick={() => pick(null)} label='Empty' />\n", 30),
    "svg": ('<rect width="10" height="10" fill="none"/>', 64),
    "cells": ("<td>&nbsp;</td>", 100),
    "entities": ("&nbsp;", 200),
    "grid of false": ("  [" + ", ".join(["false"] * 20) + "],\n", 20),
    "flat list": ("None, ", 400),
    "yaml": ("\t- true\n", 200),
    "grid of names": ("[Tile.WALL, Tile.FLOOR, Tile.WALL],\n", 40),
    "records": ('{"piece": "empty square", "seen": false, "at": [0, 0]}, ', 64),
    "widgets": ("SizedBox(child: Text('Item')),\n", 30),
}


def as_text_and_json(text):
    escaped = json.dumps(text)[1:-1]
    return text, escaped, escaped.replace("<", "\\u003c").replace("/", "\\/")


@pytest.mark.parametrize("name", MARKUP)
def test_markup_and_data_pass_until_they_run_away(name):
    piece, times = MARKUP[name]
    for text in as_text_and_json(piece):
        assert found_at("Here it is:\n" + text * times) is None
        assert found_at(text * (20 + 11_000 // len(text))) < max(10_000, 16 * len(text)) + 64
        if len(text) < 500:
            assert len({kind_of(text[cut:] + text[:cut]) for cut in range(len(text))}) == 1


@pytest.mark.parametrize(
    "piece",
    [
        "I will try again.<br>\n",
        "Let me <b>check</b> that again. ",
        "<div class='row'>",
        "</div>\n",
        "<think>Let me see.</think>\n",
        '<tool_call>{"name": "ls"}</tool_call>\n',
        '{"name": "ls", "arguments": {}}\n',
        '{"note": "I am sorry for the confusion"}, ',
        '"python", ',
        "very, ",
        "That is false. ",
        "Wait (again), ",
        "if a < b and c > d: retry()\n",
        "```\nprint('done')\n```\n",
    ],
)
def test_a_loop_with_tags_or_brackets_in_it_is_found_as_soon_as_any(piece):
    for text in as_text_and_json(piece):
        assert found_at(text * 200) < 564
        assert {kind_of(text[cut:] + text[:cut]) for cut in range(len(text))} == {"prose"}


def test_escaped_words_are_no_layout():
    assert found_at(json.dumps("\u6211\u4e0d\u77e5\u9053\u3002" * 40))


@pytest.mark.parametrize("channel", ["text", "reasoning", "tool_input"])
async def test_it_retries_on_any_channel(channel):
    pieces = cut_at('{"a":"' + "I will try again. " * 99, range(0, 2000, 13))
    script = {
        "text": pieces,
        "reasoning": reasoning(*pieces),
        "tool_input": tool_input("t", *pieces),
    }
    result = (await play(ScriptedModel(script[channel], "Done"), "loops")).result
    assert (result.text, [finding.type for finding in result.findings]) == ("Done", [channel])


def test_the_verdict_is_the_same_at_every_cut_and_a_warning_comes_once():
    result = check(Loops(characters=64, action="warn"), "again " * 40, resume=False)
    assert len(result.findings) == 1


def test_memory_is_bounded():
    repetition = Repetition(Thresholds())
    assert not repetition.feed(prose(200_000))
    assert len(repetition._window) < 40_000


def test_bad_settings():
    with pytest.raises(ConfigError, match="repeats is a whole number from 2"):
        Loops(repeats=1)
