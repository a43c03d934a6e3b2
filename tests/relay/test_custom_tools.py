"""Calls whose input is free text, and tools that the plugins are not shown."""

import logging

import httpx
import pytest

from streamhooks import Client, Guard
from streamhooks.proxy import Proxy
from tests.support.proxies import serving
from tests.support.rules import rule
from tests.support.server import Reply
from tests.support.vendors import HEADERS, VENDORS, events_in
from tests.support.wires import text

RESPONSES = VENDORS["responses"]
ITEM = {"type": "custom_tool_call", "id": "t", "call_id": "c", "name": "apply_patch"}


def patching(*pieces, whole=None):
    """Without the `whole` input, the call never ends."""
    delta = {"type": "response.custom_tool_call_input.delta", "item_id": "t"}
    events = [
        {"type": "response.output_item.added", "item": ITEM | {"input": ""}},
        *(delta | {"delta": piece} for piece in pieces),
    ]
    if whole is not None:
        done = ITEM | {"input": whole}
        response = RESPONSES.whole([], "r") | {"output": [done]}
        events.append({"type": "response.output_item.done", "item": done})
        events.append({"type": "response.completed", "response": response})
    frames = [RESPONSES.frame(event | {"output_index": 0}) for event in events]
    return Reply(frames, headers=HEADERS, then="hang" if whole is None else "end")


def post(server, fields=None, **options):
    with serving(Proxy(Client(**options), upstream=server.url)) as url:
        body = RESPONSES.request(stream=True, **fields or {})
        return httpx.post(url + RESPONSES.path, json=body, timeout=30)


def test_a_patch_is_stopped_at_its_first_bad_line(server):
    server.play(patching("*** Begin Patch\n*** Add File: a.py\n", "+pri", "nt(1)\n"))
    no_print = rule("condition: 'print\\('\nscope: tool:write(*.py)\naction: stop")
    assert post(server, rules=no_print).json()["error"]["code"] == "stream_aborted"


@pytest.mark.parametrize(
    ("pieces", "whole", "passed"),
    [
        (['{"a', '": 1}', "{}"], '{"a": 1}{}', '{"a": 1}{}'),
        (["a"], "a b", "a b"),
        (["a"], "a kiwi", None),
        (["a"], "kiwi", "a"),
    ],
)
def test_the_client_gets_the_input_that_was_checked(server, pieces, whole, passed):
    server.play(patching(*pieces, whole=whole))
    response = post(server, plugins=[Guard("kiwi", action="stop")])
    assert "kiwi" not in response.text
    if passed is not None:
        assert events_in(response.text)[-1]["response"]["output"][0]["input"] == passed


@pytest.mark.parametrize(
    ("fields", "warns"),
    [
        ({"tools": [{"type": "function", "name": "weather"}]}, True),
        ({"tools": [{"type": "function", "name": "weather"}, ITEM | {"type": "custom"}]}, False),
        (
            {
                "tools": [{"type": "function", "name": "weather"}],
                "prompt": [{"type": "additional_tools", "tools": []}],
            },
            False,
        ),
    ],
)
def test_a_scope_that_fits_no_tool_is_warned_of(server, caplog, fields, warns):
    server.play(RESPONSES.says(text("Ok")))
    with caplog.at_level(logging.WARNING, "streamhooks"):
        post(server, fields, rules=rule("condition: x\nscope: tool:edit", name="tidy"))
    assert ("tidy" in caplog.text) == warns
