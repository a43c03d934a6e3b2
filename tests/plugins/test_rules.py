"""What rules do to a stream."""

import pytest

from streamhooks import Client
from streamhooks.events import ReasoningDelta
from tests.support.rules import rule
from tests.support.runs import Script, every_cut, play, tool_input


async def under(rules, model):
    return await play(model, client={"rules": rules})


async def test_the_body_is_the_correction_and_the_terms_apply():
    model = Script(["so ", "bad"])
    rules = [rule("words: bad\ncontext: keep\nmaxRetries: 1"), rule("condition: ba", "Two.", "s")]
    seen = await under(rules, Script(["so ", "bad."]))
    assert [finding.data for finding in seen.result.findings[:2]] == [{"rule": "r"}, {"rule": "s"}]
    assert seen.result.retries == 1
    await under(rules[0], model)
    assert [message.text for message in model.requests[1].messages] == ["Hi", "so ", "Fix."]


async def test_actions():
    rules = [
        rule("condition: one\naction: warn", name="w"),
        rule("condition: tw+o\naction: redact\nreplacement: [gone]", name="x"),
        rule("condition: three\naction: stop", name="s"),
        rule("condition: o\nenabled: false"),
    ]
    seen = await under(rules, ["o", "ne tw", "wo ", "th", "ree"])
    assert [delta.text for delta in seen.of("text_delta")] == ["o", "ne ", "[gone] "]
    assert [(f.action, f.reason) for f in seen.result.findings] == [
        ("flag", "rule w"),
        ("replace", "rule x"),
        ("abort", "rule s"),
    ]
    assert seen.result.retries == 0


@pytest.mark.parametrize(
    ("scope", "fires_on"),
    [
        ("", ["text", "bash", "write"]),
        ("scope: thinking", ["reasoning"]),
        ("scope: tool", ["bash", "write"]),
        ("scope: text, tool:BASH", ["text", "bash"]),
    ],
)
async def test_scope(scope, fires_on):
    places = {
        "text": ["bad"],
        "reasoning": [ReasoningDelta(0, "bad")],
        "bash": tool_input('{"a":"bad"}', name="Bash"),
        "write": tool_input('{"a":"bad"}', name="write"),
    }
    rules = rule(f"condition: bad\naction: warn\n{scope}")
    counts = {
        place: len((await under(rules, out)).result.findings) for place, out in places.items()
    }
    assert counts == {place: int(place in fires_on) for place in places}


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Cat cats bobcat CAT.", "# cats bobcat #."),
        ("cat\n food, cat fool", "#, # fool"),
        ("C++17 abc++", "#17 abc++"),
        ("don\u2019t STRASSE cafe\u0301", "# # #"),
        ("\u8fd9\u662f\u79d8\u5bc6\u4e86", "\u8fd9\u662f#\u4e86"),
    ],
)
async def test_words(text, shown):
    words = "[cat, cat food, c++, don't, stra\u00dfe, caf\u00e9, \u79d8\u5bc6]"
    rules = rule(f"words: {words}\naction: redact\nreplacement: '#'")
    for pieces in every_cut(text):
        assert (await under(rules, pieces)).shown() == shown


async def test_a_finished_call_is_matched_as_compact_json_too():
    rules = rule("condition: '\"force\":true'\naction: stop")
    seen = await under(rules, tool_input('{"force": ', "true}"))
    assert (seen.result.error.reason, seen.result.tool_calls) == ("rule r", ())


@pytest.mark.parametrize(("key", "fires"), [("old_string", False), ("new_string", True)])
async def test_what_an_edit_removes_is_not_matched(key, fires):
    outputs = tool_input(*f'{{"edits":[{{"{key}":"bad"}}]}}', name="edit")
    assert bool((await under(rule("words: bad"), outputs)).result.error) == fires


async def test_rules_from_the_config_join_those_given(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.md").write_text("---\ncondition: a\naction: redact\nreplacement: 1\n---")
    (tmp_path / "streamhooks.toml").write_text("[plugins.rules]\nrules = 'a.md'")
    given = rule("condition: b\naction: redact\nreplacement: 2")
    assert (await Client(Script(["ab"]), plugins=["rules"]).run("Hi")).text == "1b"
    assert (await Client(Script(["ab"]), rules=given).run("Hi")).text == "12"
