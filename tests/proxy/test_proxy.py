"""What only the proxy does: routes, access, limits, pace, metrics and reloading."""

import asyncio
import gzip
import itertools
import logging

import anthropic
import httpx
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families
from starlette.applications import Starlette
from starlette.routing import Mount

from streamhooks import Client, ConfigError, Guard, ProviderError, Usage
from streamhooks.events import ToolInputDelta, ToolInputEnd, ToolInputStart
from streamhooks.providers import Report
from streamhooks.proxy import Proxy
from streamhooks.testing import ScriptedModel, reasoning, tool_input
from tests.support.proxies import Tapped, ask, serving, wait_until
from tests.support.server import PATIENCE, Reply, is_closed, json_reply
from tests.support.vendors import HEADERS, VENDORS, events_in
from tests.support.wires import text

pytestmark = pytest.mark.slow

CHAT = VENDORS["chat"]
KEY, TOKEN = "sk-" + "held-by-the-proxy", "token-" + "for-callers"
every_vendor = pytest.mark.parametrize("vendor", VENDORS.values(), ids=list(VENDORS))


def proxy_to(server, *plugins, rules=None, **options):
    return serving(Proxy(Client(plugins=plugins, rules=rules), upstream=server.url, **options))


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "named"),
    [
        ("POST", CHAT.path, CHAT.request(n=2), 400, "`n`"),
        ("POST", CHAT.path, CHAT.request(modalities=["text", "audio"]), 400, "`audio`"),
        ("POST", CHAT.path, CHAT.request(tools=[{"type": "custom"}]), 400, "custom tool"),
        ("POST", "/v1/responses", {"background": True}, 400, "`background`"),
        ("GET", "/v1/responses/resp_1", None, 400, "stored response"),
        ("GET", CHAT.path, None, 400, "stored response"),
        ("POST", "/v1/completions", {}, 400, "POST /v1/completions"),
        ("POST", "/v1/messages/batches", {}, 400, "/v1/messages/batches"),
        ("POST", "/v1/audio/speech", {}, 400, "/v1/audio/speech"),
        ("POST", f"{CHAT.path}/", CHAT.request(), 400, "does not check"),
        ("POST", "/api/chat", {}, 404, "/api/chat"),
        ("GET", "/v1/models/%2e%2e/responses/resp_1", None, 400, "does not check"),
        ("GET", "/v1/models/a%3Fb", None, 400, "does not check"),
        ("POST", CHAT.path, b"{", 400, "not JSON"),
        ("POST", CHAT.path, b"[" * 100_000, 400, "not JSON"),
        ("POST", CHAT.path, b'{"n":2,"n":1}', 400, "twice"),
        ("POST", CHAT.path, {"messages": [7]}, 400, "not in this API's shape"),
        ("POST", CHAT.path, {"messages": [{"role": "user", "content": 7}]}, 400, "shape"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_what_cannot_be_checked_is_refused_by_name(server, method, path, body, status, named):
    with proxy_to(server) as url:
        content = {"content" if isinstance(body, bytes) else "json": body}
        response = httpx.request(method, url + path, **content)
    assert (response.status_code, server.requests) == (status, [])
    assert named in response.json()["error"]["message"]


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/v1/models?limit=2"),
        ("GET", "/v1/models/org/name:tag"),
        ("POST", "/v1/embeddings"),
        ("POST", "/v1/messages/count_tokens?beta=true"),
        ("POST", "/v1/responses/input_tokens"),
    ],
)
def test_what_makes_no_text_passes_under_the_upstreams_root(server, method, path):
    server.play(json_reply({"data": "pineapple"}))
    with serving(Proxy(Client(plugins=[Guard("pine")]), upstream=f"{server.url}/root/")) as url:
        response = httpx.request(method, url + path, headers={"host": "127.0.0.1:1"})
    assert (response.json(), server.requests[0].path) == ({"data": "pineapple"}, f"/root{path}")
    assert server.requests[0].headers["host"] == server.url.removeprefix("http://")


def test_what_passes_is_refused_if_it_is_compressed_twice(server):
    body = gzip.compress(gzip.compress(b"{}"))
    server.play(Reply([body], headers={"content-encoding": "gzip, gzip"}))
    with proxy_to(server) as url:
        response = httpx.get(f"{url}/v1/models")
    assert response.status_code == 502
    assert "more than once" in response.json()["error"]["message"]


def test_the_limit_on_a_body_announced_or_not(server):
    with proxy_to(server, max_body_bytes=100) as url:
        for content in (b" " * 101, iter([b" " * 60] * 2)):
            assert httpx.post(url + CHAT.path, content=content).status_code == 413


@every_vendor
def test_a_held_key_is_sent_for_the_token_and_never_shown(server, vendor):
    server.play(json_reply({"error": {"message": f"bad key {KEY}"}}, 401))
    with proxy_to(server, api_key=KEY, token=TOKEN) as url:
        for headers in ({}, {"authorization": f"Bearer {TOKEN}x"}):
            assert httpx.post(url + vendor.path, json={}, headers=headers).status_code == 401
        assert (httpx.get(f"{url}/metrics").status_code, server.requests) == (401, [])
        headers = {"x-api-key": TOKEN, "openai-project": "other"}
        response = httpx.post(url + vendor.path, json=vendor.request(), headers=headers)
    sent = server.requests[0].headers
    assert sent.get("x-api-key") == KEY or sent["authorization"] == f"Bearer {KEY}"
    assert (TOKEN in repr(sent), "other" in repr(sent), KEY in response.text) == (False,) * 3


def test_a_token_beside_the_callers_own_key(server):
    server.play(CHAT.says(text("Hi")))
    with proxy_to(server, token=TOKEN) as url:
        headers = {"authorization": "Bearer mine", "x-streamhooks-token": TOKEN}
        assert httpx.post(url + CHAT.path, json=CHAT.request(), headers=headers).is_success
    sent = server.requests[0].headers
    assert (sent["authorization"], TOKEN in repr(sent)) == ("Bearer mine", False)


def test_a_web_page_cannot_spend_a_held_key(server):
    with proxy_to(server, api_key=KEY) as url:
        response = httpx.post(url + CHAT.path, json={}, headers={"origin": "http://127.0.0.1"})
    assert response.status_code == 403


def test_one_callers_cookie_and_idempotency_key_go_no_further(server):
    bad = CHAT.starts_saying(text("pine"))
    server.play(Reply(bad.chunks, headers=HEADERS | {"set-cookie": "a=b"}), CHAT.says(text("Ok")))
    with proxy_to(server, Guard("pine")) as url:
        httpx.post(
            url + CHAT.path, json=CHAT.request(stream=True), headers={"idempotency-key": "1"}
        )
    first, second = (request.headers for request in server.requests)
    assert "idempotency-key" in first
    assert {"cookie", "idempotency-key"}.isdisjoint(second)


@every_vendor
def test_keep_alives_go_out_while_text_is_held(server, vendor):
    server.play(vendor.starts_saying(text("pine"), cut=vendor.block_ends))
    with (
        proxy_to(server, Guard("pineapple"), keep_alive=0.01) as url,
        httpx.stream("POST", url + vendor.path, json=vendor.request(stream=True)) as response,
    ):
        data = (line for line in response.iter_lines() if line.startswith("data: "))
        for event in events_in("\n".join(itertools.islice(data, 2))):
            assert event.get("type") in ("ping", "keepalive") or event["choices"][0]["delta"] == {}
        assert response.headers["x-ratelimit-remaining-requests"] == "41"


@every_vendor
@pytest.mark.parametrize("first", [[], ["Hi"]], ids=["at-once", "after-text"])
def test_an_sdk_takes_the_keep_alives_of_a_held_call(vendor, first):
    async def slow(request):
        for piece in [*first, ToolInputStart(1, "c", "t"), ToolInputDelta(1, '{"a":1}')]:
            yield piece
        before = len(tap.sent)
        while tap.sent[before:].count(b"\n\n") < 3:
            await asyncio.sleep(0.01)
        yield ToolInputEnd(1)

    tap = Tapped(Proxy(Client(slow), keep_alive=0.01))
    with serving(tap) as url:
        said = ask(vendor, url, stream=True)
    assert (said.text, said.calls) == ("".join(first), [("t", {"a": 1})])
    # The SDK's helper raises if any event comes before `response.created`.
    assert (b": keep-alive" in tap.sent) == (vendor.name == "responses" and not first)


@pytest.mark.parametrize("stream", [True, False])
def test_the_upstream_closes_when_the_client_leaves_before_any_output(server, stream):
    server.play(CHAT.starts_saying())
    with proxy_to(server) as url:
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(url + CHAT.path, json=CHAT.request(stream=stream), timeout=0.5)
        wait_until(lambda: server.connections)
        assert is_closed(server.connections[0], PATIENCE)


async def test_a_client_that_does_not_read_stops_the_reading_of_the_model():
    pulled = 0

    async def endless(request):
        nonlocal pulled
        while True:
            pulled += 1
            yield "word " * 2000
            await asyncio.sleep(0)

    with serving(Proxy(Client(endless))) as url:
        body = CHAT.request(stream=True)
        async with httpx.AsyncClient() as http, http.stream("POST", url + CHAT.path, json=body):
            before = -1
            while before != pulled:
                before = pulled
                await asyncio.sleep(0.3)
    assert 0 < pulled < 3000  # what the sockets' buffers take; the limit on a reply is at 6,700


@every_vendor
@pytest.mark.parametrize("stream", [True, False])
def test_it_serves_a_model_on_each_wire(vendor, stream):
    last = [reasoning("Hm"), "bun.", tool_input("t", '{"a"', ":1}"), Report(usage=Usage(3, 4))]
    model = ScriptedModel(["A ", "pineapple"], last)
    with serving(Proxy(Client(model, plugins=[Guard("pineapple")]))) as url:
        said = ask(vendor, url, stream=stream, extra_body={"temperature": 0.5})
        assert httpx.get(f"{url}/v1/models").json()["data"][0]["id"] == "scripted"
    assert (said.text, said.calls) == ("A bun." if stream else "bun.", [("t", {"a": 1})])
    assert (model.requests[0].to_dicts(), model.requests[0].temperature) == (
        [{"role": "user", "content": "Hi"}],
        0.5,
    )
    if vendor.name != "chat" or not stream:
        assert 4 in said.whole.usage.to_dict().values()


def test_a_model_gets_the_history_of_another_wire_or_a_clear_refusal():
    model = ScriptedModel("Ok", ProviderError("busy", status=429))
    calls = [{"type": "function_call", "call_id": n, "name": "t", "arguments": "{}"} for n in "ab"]
    results = [{"type": "function_call_output", "call_id": n, "output": "1"} for n in "ab"]
    history = [{"role": "user", "content": "Hi"}, {"type": "reasoning"}, *calls, *results]
    with serving(Proxy(Client(model))) as url:

        def post(**body):
            return httpx.post(f"{url}/v1/responses", json={"input": history, **body})

        assert post(instructions="Be kind.", tools=[{"type": "function", "name": "t"}]).is_success
        assert "previous_response_id" in post(previous_response_id="r").text
        assert "'web_search'" in post(tools=[{"type": "web_search"}]).text
        assert post().status_code == 429
    roles = [message["role"] for message in model.requests[0].to_dicts()]
    assert roles == ["system", "user", "assistant", "tool", "tool"]
    assert model.requests[0].tools[0].name == "t"


def samples(url):
    families = text_string_to_metric_families(httpx.get(f"{url}/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_and_a_log_without_content(server, tmp_path, caplog):
    caplog.set_level(logging.INFO, "streamhooks")
    (tmp_path / "fruit.md").write_text("---\nwords: pineapple\n---")
    server.play(CHAT.says(text("pineapple")), CHAT.says(text("Private reply")))
    with proxy_to(server, rules=tmp_path) as url:
        ask(CHAT, url, stream=True, prompt="Private prompt")
        wait_until(lambda: samples(url)["streamhooks_open_requests",] == 0)
        found = samples(url)
    assert found["streamhooks_requests_total", "done", "openai-chat"] == 1
    assert found["streamhooks_retries_total",] == found["streamhooks_aborts_total", "rules"] == 1
    assert found["streamhooks_findings_total", "abort", "true", "rules", "fruit"] == 1
    assert found["streamhooks_hook_calls_total", "stream_delta", "rules"] == 2
    assert found["streamhooks_hook_seconds_total", "stream_delta", "rules"] > 0
    assert '"retries": 1' in caplog.text
    assert [word for word in ("Private", "pine", "callers-key") if word in caplog.text] == []


def test_a_mounted_proxy_reloads_rules_and_keeps_the_old_ones_over_broken(server, tmp_path, caplog):
    folder = tmp_path / "rules"
    folder.mkdir()
    (folder / "r.md").write_text("---\nwords: ../words.txt\naction: redact\nreplacement: x\n---")
    (tmp_path / "words.txt").write_text("one")
    server.play(CHAT.says(text("one two three")))
    app = Starlette(routes=[Mount("/llm", Proxy(Client(rules=folder), upstream=server.url))])
    with serving(app) as root:

        def state():
            said = ask(CHAT, f"{root}/llm", stream=False).text
            return said, httpx.get(f"{root}/llm/healthz").json()["rules"]

        assert state() == ("x two three", "current")
        (tmp_path / "words.txt").write_text("two")
        wait_until(lambda: state() == ("one x three", "current"))
        (folder / "s.md").write_text("---\nwords: ../later.txt\naction: redact\n---")
        wait_until(lambda: state() == ("one x three", "stale"))
        assert samples(f"{root}/llm")["streamhooks_rules_stale",] == 1
        (tmp_path / "later.txt").write_text("three")
        wait_until(lambda: state() == ("one x [redacted]", "current"))
        server.play(Reply([], then="drop"))
        with pytest.raises((openai.InternalServerError, anthropic.APIError)):
            ask(CHAT, f"{root}/llm", stream=False)
    assert caplog.text.count("the old rules stay in force") == 1
    assert "s.md:2" in caplog.text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "either an upstream or a model"),
        ({"upstream": "localhost:1"}, "must begin with http"),
        ({"upstream": "http://127.0.0.1/v1"}, "without /v1"),
        ({"upstream": "http://127.0.0.1", "token": "short"}, "at least 16"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(ConfigError, match=cause):
        Proxy(Client(), **options)
