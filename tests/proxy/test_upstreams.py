"""One proxy in front of several vendors, and the requests that it answers itself."""

import gzip
import json

import httpx
import pytest
import zstandard
from starlette.testclient import TestClient, WebSocketDenialResponse

from streamhooks import Client, ConfigError, Guard, SyncClient, limits
from streamhooks.proxy import Proxy
from streamhooks.proxy.upstreams import read_option
from tests.cli.test_serve_command import serve
from tests.support.proxies import serving
from tests.support.server import json_reply
from tests.support.vendors import GEMINI, VENDORS
from tests.support.wires import text

CHAT, RESPONSES, MESSAGES = VENDORS.values()
KEY, TOKEN = "sk-" + "held-by-the-proxy", "token-" + "for-callers"
PACKERS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def roots(server):
    return {name: f"{server.url}/{name}" for name in ("openai", "anthropic", "gemini")}


@pytest.mark.parametrize(
    ("vendor", "api"),
    [(CHAT, "openai"), (RESPONSES, "openai"), (MESSAGES, "anthropic"), (GEMINI, "gemini")],
)
def test_a_request_and_a_key_go_only_to_their_own_api(server, vendor, api):
    server.play(vendor.says(text("Hi")))
    keys = {name: f"{KEY}-{name}" for name in roots(server)}
    with serving(Proxy(Client(), upstream=roots(server), api_key=keys)) as url:
        others = {"anthropic-version": "1", "x-goog-api-key": "mine", "x-api-key": "mine"}
        assert httpx.post(url + vendor.path, json=vendor.request(), headers=others).is_success
    [sent] = server.requests
    assert sent.path == f"/{api}{vendor.path}"
    assert [name for name, key in keys.items() if key in repr(sent.headers)] == [api]
    assert "mine" not in repr(sent.headers)


@pytest.mark.parametrize(
    ("path", "headers", "api"),
    [
        ("/v1/models", {}, "openai"),
        ("/v1/models", {"anthropic-version": "1"}, "anthropic"),
        ("/v1/models", {"x-goog-api-key": "k"}, "gemini"),
        ("/v1/models?key=k", {}, "gemini"),
        ("/v1beta/models/m", {}, "gemini"),
    ],
)
def test_a_list_of_models_is_that_of_the_callers_api(server, path, headers, api):
    server.play(json_reply({}))
    with serving(Proxy(Client(), upstream=roots(server))) as url:
        httpx.get(url + path, headers=headers)
    assert server.requests[0].path == f"/{api}{path}"


def test_an_api_without_an_upstream_is_refused_and_one_without_a_key_gets_the_callers(server):
    server.play(CHAT.says(text("Hi")))
    upstream = {"openai": server.url, "gemini": server.url}
    with serving(Proxy(Client(), upstream=upstream, api_key={"gemini": KEY})) as url:
        refused = httpx.post(url + MESSAGES.path, json=MESSAGES.request())
        httpx.post(url + CHAT.path, json=CHAT.request(), headers={"authorization": "Bearer mine"})
    assert (refused.status_code, "'anthropic'" in refused.text) == (404, True)
    [sent] = server.requests
    assert (sent.headers["authorization"], KEY in repr(sent.headers)) == ("Bearer mine", False)


@pytest.mark.parametrize("api_key", [KEY, None])
def test_the_token_in_the_query_goes_no_further(server, api_key):
    server.play(GEMINI.says(text("Hi")))
    with serving(Proxy(Client(), upstream=server.url, api_key=api_key, token=TOKEN)) as url:
        for key, status in (("wrong", 401), (TOKEN, 200)):
            response = httpx.post(f"{url}{GEMINI.stream_path}&key={key}", json=GEMINI.request())
            assert response.status_code == status
    [sent] = server.requests
    assert (sent.path, sent.headers.get("x-goog-api-key")) == (GEMINI.stream_path, api_key)


TWO = {"openai": "http://127.0.0.1:1", "gemini": "http://127.0.0.1:2"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"upstream": {}}, "at least one"),
        ({"upstream": {"google": "http://127.0.0.1"}}, "gemini"),
        ({"upstream": {"gemini": "http://127.0.0.1/v1beta"}}, "without /v1beta"),
        ({"upstream": TWO, "api_key": KEY}, "which API"),
        ({"upstream": TWO, "api_key": {"anthropic": KEY}}, "no upstream"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(ConfigError, match=cause):
        Proxy(Client(), **options)


def test_the_commands_option():
    assert read_option("--upstream", []) is None
    assert read_option("--upstream", ["http://h/?a=b"]) == "http://h/?a=b"
    assert read_option("--upstream", [f"{api}={url}" for api, url in TWO.items()]) == TWO
    for values in (["http://h", "gemini=http://h"], ["gemini=http://h"] * 2):
        with pytest.raises(ConfigError, match="once"):
            read_option("--upstream", values)


def test_a_websocket_gets_a_426_and_a_greeting_a_200(server):
    proxy = Proxy(Client(), upstream=server.url, token=TOKEN)
    with serving(proxy) as url:
        upgrade = {"connection": "Upgrade", "upgrade": "websocket"}
        assert httpx.get(url + RESPONSES.path, headers=upgrade).status_code == 426
        assert httpx.head(f"{url}/api/hello").status_code == 200
    with (
        pytest.raises(WebSocketDenialResponse) as raised,
        TestClient(proxy).websocket_connect(RESPONSES.path),
    ):
        pass
    assert (raised.value.status_code, server.requests) == (426, [])


@pytest.fixture(params=["proxy", "transport"])
def post_packed(request, server):
    plugins = [Guard("pine", action="redact")]

    def poster(http, url):
        return lambda body, encoding: http.post(
            url + CHAT.path, content=body, headers={"content-encoding": encoding}
        )

    if request.param == "proxy":
        with serving(Proxy(Client(plugins=plugins), upstream=server.url)) as url:
            yield poster(httpx, url)
    else:
        with SyncClient(plugins=plugins) as client, client.http_client("httpx") as http:
            yield poster(http, server.url)


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_compressed_request_is_guarded_and_limited(server, post_packed, encoding):
    pack, body = PACKERS[encoding], json.dumps(CHAT.request()).encode()
    server.play(CHAT.says(text("pine")))
    assert "[redacted]" in post_packed(pack(body[:9]) + pack(body[9:]), encoding).text
    assert post_packed(pack(b" " * (limits.REQUEST_BYTES + 1)), encoding).status_code == 413
    for broken in (body, pack(body)[:-12]):
        assert post_packed(broken, encoding).status_code == 400
    for unknown in (f"{encoding}, {encoding}", "br"):
        assert post_packed(pack(pack(body)), unknown).status_code == 415
    [sent] = server.requests
    assert (sent.body, "content-encoding" in sent.headers) == (body, False)


def test_the_proxys_own_limit_is_on_what_a_body_unpacks_to(server):
    with serving(Proxy(Client(), upstream=server.url, max_body_bytes=100)) as url:
        packed = {"content": gzip.compress(b" " * 101), "headers": {"content-encoding": "gzip"}}
        assert httpx.post(f"{url}/v1/embeddings", **packed).status_code == 413


@pytest.mark.slow
def test_the_command_takes_an_upstream_and_a_key_for_each_api(server, monkeypatch):
    monkeypatch.setenv("HELD_KEY", KEY)
    server.play(GEMINI.says(text("Hi")), CHAT.says(text("Hi")))
    options = [f"--upstream={api}={root}" for api, root in roots(server).items()]
    with serve(*options, "--api-key-env", "gemini=HELD_KEY") as (_, url):
        for vendor in (GEMINI, CHAT):
            assert httpx.post(url + vendor.path, json=vendor.request(), timeout=60).is_success
    sent = [
        (request.path.split("/")[1], KEY in repr(request.headers)) for request in server.requests
    ]
    assert sent == [("gemini", True), ("openai", False)]


def test_one_key_does_not_go_to_two_paths_of_a_gateway():
    upstream = {name: f"http://127.0.0.1:1/{name}" for name in ("openai", "anthropic")}
    with pytest.raises(ConfigError, match="say which API"):
        Proxy(Client(), upstream=upstream, api_key="a-key-of-one-vendor")
