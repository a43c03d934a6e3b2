"""However a client sends its system prompt, the plugins read and change it as `request.system`."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhooks import Guard, SyncClient
from streamhooks.relay.system_prompt import joined, taken_apart
from tests.support.runs import plugin
from tests.support.vendors import GEMINI, VENDORS
from tests.support.wires import text

CHAT, RESPONSES, MESSAGES = VENDORS.values()
FIRST, SECOND = "Be a pine.\n", "Say less.\n\nNo pines."
WHOLE = f"{FIRST}\n\n{SECOND}"
USER = {"role": "user", "content": "Hi"}
CACHED = {"cache_control": {"type": "ephemeral"}}
TOOLS = {"type": "additional_tools", "role": "developer", "tools": []}


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def blocks(kind):
    return [{"type": kind, "text": FIRST}, {"type": kind, "text": SECOND, **CACHED}]


FORMS = {
    "chat system": (CHAT, {"messages": [said("system", WHOLE, name="n"), USER]}),
    "chat developer": (CHAT, {"messages": [said("developer", WHOLE), USER]}),
    "chat both": (CHAT, {"messages": [said("system", FIRST), said("developer", SECOND), USER]}),
    "chat blocks": (CHAT, {"messages": [said("system", blocks("text")), USER]}),
    "instructions": (RESPONSES, {"instructions": WHOLE, "input": [USER]}),
    "responses system": (RESPONSES, {"input": [said("system", blocks("input_text")), USER]}),
    "responses both": (
        RESPONSES,
        {"instructions": FIRST, "input": [said("developer", SECOND), USER]},
    ),
    "after tools": (RESPONSES, {"input": [TOOLS, said("developer", WHOLE), USER]}),
    "messages string": (MESSAGES, {"system": WHOLE, "messages": [USER]}),
    "messages blocks": (MESSAGES, {"system": blocks("text"), "messages": [USER]}),
    "gemini": (GEMINI, {"systemInstruction": {"parts": [{"text": WHOLE}]}}),
    "gemini parts": (GEMINI, {"systemInstruction": {"parts": [{"text": FIRST}, {"text": SECOND}]}}),
}


@pytest.fixture(params=FORMS)
def form(request):
    vendor, fields = FORMS[request.param]
    return vendor, vendor.request() | fields


@pytest.fixture(scope="module")
def base():
    with SyncClient() as client:
        yield client


@pytest.fixture
def relay(server, base):
    def send(vendor, body, change=lambda system: system, replies=("Ok",)):
        """Return the request that the plugins saw, and the body that went upstream last."""
        seen = []

        def stream_request(request):
            seen.append(request)
            return request.model_copy(update={"system": change(request.system)})

        server.play(*(vendor.says(text(reply)) for reply in replies))
        plugins = [plugin(stream_request=stream_request), Guard("Bad", correction="Again.")]
        with base.with_options(plugins=plugins).http_client("httpx") as http:
            response = http.post(server.url + vendor.path, content=json.dumps(body, indent=1))
        assert response.is_success
        return seen[0], server.requests[-1].json

    return send


def replaced(body, old, new):
    return json.loads(json.dumps(body).replace(old, new))


def test_it_is_seen_once_and_passed_on_as_it_came(form, relay, server):
    request, _ = relay(*form)
    assert request.system == WHOLE
    assert "pine" not in repr(request.messages)
    assert server.requests[0].body == json.dumps(form[1], indent=1).encode()


@pytest.mark.parametrize(
    ("old", "new"), [("pine", "***"), ("Be a", "First.\n\nBe a"), ("pines.", "pines.\n\nLast.")]
)
def test_an_edit_keeps_the_roles_the_blocks_and_their_fields(form, relay, old, new):
    _, sent = relay(*form, lambda system: system.replace(old, new))
    assert sent == replaced(form[1], old, json.dumps(new)[1:-1])


@pytest.mark.parametrize("new", ["Be brief.", SECOND, FIRST, None])
def test_a_new_prompt_takes_the_place_of_the_old(form, relay, new):
    _, sent = relay(*form, lambda _: new)
    assert relay(form[0], sent)[0].system == new
    assert json.dumps(sent).count("pine") == (new or "").count("pine")


def test_a_retry_sends_it_as_it_came(form, relay, server):
    vendor, body = form
    _, sent = relay(vendor, body, replies=("Bad", "Ok"))
    assert len(server.requests) == 2
    history = next(key for key in ("messages", "input", "contents") if key in body)
    assert "Again." in repr(sent[history][-1])
    assert sent | {history: sent[history][:-1]} == body | {history: body[history][:-1]}


def test_a_later_system_message_stays_a_message(relay):
    body = CHAT.request() | {"messages": [said("system", "One"), USER, said("developer", "Two")]}
    request, sent = relay(CHAT, body, str.upper)
    assert (request.system, [m.role for m in request.messages]) == ("One", ["user", "system"])
    assert sent == replaced(body, "One", "ONE")


def test_pieces_that_become_one_keep_the_mark_for_the_cache(relay):
    _, sent = relay(MESSAGES, MESSAGES.request(system=blocks("text")), lambda _: "Be brief.")
    assert sent["system"] == [{"type": "text", "text": "Be brief.", **CACHED}]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("ab\n", min_size=1), min_size=1), st.text("ab\n"), st.integers(0, 20))
def test_taking_apart_loses_nothing(old, inserted, at):
    assert [piece.text for piece in taken_apart(joined(old), old)] == old
    for prompt in (inserted, joined(old)[:at] + inserted + joined(old)[at + 2 :]):
        pieces = taken_apart(prompt, old)
        assert joined([piece.text for piece in pieces]) == prompt
        assert [number for piece in pieces for number in piece.replaces] == list(range(len(old)))
