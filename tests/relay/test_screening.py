"""Input, results and replies in JSON are judged in a relayed request as they are in a client's."""

import json

import pytest

from streamhooks import Guard, SyncClient
from tests.support.vendors import GEMINI, VENDORS
from tests.support.wires import text

CHAT, RESPONSES, MESSAGES = VENDORS.values()
every_vendor = pytest.mark.parametrize(
    "vendor", [*VENDORS.values(), GEMINI], ids=lambda vendor: vendor.name
)


def post(server, path, body, guard):
    with SyncClient(plugins=[guard]) as client, client.http_client("httpx") as http:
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
