"""What a coding agent gets when its reply is blocked, and what the log says of it."""

import json
import logging

import anthropic
import httpx
import pytest

from streamhooks import Client
from streamhooks.proxy import Proxy
from tests.support.proxies import serving, wait_until
from tests.support.runs import plugin
from tests.support.vendors import GEMINI, VENDORS, events_in
from tests.support.wires import call, text, thought

CHAT, RESPONSES, MESSAGES = VENDORS.values()
CLAUDE_CODE = {"user-agent": "claude-cli/2.1.358 (external, sdk-cli)"}
CODEX = {"user-agent": "codex_exec/0.177.3", "originator": "codex_exec"}
OPENCODE = {"user-agent": "opencode/1.19.5"}
GEMINI_CLI = {"user-agent": "GeminiCLI-tui/0.72.0/m (linux; x64; terminal)"}
PI = {"user-agent": "OpenAI/JS 6.26.0", "x-streamhooks-agent": "pi"}

BAD_CALL = call("write", '{"content":"pine', 'apple"}')
REPLIES = {
    "at-once": [BAD_CALL],
    "after-text": [text("Let me see."), BAD_CALL],
    "in-text": [text("A ", "pineapple")],
    "in-reasoning": [thought("A ", "pineapple")],
}
every_reply = pytest.mark.parametrize("blocks", REPLIES.values(), ids=list(REPLIES))


@pytest.fixture
def proxy(server, tmp_path):
    def build(name="no-fruit", **options):
        rule = "---\ncondition: pineapple\nscope: [text, thinking, tool]\n---\nNo fruit."
        (tmp_path / f"{name}.md").write_text(rule)
        return serving(Proxy(Client(rules=tmp_path, **options), upstream=server.url))

    return build


def post(url, vendor, headers, stream=True):
    if vendor is GEMINI:
        response = httpx.post(url + GEMINI.stream_path, json=GEMINI.request(), headers=headers)
    else:
        response = httpx.post(
            url + vendor.path, json=vendor.request(stream=stream), headers=headers
        )
    assert "pine" not in response.text
    return response


@every_reply
def test_claude_code_gets_text_and_then_an_error(server, proxy, blocks):
    server.play(MESSAGES.says(*blocks))
    with proxy() as url:
        response = post(url, MESSAGES, CLAUDE_CODE)
    events = events_in(response.text)
    kinds = [event["type"] for event in events]
    assert (response.status_code, kinds[0], kinds[-1]) == (200, "message_start", "error")
    assert kinds.count("content_block_start") == kinds.count("content_block_stop")
    assert "no-fruit" in events[-3]["delta"]["text"]
    assert "no-fruit" in events[-1]["error"]["message"]


def test_claude_code_gets_no_400_without_a_stream_either(server, proxy):
    server.play(MESSAGES.says(text("Let me see."), BAD_CALL))
    with (
        proxy() as url,
        anthropic.Anthropic(base_url=url, api_key="k", default_headers=CLAUDE_CODE) as sdk,
    ):
        message = sdk.messages.create(**MESSAGES.request(), extra_headers=CLAUDE_CODE)
    [block] = message.content
    assert ("no-fruit" in block.text, message.stop_reason) == (True, "end_turn")


@every_reply
def test_codex_gets_a_failed_response(server, proxy, blocks):
    server.play(RESPONSES.says(*blocks))
    with proxy() as url:
        first, *_, last = events_in(post(url, RESPONSES, CODEX).text)
    assert (first["type"], last["type"]) == ("response.created", "response.failed")
    error = last["response"]["error"]
    assert (error["code"], "no-fruit" in error["message"]) == ("invalid_prompt", True)


@pytest.mark.parametrize(
    ("vendor", "headers"),
    [(MESSAGES, OPENCODE), (RESPONSES, OPENCODE), (CHAT, PI), (GEMINI, GEMINI_CLI)],
)
def test_the_others_get_a_400_before_any_output(server, proxy, vendor, headers):
    server.play(vendor.says(BAD_CALL))
    with proxy() as url:
        response = post(url, vendor, headers)
    assert (response.status_code, "no-fruit" in response.json()["error"]["message"]) == (400, True)


def test_gemini_cli_gets_text_and_a_finish_reason_after_output(server, proxy):
    server.play(GEMINI.says(text("Let me see."), BAD_CALL))
    with proxy() as url:
        [candidate] = events_in(post(url, GEMINI, GEMINI_CLI).text)[-1]["candidates"]
    assert ("no-fruit" in str(candidate["content"]), candidate["finishReason"]) == (True, "SAFETY")


@every_reply
@pytest.mark.parametrize(
    ("vendor", "headers", "ending"),
    [(CHAT, PI, "[DONE]"), (MESSAGES, OPENCODE, "end_turn"), (RESPONSES, OPENCODE, ".completed")],
)
def test_a_name_that_sounds_like_a_passing_fault_is_no_error(
    server, proxy, blocks, vendor, headers, ending
):
    server.play(vendor.says(*blocks))
    with proxy("no-timeouts") as url:
        body = post(url, vendor, headers).text
    assert ("no-timeouts" in body, ending in body, '"error"' in body) == (True, True, False)


def test_a_fallback_is_a_complete_response_only_for_an_agent(server, proxy):
    server.play(RESPONSES.says(BAD_CALL))
    with proxy(fallback="No.") as url:
        endings = [events_in(post(url, RESPONSES, who).text)[-1]["type"] for who in (CODEX, {})]
    assert endings == ["response.completed", "response.incomplete"]


@pytest.mark.parametrize("vendor", [CHAT, RESPONSES, MESSAGES])
def test_an_sdk_keeps_its_error(server, proxy, vendor):
    server.play(vendor.says(BAD_CALL))
    with proxy() as url:
        response = post(url, vendor, {"user-agent": "OpenAI/JS 6.26.0"})
    assert (response.status_code, response.json()["error"]["code"]) == (400, "stream_aborted")


@pytest.mark.parametrize(
    ("headers", "fields", "expected"),
    [
        (CLAUDE_CODE | {"x-claude-code-session-id": "s1"}, {}, "s1"),
        (CLAUDE_CODE, {"metadata": {"user_id": '{"device_id":"d","session_id":"s1"}'}}, "s1"),
        (CLAUDE_CODE, {"metadata": {"user_id": "user_a_account__session_s1"}}, "s1"),
        (CLAUDE_CODE, {"metadata": 7}, None),
        (CODEX | {"session-id": "s1"}, {"prompt_cache_key": "other"}, "s1"),
        (CODEX, {"prompt_cache_key": "s1"}, "s1"),
        (CODEX, {"prompt_cache_key": "two\nlines"}, None),
        (CODEX | {"session-id": "s1", "x-streamhooks-session": "mine"}, {}, "mine"),
        (OPENCODE | {"x-opencode-session-id": "s1"}, {}, "s1"),
        ({"x-session-affinity": "s1"}, {}, "s1"),
        ({}, {"prompt_cache_key": "shared-by-all-users"}, None),
    ],
)
def test_the_agents_session_is_the_runs(server, headers, fields, expected):
    seen = []
    watcher = plugin(stream_request=lambda run: seen.append(run.session_id))
    server.play(CHAT.says(text("Hi")))
    with serving(Proxy(Client(plugins=[watcher]), upstream=server.url)) as url:
        httpx.post(url + CHAT.path, json=CHAT.request(**fields), headers=headers)
    assert seen == [expected]


def test_the_log_names_the_rule_the_tool_and_the_session(server, proxy, caplog):
    caplog.set_level(logging.INFO, "streamhooks.proxy")
    server.play(CHAT.says(BAD_CALL))
    with proxy() as url:
        post(url, CHAT, {"x-streamhooks-session": b"s1\x9b"})
        wait_until(lambda: "outcome" in caplog.text)
    [line] = [record.getMessage() for record in caplog.records if "outcome" in record.getMessage()]
    assert (line.isascii() and line.isprintable(), "pine" in line) == (True, False)
    fired = {"plugin": "rules", "rule": "no-fruit", "tool": "write", "action": "abort"}
    assert (json.loads(line)["session"], json.loads(line)["fired"]) == ("s1\x9b", [fired])
