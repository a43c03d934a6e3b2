"""Frameworks, older SDKs and JavaScript, unmodified, get a clean reply after an abort."""

import asyncio
import os
import subprocess
import sys

import anthropic
import anyio
import openai
import pytest
from langchain_anthropic import ChatAnthropic
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from streamhooks import Client, Guard, SyncClient
from streamhooks.proxy import Proxy
from tests.support.proxies import Tapped, serving
from tests.support.server import PATIENCE, Reply, is_closed
from tests.support.shared import needs_program
from tests.support.vendors import VENDORS
from tests.support.wires import text, thought

pytestmark = pytest.mark.slow

GUARD = Guard("pineapple", correction="No fruit.")
CHAT = VENDORS["chat"]
every_vendor = pytest.mark.parametrize("vendor", VENDORS.values(), ids=list(VENDORS))
both_ways = pytest.mark.parametrize("way", ["proxy", "transport"])


def misbehave_once(server, vendor):
    def reply(request):
        corrected = b"No fruit." in request.body
        said = text("bun.") if corrected else text("I like a ", "pine", "apple.")
        return vendor.says(thought("Hm"), said, id=f"r{int(corrected)}")(request)

    server.play(reply)


@pytest.fixture
def proxy(server):
    tap = Tapped(Proxy(Client(plugins=[GUARD]), upstream=server.url))
    with serving(tap) as url:
        yield url
    assert b"pine" not in tap.sent


@every_vendor
@both_ways
async def test_pydantic_ai(server, proxy, vendor, way):
    misbehave_once(server, vendor)
    async with Client(plugins=[GUARD]) as guard:
        url, http = (proxy, None) if way == "proxy" else (server.url, guard.http_client())
        options = {"api_key": "k", "http_client": http}
        if vendor.name == "messages":
            provider = AnthropicProvider(base_url=url, **options)
        else:
            provider = OpenAIProvider(base_url=f"{url}/v1", **options)
        kinds = {"chat": OpenAIChatModel, "responses": OpenAIResponsesModel}
        agent = Agent(kinds.get(vendor.name, AnthropicModel)("m", provider=provider))
        async with provider.client:
            assert (await agent.run("Hi")).output.endswith("bun.")
            async with agent.run_stream("Hi") as run:
                shown = [piece async for piece in run.stream_text(delta=True, debounce_by=None)]
    assert "".join(shown) == "I like a bun."


@every_vendor
@both_ways
def test_langchain(server, proxy, vendor, way):
    misbehave_once(server, vendor)
    with SyncClient(plugins=[GUARD]) as guard:
        url, http = (proxy, None) if way == "proxy" else (server.url, guard.http_client())
        if vendor.name != "messages":
            options = {"use_responses_api": vendor.name == "responses", "http_client": http}
            model = ChatOpenAI(model="m", base_url=f"{url}/v1", api_key="k", **options)
        elif way == "proxy":
            model = ChatAnthropic(model="m", base_url=url, api_key="k", max_tokens=9)
        else:
            pytest.skip("ChatAnthropic takes no HTTP client")
        assert "".join(chunk.text for chunk in model.stream("Hi")) == "I like a bun."
        assert model.invoke("Hi").text == "bun."


@pytest.mark.parametrize("library", ["httpx2", "httpx"])
def test_the_async_sdks_on_both_loops(server, backend, library):
    async def main():
        async with Client(plugins=[GUARD]) as guard:
            options = {"base_url": server.url, "api_key": "k"}
            misbehave_once(server, CHAT)
            async with (
                openai.AsyncOpenAI(http_client=guard.http_client(library), **options) as sdk,
                sdk.chat.completions.stream(**CHAT.request()) as stream,
            ):
                final = await stream.get_final_completion()
            misbehave_once(server, messages := VENDORS["messages"])
            async with (
                anthropic.AsyncAnthropic(http_client=guard.http_client(), **options) as sdk,
                sdk.messages.stream(**messages.request()) as stream,
            ):
                return final.choices[0].message.content, await stream.get_final_text()

    assert anyio.run(main, backend=backend) == ("I like a bun.",) * 2


async def test_cancelling_an_sdks_request_closes_the_upstream(server, monkeypatch):
    server.play(CHAT.starts_saying(text("pine")))
    async with Client(plugins=[GUARD]) as guard:
        sdk = openai.AsyncOpenAI(base_url=server.url, api_key="k", http_client=guard.http_client())
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(sdk.chat.completions.create(**CHAT.request(stream=True)), 1)
        assert is_closed(server.connections[0], PATIENCE)


def test_a_proxy_in_the_environment_does_not_get_round_the_transport(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.url)
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("no_proxy", "")
    misbehave_once(server, CHAT)
    with SyncClient(plugins=[GUARD]) as guard, guard.http_client() as http:
        assert "pine" not in http.post(server.url + CHAT.path, json=CHAT.request()).text


OLDER_SDKS = """
import sys, anthropic, httpx, openai
from streamhooks import Guard, SyncClient

with SyncClient(plugins=[Guard("pineapple", correction="No fruit.")]) as guard:
    assert isinstance(guard.http_client(), httpx.Client)
    options = {"base_url": sys.argv[1], "api_key": "k", "http_client": guard.http_client()}
    request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "max_tokens": 9}
    with openai.OpenAI(**options).chat.completions.stream(**request) as stream:
        print(stream.get_final_completion().choices[0].message.content)
    with anthropic.Anthropic(**options).messages.stream(**request) as stream:
        print(stream.get_final_text())
"""


@pytest.mark.install
def test_sdks_from_before_httpx2(server, tmp_path):
    older = ["openai==1.109.1", "anthropic==0.69.0", "distro"]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-compile", "--no-deps"]
    subprocess.run([*pip, "--target", tmp_path, *older], check=True, timeout=300)
    blocks = [text("I like a ", "pineapple"), text("bun.")]
    server.play(*(VENDORS[name].says(block) for name in ("chat", "messages") for block in blocks))
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    command = [sys.executable, "-c", OLDER_SDKS, server.url]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout == "I like a bun.\n" * 2, done.stderr


JAVASCRIPT = """
import OpenAI from "openai";
const sdk = new OpenAI({ baseURL: process.argv[2], apiKey: "k" });
const messages = [{ role: "user", content: "Hi" }];
const chat = sdk.chat.completions.stream({ model: "m", messages });
const completion = await chat.finalChatCompletion();
console.log(completion.id, completion.choices[0].message.content);
const response = await sdk.responses.stream({ model: "m", input: "Hi" }).finalResponse();
const parts = response.output.flatMap(item => item.content ?? []);
console.log(response.id, parts.map(part => part.text).join(""));
"""


@needs_program("npm")
def test_the_npm_package(server, proxy, tmp_path):
    (tmp_path / "package.json").write_text("{}")
    install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "openai"]
    subprocess.run(install, cwd=tmp_path, check=True, timeout=300)
    (tmp_path / "ask.mjs").write_text(JAVASCRIPT)
    blocks = {"r0": text("I like a ", "pineapple"), "r1": text("bun.")}
    vendors = CHAT, VENDORS["responses"]
    server.play(*(v.says(thought("Hm"), b, id=id) for v in vendors for id, b in blocks.items()))
    command = ["node", "ask.mjs", f"{proxy}/v1"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.stdout == "r1 I like a bun.\n" * 2, done.stderr


@pytest.mark.parametrize(
    ("then", "error"), [("hang", openai.APITimeoutError), ("drop", openai.APIConnectionError)]
)
def test_the_transport_fails_as_the_network_would(server, then, error):
    server.play(Reply([], then=then))
    with SyncClient() as guard, pytest.raises(error):
        openai.OpenAI(
            base_url=server.url, api_key="k", http_client=guard.http_client(), max_retries=0
        ).chat.completions.create(**CHAT.request(stream=True), timeout=0.5)


def test_closing_the_sdk_closes_its_streams(server):
    server.play(CHAT.starts_saying(text("One")))
    with SyncClient() as guard:
        with openai.OpenAI(
            base_url=server.url, api_key="k", http_client=guard.http_client()
        ) as sdk:
            next(stream := sdk.chat.completions.create(**CHAT.request(stream=True)))
        assert is_closed(server.connections[0], PATIENCE)
        with pytest.raises(Exception, match="closed|Connection"):  # noqa: RUF043
            list(stream)
