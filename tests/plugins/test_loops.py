import json
import random

import pytest

from streamhooks import ConfigError
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_loops import Loops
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
