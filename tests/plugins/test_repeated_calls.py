import itertools

import pytest

from streamhooks import Client, ConfigError, Message, ToolCall, ToolResult, collect
from streamhooks.testing import ScriptedModel, tool_input
from streamhooks_loops import Loops
from tests.support.chat import DONE, call, chunk, says
from tests.support.server import Reply

STATUS = tool_input("status", {"job": 1, "all": True})


def steps(*results, tool="status"):
    messages = [Message(role="user", content="Go")]
    for number, result in enumerate(results):
        name, output = result if isinstance(result, tuple) else (tool, result)
        call = ToolCall(id=f"c{number}", name=name, arguments={"all": True, "job": 1})
        messages.append(Message(role="assistant", content=call))
        messages.append(Message(role="tool", content=ToolResult(call_id=call.id, output=output)))
    return messages


async def aborts(messages, *replies, **settings):
    model = ScriptedModel(*(replies or [STATUS]), "Done.")
    async with Client(model, plugins=[Loops(**settings)]) as client:
        await client.run(messages)
    return len(model.requests) - 1


async def test_identical_calls_in_one_reply():
    assert await aborts("Go", [STATUS] * 60) == 1
    assert await aborts("Go", [STATUS] * 7, [STATUS] * 7) == 0
    assert await aborts("Go", [tool_input("status", {"job": n}) for n in range(60)]) == 0


@pytest.mark.parametrize(
    ("messages", "count"),
    [
        (steps(*["same"] * 7), 1),
        (steps(*["same"] * 6), 0),
        (steps(*[f"{n}%" for n in range(30)]), 0),
        (steps(*[f"Chunk ID: a{n}\nWall time: 0.{n} seconds\nOutput:\nx" for n in range(9)]), 1),
        (steps(*["same", ("sleep", "")] * 7), 1),
        (steps(*[step for n in range(9) for step in ("same", ("edit", str(n)))]), 0),
        ([*steps(*["same"] * 7), Message(role="user", content="A reminder")], 1),
        ([*steps(*["same"] * 7), Message(role="assistant", content="Not yet"), *steps()], 0),
    ],
)
async def test_calls_in_the_history(messages, count):
    assert await aborts(messages) == count


async def test_a_retry_is_judged_as_strictly():
    assert await aborts(steps(*["same"] * 7), ["Again.", STATUS], ["Again.", STATUS]) == 2


async def test_settings():
    history = steps(*["same"] * 7)
    assert await aborts(history, polling_tools="Status") == 0
    assert await aborts(history, on="text") == 0
    assert await aborts(history, calls=9) == 0
    with pytest.raises(ConfigError, match="calls"):
        Loops(calls=1)


@pytest.mark.parametrize(("results", "runs"), [(itertools.repeat(0), 7), (itertools.count(), 10)])
async def test_a_tool_that_the_client_runs(results, runs):
    ran = []

    def status(job: int, all: bool) -> str:
        """Says how far a job is."""
        ran.append(job)
        return str(next(results))

    model = ScriptedModel(*[STATUS] * 10, "Done.")
    async with Client(model, plugins=["loops"]) as client:
        await collect(client.stream("Go", tools=[status], max_steps=20))
    assert len(ran) == runs
    assert ("same call" in str(model.requests[-1].messages)) == (runs == 7)


@pytest.mark.parametrize(("outputs", "repeats"), [([], 60), (["same"] * 9, 1), (range(9), 1)])
async def test_through_the_relay(server, outputs, repeats):
    messages = [{"role": "user", "content": "Go"}]
    for number, output in enumerate(outputs):
        function = {"name": "status", "arguments": '{"job": 1}'}
        made = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [made]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": str(output)})
    calls = [call('{"job":1}', index=n, id=f"new{n}", name="status") for n in range(repeats)]
    server.play(Reply([*calls, chunk("tool_calls"), DONE]), says("Done."))
    async with Client(plugins=["loops"]) as client, client.http_client() as http:
        body = {"model": "m", "stream": True, "messages": messages}
        response = await http.post(f"{server.url}/chat/completions", json=body)
    is_polling = isinstance(outputs, range)
    assert ("new0" in response.text) == is_polling
    assert ("Done." in response.text) != is_polling
