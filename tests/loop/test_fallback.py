"""A blocked run that ends as an ordinary reply."""

import pytest

from streamhooks import Abort, Client, ConfigError, Guard, PluginError, ProviderError
from streamhooks.events import ReasoningDelta, ReasoningEnd
from streamhooks.providers import Report
from streamhooks.testing import check
from streamhooks_rules import Rules
from tests.support.rules import rule
from tests.support.runs import Script, play, plugin, tool_input

STOP = Guard("BAD", action="stop")
SORRY = {"fallback": "Sorry."}


@pytest.mark.parametrize(
    ("released", "text"),
    [
        ("", "Sorry."),
        ("One ", "One \n\nSorry."),
        ("One\n", "One\n\nSorry."),
        ("One\n\n", "One\n\nSorry."),
        ("```sh\nls ", "```sh\nls \n```\n\nSorry."),
        ("```sh\nls\n```", "```sh\nls\n```\n\nSorry."),
    ],
)
@pytest.mark.parametrize("append_only", [False, True])
async def test_it_is_a_paragraph_of_its_own(released, text, append_only):
    outputs = [Report(response_id="r0"), released, "BAD"]
    seen = await play(outputs, STOP, client=SORRY, append_only=append_only)
    result = seen.result
    assert seen.shown() == result.text == result.messages[-1].text == text
    assert (result.error, result.finish_reason, result.blocked) == (None, "content_filter", True)
    assert ([finding.action for finding in result.findings], result.response_id) == (
        ["abort"],
        None,
    )
    assert seen.types.count("text_start") == seen.types.count("text_end")
    assert seen.types[-2:] == ["step_end", "done"]


async def test_it_comes_only_once_the_retries_are_used_up():
    blocked = (await play(["BAD"], Guard("BAD"), client=SORRY)).result
    assert (blocked.text, blocked.retries, blocked.blocked) == ("Sorry.", 3, True)
    mended = (await play(Script(["BAD"], ["ok"]), Guard("BAD"), client=SORRY)).result
    assert (mended.text, mended.blocked) == ("ok", False)


async def test_no_call_runs_and_the_history_has_text_alone():
    ran = []

    def write(a: str) -> None:
        ran.append(a)

    thought = [ReasoningDelta(0, "Hm"), ReasoningEnd(0, signature="s")]
    calls = [*tool_input('{"a":"x"}'), *tool_input('{"a":"BAD"}', index=2, id="c2")]
    result = (await play([*thought, *calls], STOP, client=SORRY, tools=[write])).result
    assert (ran, result.tool_calls) == ([], ())
    assert [part.type for part in result.messages[-1].content] == ["text"]


async def test_a_request_that_is_refused_gets_it_too():
    refuses = plugin(stream_request=lambda: Abort("no"))
    client = Client(Script(["Hello"]), plugins=[refuses]).with_options(fallback="Sorry.")
    async with client.stream_text("Hi") as run:
        assert [text async for text in run] == ["Sorry."]


async def test_an_empty_one_ends_the_reply_where_it_is():
    result = (await play(["One ", "BAD"], STOP, client={"fallback": ""})).result
    assert (result.text, result.error, result.finish_reason) == ("One ", None, "content_filter")


@pytest.mark.parametrize("client", [{}, SORRY])
@pytest.mark.parametrize("action", ["stop", "retry"])
async def test_a_rules_own_wins(client, action):
    rules = Rules(rule(f"condition: BAD\naction: {action}\nfallback: Ask the desk."))
    assert (await play(["BAD"], STOP, rules, client=client)).result.text == "Ask the desk."


def test_a_key_that_merely_looks_like_it_still_loads():
    assert "callback" in rule("condition: BAD\ncallback: x").warnings[0].text


def test_the_test_kit_does_not_take_it_for_the_models_text():
    rules = Rules(rule("condition: BAD\naction: stop\nfallback: No BAD words."))
    assert check(rules, "A BAD one", blocked="BAD").blocked


async def test_a_failure_is_still_an_error():
    broken = await play(["One"], plugin(stream_delta=lambda: 1 / 0), client=SORRY)
    cut = await play(["One", ProviderError("cut")], STOP, client=SORRY)
    assert [type(seen.result.error) for seen in (broken, cut)] == [PluginError, ProviderError]
    assert not any(seen.result.blocked or "Sorry" in seen.shown() for seen in (broken, cut))


def test_it_must_be_text():
    with pytest.raises(ConfigError, match="fallback"):
        Client(fallback=True)


@pytest.mark.parametrize("method", ["run", "complete"])
async def test_a_result_has_no_text_that_a_plugin_blocked_too_late(method):
    late = plugin(stream_passage_end=lambda: Abort("no"))
    as_json = {"response_format": {"type": "json_object"}}
    for plugins, extra, text in [([late], {}, ""), ([STOP], as_json, ""), ([STOP], {}, "One \n\n")]:
        client = Client(Script(["One ", "BAD"]), plugins=plugins, fallback="Sorry.")
        result = await getattr(client, method)("Hi", extra=extra)
        assert result.text == result.messages[-1].text == f"{text}Sorry."
