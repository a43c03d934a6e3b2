"""Time here is trio's mock clock, which jumps whenever all tasks sleep."""

import anyio
import pytest
import trio
import trio.testing

from streamhooks import Client, ConfigError, collect
from streamhooks.events import ReasoningDelta
from streamhooks.testing import ScriptedModel, reasoning, tool_input
from streamhooks_budget import Budget
from tests.support.chat import chat_client, starts_saying
from tests.support.runs import play, watch
from tests.support.server import PATIENCE, is_closed


def in_mock_time(model, budget, shadow=(), **settings):
    async def main():
        client = Client(model, plugins=[budget], shadow=shadow)
        return await collect(client.stream("Hi", **settings)), trio.current_time()

    return trio.run(main, clock=trio.testing.MockClock(autojump_threshold=0))


async def test_a_channel_has_its_limit_afresh_in_each_attempt():
    model = ScriptedModel([reasoning("12", "34")], [reasoning("123"), "A long answer"])
    seen = await play(model, Budget(reasoning={"characters": 3}))
    assert (seen.result.text, seen.shown("reasoning")) == ("A long answer", "12123")
    assert seen.result.findings[0].reason == "reasoning is over 3 characters"
    assert "Think briefly" in model.requests[1].messages[0].text


async def test_the_limit_of_a_run_counts_all_channels_and_steps_and_is_final():
    def t() -> str:
        return "not counted"

    model = ScriptedModel([reasoning("12"), tool_input("t", "{}")], ["34", "5"])
    result = (await play(model, Budget(characters=6), tools=[t])).result
    assert (result.text, result.retries) == ("34", 0)
    assert result.error.reason == "the run is over 6 characters"


def test_a_channel_counts_only_its_own_time():
    async def model(request):
        for pause, output in [(50, ReasoningDelta(0, "a")), (9, ReasoningDelta(0, "b")), (50, "c")]:
            await anyio.sleep(pause)
            yield output
        for text in "def":
            await anyio.sleep(4)
            yield text

    budget = Budget(reasoning={"seconds": 10}, text={"seconds": 10, "action": "stop"})
    result, _ = in_mock_time(model, budget)
    assert (result.text, result.error.reason) == ("cde", "text is over 10 s")


async def goes_silent(request):
    yield "a"
    await anyio.sleep(500)
    yield "b"


def test_a_run_ends_on_time_though_the_model_is_silent():
    result, now = in_mock_time(goes_silent, Budget(seconds=20))
    assert (result.text, result.error.reason, now) == ("a", "the run is over 20 s", 20)


def test_a_deadline_in_shadow_is_only_recorded():
    result, _ = in_mock_time(goes_silent, Budget(seconds=20), shadow=["budget"])
    assert (result.text, [finding.enforced for finding in result.findings]) == ("ab", [False])


def test_no_request_follows_a_tool_that_used_up_the_time():
    async def t() -> str:
        await anyio.sleep(30)
        return "late"

    model = ScriptedModel(tool_input("t", {}))
    result, _ = in_mock_time(model, Budget(seconds=20), tools=[t])
    assert (result.error.reason, len(model.requests)) == ("the run is over 20 s", 1)


def test_a_deadline_closes_the_connection(server, backend):
    async def main():
        async with chat_client(server, plugins=[Budget(seconds=1)]) as client:
            seen = await watch(client.stream("Hi"))
            assert seen.types[-2:] == ["aborted", "error"]
            assert all(is_closed(connection, PATIENCE) for connection in server.connections)

    server.play(starts_saying("a"))
    anyio.run(main, backend=backend)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "no limit"),
        ("seconds = 0", "seconds: Input should be greater than 0"),
        ("reasoning.charcters = 5", "reasoning.charcters"),
        ("tokens = 5", "unknown setting 'tokens'"),
    ],
)
def test_bad_settings(table, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamhooks.toml").write_text(f"[plugins.budget]\n{table}")
    with pytest.raises(ConfigError, match=cause):
        Client(plugins=["budget"])
