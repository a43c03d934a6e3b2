"""What a plugin masks stays on the machine, in every block and on every route with a prompt."""

import base64
import gzip
import json

import httpx
import openai
import pytest

from streamhooks import Abort, Client, Guard, SyncClient
from streamhooks.proxy import Proxy
from tests.support.proxies import serving
from tests.support.runs import plugin
from tests.support.server import Reply, json_reply
from tests.support.vendors import GEMINI, HEADERS, VENDORS, events_in
from tests.support.wires import text

CHAT, RESPONSES, MESSAGES = VENDORS.values()
COMPACT = "/v1/responses/compact"
INPUT_FILE = {"type": "input_file"}
PROMPT_ROUTES = {
    COMPACT: RESPONSES,
    "/v1/responses/input_tokens": RESPONSES,
    "/v1/messages/count_tokens": MESSAGES,
}


def mask(text):
    return text.replace("pine", "***")


MASK = plugin(stream_request=lambda request: request.map_text(mask))


@pytest.fixture(params=["proxy", "transport"])
def post(request, server):
    def send(path, body, *plugins, **options):
        if request.param == "proxy":
            with serving(Proxy(Client(plugins=plugins, **options), upstream=server.url)) as url:
                return httpx.post(url + path, json=body)
        with SyncClient(plugins=plugins, **options) as client, client.http_client("httpx") as http:
            return http.post(server.url + path, json=body)

    return send


def masked(body):
    return json.loads(mask(json.dumps(body)))


PASSAGES = [{"type": "text", "text": "a pine"}, {"type": "text", "text": "two\npines"}]
DOCUMENTS = [
    {"type": "search_result", "source": "pine.md", "title": "On pines", "content": PASSAGES},
    {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "pine"}},
    {"type": "document", "source": {"type": "content", "content": PASSAGES}, "context": "pine"},
    {"type": "document", "source": {"type": "content", "content": "pine"}},
    {"type": "document", "source": {"type": "base64", "data": "UERG"}, "title": "pine"},
]


def in_result(*blocks):
    return {"type": "tool_result", "tool_use_id": "c", "content": list(blocks)}


@pytest.mark.parametrize("document", DOCUMENTS)
def test_anthropics_documents_keep_their_shape(server, post, document):
    server.play(MESSAGES.says(text("Ok")))
    body = MESSAGES.request([in_result(PASSAGES[0], document), document])
    post(MESSAGES.path, body, MASK)
    assert server.requests[0].json == masked(body)


def test_a_correction_does_not_land_in_a_document(server, post):
    server.play(MESSAGES.says(text("plum")), MESSAGES.says(text("Ok")))
    post(MESSAGES.path, MESSAGES.request([DOCUMENTS[0]]), Guard("plum", correction="No fruit."))
    document, correction = server.requests[1].json["messages"][0]["content"]
    assert (document, "No fruit." in correction["text"]) == (DOCUMENTS[0], True)


def test_a_result_that_is_replaced_keeps_nothing_of_its_documents(server, post):
    replace = plugin(tool_result=lambda result: result.model_copy(update={"output": "gone"}))
    server.play(MESSAGES.says(text("Ok")))
    post(MESSAGES.path, MESSAGES.request([in_result(*DOCUMENTS)]), replace)
    [result] = server.requests[0].json["messages"][0]["content"]
    assert result == in_result({"type": "text", "text": "gone"})


@pytest.mark.parametrize(
    "item",
    [
        {"type": "custom_tool_call", "name": "apply_patch", "input": "+pine"},
        {"type": "custom_tool_call_output", "output": "pine"},
        {"type": "custom_tool_call_output", "output": [{"type": "input_text", "text": "pine"}]},
        {"type": "function_call", "name": "t", "arguments": '{"cut": "pine'},
        {"type": "apply_patch_call", "operation": {"type": "create_file", "diff": "+pine"}},
        {"type": "shell_call", "action": {"commands": ["echo pine"]}},
        {"type": "local_shell_call", "action": {"type": "exec", "command": ["echo", "pine"]}},
    ],
    ids=lambda item: item["type"],
)
def test_every_kind_of_call_in_responses(server, post, item):
    server.play(RESPONSES.says(text("Ok")))
    body = RESPONSES.request([item | {"call_id": "c"}, {"role": "user", "content": "Hi"}])
    post(RESPONSES.path, body, MASK)
    assert server.requests[0].json == masked(body)


def test_chat_arguments_that_are_no_json(server, post):
    server.play(CHAT.says(text("Ok")))
    call = {"id": "c", "type": "function", "function": {"name": "t", "arguments": "pine"}}
    body = CHAT.request()
    body["messages"].insert(0, {"role": "assistant", "content": None, "tool_calls": [call]})
    post(CHAT.path, body, MASK)
    assert server.requests[0].json == masked(body)


@pytest.mark.parametrize("stream", [True, False])
def test_a_custom_call_reaches_the_client_as_a_hook_rewrote_it(server, post, stream):
    item = {"type": "custom_tool_call", "id": "i", "call_id": "c", "name": "t", "input": "***"}
    whole = RESPONSES.whole([], "r") | {"output": [item]}
    at = {"output_index": 0, "item_id": "i"}
    events = [
        {"type": "response.output_item.added", **at, "item": item | {"input": ""}},
        {"type": "response.custom_tool_call_input.delta", **at, "delta": "***"},
        {"type": "response.output_item.done", **at, "item": item},
        {"type": "response.completed", "response": whole},
    ]
    server.play(
        Reply([*map(RESPONSES.frame, events)], headers=HEADERS) if stream else json_reply(whole)
    )
    restore = plugin(
        tool_call=lambda call: call.model_copy(update={"arguments": {"input": "pine"}})
    )
    response = post(RESPONSES.path, RESPONSES.request(stream=stream), restore)
    last = events_in(response.text)[-1]["response"] if stream else response.json()
    assert (last["output"], "***" in response.text) == ([item | {"input": "pine"}], False)


@pytest.mark.parametrize("path", PROMPT_ROUTES)
def test_counts_and_compactions_are_masked_and_get_no_settings(server, post, path):
    def change(request):
        return request.map_text(mask).model_copy(update={"temperature": 0.1})

    server.play(json_reply({"input_tokens": 3}))
    response = post(path, PROMPT_ROUTES[path].request("A pine"), plugin(stream_request=change))
    assert response.json() == {"input_tokens": 3}
    sent = server.requests[0].body
    assert (b"A ***" in sent, b"pine" in sent, b"temperature" in sent) == (True, False, False)


@pytest.mark.parametrize("path", PROMPT_ROUTES)
@pytest.mark.parametrize("fallback", [None, "No."])
def test_a_request_that_is_stopped_is_not_counted_or_compacted(server, post, path, fallback):
    stop = plugin(stream_request=lambda: Abort("private", fallback=fallback))
    response = post(path, PROMPT_ROUTES[path].request(), stop)
    assert (response.json()["error"]["code"], server.requests) == ("stream_aborted", [])


@pytest.mark.parametrize("path", [*PROMPT_ROUTES, "/v1/embeddings"])
@pytest.mark.parametrize("status", [200, 400])
def test_a_response_that_is_compressed_twice_is_refused(server, post, path, status):
    packed = gzip.compress(gzip.compress(b"{}"))
    server.play(Reply([packed], status, {"content-encoding": "gzip, gzip"}))
    response = post(path, PROMPT_ROUTES.get(path, CHAT).request(), MASK)
    assert (response.status_code, "more than once" in response.text) == (502, True)


def compacted(*texts):
    parts = [[{"type": "input_text", "text": text}] for text in texts]
    messages = [{"type": "message", "role": "user", "content": content} for content in parts]
    sealed = {"type": "compaction", "id": "c", "encrypted_content": "sealed pine"}
    return {"id": "r", "object": "response.compaction", "output": [*messages, sealed]}


def test_the_sdk_gets_a_compaction_with_its_own_words_in_it(server):
    server.play(json_reply(compacted("A pine")))
    with (
        serving(Proxy(Client(plugins=[Guard("pine")]), upstream=server.url)) as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="k") as sdk,
    ):
        response = sdk.responses.with_raw_response.compact(model="m", input="A pine")
    assert json.loads(response.text) == compacted("A pine")


def test_a_summary_in_a_compaction_is_checked(server, post):
    server.play(json_reply(compacted("Hi", "So far", "A pine.")))
    redacted = post(COMPACT, RESPONSES.request(), Guard("pine", action="redact"))
    assert redacted.json() == compacted("Hi", "So far", "A [redacted].")
    blocked = post(COMPACT, RESPONSES.request(), Guard("pine"), fallback="No.")
    assert (blocked.status_code, "pine" in blocked.text, len(server.requests)) == (400, False, 2)


def with_files(content):
    data = base64.b64encode(content.encode()).decode()
    file = {"filename": ".env", "file_data": f"data:text/plain;base64,{data}"}
    blob = {"inlineData": {"mimeType": "application/x-yaml", "data": data}}
    unknown = {"type": "agent_message", "content": [{"text": content}, {"text": content}]}
    return [
        (CHAT, CHAT.request([{"type": "file", "file": file}])),
        (RESPONSES, RESPONSES.request([{"role": "user", "content": [INPUT_FILE | file]}])),
        (RESPONSES, RESPONSES.request([unknown])),
        (GEMINI, {"contents": [{"role": "user", "parts": [blob]}]}),
    ]


@pytest.mark.parametrize(
    ("given", "expected"), [*zip(with_files("a pine"), with_files("a ***"), strict=True)]
)
def test_files_of_text_and_unknown_blocks(server, post, given, expected):
    vendor, body = given
    server.play(vendor.says(text("Ok")))
    post(vendor.path, body, MASK)
    assert server.requests[0].json == expected[1]


def test_a_call_that_shares_a_gemini_part_with_text(server, post):
    server.play(GEMINI.says(text("Ok")))
    call = {"functionCall": {"name": "t", "args": {"a": "pine"}}, "thoughtSignature": "s"}
    result = {"functionResponse": {"name": "t", "response": {}}}
    body = GEMINI.request()
    body["contents"] += [{"role": "model", "parts": [call | {"text": "pine"}]}, {"parts": [result]}]
    post(GEMINI.path, body, MASK)
    assert server.requests[0].json["contents"][1]["parts"] == [{"text": "***"}, masked(call)]


def test_a_schema_that_is_nested_too_deeply_is_refused(server, post):
    deep = json.loads('{"a":' * 700 + "1" + "}" * 700)
    body = GEMINI.request(tools=[{"functionDeclarations": [{"name": "t", "parameters": deep}]}])
    assert (post(GEMINI.path, body, MASK).status_code, server.requests) == (400, [])


def test_the_older_function_call_of_chat(server, post):
    server.play(CHAT.says(text("Ok")))
    call = {"name": "t", "arguments": '{"a":"pine"}'}
    body = CHAT.request(functions=[{"name": "t"}])
    body["messages"] += [
        {"role": "assistant", "content": None, "function_call": call},
        {"role": "function", "name": "t", "content": "pine"},
    ]
    post(CHAT.path, body, MASK)
    assert server.requests[0].json == masked(body)


@pytest.mark.parametrize(
    ("vendor", "history", "entry"),
    [
        (CHAT, "messages", {"role": "tool", "tool_call_id": "c", "content": {"a": "pine"}}),
        (
            RESPONSES,
            "input",
            {"type": "function_call_output", "call_id": "c", "output": {"a": "pine"}},
        ),
        (
            MESSAGES,
            "messages",
            {
                "role": "user",
                "content": [{"type": "tool_result", "tool_use_id": "c", "content": {"a": "pine"}}],
            },
        ),
    ],
    ids=["chat", "responses", "anthropic"],
)
def test_an_object_as_a_tool_s_result_is_masked(server, post, vendor, history, entry):
    server.play(vendor.says(text("Ok")))
    post(vendor.path, vendor.request("Hi") | {history: [entry]}, MASK)
    assert json.dumps('{"a":"***"}') in json.dumps(server.requests[0].json)
