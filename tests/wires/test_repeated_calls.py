"""Arguments and calls that a server sends more than once make one call."""

import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import Guard
from streamhooks.wires.arguments import Arguments
from tests.support import chat
from tests.support.runs import cut_at, cut_points, every_cut, watch
from tests.support.server import Reply
from tests.support.wires import WRITERS, call, text

QUERY = '{"q":"x"}'
LEGACY_CALL = {"name": "f", "arguments": QUERY}
FRAGMENTS = {
    "again": [QUERY, QUERY, QUERY],
    "again after fragments": ['{"q":', '"x"}', QUERY],
    "again in fragments": [QUERY, '{"q', '":"x"}'],
    "again with other spacing": [QUERY, ' { "q": "\\u0078" }'],
    "again in one fragment": [QUERY + QUERY],
    "whole after a part": ['{"q"', ':"', QUERY],
    "growing": ["{", '{"q', '{"q":', '{"q":"', '{"q":"x', QUERY, QUERY],
    "growing once": ['{"q":', QUERY],
    "placeholder": ["{}", QUERY],
    "placeholder in fragments": ["{", "}", '{"q":', '"x"}'],
    "placeholder and growing": ["{}", '{"q"', QUERY],
    "placeholder last": [QUERY, "{}"],
}

streaming_wires = pytest.mark.parametrize(
    "wire", [wire for wire in WRITERS.values() if wire.streams_arguments], ids=lambda w: w.name
)
all_wires = pytest.mark.parametrize("wire", WRITERS.values(), ids=WRITERS)


def joined(fragments, *, was_cut=False):
    arguments = Arguments()
    given_out = [arguments.add_usual(piece) or arguments.add(piece) for piece in fragments]
    return "".join(given_out) + arguments.finish(was_cut=was_cut)


async def seen_of(server, wire, *replies, plugins=()):
    async with wire.client(server.play(*replies), plugins=plugins) as client:
        return await watch(client.stream("Hi"))


def calls_of(result):
    return [(each.id, each.arguments) for each in result.tool_calls]


@streaming_wires
@pytest.mark.parametrize("name", FRAGMENTS)
async def test_one_call_comes_of_it(server, wire, name):
    seen = await seen_of(server, wire, wire.says(call("f", *FRAGMENTS[name])))
    assert (calls_of(seen.result), seen.shown("tool_input")) == ([("c1", {"q": "x"})], QUERY)


# Few keys and characters, so that values often look like the beginning of their whole.
WORDS = st.sampled_from(["a", "", ",", "{", "}", "{}", "}{", '{"a":', "\\", ":"])
VALUES = st.recursive(
    WORDS | st.just(1),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=6,
)
TEXTS = st.builds(
    lambda value, separators: json.dumps(value, separators=separators),
    st.dictionaries(WORDS, VALUES, max_size=2),
    st.sampled_from([(",", ":"), (", ", ": ")]),
)


@given(TEXTS, cut_points, st.integers(1, 30))
def test_valid_fragments_are_never_changed(whole, points, length):
    assert joined(cut_at(whole, points)) == whole
    assert joined(cut_at(whole[:length], points), was_cut=True) == whole[:length]


@pytest.mark.parametrize(
    "whole", ['{"a":{"a":{"a":1}}}', '{"a":[{"a":[{},{}]}]}', '{",":"{",":":1}']
)
def test_nor_are_those_that_look_like_a_repeat(whole):
    for points in itertools.combinations(range(len(whole)), 3):
        assert joined(cut_at(whole, points)) == whole


# With a key such as "{", a repeat can itself continue the text as valid JSON.
@given(TEXTS.filter(lambda whole: whole.startswith(('{"a"', "{}"))), cut_points)
def test_any_growing_or_repeated_text_comes_out_once(whole, points):
    pieces = cut_at(whole, points)
    assert joined(itertools.accumulate(pieces)) == whole
    assert joined([*pieces, whole]) == whole
    assert joined([whole, *pieces]) == whole
    assert joined(["{}", *pieces]) == whole


def test_fragments_whose_brackets_balance_only_by_chance_are_not_joined():
    assert joined(['{"', '{"]": []}']) == '{"]": []}'


def test_fragments_that_look_like_a_repeat_may_be_followed_by_one():
    assert joined(['{"a":', '{"a":1}}', '{"a":{"a":1}}']) == '{"a":{"a":1}}'


def test_a_repeat_is_found_at_every_cut():
    for pieces in every_cut("{}" + QUERY * 2):
        assert joined(pieces) == QUERY


@streaming_wires
async def test_a_cut_call_is_not_taken_for_a_growing_one(server, wire):
    reply = wire.says(call("f", '{"a":', '{"a":1}'), finish="length")
    assert (await seen_of(server, wire, reply)).result.tool_calls == ()


@streaming_wires
async def test_two_versions_are_both_judged_and_neither_runs(server, wire):
    reply = wire.says(call("f", QUERY, '{"q":"bad"}'))
    assert (await seen_of(server, wire, reply)).result.tool_calls == ()
    seen = await seen_of(server, wire, reply, plugins=[Guard("bad", action="stop")])
    assert "aborted" in seen.types


@streaming_wires
async def test_a_growing_call_is_stopped_while_it_grows(server, wire):
    events = list(wire.carry([call("f", '{"q":"b', '{"q":"ba', '{"q":"bad')]))
    last = max(n for n, event in enumerate(events) if "delta" in str(event).lower())
    replies = wire.reply(events[: last + 1], "hang"), wire.says(text("No."))
    assert (await seen_of(server, wire, *replies, plugins=[Guard("bad")])).result.text == "No."


@all_wires
@pytest.mark.parametrize("streamed", [True, False])
@pytest.mark.parametrize(
    ("sent", "kept"),
    [
        ([("a", QUERY), ("a", '{"q": "x"}')], [0]),
        ([("a", QUERY), ("b", QUERY), ("a", QUERY)], [0, 1]),
        ([("a", "{}"), ("a", QUERY)], [1]),
        ([("a", "{}"), ("a", "{}"), ("b", "{}")], [0, 2]),
        ([("a", QUERY), ("a", '{"q":"y"}'), ("a", QUERY)], [0, 1]),
        ([("", QUERY), ("", QUERY)], [0, 1]),
    ],
)
async def test_whole_calls_are_told_apart_by_id_and_arguments(server, wire, streamed, sent, kept):
    blocks = [call("f", arguments, id=call_id) for call_id, arguments in sent]
    reply = wire.says(*blocks) if streamed else wire.says_whole(*blocks)
    async with wire.client(server.play(reply)) as client:
        result = await (client.run if streamed else client.complete)("Hi")
    assert [each.arguments for each in result.tool_calls] == [blocks[n].arguments for n in kept]


def named(arguments, **fields):
    return chat.call(arguments, name="f", **fields)


@pytest.mark.parametrize(
    ("chunks", "expected"),
    [
        ([named(QUERY, id="a"), named(QUERY, id="a")], [QUERY]),
        ([named(QUERY, id="a"), named(QUERY), named(QUERY)], [QUERY]),
        ([named(QUERY), named(QUERY)], [QUERY]),
        ([named(QUERY, id="a"), chat.chunk(function_call=LEGACY_CALL)], [QUERY]),
        ([named("{}", id="a"), named(QUERY)], [QUERY]),
        ([named(QUERY, id="a"), chat.call(QUERY, id="a", index=1)], [QUERY]),
        ([named('{"q', id="a"), named(QUERY, id="a", index=1)], [QUERY]),
        ([named(QUERY, id="a"), named(QUERY, id="b")], [QUERY, QUERY]),
        (
            [named("", id="a"), named('{"r":1}', id="a", index=1), chat.call(QUERY)],
            [QUERY, '{"r":1}'],
        ),
        ([named(QUERY, index=None), named(QUERY, index=None)], [QUERY, QUERY]),
        ([named('{"q":"{a}', id="a"), named('{b}"}')], ['{"q":"{a}{b}"}']),
    ],
)
async def test_chat_entries_that_name_the_function_again(server, chunks, expected):
    reply = Reply([*chunks, chat.chunk("tool_calls"), chat.DONE])
    result = (await seen_of(server, WRITERS["openai-chat"], reply)).result
    assert [each.arguments for each in result.tool_calls] == list(map(json.loads, expected))


async def test_a_responses_placeholder_gives_way_to_the_finished_item(server):
    wire = WRITERS["openai-responses"]
    added, delta, done = wire.carry([call("f", QUERY)])
    reply = wire.reply([added, delta | {"delta": "{}"}, done, *wire.end(wire.finish["stop"])])
    assert calls_of((await seen_of(server, wire, reply)).result) == [("c1", {"q": "x"})]
