"""Repeated calls, and the model's writing in unusual places, through the SDKs and `Client`."""

import json
from contextlib import contextmanager

import anthropic
import httpx
import pytest

from streamhooks import Client, Deny, Guard, SyncClient
from streamhooks.proxy import Proxy
from tests.support.proxies import ask, serving
from tests.support.runs import plugin, watch
from tests.support.server import Reply, json_reply
from tests.support.vendors import HEADERS, VENDORS, events_in
from tests.support.wires import WRITERS, call, text, thought

CHAT, RESPONSES, MESSAGES = VENDORS.values()
EVERYWHERE = ["text", "reasoning", "tool_input"]
QUERY = '{"q":"x"}'

streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
all_vendors = pytest.mark.parametrize("vendor", VENDORS.values(), ids=VENDORS)


@pytest.fixture(params=["proxy", "transport"])
def relay(request, server):
    """Gives a URL, and a function that makes an HTTP client for it from a library's name."""

    @contextmanager
    def build(*plugins):
        if request.param == "proxy":
            with serving(Proxy(Client(plugins=plugins), upstream=server.url)) as url:
                yield url, lambda library: None
        else:
            with SyncClient(plugins=plugins) as client:
                yield server.url, client.http_client

    return build


def said_through(relay, vendor, stream, *plugins):
    with relay(*plugins) as (url, new_http_client):
        return ask(vendor, url, stream=stream, http_client=new_http_client("httpx2"))


def body_through(relay, vendor, stream, *plugins):
    with (
        relay(*plugins) as (url, new_http_client),
        new_http_client("httpx") or httpx.Client() as http,
    ):
        return http.post(url + vendor.path, json=vendor.request(stream=stream)).text


def either(vendor, events, whole):
    stream = Reply([*map(vendor.frame, events)], headers=HEADERS)
    return lambda request: stream if request.json.get("stream") else json_reply(whole)


@all_vendors
@pytest.mark.parametrize(
    "fragments", [(QUERY, QUERY), ("{}", QUERY), ('{"q":', '{"q":"x', QUERY)], ids=str
)
def test_repeated_arguments_reach_the_sdk_once(server, relay, vendor, fragments):
    blocks = [call("f", *fragments)]
    events = [*vendor.carry(blocks, "r"), *vendor.end([call("f", QUERY)], "r")]
    server.play(either(vendor, events, None))
    assert said_through(relay, vendor, True).calls == [("f", {"q": "x"})]


@all_vendors
@streamed_or_not
@pytest.mark.parametrize("first", ['{"q": "x"}', "{}"])
def test_a_repeated_call_reaches_the_sdk_once(server, relay, vendor, stream, first):
    server.play(vendor.says(call("f", first), call("f", QUERY), call("f", QUERY, id="c2")))
    assert said_through(relay, vendor, stream).calls == [("f", {"q": "x"})] * 2


@pytest.mark.parametrize("vendor", [CHAT, RESPONSES], ids=["chat", "responses"])
def test_arguments_that_are_doubled_in_a_whole_reply(server, relay, vendor):
    server.play(vendor.says(call("f", QUERY, QUERY)))
    assert said_through(relay, vendor, False).calls == [("f", {"q": "x"})]


@streamed_or_not
def test_a_second_call_under_one_id_is_checked(server, relay, stream):
    server.play(RESPONSES.says(call("f", QUERY), call("f", '{"q":"pineapple"}')))
    assert "pine" not in body_through(relay, RESPONSES, stream, Guard("pineapple", action="stop"))


@streamed_or_not
def test_a_call_of_empty_strings_beside_a_real_one(server, relay, stream):
    blocks, blank = [call("f", QUERY)], {"function_call": {"name": "", "arguments": ""}}
    whole = CHAT.whole(blocks, "r")
    whole["choices"][0]["message"] |= blank
    events = [*CHAT.carry(blocks, "r"), CHAT.chunk("r", {"delta": blank}), *CHAT.end(blocks, "r")]
    server.play(either(CHAT, events, whole))
    assert said_through(relay, CHAT, stream).calls == [("f", {"q": "x"})]


def with_item(item):
    whole = RESPONSES.whole([], "r") | {"output": [item]}
    events = [
        *RESPONSES.carry([], "r"),
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    return either(RESPONSES, events, whole)


@streamed_or_not
@pytest.mark.parametrize(("call_id", "is_asked"), [("xs_call-1", False), ("call_1", True)])
def test_only_the_clients_own_custom_calls_can_be_denied(server, relay, stream, call_id, is_asked):
    item = {"type": "custom_tool_call", "id": "t", "call_id": call_id, "input": "news"}
    server.play(with_item(item | {"name": "x_keyword_search"}))
    body = body_through(relay, RESPONSES, stream, plugin(tool_call=lambda: Deny("no")))
    assert ("news" not in body) == is_asked


def with_block(start, *deltas):
    block = start | {key: value for d in deltas for key, value in d.items() if key != "type"}
    events = [
        *MESSAGES.carry([], "r"),
        {"type": "content_block_start", "index": 0, "content_block": start},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": 0},
        *MESSAGES.end([], "r"),
    ]
    return either(MESSAGES, events, MESSAGES.whole([], "r") | {"content": [block]})


def compaction(words):
    delta = {"type": "compaction_delta", "content": words, "encrypted_content": "sealed"}
    return with_block({"type": "compaction", "content": None, "signature": "signed"}, delta)


def unfamiliar_block(words):
    return with_block({"type": "aside", "aside": ""}, {"type": "aside_delta", "aside": words})


def unfamiliar_item(words):
    return with_item({"type": "aside", "id": "a", "content": [{"text": words}]})


def incomplete(**block):
    return json_reply(MESSAGES.whole([], "r") | {"incomplete_content": [block]})


def incomplete_text(words):
    return incomplete(type="incomplete_text", text=words)


def incomplete_call(words):
    return incomplete(type="incomplete_tool_use", name="f", partial_json='{"a":"' + words)


def with_response_fields(blocks, **fields):
    whole = RESPONSES.whole(blocks, "r") | fields
    created, *events = RESPONSES.carry(blocks, "r")
    created["response"] |= fields
    last = {"type": "response.completed", "response": whole}
    return either(RESPONSES, [created, *events, last], whole)


def top_level_reasoning(words):
    return with_response_fields([text("Hi.")], reasoning=words)


def repeated_reasoning(words):
    return with_response_fields([thought(words), text("Hi.")], reasoning=words)


def top_level_text(words):
    return with_response_fields([], output_text=words)


def with_chat_fields(in_chunk, in_delta):
    whole = CHAT.whole([text("Hi.")], "r") | in_chunk
    whole["choices"][0]["message"] |= in_delta
    first, *events = CHAT.carry([text("Hi.")], "r")
    unusual = CHAT.chunk("r", {"delta": in_delta}, **in_chunk)
    return either(CHAT, [first, unusual, *events, *CHAT.end([], "r")], whole)


def chat_top_level_reasoning(words):
    return with_chat_fields({"reasoning": words}, {})


def chat_reasoning_text(words):
    return with_chat_fields({}, {"reasoning_text": words})


def chat_thinking(words):
    return with_chat_fields({}, {"thinking": {"content": words}})


PLACES = [
    (MESSAGES, compaction),
    (MESSAGES, unfamiliar_block),
    (MESSAGES, incomplete_text),
    (MESSAGES, incomplete_call),
    (RESPONSES, unfamiliar_item),
    (RESPONSES, top_level_reasoning),
    (RESPONSES, repeated_reasoning),
    (RESPONSES, top_level_text),
    (CHAT, chat_top_level_reasoning),
    (CHAT, chat_reasoning_text),
    (CHAT, chat_thinking),
]
all_places = pytest.mark.parametrize(
    ("vendor", "saying"), PLACES, ids=[saying.__name__ for _, saying in PLACES]
)
WIRE_OF = {CHAT: "openai-chat", RESPONSES: "openai-responses", MESSAGES: "anthropic"}


@all_places
@streamed_or_not
@pytest.mark.parametrize("action", ["retry", "redact"])
def test_blocked_writing_never_reaches_a_client(server, relay, vendor, saying, stream, action):
    server.play(saying("a pineapple"), saying("a bun"))
    body = body_through(relay, vendor, stream, Guard("pineapple", on=EVERYWHERE, action=action))
    assert "pine" not in body
    if not (stream and saying is incomplete_call):  # which only a whole message can hold
        assert "a bun" in body or "[redact" in body


@all_places
async def test_nor_the_consumer_of_a_run(server, vendor, saying):
    plugins = [Guard("pineapple", on=EVERYWHERE, action="stop")]
    server.play(saying("a pineapple"))
    async with WRITERS[WIRE_OF[vendor]].client(server, plugins=plugins) as client:
        seen = await watch(client.stream("Hi"))
    assert ("aborted" in seen.types, "pine" in seen.everything) == (True, False)


@streamed_or_not
@pytest.mark.parametrize("saying", [top_level_reasoning, repeated_reasoning])
def test_clean_top_level_reasoning_stays_where_it_was(server, relay, stream, saying):
    server.play(saying("Hm."))
    body = body_through(relay, RESPONSES, stream)
    response = events_in(body)[-1]["response"] if stream else json.loads(body)
    item_count = 2 if saying is repeated_reasoning else 1
    assert (response["reasoning"], len(response["output"])) == ("Hm.", item_count)


async def test_reasoning_that_the_response_repeats_counts_once(server):
    async with WRITERS["openai-responses"].client(server.play(repeated_reasoning("Hm."))) as client:
        assert (await client.run("Hi")).reasoning == "Hm."


SUMMARY = {
    "type": "compaction",
    "content": "So far.",
    "encrypted_content": "sealed",
    "signature": "signed",
}


def test_a_clean_compaction_reaches_the_sdk_unchanged(server, relay):
    server.play(compaction("pineapple"), compaction("So far."))
    with relay(Guard("pineapple")) as (url, new_http_client):
        sdk = anthropic.Anthropic(base_url=url, api_key="k", http_client=new_http_client("httpx2"))
        with sdk, sdk.beta.messages.stream(**MESSAGES.request()) as stream:
            content = stream.get_final_message().content
    assert [block.to_dict(exclude_none=True) for block in content] == [SUMMARY]


async def test_a_clean_compaction_goes_back_and_is_no_part_of_the_text(server):
    server.play(compaction("pineapple"), compaction("So far."))
    async with WRITERS["anthropic"].client(server, plugins=[Guard("pineapple")]) as client:
        result = await client.run("Hi")
        await client.run([*result.messages, {"role": "user", "content": "More"}])
    assert (result.text, result.tool_calls) == ("", ())
    sent = server.requests[-1].json["messages"]
    assert [turn["content"] for turn in sent if turn["role"] == "assistant"] == [[SUMMARY]]
