"""Retries through the proxy and the transport: prefill, rewind, fallback, bans and chaining."""

import json

import httpx
import openai
import pytest

from streamhooks import Client, ConfigError, Guard, Retry
from streamhooks.loop.retry import CONTINUE
from streamhooks.proxy import Proxy
from streamhooks.relay.request_adapter import UNSIGNED
from tests.support.proxies import ask, serving
from tests.support.runs import plugin
from tests.support.server import Reply, json_reply
from tests.support.vendors import HEADERS, VENDORS, events_in
from tests.support.wires import SIGNATURE, call, text, thought

CHAT, MESSAGES, RESPONSES = (VENDORS[name] for name in ("chat", "messages", "responses"))
RETRY = Guard("pineapple", on=["text", "reasoning", "tool_input"], correction="No fruit.")
STOP = Guard("pineapple", on=["text", "reasoning", "tool_input"], action="stop")
AVOIDS = plugin(stream_aborted=lambda: Retry(avoid=["pineapple"]))
USER = {"role": "user", "content": "Hi"}

every_vendor = pytest.mark.parametrize("vendor", VENDORS.values(), ids=VENDORS)


def proxy(server, *plugins, prefill=False, **options):
    return serving(Proxy(Client(plugins=plugins, **options), upstream=server.url, prefill=prefill))


def text_in(response):
    choices = (choice for event in events_in(response.text) for choice in event["choices"])
    return "".join(choice["delta"].get("content") or "" for choice in choices)


class ToServer(httpx.AsyncHTTPTransport):
    """Takes a request for any host to the test's own server."""

    def __init__(self, server):
        super().__init__()
        self.port = httpx.URL(server.url).port

    async def handle_async_request(self, request):
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=self.port)
        return await super().handle_async_request(request)


async def relayed(server, url, body, *plugins, prefill=False):
    async with (
        httpx.AsyncClient(transport=ToServer(server)) as upstream,
        Client(plugins=[RETRY, *plugins], http_client=upstream) as client,
        client.http_client("httpx", prefill=prefill) as http,
    ):
        return await http.post(url, json=body | {"stream": True})


@pytest.mark.parametrize(
    ("base", "path", "flags", "echo"),
    [
        ("https://api.mistral.ai/v1", "/v1", {"prefix": True}, "I like"),
        ("https://api.deepseek.com", "/beta", {"prefix": True}, ""),
        ("https://api.deepseek.com/v1", "/beta", {"prefix": True}, ""),
        ("https://api.deepseek.com/beta", "/beta", {"prefix": True}, ""),
        ("https://api.moonshot.ai/v1", "/v1", {"partial": True}, ""),
        ("http://box:11434/v1", "/v1", {}, ""),
    ],
)
async def test_a_known_host_gets_a_prefill_in_its_own_terms(server, base, path, flags, echo):
    server.play(CHAT.says(text("I like ", "pineapple")), CHAT.says(text(*echo, " buns.")))
    response = await relayed(server, f"{base}/chat/completions", CHAT.request())
    retry = server.requests[1]
    assert text_in(response) == "I like buns."
    assert retry.path == f"{path}/chat/completions"
    assert retry.json["messages"] == [
        {"role": "user", "content": "Hi\n\nNo fruit."},
        {"role": "assistant", "content": "I like", **flags},
    ]


@pytest.mark.parametrize(
    ("base", "fields"),
    [
        ("https://api.openai.com/v1", {}),
        ("http://box:8000/v1", {}),
        ("https://api.deepseek.com", {"tools": [{"type": "function", "function": {"name": "t"}}]}),
    ],
)
async def test_any_other_is_asked_to_carry_on(server, base, fields):
    server.play(CHAT.says(text("I like ", "pineapple")), CHAT.says(text("buns.")))
    await relayed(server, f"{base}/chat/completions", CHAT.request(**fields))
    first, retry = server.requests
    assert (retry.path, retry.json.keys()) == (first.path, first.json.keys())
    assert CONTINUE in retry.json["messages"][-1]["content"]


@every_vendor
def test_prefill_can_be_turned_on(vendor, server):
    server.play(vendor.says(text("I like ", "pineapple")), vendor.says(text(" buns.")))
    with proxy(server, RETRY, prefill=True) as url:
        assert ask(vendor, url, stream=True).text == "I like buns."
    retry = server.requests[1].json
    last = (retry.get("messages") or retry["input"])[-1]
    assert (last["role"], last["content"]) == ("assistant", "I like")
    assert retry.get("continue_final_message", False) == (vendor is CHAT)


def test_prefill_is_for_an_upstream():
    with pytest.raises(ConfigError, match="prefill"):
        Proxy(Client("ollama:m"), prefill=True)


@pytest.mark.parametrize("released", ["", " like "])
@pytest.mark.parametrize(
    ("in_message", "in_body"),
    [
        ({}, {"continue_final_message": True, "add_generation_prompt": False}),
        ({"prefix": True}, {}),
        ({"partial": True}, {}),
    ],
)
async def test_a_callers_own_prefill_is_carried_on(server, in_message, in_body, released):
    own = {"role": "assistant", "content": "I", **in_message}
    server.play(CHAT.says(text(released, "pineapple")), CHAT.says(text(" buns.")))
    body = CHAT.request(messages=[USER, own], **in_body)
    await relayed(server, "http://box/v1/chat/completions", body)
    retry = server.requests[1].json
    assert retry["messages"][1:] == [own | {"content": f"I{released}".strip()}]
    assert in_body.items() <= retry.items()


async def test_the_echo_of_a_callers_prefill_is_not_sent_twice(server):
    own = {"role": "assistant", "content": "I", "prefix": True}
    server.play(CHAT.says(text("I like ", "pineapple")), CHAT.says(text("I like buns.")))
    url = "https://api.mistral.ai/v1/chat/completions"
    response = await relayed(server, url, CHAT.request(messages=[USER, own]))
    assert server.requests[1].json["messages"][-1]["content"] == "I like"
    assert text_in(response) == "I like buns."


@pytest.mark.parametrize(("name", "field"), [("llama.cpp", "grammar"), ("uvicorn", "bad_words")])
async def test_bans_suit_the_server_that_has_answered(server, name, field):
    frames = [*map(CHAT.frame, CHAT.carry([text("pineapple")], "r0"))]
    server.play(Reply(frames, headers=HEADERS | {"server": name}), CHAT.says(text("Buns.")))
    await relayed(server, "http://box/v1/chat/completions", CHAT.request(), AVOIDS, prefill=True)
    assert server.requests[1].json.keys() - server.requests[0].json.keys() == {field}


@pytest.mark.parametrize(
    "refusal",
    [
        json_reply({"error": {"message": "no"}, "input": {"bad_words": ["pineapple"]}}, 422),
        Reply([b'{"input": "\\u0070ineapple"}'], 400),
        Reply([CHAT.frame({"error": {"message": "pineapple is too long"}})], headers=HEADERS),
    ],
)
async def test_a_refusal_does_not_show_what_was_to_be_avoided(server, refusal):
    server.play(CHAT.says(text("pineapple")), refusal)
    url = "http://box/v1/chat/completions"
    response = await relayed(server, url, CHAT.request(), AVOIDS, prefill=True)
    assert (response.is_error, "ineapple" in response.text) == (True, False)


@pytest.mark.parametrize(("status", "prefill"), [(429, True), (400, False)])
async def test_other_errors_of_a_retry_pass_as_they_are(server, status, prefill):
    refusal = {"error": {"message": "no grammar"}, "more": 1}
    server.play(CHAT.says(text("pineapple")), json_reply(refusal, status))
    url = "http://box/v1/chat/completions"
    assert (await relayed(server, url, CHAT.request(), prefill=prefill)).json() == refusal


@every_vendor
@pytest.mark.parametrize(("rewind", "said"), [("sentence", "Yes. Buns."), ("reply", "Buns.")])
def test_rewind(vendor, server, rewind, said):
    first = text("Yes. I ", "like ", "pineapple")
    server.play(vendor.says(first), vendor.says(text("Buns.")))
    with proxy(server, RETRY, rewind=rewind) as url:
        assert ask(vendor, url, stream=True).text == said
    assert b"like" not in server.requests[1].body


@every_vendor
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("blocks", "released"),
    [
        ([text("pineapple")], ""),
        ([text("I like ", "pineapple")], "I like \n\n"),
        ([thought("Hm, ", "pineapple")], ""),
        ([text("So:"), call("t", "{}"), call("t", '{"a":"pineapple"}', id="c2")], "So:\n\n"),
    ],
)
def test_a_fallback_is_an_ordinary_reply(vendor, server, stream, blocks, released):
    server.play(vendor.says(*blocks))
    with proxy(server, STOP, fallback="Sorry.") as url:
        response = httpx.post(url + vendor.path, json=vendor.request(stream=stream))
        metrics = httpx.get(f"{url}/metrics").text
        assert (response.status_code, "pineapple" in response.text) == (200, False)
        assert ('"refusal"' if vendor is MESSAGES else '"content_filter"') in response.text
        assert 'outcome="blocked"' in metrics
        if stream and vendor is not MESSAGES:
            # OpenAI's helpers raise for any filtered reply, so this reads the plain stream.
            assert said_in_plain_stream(vendor, url) == f"{released}Sorry."
        else:
            said = ask(vendor, url, stream=stream)
            assert (said.text, said.calls) == (f"{released * stream}Sorry.", [])


def said_in_plain_stream(vendor, url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="k") as sdk:
        if vendor is CHAT:
            chunks = sdk.chat.completions.create(**vendor.request(stream=True))
            return "".join(choice.delta.content or "" for c in chunks for choice in c.choices)
        *_, last = sdk.responses.create(**vendor.request(stream=True))
        return last.response.output_text


def test_a_chain_goes_on_from_the_attempt_that_passed(server):
    says = RESPONSES.says
    server.play(says(text("A ", "pineapple"), id="r0"), says(text("bun"), id="r1"))
    with proxy(server, RETRY) as url:
        first = ask(RESPONSES, url, stream=True)
        for named in (first.id, "r1", "other"):
            ask(RESPONSES, url, stream=False, previous_response_id=named)
    chained = [request.json["previous_response_id"] for request in server.requests[2:]]
    assert (first.id, chained) == ("r0", ["r1", "r1", "other"])


@pytest.mark.parametrize("fallback", [None, "Sorry."])
def test_a_chain_from_a_blocked_response_is_refused(server, fallback):
    server.play(RESPONSES.says(text("A ", "pineapple"), id="r0"))
    with proxy(server, STOP, fallback=fallback) as url:
        httpx.post(url + RESPONSES.path, json=RESPONSES.request(stream=True))
        with pytest.raises(openai.BadRequestError, match="names a response that was stopped"):
            ask(RESPONSES, url, stream=False, previous_response_id="r0")
    assert len(server.requests) == 1


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    ("model", "signature"),
    [("claude-opus-5-5", UNSIGNED), ("claude-opus-4-6", SIGNATURE), ("deepseek-v4", SIGNATURE)],
)
def test_thinking_after_a_correction_is_unsigned_if_it_is_bound(server, stream, model, signature):
    server.play(MESSAGES.says(text("pineapple")), MESSAGES.says(thought("Hm"), text("Buns.")))
    with proxy(server, RETRY) as url:
        thinking, _ = ask(MESSAGES, url, stream=stream, model=model).whole.content
    assert (thinking.thinking, thinking.signature) == ("Hm", signature)


def test_one_message_has_the_signed_thinking_of_one_response(server):
    server.play(
        MESSAGES.says(thought("Hm"), text("pineapple")), MESSAGES.says(thought("Ah"), text("Buns."))
    )
    with proxy(server, RETRY) as url:
        *thinking, _ = ask(MESSAGES, url, stream=True, model="claude-opus-4-6").whole.content
    assert [block.signature for block in thinking] == [SIGNATURE, UNSIGNED]


def test_events_without_an_output_index(server):
    """As llama.cpp sends them."""
    blocks = [text("One ", "pie.")]
    events = [*RESPONSES.carry(blocks, "r"), *RESPONSES.end(blocks, "r")]
    bare = [json.loads(json.dumps(event).replace("output_index", "x")) for event in events]
    server.play(Reply([*map(RESPONSES.frame, bare)], headers=HEADERS))
    with proxy(server, RETRY) as url:
        assert ask(RESPONSES, url, stream=True).text == "One pie."
