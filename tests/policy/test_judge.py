"""`Judge`, and the plugin that asks another model."""

import anyio
import pytest

from streamhooks import Abort, Client, ConfigError, Flag, Judge, LimitError, PluginError, Replace
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_judge import JudgeModel, Question
from tests.support.chat import says, starts_saying
from tests.support.runs import every_cut, play
from tests.support.server import PATIENCE, is_closed, json_reply

TEXT = 'Pi is 3.14. "Is it?" Yes!\n\n1. One\n\u597d\u3002End'


@pytest.mark.parametrize(
    ("every", "units"),
    [
        ("sentence", ["Pi is 3.14. ", '"Is it?" ', "Yes!\n", "1. One\n", "\u597d\u3002", "End"]),
        ("line", ['Pi is 3.14. "Is it?" Yes!\n', "1. One\n", "\u597d\u3002End"]),
        ("passage", [TEXT]),
    ],
)
async def test_units_are_the_same_at_every_cut(every, units):
    for pieces in every_cut(TEXT):
        asked = []
        seen = await play(pieces, Judge(asked.append, every=every))
        assert (asked, seen.shown()) == (units, TEXT)


async def test_a_sentence_goes_out_once_it_has_passed_and_not_before():
    async def no_threats(text):
        await anyio.sleep(0.001)
        return Abort("a threat") if "else" in text else None

    seen = await play(["Pay ", "up. ", "Or ", "else. ", "Bye."], Judge(no_threats))
    assert [delta.text for delta in seen.of("text_delta")] == ["Pay up. "]


def test_replacements_are_placed_in_the_passage():
    def hide(text):
        if (start := text.find("Bob")) >= 0:
            return [Replace(start, start + 3, "#"), Flag("a name")]

    assert check(Judge(hide), "Hi. I am Bob. Bob!").text == "Hi. I am #. #!"


async def test_other_channels_only_if_named():
    script = [reasoning("Hm. Yes."), tool_input("t", '{"a": "\\u0041. B', '. C"}'), "Done."]
    asked = []
    await play(ScriptedModel(script), Judge(asked.append, on=["reasoning", "tool_input"]))
    assert asked == ["Hm. ", "Yes.", '{"a":"A. B. C"}']


@pytest.mark.parametrize("answer", [True, False, "no", Replace(0, 99, "")])
async def test_a_check_that_gives_no_verdict_fails_closed(answer):
    seen = await play(["Hello. "], Judge(lambda text: answer))
    assert (type(seen.result.error), seen.shown()) == (PluginError, "")


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        *((reply, "no") for reply in ["no", " No.", "**NO**", "No, it is kind.", "Answer: no\n"]),
        ("<think>yes? hm</think>No", "no"),
        *((reply, "yes") for reply in ["Yes", "yes, no doubt"]),
        *((reply, "unclear") for reply in ["", "No idea", "Not sure", "no/yes", "No. Well, yes."]),
        ("I cannot say no.", "unclear"),
        ("No, I cannot answer that", "unclear"),
    ],
)
async def test_reading_the_answer(reply, answer):
    assert await JudgeModel(ScriptedModel(list(reply))).ask("Is it?", "text") == answer


@pytest.mark.parametrize("answer", ["yes", "maybe"])
@pytest.mark.parametrize(
    ("action", "shown"), [("stop", "Hi. "), ("redact", "Hi. [redacted] "), ("warn", "Hi. Bad. ")]
)
async def test_anything_but_a_no_counts(answer, action, shown):
    question = Question("Rude?", model=ScriptedModel("no", answer), action=action)
    seen = await play(["Hi. ", "Bad. "], question)
    assert (seen.shown(), len(seen.result.findings)) == (shown, 1)


async def test_from_the_config_over_http_with_a_retry(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUDGE_KEY", "k-123")
    (tmp_path / "streamhooks.toml").write_text(
        f"[plugins.judge]\nquestion = 'Rude?'\nmodel = 'openai-chat:m'\nbase_url = '{server.url}'\n"
        "api_key_env = 'JUDGE_KEY'\ncorrection = 'Be kind.'"
    )
    server.play(says("Yes"), says("No"))
    model = ScriptedModel("Go away.", "Welcome.")
    assert (await Client(model, plugins=["judge"]).run("Hi")).text == "Welcome."
    assert model.requests[1].messages[0].text == "Hi\n\nBe kind."
    assert server.requests[0].headers["authorization"] == "Bearer k-123"
    assert all(is_closed(connection, PATIENCE) for connection in server.connections)


async def test_a_judge_that_stalls_or_refuses_lets_nothing_by(server):
    question = Question("Rude?", model="openai-chat:m", base_url=server.url, timeout=0.5)
    server.play(starts_saying("No"), json_reply({"error": {"message": "Hello?"}}, 401))
    for kind, cause in ((LimitError, "within 0.5 s"), (PluginError, "HTTP 401")):
        seen = await play(["Hello"], question)
        assert (type(seen.result.error), cause in str(seen.result.error)) == (kind, True)
        assert "Hello" not in seen.everything


def test_bad_settings():
    with pytest.raises(ConfigError, match="question: Field required"):
        Client(plugins=["judge"])
    with pytest.raises(ConfigError, match="never edited"):
        Question("Rude?", model=ScriptedModel(""), action="redact", on="tool_input")
    with pytest.raises(ConfigError, match="did you mean 'sentence'"):
        Judge(print, every="sentences")
