"""A history is built only for a plugin that reads it, and no plugin or client can tell."""

import copy
import dataclasses
import functools
import gzip
import json
import random
import threading
from unittest.mock import patch

import pytest

from benchmarks.histories import PATHS, agent_turns, request_body
from fuzz.fast_paths import switched_off
from streamhooks import Guard, Judge, Request, SyncClient, hookimpl, limits
from streamhooks.relay import answer, upstream
from streamhooks.relay.failures import Refusal
from streamhooks.relay.request_reader import RequestReader
from streamhooks.relay.routes import find_route
from streamhooks_rules import Rules
from streamhooks_secrets import Secrets
from tests.support.rules import rule
from tests.support.runs import plugin
from tests.support.vendors import GEMINI, VENDORS
from tests.support.wires import call, text

VENDOR_OF = dict(zip(PATHS, [*VENDORS.values(), GEMINI], strict=True))
every_api = pytest.mark.parametrize("api", PATHS)


def history(api, messages=9):
    return json.loads(request_body(api, agent_turns(messages)))


def adapter_for(api, body):
    return find_route("POST", PATHS[api].partition("?")[0], any_base=False).adapter(body)


def post(server, api, body, *plugins, headers=None):
    content = body if isinstance(body, bytes) else json.dumps(body)
    with SyncClient(plugins=plugins) as client, client.http_client("httpx") as http:
        return http.post(server.url + PATHS[api], content=content, headers=headers)


def spying_on(owner, name):
    return patch.object(owner, name, autospec=True, side_effect=getattr(owner, name))


@every_api
def test_guards_of_the_reply_have_only_the_ends_of_a_history_read(server, api):
    server.play(VENDOR_OF[api].says(text("A pear."), call("write", '{"path": "a"}')))
    body = request_body(api, agent_turns(41))
    rules = Rules([rule("words: plum"), rule("words: fig\nscope: tool:write", name="other")])
    with spying_on(type(adapter_for(api, history(api))), "_read_entry") as read:
        response = post(server, api, body, Guard("pear", action="redact"), rules)
    assert response.status_code == 200
    assert "pear" not in response.text
    assert read.call_count == 2
    assert server.requests[0].body == body


READERS = {
    "delta": lambda keep: plugin(stream_delta=lambda run: keep(run.request)),
    "passage": lambda keep: plugin(stream_passage_end=lambda passage: keep(passage.request)),
    "call": lambda keep: plugin(tool_call=lambda run: keep(run.request)),
    "request": lambda keep: plugin(stream_request=lambda request: keep(request)),
    "replace": lambda keep: plugin(
        stream_delta=lambda run: keep(dataclasses.replace(run, step=2).request)
    ),
    "copy": lambda keep: plugin(stream_delta=lambda run: keep(copy.copy(run).request)),
    "judge": lambda keep: Judge(lambda text, request: keep(request)),
}


@every_api
@pytest.mark.parametrize("reader", READERS)
def test_a_plugin_that_asks_gets_the_whole_request(server, api, reader):
    server.play(VENDOR_OF[api].says(text("One. ", "Two."), call("t", "{}")))
    seen = []
    assert post(server, api, history(api), READERS[reader](seen.append)).status_code == 200
    assert type(seen[0]) is Request
    assert len(seen[0].messages) == 9
    assert seen[0] == adapter_for(api, history(api)).request
    assert all(request is seen[0] for request in seen)


@every_api
@pytest.mark.parametrize("hook", ["stream_end", "stream_event"])
def test_a_result_that_a_plugin_sees_has_the_history(server, api, hook):
    server.play(VENDOR_OF[api].says(text("Hi.")))
    seen = []
    hooks = {
        "stream_end": lambda result: seen.append(result),
        "stream_event": lambda event: seen.append(getattr(event, "result", None)),
    }
    post(server, api, history(api), plugin(**{hook: hooks[hook]}))
    assert seen[-1].messages[:-1] == adapter_for(api, history(api)).request.messages


@every_api
def test_a_retry_sends_what_it_would_if_the_history_were_built_first(server, api):
    vendor = VENDOR_OF[api]
    for others in [(), (plugin(stream_request=lambda request: None),)]:
        server.play(vendor.says(text("A ", "plum.")), vendor.says(text("pear.")))
        assert "pear" in post(server, api, history(api), Rules(rule("words: plum")), *others).text
    assert server.requests[1].json == server.requests[3].json
    assert "call_1.py" in server.requests[1].body.decode()


@pytest.mark.parametrize("decorate", [lambda hook: hook, functools.wraps(Rules.tool_result)])
def test_a_subclass_that_overrides_a_marked_hook_is_shown_earlier_results(server, decorate):
    seen = []

    class Mine(Rules):
        @hookimpl
        @decorate
        def tool_result(self, result, run_state):
            seen.append(result.call_id)

    server.play(VENDOR_OF["chat"].says(text("Hi.")))
    post(server, "chat", history("chat"), Mine(rule("words: plum")))
    assert seen == ["call_0", "call_1"]


ODD_VALUES = [None, True, 0, 7, "", "x", "\ud800", "tool", "system", "[" * 300 + "]" * 300]
ODD_VALUES += [
    [],
    [1],
    [{}],
    [{"text": 1}],
    {},
    {"text": "x"},
    {"name": 1},
    '{"a":' * 300 + "1" + "}" * 300,
]
KEYS = """type role text content name id call_id tool_call_id tool_calls function function_call
    image_url arguments input output signature thinking thought thoughtSignature parts args response
    functionCall functionResponse file_data source""".split()  # noqa: SIM905
ODD_VALUES += ["thinking", "reasoning", "document", "image", "tool_use", "tool_result", "message"]


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from objects_in(item)


def read(api, body):
    """A refusal must come from the constructor, before anything is sent."""
    try:
        adapter = adapter_for(api, body)
    except Refusal as refusal:
        return str(refusal)
    return adapter.request


@every_api
def test_a_damaged_history_is_refused_or_read_as_without_the_fast_path(api):
    rng = random.Random(1)
    usual = history(api, 6)
    bodies = [copy.deepcopy(usual) for _ in range(2000)]
    for body in bodies:
        for _ in range(rng.randint(1, 2)):
            target = rng.choice(list(objects_in(body))[1:] or [body])
            key = rng.choice(rng.choice([KEYS, list(target) or KEYS]))
            target[key] = copy.deepcopy(rng.choice(ODD_VALUES))
            if rng.random() < 0.1:
                del target[key]
    quickly = [read(api, body) for body in bodies]
    with switched_off(f"{type(adapter_for(api, usual)).__name__}._is_usual"):
        assert [read(api, body) for body in bodies] == quickly
    assert {type(outcome) for outcome in quickly} == {str, Request}


def nested(depth):
    return '{"a":' * depth + '"x"' + "}" * depth


PLUGINS = {
    "none": list,
    "masking": lambda: [Secrets(mask=True)],
    "screening": lambda: [Guard("plum", on="tool_result")],
    "review": lambda: [plugin(tool_result=lambda result: None)],
}


def with_deep_value(api, depth, *, in_result):
    body = request_body(api, agent_turns(5)).decode()
    if in_result:
        old = json.dumps(agent_turns(5)[2].text, ensure_ascii=False)
        new = nested(depth) if api == "gemini" else f'[{{"type":"x","a":{nested(depth)}}}]'
    elif api in ("chat", "responses"):
        old, new = r"\"src/call_0.py\"", json.dumps(nested(depth))[1:-1]
    else:
        old, new = '"src/call_0.py"', nested(depth)
    assert old in body
    return body.replace(old, new).encode()


@every_api
@pytest.mark.parametrize("plugins", PLUGINS)
@pytest.mark.parametrize("in_result", [True, False])
def test_deep_json_gets_a_400_that_says_so(server, api, plugins, in_result):
    for depth in (limits.REQUEST_DEPTH, 700, 100_000):
        body = with_deep_value(api, depth, in_result=in_result)
        response = post(server, api, body, *PLUGINS[plugins]())
        assert response.status_code == 400
        assert "nested over 200 levels" in response.text
    assert not server.requests


@every_api
@pytest.mark.parametrize("plugins", ["masking", "review"])
@pytest.mark.parametrize("in_result", [True, False])
def test_json_just_within_the_limit_passes(server, api, plugins, in_result):
    server.play(VENDOR_OF[api].says(text("Hi.")))
    body = with_deep_value(api, limits.REQUEST_DEPTH - 8, in_result=in_result)
    assert post(server, api, body, *PLUGINS[plugins]()).status_code == 200


@every_api
@pytest.mark.parametrize("plugins", PLUGINS)
def test_a_result_whose_text_is_deep_json_is_never_our_fault(server, api, plugins):
    server.play(VENDOR_OF[api].says(text("Hi.")))
    turns = agent_turns(3)
    turns[2] = turns[2]._replace(text=nested(700))
    response = post(server, api, request_body(api, turns), *PLUGINS[plugins]())
    assert response.status_code == (400 if plugins == "screening" else 200)


@pytest.mark.parametrize("size", [0, 200_000])
def test_only_a_large_request_is_read_and_written_off_the_event_loop(server, size):
    threads = {}

    def noting(owner, name):
        function = getattr(owner, name)

        def note(*arguments):
            threads[name] = threading.get_ident()
            return function(*arguments)

        return patch.object(owner, name, note)

    def shout(request):
        threads["loop"] = threading.get_ident()
        return request.map_text(str.upper)

    server.play(VENDOR_OF["chat"].says(text("Hi.")))
    body = gzip.compress(request_body("chat", agent_turns(9, size)))
    with (
        noting(answer, "unpacked"),
        noting(answer, "parsed"),
        noting(RequestReader, "_read_messages"),
        noting(upstream, "encoded"),
    ):
        post(
            server, "chat", body, plugin(stream_request=shout), headers={"content-encoding": "gzip"}
        )
    loop = threads.pop("loop")
    assert threads.pop("unpacked") != loop  # whose size is not known beforehand
    assert [thread != loop for thread in threads.values()] == [bool(size)] * 3
