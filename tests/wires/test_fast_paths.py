"""A response gives the same objects and events with the wires' fast paths as without them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.replies import WIRES, events_for
from fuzz.fast_paths import counted, switched_off
from streamhooks import StreamhooksError
from streamhooks.wires import load_wire
from streamhooks.wires.json_outline import JsonOutline
from streamhooks.wires.response import ResponseReader
from tests.support.recordings import RECORDINGS
from tests.support.runs import cut_at
from tests.support.shared import needs_shared
from tests.wires.test_recordings import events_of

STREAMS = [each for each in RECORDINGS if each.case["streaming"]]


def read(wire, pieces):
    reader = ResponseReader(load_wire(wire), streamed=True)
    seen = []
    try:
        for item in reader.all_objects(pieces):
            seen += [item, *reader.decode(item)]
    except StreamhooksError as error:
        seen.append(repr(error))
    return seen


def assert_same_as_plain(wire, events):
    body = b"".join(events)
    with switched_off():
        expected = read(wire, [body])
    for pieces in ([body], events, cut_at(body, range(701, len(body), 701))):
        assert read(wire, pieces) == expected


@needs_shared
@pytest.mark.parametrize("recording", STREAMS, ids=str)
def test_recordings(recording):
    assert_same_as_plain(recording.case["wire"], events_of(recording))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["", "event: a.b", "event: error", "event:error", ": data: ", "id: 1"]),
            st.sampled_from(["", "\n", "\r\n", "\r", "\n\n"]),
            st.sampled_from(["data: ", "data:", "data:  ", " data: ", "\ufeffdata: "]),
            st.sampled_from(['{"a":"data: {}"}', '{"a":\r1}', '{"a":\n1}', "[1]", "[DONE]", ""]),
            st.sampled_from(["\n\n", "\r\n\r\n", "\n\r\n", "\r\n\n", "\r\r", "\r\n", "\n", "\r"]),
        ),
        max_size=4,
    )
)
def test_any_mixture_of_fields_and_line_endings(events):
    assert_same_as_plain("anthropic", ["".join(event).encode() for event in events])


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("as_one_body", [False, True])
def test_each_provider_s_usual_event_skips_the_line_parser(wire, as_one_body):
    events = events_for("word" * 50, wire=wire, delta_size=4)
    with counted() as taken:
        read(wire, [b"".join(events)] if as_one_body else events)
    assert taken["ServerSentEvents._parse_usual_event"] >= 50


@given(
    st.dictionaries(st.text('"\\{}u '), st.lists(st.text('"\\{}[]:,\n\u00e9'), max_size=2)),
    st.integers(1, 9),
)
def test_an_outline_finds_the_end_wherever_a_string_is_cut(value, size):
    text = json.dumps(value)
    outline = JsonOutline()
    for start in range(0, len(text), size):
        assert outline.end is None
        outline.add(text[start : start + size])
    outline.add(" ")
    assert (outline.end, outline.is_broken) == (len(text), False)
