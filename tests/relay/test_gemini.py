"""What Google's SDK gets through the proxy and through the transport."""

import base64
import json
from contextlib import ExitStack

import anyio
import httpx
import pytest
from google import genai
from google.genai import errors, types

from streamhooks import Client, Guard, SyncClient
from streamhooks.proxy import Proxy
from streamhooks.relay.routes import find_route
from streamhooks.testing import ScriptedModel, reasoning, tool_input
from streamhooks.wires.codec import without
from tests.support.proxies import Tapped, serving
from tests.support.recordings import RECORDINGS
from tests.support.runs import plugin
from tests.support.server import Reply, json_reply
from tests.support.shared import needs_shared
from tests.support.vendors import GEMINI, HEADERS
from tests.support.wires import SIGNATURE, call, text, thought

EVERYWHERE = ["text", "reasoning", "tool_input"]
RETRY = Guard("pineapple", on=EVERYWHERE, correction="No fruit.")
STOP = Guard("pineapple", on=EVERYWHERE, action="stop")
REDACT = Guard("pineapple", on=["text", "reasoning"], action="redact")
HOLDING = Guard(r"[a-z]{1,3}\x00", on=EVERYWHERE)
MASK = plugin(stream_request=lambda request: request.map_text(lambda t: t.replace("pine", "***")))

streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


def sdk_at(url, **options):
    http_options = types.HttpOptions(base_url=url, api_version="v1beta", **options)
    return genai.Client(api_key="callers-key", vertexai=False, http_options=http_options)


def ask(sdk, stream, contents="Hi", **config):
    """The chunks of a reply, as the API's JSON."""
    request = {"model": "m", "contents": contents, "config": config}
    if stream:
        chunks = list(sdk.models.generate_content_stream(**request))
    else:
        chunks = [sdk.models.generate_content(**request)]
    leave_out = {"sdk_http_response", "automatic_function_calling_history"}
    return [c.model_dump(by_alias=True, exclude_none=True, exclude=leave_out) for c in chunks]


def parts_in(chunks):
    candidates = [candidate for chunk in chunks for candidate in chunk.get("candidates", ())]
    return [part for each in candidates for part in each.get("content", {}).get("parts", ())]


def text_in(chunks):
    return "".join(part.get("text", "") for part in parts_in(chunks) if not part.get("thought"))


def calls_in(chunks):
    return [part["functionCall"] for part in parts_in(chunks) if "functionCall" in part]


@pytest.fixture(params=["proxy", "transport"])
def front(request, server):
    def build(*plugins, **options):
        if request.param == "proxy":
            proxy = Proxy(Client(plugins=plugins, **options), upstream={"gemini": server.url})
            return stack.enter_context(sdk_at(stack.enter_context(serving(proxy))))
        client = stack.enter_context(SyncClient(plugins=plugins, **options))
        return stack.enter_context(sdk_at(server.url, httpx_client=client.http_client("httpx")))

    with ExitStack() as stack:
        yield build


def test_a_retry_carries_on_from_the_released_text(server, front):
    server.play(GEMINI.starts_saying(text("I like ", "a pine", "apple")), GEMINI.says(text("bun.")))
    chunks = ask(front(RETRY), stream=True)
    assert text_in(chunks) == "I like a bun."
    assert (chunks[-1]["responseId"], chunks[-1]["candidates"][0]["finishReason"]) == ("r1", "STOP")
    second = server.requests[1]
    assert (second.path, second.headers["x-goog-api-key"]) == (GEMINI.stream_path, "callers-key")
    assert [content["role"] for content in second.json["contents"]] == ["user", "model", "user"]
    assert (b"No fruit." in second.body, b"pine" in second.body) == (True, False)


@streamed_or_not
@pytest.mark.parametrize(
    "bad", [text("pine", "apple"), thought("pine", "apple"), call("t", '{"a":"pineapple"}')]
)
def test_a_retry_before_any_output_leaves_no_trace(server, front, stream, bad):
    server.play(GEMINI.says(bad, id="r0"), GEMINI.says(call("t", '{"a":1}', id="c2")))
    chunks = ask(front(RETRY), stream)
    assert calls_in(chunks) == [{"id": "c2", "name": "t", "args": {"a": 1}}]
    assert ("pine" in str(chunks), "r0" in str(chunks)) == (False, False)


async def test_the_async_sdk_is_guarded_by_the_transport(server):
    server.play(GEMINI.says(text("A pine", "apple.")))
    async with Client(plugins=[REDACT]) as client:
        with sdk_at(server.url, httpx_async_client=client.http_client("httpx")) as sdk:
            stream = await sdk.aio.models.generate_content_stream(model="m", contents="Hi")
            assert "".join([chunk.text or "" async for chunk in stream]) == "A [redacted]."
            await sdk.aio.aclose()


def test_a_correction_follows_function_responses_in_a_turn_of_its_own(server, front):
    called = {"functionCall": {"name": "t", "args": {}}, "thoughtSignature": "c2ln"}
    answered = {"functionResponse": {"name": "t", "response": {"output": "1"}}}
    history = [
        {"role": "user", "parts": [{"text": "Hi"}]},
        {"role": "model", "parts": [called]},
        {"role": "user", "parts": [answered]},
    ]
    server.play(GEMINI.says(text("pineapple")), GEMINI.says(text("Ok")))
    assert text_in(ask(front(RETRY), True, history)) == "Ok"
    *kept, correction = server.requests[1].json["contents"]
    assert (kept, correction["role"], "No fruit." in str(correction)) == (history, "user", True)


@pytest.mark.parametrize("path", [GEMINI.path, GEMINI.stream_path])
@pytest.mark.parametrize("guard", [STOP, REDACT, RETRY], ids=["stop", "redact", "retry"])
def test_no_copy_of_blocked_text_gets_out(server, path, guard):
    server.play(GEMINI.says(thought("Hm"), text("A pine", "apple", " bun")))
    tap = Tapped(Proxy(Client(plugins=[guard]), upstream=server.url))
    with serving(tap) as url:
        httpx.post(url + path, json=GEMINI.request())
    assert (b"pine" in tap.sent, b"apple" in tap.sent) == (False, False)


@streamed_or_not
@pytest.mark.parametrize("words", ["", "Here."])
def test_a_call_in_the_same_part_as_text_is_judged(server, front, stream, words):
    def reply(fruit):
        part = {"text": words, "functionCall": {"name": "t", "args": {"a": fruit}}}
        chunk = GEMINI.chunk("r", [part], "", finishReason="STOP")
        return Reply([GEMINI.frame(chunk)]) if stream else json_reply(chunk)

    server.play(reply("pineapple"), reply("plum"))
    assert calls_in(ask(front(RETRY), stream)) == [{"name": "t", "args": {"a": "plum"}}]


@streamed_or_not
def test_a_redaction_and_a_rewritten_call(server, front, stream):
    rewrite = plugin(tool_call=lambda call: call.model_copy(update={"arguments": {"a": 2}}))
    server.play(GEMINI.says(text("A pine", "apple."), call("t", '{"a":1}')))
    chunks = ask(front(REDACT, rewrite), stream)
    assert (text_in(chunks), calls_in(chunks)[0]["args"]) == ("A [redacted].", {"a": 2})
    assert parts_in(chunks)[-1]["thoughtSignature"] == base64.b64decode(SIGNATURE)


@streamed_or_not
@pytest.mark.parametrize("first", ["", "Well, "])
def test_a_block_is_an_error(server, front, stream, first):
    server.play(GEMINI.says(text(first, "pineapple")))
    with pytest.raises(errors.ClientError, match="stream_aborted") as raised:
        ask(front(STOP), stream)
    assert raised.value.code == 400


@streamed_or_not
def test_a_fallback(server, front, stream):
    server.play(GEMINI.says(text("pineapple")))
    chunks = ask(front(STOP, fallback="No."), stream)
    assert (text_in(chunks), chunks[-1]["candidates"][0]["finishReason"]) == ("No.", "SAFETY")


def test_the_upstreams_error_in_a_stream(server, front):
    error = {"error": {"code": 503, "message": "busy", "status": "UNAVAILABLE"}}
    chunks = [*GEMINI.starts_saying(text("Hi")).chunks, GEMINI.frame(error)]
    server.play(Reply(chunks, headers=HEADERS))
    with pytest.raises(errors.ServerError, match="busy"):
        ask(front(), stream=True)


def test_the_sdks_chat_keeps_a_turn_that_had_keep_alives(server):
    async def slow(request):
        yield "A pine"
        while b'"text":""' not in tap.sent:
            await anyio.sleep(0.01)
        yield " tree."

    tap = Tapped(Proxy(Client(slow, plugins=[RETRY]), keep_alive=0.01))
    with serving(tap) as url, sdk_at(url) as sdk:
        chat = sdk.chats.create(model="m")
        assert "".join(c.text or "" for c in chat.send_message_stream("Hi")) == "A pine tree."
        assert chat.get_history(curated=True)


def test_counts_are_masked_and_models_pass(server, front):
    sdk = front(MASK)
    server.play(json_reply({"totalTokens": 3}), json_reply({"models": [{"name": "models/m"}]}))
    assert sdk.models.count_tokens(model="m", contents="A pine").total_tokens == 3
    assert server.requests[0].json == GEMINI.request("A ***")
    assert [model.name for model in sdk.models.list()] == ["models/m"]


def test_masking_reaches_every_text_in_either_spelling(server):
    file = {"mime_type": "text/plain", "data": base64.b64encode(b"pine").decode()}
    called = {"function_call": {"name": "t", "args": {"a_b": "pine"}}, "thought_signature": "s"}
    responses = [{"output": "pine"}, {"error": "pine"}, {"a_b": ["pine"]}]
    answers = [{"function_response": {"name": "t", "response": each}} for each in responses]
    body = {
        "system_instruction": {"parts": [{"text": "pine"}, {"text": "Be kind."}]},
        "contents": [
            {"parts": {"text": "pine"}},
            {"role": "model", "parts": [called]},
            {"role": "user", "parts": answers},
            {"role": "user", "parts": [{"inline_data": file}]},
        ],
    }
    server.play(GEMINI.says(text("Ok")))
    with serving(Proxy(Client(plugins=[MASK]), upstream=server.url)) as url:
        httpx.post(url + GEMINI.path, json=body)
        httpx.post(f"{url}/v1beta/models/m:countTokens", json={"generate_content_request": body})
    sent, counted = (request.json for request in server.requests)
    assert ("pine" in str(sent), counted) == (False, {"generateContentRequest": sent})
    _, model, user, last = (content["parts"] for content in sent["contents"])
    assert model == [
        {"functionCall": {"name": "t", "args": {"a_b": "***"}}, "thoughtSignature": "s"}
    ]
    masked = [{"output": "***"}, {"error": "***"}, {"a_b": ["***"]}]
    assert [part["functionResponse"]["response"] for part in user] == masked
    assert base64.b64decode(last[0]["inlineData"]["data"]) == b"***"


def test_a_plugins_settings_and_tools_are_written_back(server, front):
    def change(request):
        return request.model_copy(update={"max_tokens": 5, "tools": request.tools[1:]})

    functions = [{"name": "a"}, {"name": "b"}]
    server.play(GEMINI.says(text("Ok")))
    tools = [{"function_declarations": functions}, {"google_search": {}}]
    ask(front(plugin(stream_request=change)), False, temperature=0.5, tools=tools)
    sent = server.requests[0].json
    assert sent["generationConfig"] == {"temperature": 0.5, "maxOutputTokens": 5}
    assert sent["tools"] == [{"functionDeclarations": [{"name": "b"}]}, {"googleSearch": {}}]


@pytest.mark.parametrize(
    ("path", "fields", "named"),
    [
        (GEMINI.path, {"generationConfig": {"candidateCount": 2}}, "`candidateCount`"),
        (GEMINI.path, {"generation_config": {"candidate_count": 2}}, "`candidateCount`"),
        (GEMINI.path, {"generationConfig": {"responseModalities": ["AUDIO"]}}, "speech"),
        (GEMINI.path, {"generationConfig": {}, "generation_config": {}}, "twice"),
        (GEMINI.path, {"generationConfig": 7}, "shape"),
        (GEMINI.path, {"contents": [{"parts": [{"functionCall": {}}]}]}, "shape"),
        ("/v1beta/models/m:streamGenerateContent", {}, "alt=sse"),
        ("/v1beta/models/m:batchGenerateContent", {}, "does not check"),
        ("/v1beta/cachedContents", {}, "does not check"),
    ],
)
def test_what_cannot_be_checked_is_refused(server, path, fields, named):
    with serving(Proxy(Client(), upstream=server.url)) as url:
        error = httpx.post(url + path, json=GEMINI.request(**fields)).json()["error"]
    assert (error["code"], error["status"], server.requests) == (400, "INVALID_ARGUMENT", [])
    assert named in error["message"]


@streamed_or_not
def test_it_serves_a_model(stream):
    model = ScriptedModel(
        ["A ", "pineapple"], [reasoning("Hm"), "bun.", tool_input("t", '{"a":1}')]
    )
    schema = {"type": "OBJECT", "properties": {"a": {"type": "INTEGER"}}}
    tools = [{"function_declarations": [{"name": "t", "parameters": schema}]}]
    with serving(Proxy(Client(model, plugins=[RETRY]))) as url, sdk_at(url) as sdk:
        chunks = ask(sdk, stream, system_instruction="Be kind.", tools=tools, top_k=3)
        assert [each.name for each in sdk.models.list()] == ["models/scripted"]
        with pytest.raises(errors.ClientError, match="googleSearch"):
            ask(sdk, stream, tools=[{"google_search": {}}])
    assert text_in(chunks) == ("A bun." if stream else "bun.")
    assert calls_in(chunks)[0]["args"] == {"a": 1}
    request = model.requests[0]
    assert (request.system, request.top_k) == ("Be kind.", 3)
    assert request.tools[0].parameters["properties"] == {"a": {"type": "integer"}}


CASES = [recording for recording in RECORDINGS if recording.folder.parent.name == "gemini"]


def outcome(url, streaming):
    """What the chunks add up to, however they are cut."""
    try:
        with sdk_at(url) as sdk:
            chunks = ask(sdk, streaming)
    except errors.APIError as error:
        return error.code, error.details
    parts = parts_in(chunks)
    fields = {}
    for chunk in chunks:
        fields |= chunk | chunk.get("candidates", [{}])[0]
    return {
        "text": text_in(chunks),
        "thoughts": "".join(part.get("text", "") for part in parts if part.get("thought")),
        "others": [part for part in parts if "text" not in part],
        "signatures": [part["thoughtSignature"] for part in parts if "thoughtSignature" in part],
        "fields": without(fields, "candidates", "content", "index", "logprobsResult"),
    }


@needs_shared
@pytest.mark.parametrize("plugins", [[], [HOLDING]], ids=["plain", "holding"])
@pytest.mark.parametrize("recording", CASES, ids=str)
def test_a_recording_gives_the_same_result(recording, plugins, server):
    case = recording.case
    server.play(Reply([recording.body], case["status"], {"content-type": case["content_type"]}))
    with serving(Proxy(Client(plugins=plugins, autoload=False), upstream=server.url)) as url:
        assert outcome(url, case["streaming"]) == outcome(server.url, case["streaming"])


@needs_shared
@pytest.mark.parametrize(
    "recording", [each for each in CASES if (each.folder / "request.json").exists()], ids=str
)
def test_a_recorded_request_survives_being_read_and_written(recording):
    body = json.loads((recording.folder / "request.json").read_text())
    adapter = find_route("POST", GEMINI.path, any_base=False).adapter(body)
    marked = adapter.body_for(adapter.request.map_text(lambda text: text and text + "\u00a7"))
    dumped = json.dumps(marked, ensure_ascii=False)
    assert "\u00a7" in dumped
    assert json.loads(dumped.replace("\u00a7", "")) == adapter.body
    assert adapter.body_for(adapter.request) == adapter.body
