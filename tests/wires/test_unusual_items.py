"""Items that the vendors' SDKs take, though they are not what most replies hold."""

import pytest

from streamhooks import Guard, Message, Tool, ToolResult
from tests.support.runs import watch
from tests.support.sdk_types import assert_valid
from tests.support.server import json_reply
from tests.support.wires import WRITERS, call, text

RESPONSES = WRITERS["openai-responses"]
CUSTOM_TOOLS = {"tools": [{"type": "custom", "name": "shell"}]}

streamed_or_not = pytest.mark.parametrize("streamed", [True, False], ids=["streamed", "whole"])


@pytest.mark.parametrize("after", [[], [{"text": "Found."}]])
async def test_gemini_code_that_gets_no_result(server, after):
    wire = WRITERS["gemini"]
    parts = [{"executableCode": {"language": "PYTHON", "code": "search()"}}, *after]
    events = [{"candidates": [{"content": {"parts": [part]}}]} for part in parts]
    async with wire.client(server.play(wire.reply([*events, *wire.end("STOP")]))) as client:
        result = await client.run("Hi")
    assert (result.finish_reason, len(result.message.content)) == ("stop", len(parts))


@streamed_or_not
@pytest.mark.parametrize("blocks", [[text("a")], [call("f", "{}")]])
async def test_a_chat_call_of_empty_strings_is_none(server, streamed, blocks):
    wire = WRITERS["openai-chat"]
    whole = wire.whole(blocks, "stop")
    message = whole["choices"][0]["message"]
    blank = {"name": "", "arguments": ""}
    message["function_call"] = blank
    message["tool_calls"].append({"index": 1, "id": "", "type": "function", "function": blank})
    reply = wire.reply([{"choices": [{"delta": message}]}, *wire.end("stop")])
    async with wire.client(server.play(reply if streamed else json_reply(whole))) as client:
        assert len((await client.run("Hi")).message.content) == 1


def custom_call(content, name="shell", call_id="c1", **fields):
    labels = {"type": "custom_tool_call", "id": "ctc_1", "call_id": call_id, "name": name}
    return labels | {"input": content} | fields


def reply_of(item, streamed=True, finish="stop"):
    whole = RESPONSES.whole([], RESPONSES.finish[finish]) | {"output": [item]}
    events = [
        {"type": "response.output_item.added", "output_index": 0, "item": item | {"input": ""}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": f"response.{whole['status']}", "response": whole},
    ]
    return RESPONSES.reply(events) if streamed else json_reply(whole)


def shell(input: str) -> str:
    return f"ran {input}"


@streamed_or_not
async def test_a_custom_tool_is_checked_run_and_answered(server, streamed):
    item = custom_call('ls "a"\n')
    replies = reply_of(custom_call("rm -rf"), streamed), reply_of(item, streamed)
    server.play(*replies, RESPONSES.says(text("ok")))
    async with RESPONSES.client(server, plugins=[Guard("rm -rf")]) as client:
        assert (await client.run("Hi", tools=[shell], extra=CUSTOM_TOOLS)).text == "ok"
    body = server.requests[-1].json
    output = {"type": "custom_tool_call_output", "call_id": "c1", "output": 'ran ls "a"\n'}
    assert (body["input"][-2:], body["tools"]) == ([item, output], CUSTOM_TOOLS["tools"])
    assert_valid("openai-responses", body)


async def test_the_caller_may_answer_a_custom_call(server):
    server.play(reply_of(custom_call("ls")), RESPONSES.says(text("ok")))
    async with RESPONSES.client(server) as client:
        result = await client.run("Hi", extra=CUSTOM_TOOLS)
        (pending,) = result.pending_tool_calls
        assert (pending.id, pending.name, pending.arguments) == ("c1", "shell", {"input": "ls"})
        answer = Message(role="tool", content=ToolResult(call_id="c1", name="shell", output="a"))
        await client.run([*result.messages, answer])
        await client.run([answer], extra=CUSTOM_TOOLS | {"previous_response_id": "r"})
    types = [request.json["input"][-1]["type"] for request in server.requests[1:]]
    assert types == ["custom_tool_call_output"] * 2


async def test_a_cut_custom_call_is_not_run(server):
    server.play(reply_of(custom_call("rm /", status="incomplete"), finish="length"))
    async with RESPONSES.client(server) as client:
        result = await client.run("Hi", tools=[shell], extra=CUSTOM_TOOLS)
    assert (result.tool_calls, len(server.requests)) == ((), 1)


@streamed_or_not
@pytest.mark.parametrize("call_id", ["xs_call-1", "c1"])
async def test_x_search_is_the_providers_own_call(server, streamed, call_id):
    item = custom_call('{"query":"news"}', "x_keyword_search", call_id)
    async with RESPONSES.client(server.play(reply_of(item, streamed))) as client:
        seen = await watch(client.stream("Hi", tools=[shell]))
        await client.run([*seen.result.messages, {"role": "user", "content": "More"}])
    assert (seen.result.tool_calls, "news" in seen.shown("tool_input")) == ((), True)
    assert server.requests[1].json["input"][1] == item


async def test_a_custom_tool_may_have_the_name_of_x_search(server):
    server.play(reply_of(custom_call("a", "x_search")))
    extra = {"tools": [{"type": "custom", "name": "x_search"}]}
    async with RESPONSES.client(server) as client:
        result = await client.run("Hi", tools=[Tool(name="x_search")], extra=extra)
    assert len(result.pending_tool_calls) == 1
