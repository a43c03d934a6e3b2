import json
import os
import sys

import pytest

from streamhooks import Client, ConfigError, Guard, Message, Request, Tool
from streamhooks.providers import Report
from streamhooks.wires.structure import asks_for_json
from streamhooks_schema import Schema
from tests.support import wires
from tests.support.runs import Script, play, tool_input
from tests.support.vendors import GEMINI, VENDORS

ORDER = {
    "type": "object",
    "properties": {"size": {"enum": ["S", "M"]}, "note": {"type": "string"}},
    "required": ["size"],
    "additionalProperties": False,
}
GOOD, BAD = ['{"size": ', '"M"}'], ['{"size": ', '"Kestrel"', ', "note": ', '"more"}']
AS_FORMAT = {"response_format": {"type": "json_schema", "json_schema": {"schema": ORDER}}}
TOOL = Tool(name="write", parameters=ORDER)


def rules(seen):
    return [finding.rule for finding in seen.result.findings]


async def test_an_early_abort_with_the_validators_message():
    model = Script(BAD, GOOD)
    seen = await play(model, Schema(reply=ORDER))
    assert (seen.shown(), rules(seen), model.pulled) == ('{"size": "M"}', ["enum"], 4)
    assert "At $.size: 'Kestrel' is not one of ['S', 'M']" in model.requests[1].messages[-1].text
    assert "Kestrel" not in seen.everything


@pytest.mark.parametrize("text", ['{"Kestrel": 1}', "Kestrel", '{"note": ["Kestrel"]}'])
async def test_findings_quote_nothing(text):
    seen = await play([text], Schema(reply=ORDER, action="stop"))
    assert seen.result.error
    assert "Kestrel" not in seen.everything + str(seen.result.error)


async def test_the_format_of_the_request_streams_where_text_can_be_taken_back():
    seen = await play(Script(BAD, GOOD), Schema(), extra=AS_FORMAT)
    assert [event.text for event in seen.of("text_delta")] == [BAD[0], *GOOD]
    assert seen.result.text == "".join(GOOD)


@pytest.mark.parametrize(
    ("schema", "extra"), [(Schema(), AS_FORMAT), (Schema(reply=ORDER), {})], ids=["asked", "set"]
)
async def test_a_consumer_that_cannot_take_text_back_gets_one_valid_document(schema, extra):
    seen = await play(Script(BAD, GOOD), schema, extra=extra, append_only=True)
    assert seen.shown() == "".join(GOOD)


@pytest.mark.parametrize("prefill", [False, True])
async def test_without_the_hold_a_resumed_document_is_checked_as_one(prefill):
    start = f'{{"note": "{"long " * 1000}", "size": '
    model = Script([start, '"XL"}'], ["3}"], ['"S"}'], prefill=prefill)
    seen = await play(model, Schema(reply=ORDER, hold=False), append_only=True)
    assert (seen.shown(), rules(seen)) == (start + '"S"}', ["enum", "enum"])
    assert seen.result.error is None


async def test_a_prefill_is_the_start_of_the_document():
    prompt = [Message(role="user", content="Hi"), Message(role="assistant", content='{"size":')]
    seen = await play(Script(['"L"}'], ['"S"}'], prefill=True), Schema(reply=ORDER), prompt=prompt)
    assert (seen.shown(), rules(seen)) == ('"S"}', ["enum"])


async def test_another_plugins_retry_starts_a_new_document():
    model = Script(['{"note": "a', 'bad"'], GOOD)
    seen = await play(model, Schema(reply=ORDER), Guard("bad"))
    assert (seen.result.text, rules(seen)) == ("".join(GOOD), [None])


@pytest.mark.parametrize("cut", ['{"size": "M"', '{"note": "a', '{"size": 1', '{"size": tr'])
async def test_a_reply_that_the_token_limit_cut(cut):
    model = Script([cut, Report(finish_reason="length")], GOOD)
    seen = await play(model, Schema(reply=ORDER))
    assert (seen.shown(), rules(seen)) == ("".join(GOOD), ["incomplete"])
    assert "make it shorter" in model.requests[1].messages[-1].text


@pytest.mark.parametrize(("before", "after"), [([], []), (["\n\n"], []), ([], ["\n"])])
async def test_a_step_that_only_calls_tools(before, after):
    def write(size: str) -> str:
        return "done"

    model = Script([*before, *tool_input(*GOOD), *after], GOOD)
    seen = await play(model, Schema(reply=ORDER), tools=[write], max_steps=2)
    assert (seen.result.text, rules(seen)) == ("".join(GOOD), [])


@pytest.mark.parametrize("text", [["Let me", " look."], [" ", "\n"]])
@pytest.mark.parametrize("extra", [{}, AS_FORMAT])
async def test_other_text_passes_only_before_a_call(text, extra):
    seen = await play([*text, *tool_input(*GOOD)], Schema(reply=ORDER), tools=[TOOL], extra=extra)
    assert (seen.shown(), rules(seen)) == ("".join(text), [])
    model = Script(text, ["\n", *GOOD])
    seen = await play(model, Schema(reply=ORDER), tools=[TOOL], extra=extra)
    assert (seen.shown(), len(rules(seen))) == ("\n" + "".join(GOOD), 1)


async def test_an_empty_reply():
    assert rules(await play(Script([], GOOD), Schema(reply=ORDER), tools=[TOOL])) == ["empty"]
    assert rules(await play(Script([" \n"], GOOD), Schema(reply=ORDER))) == ["empty"]


async def test_prose_passes_where_no_json_was_asked_for():
    seen = await play(["Hel", "lo", *tool_input("{]", name="other")], Schema(), tools=[TOOL])
    assert (seen.shown(), rules(seen)) == ("Hello", [])


async def test_no_call_runs_with_arguments_that_do_not_fit():
    ran = []

    def write(size: str) -> None:
        ran.append(size)

    model = Script(tool_input(*BAD), tool_input(*GOOD))
    await play(model, Schema(), tools=[Tool(handler=write, parameters=ORDER)], max_steps=1)
    assert ran == ["M"]
    assert "Your call of write does not fit" in model.requests[1].messages[-1].text


@pytest.mark.parametrize("pieces", [[], [" "], ["nu", "ll", " ", " "], ["{", "}"]])
async def test_a_call_without_arguments(pieces):
    call = tool_input(*pieces)
    assert rules(await play(call, Schema(), tools=[Tool(name="write")])) == []
    assert rules(await play(call, Schema(action="stop"), tools=[TOOL])) == ["required"]


async def test_settings_win_over_the_request():
    call = tool_input(*BAD)
    assert rules(await play(call, Schema(tools={"Write": {}}), tools=[TOOL])) == []
    assert rules(await play(call, Schema(tools={"write": ORDER}, action="stop"))) == ["enum"]
    assert rules(await play(call, Schema(reply=ORDER, from_request=False), tools=[TOOL])) == []
    assert rules(await play(call, Schema(on="text"), tools=[TOOL])) == []


async def test_warn_flags_once_and_holds_nothing():
    seen = await play(BAD, Schema(reply=ORDER, action="warn"))
    assert ([event.text for event in seen.of("text_delta")], rules(seen)) == (BAD, ["enum"])


@pytest.mark.parametrize("embedded", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
async def test_a_reference_is_never_fetched(server, embedded):
    tool = Tool(name="write", parameters={"allOf": [{**embedded, "$ref": f"{server.url}/s.json"}]})
    seen = await play(tool_input("{}"), Schema(), tools=[tool])
    assert (rules(seen), seen.result.retries, server.connections) == (["unusable-schema"], 0, [])
    assert "never fetched" in str(seen.result.error)


TEXT = json.dumps(ORDER)
JSON_MIME = {"responseMimeType": "application/json"}


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (AS_FORMAT, ORDER),
        ({"response_format": {"type": "json_object", "schema": ORDER}}, ORDER),
        ({"response_format": {"type": "json_object", "json_schema": ORDER}}, ORDER),
        ({"response_format": [{"type": "image"}, {"type": "text", "schema": ORDER}]}, ORDER),
        ({"response_format": ORDER, "response_mime_type": "application/json"}, ORDER),
        ({"text": {"format": {"type": "json_schema", "name": "o", "schema": ORDER}}}, ORDER),
        ({"output_config": {"format": {"type": "json_schema", "schema": ORDER}}}, ORDER),
        ({"outputConfig": {"textFormat": {"structure": {"jsonSchema": {"schema": TEXT}}}}}, ORDER),
        ({"generationConfig": {**JSON_MIME, "responseSchema": ORDER}}, ORDER),
        ({"generation_config": {"response_json_schema": ORDER}}, ORDER),
        ({"generationConfig": {"responseFormat": [{"text": {"schema": ORDER}}]}}, ORDER),
        ({"format": ORDER}, ORDER),
        ({"json_schema": ORDER}, ORDER),
        ({"structured_outputs": {"json": TEXT}}, ORDER),
        ({"guided_json": ORDER}, ORDER),
        ({"response_format": {"type": "json_object"}}, {}),
        ({"generationConfig": JSON_MIME}, {}),
        ({"format": "json"}, {}),
        ({"response_format": {"type": "text"}}, None),
        ({"response_format": {"type": "image", "mime_type": "image/png"}}, None),
        ({"generationConfig": {"responseMimeType": "text/x.enum", "responseSchema": ORDER}}, None),
        ({"structured_outputs": {"choice": ["a"]}, "grammar": "root ::= [a-z]"}, None),
    ],
)
def test_the_format_of_each_vendor(extra, expected):
    assert Request(extra=extra).reply_schema == expected
    assert expected is None or asks_for_json(extra)  # which is what forbids a resume


GEMINIS = {
    "type": "OBJECT",
    "properties": {
        "type": {"type": "STRING", "enum": ["S"], "nullable": True},
        "floor": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"]},
        "tags": {"type": "ARRAY", "max_items": "1", "items": {"ref": "#/defs/Tag"}},
        "either": {"any_of": [{"type": "BOOLEAN"}], "nullable": True},
    },
    "defs": {"Tag": {"type": "STRING", "maxLength": "2"}},
    "propertyOrdering": ["type", "floor"],
}


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"type": None, "floor": 2, "tags": ["ab"], "either": None}, []),
        ({"type": "L"}, ["enum"]),
        ({"floor": 3}, ["enum"]),
        ({"tags": ["a", "b"]}, ["maxItems"]),
        ({"tags": ["abc"]}, ["maxLength"]),
        ({"either": 1}, ["anyOf"]),
    ],
)
async def test_geminis_dialect(value, expected):
    extra = {"generationConfig": {**JSON_MIME, "responseSchema": GEMINIS}}
    assert rules(await play([json.dumps(value)], Schema(action="stop"), extra=extra)) == expected


SHOUTED = {**ORDER, "type": "OBJECT", "maxProperties": "2"}
RELAYED_TOOLS = {
    "chat": {"type": "function", "function": {"name": "write", "parameters": ORDER}},
    "responses": {"type": "function", "name": "write", "parameters": ORDER},
    "messages": {"name": "write", "input_schema": ORDER},
    "gemini": {"function_declarations": [{"name": "write", "parameters": SHOUTED}]},
}
RELAYED_FORMATS = {
    "chat": AS_FORMAT,
    "responses": {"text": {"format": {"type": "json_schema", "name": "o", "schema": ORDER}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": ORDER}}},
    "gemini": {"generationConfig": {**JSON_MIME, "responseSchema": SHOUTED}},
}


async def assert_corrected(server, api, bad, good, fields):
    vendor = {**VENDORS, "gemini": GEMINI}[api]
    server.play(vendor.says(bad), vendor.says(good))
    path = getattr(vendor, "stream_path", vendor.path)
    body = vendor.request(**fields) | ({} if api == "gemini" else {"stream": True})
    async with Client(plugins=[Schema()]) as client, client.http_client() as http:
        response = await http.post(server.url + path, json=body)
    assert "size" in response.text
    assert "Kestrel" not in response.text
    assert "is not one of" in json.dumps(server.requests[1].json)


@pytest.mark.parametrize("api", RELAYED_TOOLS)
async def test_relayed_tools(server, api):
    bad, good = wires.call("write", *BAD), wires.call("write", *GOOD)
    await assert_corrected(server, api, bad, good, {"tools": [RELAYED_TOOLS[api]]})


@pytest.mark.parametrize("api", RELAYED_FORMATS)
async def test_relayed_formats(server, api):
    await assert_corrected(server, api, wires.text(*BAD), wires.text(*GOOD), RELAYED_FORMATS[api])


async def test_a_file_is_watched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamhooks.toml").write_text('[plugins.schema]\nreply = "order.json"')
    (tmp_path / "order.json").write_text(TEXT, encoding="utf-16")
    client = Client(Script(BAD, BAD, GOOD, BAD), plugins=["schema"])
    assert (await client.run("Hi")).retries == 2
    (tmp_path / "order.json").write_text('{"type": "object"}')
    os.utime(tmp_path / "order.json", (1, 1))
    assert (await client.with_options(plugins=["schema"]).run("Hi")).text == "".join(BAD)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reply": "missing.json"}, "missing.json"),
        ({"reply": __file__}, "is not JSON"),
        ({"reply": TEXT}, "not JSON in a string"),
        ({"reply": {"name": "order", "schema": ORDER}}, "would allow anything"),
        ({"tools": {"write": {"type": "text"}}}, "tools.write is no usable JSON Schema"),
        ({"from_request": False}, "needs a schema"),
        ({"on": "reasoning"}, "on takes"),
        ({"action": "redact"}, "action is one of"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ConfigError, match=message):
        Schema(**settings)


def test_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jsonschema", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[schema\]'"):
        Schema()
