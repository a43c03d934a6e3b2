"""How much waits for a consumer that cannot take text back."""

import json
import re

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import Abort, Client, ConfigError, Deadline, Guard, Retry
from streamhooks.gate.boundaries import LONGEST_SENTENCE
from tests.support.runs import Script, cut_at, cut_points, every_cut, play, plugin, tool_input

BAD = Guard("BAD", correction="Fix.")


def rewinding(model, *plugins, rewind="sentence", **settings):
    return play(model, *plugins, client={"rewind": rewind}, **{"append_only": True, **settings})


def deltas(seen):
    return [event.text for event in seen.of("text_delta")]


@pytest.mark.parametrize(
    ("kept", "dropped"),
    [
        ("One. ", "Two is "),
        ("", "Pi is 3.14 and "),
        ('He said "no." ', "Then "),
        ("Steps:\n", "1. Add "),
        ("\u4e00\u3002", "\u4e8c"),
        ("Try:\n```python\nx = 1\n", "y = 'a. b' + "),
        ("  ~~~~\n```\n", "still. code "),
        ("```\nx\n```\nProse. ", "More "),
    ],
)
async def test_a_retry_starts_from_the_last_boundary_at_every_cut(kept, dropped):
    for pieces in every_cut(f"{kept}{dropped}BAD"):
        model = Script(pieces, ["ok"], prefill=True)
        seen = await rewinding(model, BAD)
        # A delta with a match is dropped whole, and an earlier boundary may go with it.
        released = seen.shown().removesuffix("ok")
        assert kept.startswith(released)
        assert model.requests[1].prefill == (released or None)
    assert released == kept


async def test_a_hold_across_a_boundary_keeps_its_whole_sentence_back():
    model = Script(list("One. Call Dr. No"), ["Two."])
    assert (await rewinding(model, Guard(r"Dr\. No"))).shown() == "One. Two."


async def test_a_resume_knows_that_it_is_in_code():
    model = Script(["```\n", "BAD"], ["a. b ", "BAD"], ["c\n"])
    assert (await rewinding(model, BAD)).shown() == "```\nc\n"


@given(st.text("ab .!\n`", max_size=30), cut_points)
def test_clean_and_redacted_text_is_the_same_with_any_rewind(text, points):
    guard = Guard(r"a\W+b", action="redact", replacement="_")
    for rewind in ("sentence", "reply"):
        seen = anyio.run(lambda: rewinding(cut_at(text, points), guard, rewind=rewind))  # noqa: B023
        assert seen.shown() == seen.result.text == re.sub(r"a\W+b", "_", text)


async def test_each_sentence_leaves_as_it_ends_and_an_endless_one_does_not_wait():
    seen = await rewinding(["On", "e. Tw", "o! Th", "ree"], BAD)
    assert deltas(seen) == ["One. ", "Two! ", "Three"]
    seen = await rewinding(["x"] * (LONGEST_SENTENCE + 2), BAD)
    assert list(map(len, deltas(seen))) == [LONGEST_SENTENCE + 1, 1]


async def test_a_rewind_of_the_reply_starts_over_even_for_a_bad_call():
    model = Script(["One. ", *tool_input('{"a":"BAD"}')], ["Two."])
    seen = await rewinding(model, BAD, rewind="reply")
    assert (seen.shown(), seen.of("retry")[0].context) == ("Two.", "discard")


async def test_a_deadline_alone_is_cause_to_wait():
    limit = plugin(stream_request=lambda: Deadline(60, Abort("late")))
    assert deltas(await rewinding(["On", "e. Tw", "o"], limit)) == ["One. ", "Two"]


@pytest.mark.parametrize("rewind", ["sentence", "reply"])
async def test_nothing_waits_without_cause(rewind):
    can_take_back = await rewinding(["On", "e"], BAD, rewind=rewind, append_only=False)
    cannot_abort = await rewinding(["On", "e"], rewind=rewind)
    assert deltas(can_take_back) == deltas(cannot_abort) == ["On", "e"]


def test_an_unknown_rewind_is_refused():
    with pytest.raises(ConfigError, match="sentence"):
        Client(rewind="sentences")
    with pytest.raises(ConfigError, match="rewind"):
        Client().with_options(rewind=True)


@pytest.mark.parametrize(
    "extra",
    [
        {"response_format": {"type": "json_object"}},
        {"text": {"format": {"type": "json_schema"}}},
        {"output_config": {"format": {"type": "json_schema"}}},
        {"outputConfig": {"textFormat": {"type": "json_schema"}}},
        {"generationConfig": {"responseMimeType": "application/json"}},
        {"response_format": {"type": "text", "mime_type": "application/json"}},
        {"format": "json"},
        {"structured_outputs": {"json": {}}},
    ],
)
@pytest.mark.parametrize("way", ["append-only", "asked to resume", "set by a plugin"])
async def test_structured_output_is_never_resumed(extra, way):
    model = Script(['{"a":"x ', 'BAD"}'], ['{"a":"ok"}'], prefill=True)
    resumes = plugin(stream_aborted=lambda: Retry(context="resume"))
    sets = plugin(
        "sets", stream_request=lambda request: request.model_copy(update={"extra": extra})
    )
    if way == "set by a plugin":
        seen = await play(model, BAD, sets, append_only=True)
    else:
        seen = await play(model, BAD, resumes, extra=extra, append_only=way == "append-only")
    assert json.loads(seen.result.text) == {"a": "ok"}


@pytest.mark.parametrize(
    "extra",
    [
        {"response_format": {"type": "text"}},
        {"text": {"verbosity": "low"}},
        {"output_config": {"effort": "low"}},
        {"generationConfig": {"responseMimeType": "text/plain"}},
    ],
)
async def test_other_fields_do_not_hold_the_reply(extra):
    model = Script(["One ", "BAD"], ["two"])
    assert (await play(model, BAD, extra=extra, append_only=True)).shown() == "One two"


async def test_white_space_is_nothing_to_carry_on_from():
    model = Script(["\n", "BAD"], ["ok"])
    seen = await play(model, BAD, client={"think_tags": False}, append_only=True)
    assert (seen.shown(), len(model.requests[1].messages)) == ("\nok", 1)


async def test_a_plugin_in_shadow_holds_nothing():
    options = {"rewind": "reply", "shadow": ["Guard"]}
    assert deltas(await play(["On", "e"], BAD, client=options, append_only=True)) == ["On", "e"]


async def test_a_resume_sees_the_end_of_a_long_block_of_code():
    code = "```\n" + "x = 1\n" * 900
    model = Script([code, "BAD"], ["```\nDone. It is ", "BAD"], ["Bye."], prefill=True)
    assert (await rewinding(model, BAD)).shown() == f"{code}```\nDone. Bye."
