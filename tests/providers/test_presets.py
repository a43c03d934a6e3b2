"""Addresses and credentials. No request here leaves the machine."""

import hashlib
import hmac
import re
from urllib.parse import quote

import httpx
import pytest

from streamhooks import Client, ConfigError, Guard, ProviderError, collect
from streamhooks.providers.presets import PRESETS
from tests.support.recordings import RECORDINGS
from tests.support.runs import watch
from tests.support.server import json_reply
from tests.support.shared import ROOT, needs_shared
from tests.support.wires import WRITERS, text

KEY = "key-" + "test" * 4


@pytest.fixture(autouse=True)
def _cloud_settings(monkeypatch):
    monkeypatch.delenv("HF_TOKEN", raising=False)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "p")
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://mine.openai.azure.com/")


async def request_for(model, **options):
    """What would be sent, caught before the network."""
    caught = []
    transport = httpx.MockTransport(lambda request: caught.append(request) or httpx.Response(400))
    async with httpx.AsyncClient(transport=transport) as http:
        seen = await watch(Client(model, http_client=http, **options).stream("Hi"))
    assert seen.events[0].provider == model.partition(":")[0]
    return caught[0]


@pytest.mark.parametrize("name", PRESETS)
async def test_each_preset_sends_its_own_key_and_no_other(name, server, monkeypatch):
    for preset in PRESETS.values():
        for variable in preset.key_variables:
            monkeypatch.setenv(variable, f"secret-of-{variable}")
    server.play(WRITERS[PRESETS[name].wire].says(text("ok")))
    async with Client(f"{name}:m", base_url=server.url) as client:
        assert (
            await client.complete("Hi") if name == "chatgpt" else await client.run("Hi")
        ).text == "ok"
    (request,) = server.requests
    assert re.findall(r"secret-of-(\w+)", str(request)) == [PRESETS[name].key_variables[0]]


@pytest.mark.parametrize(
    ("model", "base_url", "url", "header"),
    [
        ("openai:m", None, "https://api.openai.com/v1/chat/completions", "authorization"),
        ("xai:m", None, "https://api.x.ai/v1/responses", "authorization"),
        ("groq:m", None, "https://api.groq.com/openai/v1/chat/completions", "authorization"),
        ("azure:m", None, "https://mine.openai.azure.com/openai/v1/chat/completions", "api-key"),
        ("azure:m", "http://h/openai", "http://h/openai/v1/chat/completions", "api-key"),
        ("anthropic:m", None, "https://api.anthropic.com/v1/messages", "x-api-key"),
        ("anthropic:m", "http://h/v1/", "http://h/v1/messages", "x-api-key"),
        ("cohere:m", "http://h/x", "http://h/x/v2/chat", "authorization"),
        ("ollama:m:4b", "h", "http://h:11434/api/chat", "authorization"),
        (
            "gemini:a?b",
            "http://h",
            "http://h/v1beta/models/a%3Fb:streamGenerateContent?alt=sse",
            "x-goog-api-key",
        ),
        (
            "gemini-interactions:m",
            "http://h",
            "http://h/v1beta/interactions?alt=sse",
            "x-goog-api-key",
        ),
        (
            "vertex:m",
            None,
            "https://aiplatform.googleapis.com/v1beta1/projects/p/locations/global"
            "/publishers/google/models/m:streamGenerateContent?alt=sse",
            "authorization",
        ),
        (
            "bedrock:a/b:0",
            None,
            "https://bedrock-runtime.eu-west-1.amazonaws.com/model/a%2Fb%3A0/converse-stream",
            "authorization",
        ),
    ],
)
async def test_addresses(model, base_url, url, header):
    request = await request_for(model, base_url=base_url, api_key=KEY)
    assert (str(request.url), request.headers[header].removeprefix("Bearer ")) == (url, KEY)


async def test_one_vendors_address_does_not_move_anothers_key(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1")
    assert (await request_for("deepseek:m", api_key=KEY)).url.host == "api.deepseek.com"


@pytest.mark.parametrize(
    "name", ["openai", "anthropic", "google", "vertex", "cohere", "chatgpt", "zai"]
)
def test_a_missing_key_names_its_variable(name):
    with pytest.raises(ConfigError, match=PRESETS[name].key_variables[0]):
        Client(f"{name}:m")


@pytest.mark.parametrize(
    ("name", "variable", "value"),
    [
        ("bedrock", "AWS_REGION", ""),
        ("vertex", "GOOGLE_CLOUD_PROJECT", ""),
        ("vertex", "GOOGLE_CLOUD_LOCATION", "a.b#"),
        ("azure", "AZURE_OPENAI_ENDPOINT", ""),
    ],
)
def test_a_missing_place_names_its_variable(name, variable, value, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(ConfigError, match=variable):
        Client(f"{name}:m", api_key=KEY)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_token_callback_is_asked_for_each_request(server, is_async):
    tokens = iter([f"{KEY}-1", f"{KEY}-2"])

    async def fetch():
        return next(tokens)

    server.play(WRITERS["gemini"].says(text("bad")), json_reply({"error": f"no {KEY}-2"}, 401))
    callback = fetch if is_async else lambda: next(tokens)
    async with Client(
        "vertex:m", base_url=server.url, api_key=callback, plugins=[Guard("bad")]
    ) as client:
        error = (await collect(client.stream("Hi"))).error
    assert [r.headers["authorization"] for r in server.requests] == [
        f"Bearer {KEY}-{n}" for n in (1, 2)
    ]
    assert (type(error), error.message) == (ProviderError, "no [key]")


async def test_sigv4_holds_for_what_the_server_receives(server, monkeypatch):
    server.play(WRITERS["bedrock"].says(text("ok")))
    async with Client("bedrock:us.a/b:0", base_url=server.url) as client:
        with pytest.raises(ConfigError, match="needs AWS credentials"):
            await client.run("Hi")
        for name, value in {
            "ACCESS_KEY_ID": "id",
            "SECRET_ACCESS_KEY": KEY,
            "SESSION_TOKEN": "t",
        }.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        await client.run("Hi")

    # The signature, worked out again from the bytes that arrived.
    (request,) = server.requests
    form = r"AWS4-HMAC-SHA256 Credential=id/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    scope, names, signature = re.fullmatch(form, request.headers["authorization"]).groups()
    assert scope.endswith("/eu-west-1/bedrock/aws4_request")
    assert {"host", "x-amz-security-token"} <= set(names.split(";"))
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    body_hash = hashlib.sha256(request.body).hexdigest()
    canonical = f"POST\n{quote(request.path)}\n\n{headers}\n{names}\n{body_hash}"
    digest = hashlib.sha256(canonical.encode()).hexdigest()
    key = f"AWS4{KEY}".encode()
    for step in (
        *scope.split("/"),
        f"AWS4-HMAC-SHA256\n{request.headers['x-amz-date']}\n{scope}\n{digest}",
    ):
        key = hmac.digest(key, step.encode(), "sha256")
    assert signature == key.hex()


async def test_prefill_is_sent_without_its_last_space(server):
    chat = WRITERS["openai-chat"]
    server.play(chat.says(text("It is ", "bad")), chat.says(text(" fine.")))
    async with Client("vllm:m", base_url=server.url, plugins=[Guard("bad")]) as client:
        assert (await client.run("Hi", append_only=True)).text == "It is fine."
    body = server.requests[1].json
    assert (body["messages"][-1]["content"], body["continue_final_message"]) == ("It is", True)


def documented():
    rows = re.findall(r"^\| (`.*) \|$", (ROOT / "docs/providers.md").read_text(), re.MULTILINE)
    cells = [row.replace("`", "").split(" | ") for row in rows]
    return {name: row[1:] for row in cells if len(row) == 5 for name in row[0].split(", ")}


def test_the_docs_have_the_same_table():
    table = {name: (row[0], row[1]) for name, row in documented().items()}
    assert table == {name: (p.wire, p.key_variables[0]) for name, p in PRESETS.items()}


@needs_shared
def test_the_docs_say_which_presets_have_recordings():
    recorded = {(each.case["vendor"], each.case["wire"]) for each in RECORDINGS}
    vendors = {"bedrock": "aws", "gemini": "google", "gemini-interactions": "google"}
    for name, row in documented().items():
        vendor = vendors.get(name, "openai" if name.startswith("openai") else name)
        assert row[3] == ("yes" if (vendor, PRESETS[name].wire) in recorded else "no"), name
