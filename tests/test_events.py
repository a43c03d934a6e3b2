import subprocess
import sys

import pytest

import streamhooks
from streamhooks import ConfigError, Flag, Guard, Message, event_from_json
from streamhooks import events as ev
from tests.support.runs import Script, play, plugin, tool_input


async def all_kinds_of_event():
    thought = [ev.ReasoningDelta(0, "hm"), ev.ReasoningEnd(0, signature="s")]
    calls = [*tool_input('{"a":[1]}'), *tool_input("{", id="c2")]
    model = Script(["bad"], [*thought, "\u00e9\x1b\u2028\ud83d", ev.ImageEnd(1, "AAAA"), *calls])
    seen = await play(model, Guard("bad"))
    failed = await play(["bad"], Guard("bad", action="stop"))
    return [*seen.events, failed.events[-1]]


async def test_every_event_round_trips_as_one_line_of_ascii():
    events = await all_kinds_of_event()
    assert {type(event).__name__ for event in events} == {*ev.__all__} - {
        "Event",
        "event_from_json",
    }
    for event in events:
        line = event.to_json()
        assert line.isascii()
        assert line.isprintable()
        assert event_from_json(line) == event
    error = event_from_json(events[-1].to_json()).error
    assert (type(error), error.plugin) == (streamhooks.StreamAbortedError, "Guard")


async def test_any_data_of_a_finding_can_be_written():
    flags = [Flag("x", data=data) for data in ({"a": {1}}, b"\xff", {(1, 2): 3}, float("nan"))]
    seen = await play(["a"], plugin(stream_delta=lambda: flags))
    written = [
        finding.data for finding in event_from_json(seen.events[-1].to_json()).result.findings
    ]
    assert written == [{"a": "{1}"}, r"b'\xff'", "{(1, 2): 3}", "nan"]


@pytest.mark.parametrize("text", ["", "[]", '{"type":"nope"}', '{"type":"text_delta"}'])
def test_what_is_not_an_event(text):
    with pytest.raises(ConfigError, match="not a"):
        event_from_json(text)


def test_predicates():
    events = ev.StartEvent(), ev.TextStart(0), ev.ToolInputDelta(0, ""), ev.TextEnd(0)
    assert [event.is_start for event in events] == [True, True, False, False]
    assert [event.is_delta for event in events] == [False, False, True, False]


def test_openai_style_messages_round_trip():
    function = {"name": "f", "arguments": '{"a":"x"}'}
    picture = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,AAAA"}}
    entries = [
        {"role": "user", "content": [{"type": "text", "text": "q"}, picture]},
        {
            "role": "assistant",
            "content": "",
            "tool_calls": [{"id": "c", "type": "function", "function": function}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "r"},
    ]
    request = streamhooks.Request(messages=[Message(**entry) for entry in entries])
    assert request.to_dicts() == entries
    question, call, answer = request.map_text(str.upper).messages
    assert (question.text, call.tool_calls[0].arguments, answer.content[0].text) == (
        "Q",
        {"a": "X"},
        "R",
    )


def test_a_tools_answer_may_be_given_as_parts():
    content = [streamhooks.TextPart(text="a"), {"type": "text", "text": "b"}, "c"]
    assert Message(role="tool", tool_call_id="x", content=content).tool_results[0].output == "abc"


def test_importing_loads_no_optional_package():
    code = "import streamhooks, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"typer", "rich", "torch", "transformers", "yaml", "regex", "botocore"} & set(loaded)
