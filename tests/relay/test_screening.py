"""Input, results and replies in JSON are judged in a relayed request as they are in a client's."""

import base64
import json

import pytest

from streamhooks import Flag, Guard, SyncClient
from tests.support.runs import plugin
from tests.support.vendors import GEMINI, VENDORS
from tests.support.wires import text

CHAT, RESPONSES, MESSAGES = VENDORS.values()
every_vendor = pytest.mark.parametrize(
    "vendor", [*VENDORS.values(), GEMINI], ids=lambda vendor: vendor.name
)


def post(server, path, body, *plugins):
    with SyncClient(plugins=plugins) as client, client.http_client("httpx") as http:
        return http.post(server.url + path, json=body)


def with_result(vendor, output):
    body = vendor.request("Look it up.")
    if vendor is CHAT:
        call = {"id": "c", "type": "function", "function": {"name": "t", "arguments": "{}"}}
        body["messages"] += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": output},
        ]
    elif vendor is MESSAGES:
        call = {"type": "tool_use", "id": "c", "name": "t", "input": {}}
        result = {"type": "tool_result", "tool_use_id": "c", "content": output}
        body["messages"] += [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    elif vendor is RESPONSES:
        body["input"] = [
            {"type": "function_call", "call_id": "c", "name": "t", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": output},
        ]
    else:
        result = {"functionResponse": {"name": "t", "response": {"page": {"text": output}}}}
        body["contents"] += [
            {"role": "model", "parts": [{"functionCall": {"name": "t", "args": {}}}]},
            {"role": "user", "parts": [result]},
        ]
    return body


@every_vendor
def test_blocked_input_is_not_sent(server, vendor):
    response = post(server, vendor.path, vendor.request("a pine"), Guard("pine", on="input"))
    assert (response.status_code, server.requests) == (400, [])


def test_nor_is_it_sent_to_be_counted(server):
    body = MESSAGES.request("a pine")
    response = post(server, "/v1/messages/count_tokens", body, Guard("pine", on="input"))
    assert (response.status_code, server.requests) == (400, [])


@every_vendor
def test_input_and_results_are_redacted_in_place(server, vendor):
    server.play(vendor.says(text("Ok")))
    guard = Guard("pine", on=["input", "tool_result"], action="redact", replacement="#")
    post(server, vendor.path, vendor.request("a pine"), guard)
    post(server, vendor.path, with_result(vendor, "a pine"), guard)
    first, second = (request.json for request in server.requests)
    assert ('"a #"' in json.dumps(first), second) == (True, with_result(vendor, "a #"))


@every_vendor
def test_a_blocked_result_gives_way_to_the_correction(server, vendor):
    server.play(vendor.says(text("Ok")))
    guard = Guard("pine", on="tool_result", correction="No trees.")
    assert post(server, vendor.path, with_result(vendor, "a pine"), guard).status_code == 200
    sent = json.dumps(server.requests[0].json)
    assert ("pine" in sent, "No trees." in sent) == (False, True)


@every_vendor
def test_a_reply_that_was_asked_for_as_json_is_decoded(server, vendor):
    fields = {
        "chat": {"response_format": {"type": "json_object"}},
        "responses": {"text": {"format": {"type": "json_object"}}},
        "messages": {"output_config": {"format": {"type": "json_schema", "schema": {}}}},
        "gemini": {"generationConfig": {"responseMimeType": "application/json"}},
    }
    server.play(vendor.says(text(r'["\u0070ine"]')))
    guard = Guard("pine", action="redact", replacement="oak")
    response = post(server, vendor.path, vendor.request(**fields[vendor.name]), guard)
    assert r"[\"oak\"]" in response.text


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def with_attachments(vendor, note, file):
    """A result with a note, an image, and a file of text."""
    if vendor is GEMINI:
        body = with_result(vendor, note)
        files = [("image/png", "PIXELS00"), ("text/plain", encoded(file))]
        parts = [{"inlineData": {"mimeType": kind, "data": data}} for kind, data in files]
        body["contents"][-1]["parts"][0]["functionResponse"]["parts"] = parts
        return body
    image, attached = "data:image/png;base64,PIXELS00", f"data:text/plain;base64,{encoded(file)}"
    blocks = {
        "chat": [
            {"type": "text", "text": note},
            {"type": "image_url", "image_url": {"url": image}},
            {"type": "file", "file": {"file_data": attached}},
        ],
        "responses": [
            {"type": "input_text", "text": note},
            {"type": "input_image", "image_url": image},
            {"type": "input_file", "file_data": attached},
        ],
        "messages": [
            {"type": "text", "text": note},
            {"type": "image", "source": {"type": "base64", "data": "PIXELS00"}},
            {"type": "document", "source": {"type": "text", "data": file}},
        ],
    }
    return with_result(vendor, blocks[vendor.name])


@every_vendor
def test_a_file_in_a_result_is_redacted_in_place(server, vendor):
    server.play(vendor.says(text("Ok")))
    guard = Guard("pine", on="tool_result", action="redact", replacement="#")
    post(server, vendor.path, with_attachments(vendor, "a pine", "one pine"), guard)
    assert server.requests[0].json == with_attachments(vendor, "a #", "one #")


@every_vendor
@pytest.mark.parametrize("texts", [("a pine", "an oak"), ("an oak", "a pine")])
def test_nothing_of_a_blocked_result_is_sent(server, vendor, texts):
    server.play(vendor.says(text("Ok")))
    guard = Guard("pine", on="tool_result", correction="No trees.")
    post(server, vendor.path, with_attachments(vendor, *texts), guard)
    sent = json.dumps(server.requests[0].json)
    traces = ["No trees.", "PIXELS00", *texts, *map(encoded, texts)]
    assert [trace for trace in traces if trace in sent] == ["No trees."]


@pytest.mark.parametrize(("action", "sent"), [("redact", "a [redacted]"), ("stop", "No trees.")])
def test_a_kind_of_result_that_we_do_not_know(server, action, sent):
    def body(words):
        return RESPONSES.request() | {"input": [{"type": "new_output", "output": {"text": words}}]}

    server.play(RESPONSES.says(text("Ok")))
    guard = Guard("pine", on="tool_result", action=action, correction="No trees.")
    post(server, RESPONSES.path, body("a pine"), guard)
    assert server.requests[0].json == body(sent)


@every_vendor
def test_a_finding_names_the_tool_of_a_relayed_result(server, vendor):
    results = []
    server.play(vendor.says(text("Ok")))
    hooks = plugin(
        tool_result=lambda: Flag("seen"), stream_end=lambda result: results.append(result)
    )
    post(server, vendor.path, with_result(vendor, "a pine"), Guard("pine", on="tool_result"), hooks)
    assert [finding.tool for finding in results[0].findings] == ["t", "t"]


@every_vendor
def test_a_redaction_leaves_no_message_empty(server, vendor):
    server.play(vendor.says(text("Ok")))
    guard = Guard("pine", on="input", action="redact", replacement="")
    post(server, vendor.path, vendor.request("pine "), guard)
    assert '"[redacted]"' in json.dumps(server.requests[0].json)
