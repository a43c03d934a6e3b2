"""What an SDK gets through the proxy and through the transport, on each of the three wires."""

import json
from contextlib import ExitStack, contextmanager

import anthropic
import httpx
import openai
import pytest

from streamhooks import Client, Deny, Guard, SyncClient, Tool
from streamhooks.proxy import Proxy
from streamhooks.relay.request_adapter import UNSIGNED
from streamhooks_pii import Pii
from tests.support.proxies import Tapped, ask, serving
from tests.support.runs import every_cut, plugin
from tests.support.server import PATIENCE, Reply, is_closed, json_reply
from tests.support.vendors import HEADERS, VENDORS, events_in
from tests.support.wires import SIGNATURE, call, text, thought

EVERYWHERE = ["text", "reasoning", "tool_input"]
RETRY = Guard("pineapple", on=EVERYWHERE, correction="No fruit.")
STOP = Guard("pineapple", on=EVERYWHERE, action="stop")
REDACT = Guard("pineapple", on=EVERYWHERE, action="redact")
API_ERRORS = (openai.APIError, anthropic.APIError)

streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])


@pytest.fixture(params=VENDORS)
def vendor(request):
    return VENDORS[request.param]


class Front:
    """An SDK's or a bare client's way to the server, which keeps every byte that comes back."""

    def __init__(self, vendor, url, new_http_client, tap):
        self.vendor, self.url, self.new_http_client, self.tap = vendor, url, new_http_client, tap

    def ask(self, **options):
        return ask(self.vendor, self.url, http_client=self.new_http_client("httpx2"), **options)

    def post(self, body=None, headers=None, **fields):
        with self.new_http_client("httpx") or httpx.Client() as http:
            body = body or self.vendor.request(**fields)
            return http.post(self.url + self.vendor.path, json=body, headers=headers)

    @property
    def received(self):
        return self.tap.sent.decode()


@pytest.fixture(params=["proxy", "transport"])
def front(request, vendor, server, monkeypatch):
    @contextmanager
    def build(*plugins):
        if request.param == "proxy":
            tap = Tapped(Proxy(Client(plugins=plugins), upstream=server.url))
            with serving(tap) as url:
                yield Front(vendor, url, lambda library: None, tap)
            return
        tap = Tapped(None)
        with SyncClient(plugins=plugins) as client:
            wait = client._wait_for

            def keep(work):
                tap.sent += piece if isinstance(piece := wait(work), bytes) else b""
                return piece

            monkeypatch.setattr(client, "_wait_for", keep)
            yield Front(vendor, server.url, client.http_client, tap)

    with ExitStack() as stack:
        yield lambda *plugins: stack.enter_context(build(*plugins))


def test_a_retry_is_one_reply_and_the_upstream_is_closed_first(vendor, server, front):
    server.play(
        vendor.starts_saying(text("I like ", "a pine", "apple")), vendor.says(text("bun."), id="r1")
    )
    way = front(RETRY)
    said = way.ask(stream=True)
    assert said.text == "I like a bun."
    assert ("pine" in way.received, "fruit" in way.received) == (False, False)
    second = server.requests[1]
    assert (second.earlier_still_open, b"No fruit." in second.body) == (0, True)
    assert (b"I like a " in second.body, b"pine" in second.body) == (True, False)
    if vendor.name == "messages":  # its id is in the first event alone
        assert len(said.whole.content) == 1
    elif vendor.name == "responses":
        assert (said.id, said.whole.streamhooks_id) == ("r0", "r1")


@pytest.mark.parametrize("vendor", ["chat", "responses"], indirect=True)
def test_the_last_id_is_that_of_the_attempt_that_passed(vendor, server, front):
    server.play(vendor.says(text("A ", "pineapple"), id="r0"), vendor.says(text("bun"), id="r1"))
    events = events_in(front(RETRY).post(stream=True).text)
    assert [event.get("response", event)["id"] for event in (events[0], events[-1])] == ["r0", "r1"]
    if vendor.name == "responses":
        assert [event["sequence_number"] for event in events] == list(range(len(events)))


@streamed_or_not
@pytest.mark.parametrize(
    "bad",
    [text("pine", "apple"), thought("pine", "apple"), call("t", '{"a":"pine', '\\u0061pple"}')],
)
def test_a_retry_before_any_output_leaves_no_trace(vendor, server, front, stream, bad):
    good = vendor.says(text("Here."), call("t", '{"a":', "1}", id="c2"), id="r1")
    server.play(vendor.says(bad, id="r0"), good)
    way = front(RETRY)
    said = way.ask(stream=stream)
    assert (said.id, said.text, said.calls) == ("r1", "Here.", [("t", {"a": 1})])
    assert [word for word in ("pine", "r0", '"c1"') if word in way.received] == []


def test_no_call_of_an_aborted_attempt_gets_out(vendor, server, front):
    first = vendor.says(text("So "), call("safe", "{}"), call("t", '{"a":"pineapple"}', id="c2"))
    server.play(first, vendor.says(text("no.")))
    way = front(RETRY)
    said = way.ask(stream=True)
    assert (said.text, said.calls, "safe" in way.received) == ("So no.", [], False)


def test_the_same_verdict_at_every_cut(vendor, server, front):
    way = front(STOP)
    for pieces in every_cut("a pineapple"):
        server.play(vendor.says(text(*pieces)))
        assert "stream_aborted" in way.post(stream=True).text
    assert "a p" not in way.received
    server.play(vendor.says(text("a pine")))
    assert way.ask(stream=True).text == "a pine"


@streamed_or_not
def test_a_block_before_output_is_a_400_that_the_sdk_does_not_retry(vendor, server, front, stream):
    server.play(vendor.says(text("pine", "apple")))
    with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)) as failure:
        front(STOP).ask(stream=stream)
    body = failure.value.body
    assert (body.get("error", body)["code"], len(server.requests)) == ("stream_aborted", 1)


def test_a_block_after_output_is_an_error_in_the_stream(vendor, server, front):
    server.play(vendor.says(text("A ", "pineapple")))
    with pytest.raises(API_ERRORS, match="stopped by Guard") as failure:
        front(STOP).ask(stream=True)
    assert "stream_aborted" in repr(failure.value.body)


@streamed_or_not
def test_a_redaction_reaches_every_copy(vendor, server, front, stream):
    server.play(vendor.says(thought("A pine", "apple?"), text("One pine", "apple", " pie.")))
    way = front(REDACT)
    assert way.ask(stream=stream).text == "One [redacted] pie."
    assert [word for word in ("pine", "apple", SIGNATURE) if word in way.received] == []


@streamed_or_not
def test_clean_traffic_keeps_its_fields_and_headers_but_no_logprobs(vendor, server, front, stream):
    server.play(vendor.says(thought("Hm"), text("One ", "pie.")))
    body = vendor.request(stream=stream, x_vendor={"a": None}, top_k=-1)
    headers = {"authorization": "Bearer mine", "anthropic-beta": "b1", "x-forwarded-host": "other"}
    response = front(RETRY).post(body, headers)
    (request,) = server.requests
    assert (request.json, request.path) == (body, vendor.path)
    assert [request.headers.get(name) for name in headers] == ["Bearer mine", "b1", None]
    assert response.headers["x-ratelimit-remaining-requests"] == "41"
    assert '"copy":"HmOne pie."' in response.text
    assert ('"logprob"' in response.text, SIGNATURE in response.text) == (
        False,
        vendor.name != "chat",
    )
    assert '"output_tokens":7' in response.text or '"completion_tokens":7' in response.text


@pytest.mark.parametrize("status", [400, 429, 503])
def test_an_upstream_error_passes_as_it_is(vendor, server, front, status):
    server.play(json_reply({"error": {"message": "no", "extra": 1}}, status, retry_after="7"))
    response = front().post(stream=True)
    assert (response.status_code, response.headers["retry-after"]) == (status, "7")
    assert (response.json(), len(server.requests)) == ({"error": {"message": "no", "extra": 1}}, 1)


def test_a_redirect_is_neither_followed_nor_passed_on(vendor, server, front):
    server.play(json_reply({}, 307, location=f"{server.url}/elsewhere"))
    response = front().post()
    assert (response.status_code, "location" in response.headers) == (502, False)


@pytest.mark.parametrize("then", ["cut", "end"])
def test_a_cut_stream_is_an_error_and_drops_what_was_held(vendor, server, front, then):
    begun = vendor.starts_saying(text("A pine"), cut=vendor.block_ends)
    server.play(Reply(begun.chunks, headers=HEADERS, then=then))
    way = front(RETRY)
    with pytest.raises(API_ERRORS):
        way.ask(stream=True)
    assert "pine" not in way.received


def test_a_broken_plugin_fails_closed(vendor, server, front):
    server.play(vendor.says(text("Hello")))
    response = front(plugin(stream_delta=lambda delta: 1 / 0)).post(stream=True)
    assert (response.status_code, response.headers["x-should-retry"]) == (500, "false")
    assert ("plugin_error" in response.text, "Hello" in response.text) == (True, False)


def test_the_upstream_closes_when_the_client_leaves(vendor, server, front):
    server.play(vendor.starts_saying(text("One")))
    way = front(RETRY)
    with way.new_http_client("httpx") or httpx.Client() as http:
        url, body = way.url + vendor.path, vendor.request(stream=True)
        with http.stream("POST", url, json=body) as response:
            assert next(line for line in response.iter_lines() if "On" in line)
        assert is_closed(server.connections[0], PATIENCE)


def test_structured_output_starts_over(vendor, server, front):
    schema = {"type": "json_schema", "schema": {}}
    fields = {"response_format": schema, "text": {"format": schema}}
    server.play(vendor.says(text('{"a":"', 'pineapple"}')), vendor.says(text('{"a":"b"}')))
    response = front(RETRY).post(stream=True, output_config={"format": schema}, **fields)
    assert ('{\\"a\\":\\"b' in response.text, '{\\"a\\":\\""' in response.text) == (True, False)


@streamed_or_not
def test_tool_hooks_apply_to_the_clients_calls(vendor, server, front, stream):
    def tool_call(call):
        return Deny("ask first") if call.name == "rm" else None

    server.play(vendor.says(call("rm", "{}")), vendor.says(call("send", '{"to":"[EMAIL_1]"}')))
    way = front(Pii(mask=True), plugin(tool_call=tool_call))
    said = way.ask(stream=stream, prompt="Mail a@example.com")
    assert said.calls == [("send", {"to": "a@example.com"})]
    assert b"ask first" in server.requests[1].body
    assert [b"example.com" in request.body for request in server.requests] == [False, False]


def follow_up(vendor, said, result):
    """The next request, as a user of the SDK would write it."""
    dumped = said.whole.model_dump(exclude_none=True, warnings=False)
    user = {"role": "user", "content": "Hi"}
    if vendor.name == "responses":
        answer = {"type": "function_call_output", "call_id": "c1", "output": result}
        return vendor.request([user, *dumped["output"], answer])
    if vendor.name == "chat":
        answer = {"role": "tool", "tool_call_id": "c1", "content": result}
        return vendor.request(messages=[user, dumped["choices"][0]["message"], answer])
    answer = {"type": "tool_result", "tool_use_id": "c1", "content": result, "x": 1}
    turns = (
        {"role": "assistant", "content": dumped["content"]},
        {"role": "user", "content": [answer]},
    )
    return vendor.request() | {"messages": [user, *turns]}


@pytest.mark.parametrize("edited", [False, True])
def test_a_follow_up_has_signed_reasoning_only_and_reviewed_results(vendor, server, front, edited):
    def tool_result(result):
        return result.model_copy(update={"output": result.text.upper()})

    server.play(vendor.says(thought("pineapple" if edited else "Hm"), call("t", "{}")))
    way = front(REDACT, plugin(tool_result=tool_result))
    body = follow_up(vendor, way.ask(stream=True), "done")
    assert way.post(body).status_code == 200
    sent = server.requests[1].body.decode()
    assert (UNSIGNED in sent, '"DONE"' in sent) == (False, True)
    if not edited:
        assert json.loads(sent.replace('"DONE"', '"done"')) == body
    elif vendor.name != "chat":
        assert [word for word in ("redacted", "fc_c1") if word in sent] == []


def test_a_plugins_changes_are_written_into_the_request(vendor, server, front):
    def stream_request(request):
        changes = {"system": "Be brief.", "temperature": 0.0, "tools": (Tool(name="mine"),)}
        return request.map_text(str.upper).model_copy(update=changes)

    kind = "input_text" if vendor.name == "responses" else "text"
    content = [{"type": kind, "text": "hi", "cache_control": {}}, {"type": "input_pdf", "x": "y"}]
    prompt = [{"role": "user", "content": content}] if vendor.name == "responses" else content
    server.play(vendor.says(text("Ok")))
    front(plugin(stream_request=stream_request)).post(prompt=prompt, x_vendor=1)
    sent = server.requests[0].json
    last = (sent.get("messages") or sent["input"])[-1]
    assert last == {"role": "user", "content": [content[0] | {"text": "HI"}, content[1]]}
    assert (sent["temperature"], sent["x_vendor"], "mine" in repr(sent["tools"])) == (0, 1, True)
    assert "Be brief." in repr(sent)


@pytest.mark.parametrize("vendor", ["responses"], indirect=True)
def test_a_custom_tool_call_is_checked_and_passed_on(vendor, server, front):
    def patch(content):
        item = {
            "type": "custom_tool_call",
            "id": "t",
            "call_id": "c",
            "name": "n",
            "input": content,
        }
        events = [
            {"type": "response.output_item.added", "item": item | {"input": ""}},
            {"type": "response.custom_tool_call_input.delta", "delta": "pineapple"},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": vendor.whole([], "r") | {"output": [item]}},
        ]
        return item, Reply([vendor.frame(e | {"output_index": 0}) for e in events], headers=HEADERS)

    server.play(patch("pineapple")[1], patch("+ fix")[1])
    way = front(RETRY)
    assert events_in(way.post(stream=True).text)[-1]["response"]["output"] == [patch("+ fix")[0]]
    assert "pine" not in way.received


@pytest.mark.parametrize("vendor", ["messages"], indirect=True)
def test_a_retry_keeps_a_paused_turn_whole(vendor, server, front):
    paused = [{"type": "server_tool_use", "id": "s", "name": "n", "input": {}}]
    body = vendor.request()
    body["messages"].append({"role": "assistant", "content": paused})
    server.play(vendor.says(text("pineapple")), vendor.says(text("Ok")))
    assert front(RETRY).post(body).is_success
    assert server.requests[1].json["messages"][-1] == body["messages"][-1]


@streamed_or_not
def test_rewritten_arguments_leave_no_copy(vendor, server, front, stream):
    server.play(vendor.says(call("t", '{"a":"pineapple"}')))
    way = front(plugin(tool_call=lambda call: call.model_copy(update={"arguments": {}})))
    assert (way.ask(stream=stream).calls, "pine" in way.received) == ([("t", {})], False)


@pytest.mark.parametrize("vendor", ["responses"], indirect=True)
def test_every_kind_of_result_is_masked_and_orphans_are_dropped(vendor, server, front):
    history = [
        {"type": "reasoning", "encrypted_content": UNSIGNED},
        {"type": "web_search_call", "id": "ws_1"},
        {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "a@example.com"}]},
        {"type": "apply_patch_call_output", "call_id": "b", "output": "a@example.com"},
    ]
    server.play(vendor.says(text("Ok")))
    front(Pii(mask=True)).post(prompt=history)
    assert server.requests[0].json["input"] == json.loads(
        json.dumps(history[2:]).replace("a@example.com", "[EMAIL_1]")
    )


@pytest.mark.parametrize("vendor", ["chat"], indirect=True)
@pytest.mark.parametrize("resumed", [False, True])
def test_a_signature_never_stands_under_two_attempts_reasoning(vendor, server, front, resumed):
    def reply(said):
        details = [{"index": 0, "text": "Hm"}, {"index": 0, "signature": SIGNATURE}]
        deltas = [*({"reasoning_details": [detail]} for detail in details), {"content": said}]
        events = [*(vendor.chunk("r", {"delta": delta}) for delta in deltas), "[DONE]"]
        return Reply(list(map(vendor.frame, events)), headers=HEADERS)

    server.play(*[reply("pineapple")] * resumed, reply("Ok"))
    assert (SIGNATURE in front(RETRY).post(stream=True).text) != resumed


def test_an_error_in_a_whole_reply_keeps_its_code(vendor, server, front):
    server.play(json_reply({"status": "failed", "error": {"code": 402, "message": "no credit"}}))
    assert front().post().json()["error"] == {"code": 402, "message": "no credit"}


def test_text_after_a_call_does_not_bring_that_call_out_early(vendor, server, front):
    server.play(
        vendor.says(call("early", "{}"), text("Then ", "pineapple")), vendor.says(text("No"))
    )
    way = front(RETRY)
    said = way.ask(stream=True)
    assert (said.text, said.calls, "early" in way.received) == ("No", [], False)
