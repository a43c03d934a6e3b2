"""The tool loop."""

import threading
from datetime import date
from functools import partial
from typing import Annotated, Literal

import anyio
import pytest
from pydantic import BaseModel, Field

from streamhooks import (
    Client,
    ConfigError,
    Deny,
    Guard,
    PluginError,
    Tool,
    ToolError,
    ToolFailure,
    Usage,
    step_count_is,
)
from streamhooks.providers import Report
from streamhooks_rules import Rule
from tests.support.runs import Script, play, plugin, tool_input
from tests.support.server import PATIENCE


def calls(*pairs):
    blocks = [
        tool_input(text, index=n, id=f"c{n}", name=name) for n, (name, text) in enumerate(pairs)
    ]
    return [*(event for block in blocks for event in block), Report(finish_reason="stop")]


def add(a: int, b: int = 1) -> int:
    """Add two numbers."""
    return a + b


ADD = calls(("add", '{"a":2}'))


def outputs(seen):
    return [event.result.output for event in seen.of("tool_result")]


async def test_a_round_trip():
    model = Script(
        ["Let me see.", *ADD, Report(usage=Usage(1, 2))], ["3.", Report(usage=Usage(3, 4))]
    )
    seen = await play(model, tools=[add])
    assert seen.types[-9:-5] == ["tool_input_delta", "tool_input_end", "tool_result", "step_end"]
    assert [(end.step, end.finish_reason) for end in seen.of("step_end")] == [
        (1, "tool_calls"),
        (2, None),
    ]
    assert (seen.result.text, seen.result.tool_calls, seen.result.usage) == ("3.", (), Usage(4, 6))
    assert model.requests[1].messages == seen.result.messages[:3]
    assert model.requests[1].to_dicts()[-1] == {
        "role": "tool",
        "tool_call_id": "c0",
        "content": "3",
    }


async def test_stream_text_puts_a_blank_line_between_steps():
    client = Client(Script(["One.", *ADD], ADD, ["Two."]))
    async with client.stream_text("Hi", tools=[add]) as run:
        assert "".join([text async for text in run]) == "One.\n\nTwo."


class Place(BaseModel):
    city: str


async def test_schemas_and_values_come_from_the_annotations():
    async def plan(
        place: Place,
        /,
        day: Annotated[date, Field(description="When to go.")],
        *,
        copy: Literal["a", "b"] = "a",
        size: int = Field(2, gt=0),
        account: str,
    ) -> Place:
        return Place(city=f"{place.city} {day.year} {copy} {size} {account}")

    model = Script(calls(("plan", '{"place":{"city":"Oslo"},"day":"2030-01-02"}')), ["ok"])
    seen = await play(model, tools=[partial(plan, account="mine")])
    assert outputs(seen) == [{"city": "Oslo 2030 a 2 mine"}]
    schema = model.requests[0].tools[0].parameters
    assert (list(schema["properties"]), schema["required"]) == (
        ["place", "day", "copy", "size"],
        ["place", "day"],
    )
    assert schema["properties"]["day"] == {
        "type": "string",
        "format": "date",
        "description": "When to go.",
    }


def wrong() -> int:
    return "ZX-4821"


def opaque():
    return object()


def refuses():
    raise ToolFailure("no such city")


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("ad", "{}", "did you mean 'add'"),
        ("add", "{}", "a: Field required"),
        ("add", '{"a":"2"}', "valid integer"),
        ("add", '{"a":2,"c":1}', "c: Extra inputs"),
        ("add", '{"a":2,"a":3}', "twice"),
        ("add", '{"a":', "not valid JSON"),
        ("wrong", "{}", "returned an invalid value"),
        ("opaque", "", "cannot be written as JSON"),
        ("refuses", "{}", "no such city"),
    ],
)
async def test_failures_go_to_the_model_in_start_order(name, arguments, cause):
    model = Script(calls((name, arguments), ("add", '{"a":1}')), ["Sorry."])
    seen = await play(model, tools=[add, wrong, opaque, refuses])
    start = seen.types.index("tool_error")
    assert seen.types[start : start + 4] == ["tool_error", "tool_result", "tool_result", "step_end"]
    failed, fine = model.requests[1].messages[-1].content
    assert (cause in failed.output, failed.is_error, fine.output) == (True, True, 2)
    assert (seen.result.text, "ZX" in seen.everything) == ("Sorry.", False)


@pytest.mark.parametrize("reason", ["length", "content_filter", "TIMEOUT", "malformed_tool_use"])
async def test_nothing_runs_from_a_reply_that_did_not_end_by_itself(reason):
    reply = [*calls(("add", '{"a":1}'), ("opaque", "")), Report(finish_reason=reason)]
    seen = await play(reply, tools=[add, opaque])
    assert (outputs(seen), [call.name for call in seen.result.pending_tool_calls]) == ([], ["add"])


@pytest.mark.parametrize("kind", [KeyError, SystemExit])
async def test_any_other_exception_ends_the_run_and_keeps_what_was_done(kind):
    def breaks():
        raise kind("ZX-4821")

    model = Script(calls(("add", '{"a":1}'), ("breaks", "{}"), ("add", '{"a":5}')))
    seen = await play(model, tools=[add, breaks], tool_concurrency=1)
    error = seen.result.error
    assert (type(error), error.tool, type(error.__cause__)) == (ToolError, "breaks", kind)
    assert (outputs(seen), "ZX" in seen.everything) == ([2], False)
    assert [result.is_error for result in seen.result.messages[-1].content] == [False, True, True]


@pytest.mark.parametrize(("limit", "peak"), [(1, 1), (3, 3), (10, 5)])
def test_concurrency(backend, limit, peak):
    running, counts = set(), []

    async def wait(n: int) -> int:
        running.add(n)
        counts.append(len(running))
        await anyio.sleep(0.01 * (5 - n) + 0.02)
        running.remove(n)
        return n

    model = Script(calls(*(("wait", f'{{"n":{n}}}') for n in range(5))), ["ok"])
    seen = anyio.run(partial(play, model, tools=[wait], tool_concurrency=limit), backend=backend)
    assert (max(counts), outputs(seen)) == (peak, [0, 1, 2, 3, 4])


async def test_plain_functions_run_beside_each_other():
    barrier = threading.Barrier(2, timeout=PATIENCE)
    model = Script(calls(("meet", "{}"), ("meet", "{}")), ["ok"])
    seen = await play(model, tools=[Tool(name="meet", handler=lambda: barrier.wait())])
    assert sorted(outputs(seen)) == [0, 1]


def test_cancelling_a_run_cancels_its_tools(backend):
    log = []

    async def main():
        async def stall():
            try:
                scope.cancel()
                await anyio.sleep_forever()
            finally:
                log.append("cancelled")

        ends = plugin(stream_end=lambda result: log.append(result.messages[-1].content[0].is_error))
        with anyio.CancelScope() as scope:
            await Client(Script(calls(("stall", "{}"))), plugins=[ends]).run("Hi", tools=[stall])

    anyio.run(main, backend=backend)
    assert log == ["cancelled", True]


async def stops_at_a_result(step):
    return step.tool_results[0].output == 3


@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({}, 10),
        ({"max_steps": 2}, 2),
        ({"stop_when": step_count_is(3)}, 3),
        ({"stop_when": stops_at_a_result}, 1),
    ],
)
async def test_when_the_loop_stops(settings, steps):
    seen = await play(ADD, tools=[add], **settings)
    assert (len(outputs(seen)), seen.result.finish_reason) == (steps, "tool_calls")
    assert (seen.result.messages[-1].role, seen.result.pending_tool_calls) == ("tool", ())


async def test_with_no_execution_the_caller_carries_on():
    model = Script(ADD, ["3."])
    client = Client(model)
    first = await client.run("Hi", tools=[add], tool_execution="none")
    (call,) = first.pending_tool_calls
    answer = {"role": "tool", "tool_call_id": call.id, "content": "3"}
    assert (await client.run([*first.messages, answer], tools=[add])).text == "3."


async def test_a_call_without_a_handler_is_left_to_the_caller():
    definitions = [Tool(name="add"), {"type": "function", "function": {"name": "ask"}}]
    model = Script(calls(("add", '{"a":1}'), ("ask", "{}")))
    seen = await play(model, tools=[*definitions, add])
    assert [(tool.name, tool.description) for tool in model.requests[0].tools] == [
        ("add", "Add two numbers."),
        ("ask", ""),
    ]
    assert (outputs(seen), [call.name for call in seen.result.pending_tool_calls]) == ([2], ["ask"])


async def test_a_retry_in_step_three_reruns_nothing_and_corrections_last_one_step():
    ran, places = [], []

    def note(n: int) -> None:
        ran.append(n)

    steps = [calls(("note", '{"n":1}')), ["bad"], calls(("note", '{"n":2}'))]
    model = Script(*steps, [*calls(("note", '{"n":3}')), "bad"], ["ok"])
    spy = plugin(stream_request=lambda run: places.append((run.step, run.attempt, run.message_id)))
    seen = await play(
        model, Guard("bad", correction="Fix."), spy, tools=[note], client={"max_retries": 1}
    )
    assert (ran, seen.result.retries, seen.result.text) == ([1, 2], 2, "ok")
    assert [place[:2] for place in places] == [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2)]
    assert len({place[2] for place in places}) == 3
    assert ["Fix." in str(request.to_dicts()) for request in model.requests] == [
        False,
        False,
        True,
        False,
        True,
    ]


async def test_hooks_change_a_call_for_the_handler_only_and_chain():
    def doubles(name):
        return plugin(
            name,
            tool_call=lambda call: call.model_copy(
                update={"arguments": {"a": call.arguments["a"] * 2}}
            ),
            tool_result=lambda result: result.model_copy(
                update={"output": f"{result.output}{name}"}
            ),
        )

    model = Script(ADD, ["ok"])
    seen = await play(model, doubles("x"), doubles("y"), tools=[add])
    call, result = (message.content[0] for message in model.requests[1].messages[1:])
    assert (call.arguments, result.output, outputs(seen)) == ({"a": 2}, "9xy", ["9xy"])


async def test_only_a_returned_call_reaches_the_handler():
    def stream_event(event):
        if event.type == "tool_input_end":
            event.arguments["a"] = 100

    meddles = plugin(stream_event=stream_event, tool_call=lambda call: call.arguments.update(a=200))
    assert outputs(await play(Script(ADD, ["ok"]), meddles, tools=[add])) == [3]


@pytest.mark.parametrize(("shadow", "output"), [([], "Not now."), (["p"], 3)])
async def test_deny(shadow, output):
    denies = plugin(tool_call=lambda: Deny("Not now."))
    seen = await play(Script(ADD, ["ok"]), denies, tools=[add], client={"shadow": shadow})
    (finding,) = seen.result.findings
    assert (outputs(seen), finding.action, finding.enforced) == ([output], "deny", not shadow)


async def test_an_error_is_shown_only_after_the_result_hooks():
    hides = plugin(tool_result=lambda result: result.model_copy(update={"output": "hidden"}))
    seen = await play(Script(calls(("refuses", "{}")), ["ok"]), hides, tools=[refuses])
    assert (seen.of("tool_error")[0].message, "city" in seen.everything) == ("hidden", False)


@pytest.mark.parametrize(
    "hooks",
    [
        {"tool_call": lambda call: 1 / (call.id == "c0") and None},
        {"tool_call": lambda call: call.model_copy(update={"name": "other"})},
        {"tool_call": lambda call: call.model_copy(update={"arguments": {"a": date.min}})},
        {"tool_result": lambda: "text"},
        {"tool_result": lambda result: result.model_copy(update={"text": "hidden"})},
        {"tool_result": lambda result: result.model_copy(update={"output": object()})},
    ],
)
async def test_a_broken_tool_hook_lets_nothing_by(hooks):
    ran = []

    def read() -> str:
        ran.append(1)
        return "ZX-4821"

    seen = await play(calls(("read", "{}"), ("read", "{}")), plugin(**hooks), tools=[read])
    assert isinstance(seen.result.error, PluginError)
    assert (bool(ran), "ZX" in seen.everything) == ("tool_result" in hooks, False)


async def test_a_tool_that_a_plugin_took_away_does_not_run():
    removes = plugin(
        stream_request=lambda request: request.model_copy(update={"tools": request.tools[1:]})
    )
    seen = await play(Script(ADD, ["ok"]), removes, tools=[add, wrong])
    assert "there is no tool 'add'" in outputs(seen)[0]


async def test_a_rules_warning_goes_in_front_of_the_result():
    rule = Rule.from_text("---\ncondition: '\"a\":2'\naction: warn\n---\nMind the two.")
    model = Script(calls(("add", '{"a":2}'), ("add", '{"a":5}')), ["ok"])
    assert outputs(await play(model, tools=[add], client={"rules": rule})) == [
        "Mind the two.\n\n3",
        6,
    ]


def takes_a_lock(lock: threading.Thread): ...


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"tools": [takes_a_lock]}, "'takes_a_lock' has no JSON schema"),
        ({"tools": [lambda: 1]}, "cannot be a tool's name"),
        ({"tools": [add, Tool(name="add", handler=wrong)]}, "two tools are named"),
        ({"tools": [{"type": "web_search"}]}, "tools.0"),
        ({"tool_execution": "manual"}, "tool_execution"),
        ({"max_steps": 0}, "max_steps"),
        ({"stop_when": 3}, "step_count_is"),
    ],
)
def test_bad_settings(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        Client(Script()).stream("Hi", **settings)
