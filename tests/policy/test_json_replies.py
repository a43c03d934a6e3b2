"""A reply that was asked for as JSON, and a reply that is empty."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import Abort, Guard, Judge, Replace
from streamhooks.events import ReasoningDelta
from streamhooks.policy import Hit, ModelScanner, Policy
from streamhooks_pii import Pii
from streamhooks_rules import Rule, Rules
from tests.support.runs import Script, cut_at, cut_points, every_cut, play, plugin, tool_input

AS_JSON = {"extra": {"response_format": {"type": "json_object"}}}


async def shown_at_every_cut(text, policy):
    shown = {(await play(pieces, policy, **AS_JSON)).shown() for pieces in every_cut(text)}
    assert len(shown) == 1
    return shown.pop()


@pytest.mark.parametrize(
    "text", [r'{"a":"x\nKestrel"}', r'{"a":"\u004bes\u0074rel"}', r'{"\u004bestrel":1}']
)
async def test_an_escape_hides_nothing(text):
    rules = Rules(Rule.from_text("---\nwords: [Kestrel]\naction: stop\n---"))
    for pieces in every_cut(text):
        seen = await play(pieces, rules, **AS_JSON)
        assert seen.result.blocked
        assert not {"K", "4"} & set(seen.shown())


async def test_an_escape_makes_no_word():
    text = r'{"a":"x\nice"}'
    assert await shown_at_every_cut(text, Guard("nice", action="redact")) == text


@pytest.mark.parametrize(
    ("pattern", "text", "redacted"),
    [
        ("4111", '{"a": -14111.5e3, "b": 7}', '{"a": "#", "b": 7}'),
        ("4111", "4111", '"#"'),
        ("^Sorry", '["Sorry, no"]', '["#, no"]'),
        ('(?<="pin": ")[0-9]+', '{"pin": "12", "b": "12"}', '{"pin": "#", "b": "12"}'),
        ('admin": true', '{"is_admin": true, "b": 1}', '{"is_#": "#", "b": 1}'),
        ('say "hi"', r'["I say \"hi\"\n"]', r'["I #\n"]'),
        ("4111", "Sure: it is 4111.", "Sure: it is #."),
    ],
)
async def test_redaction(pattern, text, redacted):
    guard = Guard(pattern, action="redact", replacement="#")
    assert await shown_at_every_cut(text, guard) == redacted


async def test_a_card_as_a_number():
    shown = await shown_at_every_cut('{"card": 4111111111111111}', Pii())
    assert json.loads(shown) == {"card": "[card]"}


texts = st.text('ab1"\\\n\u00e9\U0001f600 ', max_size=6)
values = st.recursive(
    texts | st.integers(-200, 200) | st.floats(-2, 2) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


@given(
    values,
    st.sampled_from(["ab", "1+", r"a\W*1", '"', r"\\", "\u00e9", "ru", r"b\s", ", ", "u00"]),
    st.sampled_from(["#", '"', "\\", "", "x\ny", "0"]),
    st.booleans(),
    cut_points,
)
async def test_redacted_json_is_json_wherever_it_is_cut(value, pattern, text, escaped, points):
    reply = json.dumps(value, ensure_ascii=escaped)
    guard = Guard(pattern, action="redact", replacement=text)
    whole = await play([reply], guard, **AS_JSON)
    cut = await play(cut_at(reply, points), guard, **AS_JSON)
    assert json.loads(cut.result.text) == json.loads(whole.result.text)
    if not whole.result.findings:
        assert cut.result.text == reply


async def test_a_model_scanner_sees_each_string_and_its_hits_are_exact():
    def find(text):
        return [Hit("name", at := text.find("Zo\u00eb"), at + 3)] if "Zo\u00eb" in text else []

    policy = Policy(ModelScanner(find), action="redact", replacement="#")
    shown = await shown_at_every_cut(r'{"a": "\"Hi\" Zo\u00eb!\nBye"}', policy)
    assert shown == r'{"a": "\"Hi\" #!\nBye"}'


async def test_a_judge_sees_keys_and_numbers_too_and_a_whole_passage_as_written():
    text, sentences, passages = r'{"refund": 5, "a": "\u004bes"}', [], []

    def hide(sentence):
        sentences.append(sentence)
        return Replace(start := sentence.index("Kes"), start + 3, '"')

    judges = Judge(hide), Judge(passages.append, every="passage", name="whole")
    seen = await play([text], *judges, **AS_JSON)
    assert (sentences, passages) == (['{"refund": 5, "a": "Kes"}'], [text])
    assert json.loads(seen.shown()) == {"refund": 5, "a": '"'}


def _requires_text(text):
    return None if "Thanks" in text else Abort("no thanks", correction="Say thanks.")


@pytest.mark.parametrize("reply", [[], [""], [ReasoningDelta(0, "Hm.")], [" ", "\n"]])
@pytest.mark.parametrize(
    "policy",
    [
        Judge(_requires_text, every="passage"),
        plugin(
            stream_passage_end=lambda passage: (
                _requires_text(passage.text) if passage.type == "text" else None
            )
        ),
    ],
)
async def test_an_empty_reply_can_be_refused(reply, policy):
    seen = await play(Script(reply, ["Thanks."]), policy)
    assert (seen.result.text, seen.result.retries) == ("Thanks.", 1)


async def test_a_reply_of_calls_is_not_empty_and_an_empty_one_has_no_events():
    for reply in (tool_input("{}"), ["\n", *tool_input("{}")]):
        seen = await play(reply, Judge(_requires_text, every="passage"))
        assert (seen.result.error, seen.result.findings) == (None, ())
    assert (await play([], Guard("x"))).types == ["start", "step_end", "done"]
