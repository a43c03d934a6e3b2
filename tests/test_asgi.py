import shutil
import threading

import anyio
import httpx
import pytest
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from examples.chat.app import create_app
from streamhooks import Client, ConfigError, Guard, ProviderError
from streamhooks.asgi import SSEResponse
from streamhooks.events import ReasoningEnd
from streamhooks.testing import ScriptedModel, reasoning
from tests.support.chat import chat_client, starts_saying
from tests.support.proxies import serving
from tests.support.runs import plugin
from tests.support.server import PATIENCE, is_closed
from tests.support.shared import needs_program
from tests.support.vendors import events_in

pytestmark = pytest.mark.slow


def app_for(client, **options):
    app = FastAPI()

    @app.get("/")
    async def chat():
        return SSEResponse(client.stream("A private prompt"), **options)

    return app


def received(*attempts, **options):
    client = Client(ScriptedModel(*attempts), plugins=[Guard("pineapple")])
    with serving(app_for(client, **options)) as url:
        response = httpx.get(url)
    assert response.headers["content-type"].startswith("text/event-stream")
    return events_in(response.text)


def test_only_the_kinds_named_and_text_that_no_retry_takes_back():
    events = received([reasoning("Hm"), "A\n\n", "pineapple"], "bun", include={"text"})
    assert {event["type"] for event in events[:-1]} == {"text_start", "text_delta", "text_end"}
    assert "".join(e["text"] for e in events if e["type"] == "text_delta") == "A\n\nbun"
    assert events[-1] == {"type": "done"}


def test_retries_and_reasoning_if_named_but_no_signature():
    thinking = [reasoning("Hm"), ReasoningEnd(0, signature="sealed")]
    events = received(["A ", "pineapple"], thinking, include={"retry", "reasoning"})
    assert events[0] == {"type": "retry", "attempt": 2, "context": "discard"}
    assert events[-2] == {"type": "reasoning_end", "index": 1, "text": "Hm"}


@pytest.mark.parametrize("attempt", ["pineapple", ProviderError("the key sk-1 is out of credit")])
def test_a_failure_gives_nothing_away(attempt):
    assert [e for e in received(attempt) if not e["type"].startswith("text")] == [{"type": "error"}]


def test_it_keeps_alive_and_closes_the_run_when_the_browser_leaves(server):
    server.play(starts_saying("pine"))
    ended = threading.Event()
    plugins = [Guard("pineapple"), plugin(stream_end=lambda: ended.set())]
    with serving(app_for(chat_client(server, plugins=plugins), keep_alive=0.01)) as url:
        with httpx.stream("GET", url) as response:
            lines = response.iter_lines()
            assert any("text_start" in line for line in lines)
            assert ": keep-alive" in lines
        assert is_closed(server.connections[0], PATIENCE)
        assert ended.wait(PATIENCE)


def test_bad_arguments():
    with pytest.raises(ConfigError, match="did you mean 'text'"):
        SSEResponse(Client(ScriptedModel("")).stream("Hi"), include={"txt"})
    with pytest.raises(ConfigError, match=r"takes client\.stream"):
        SSEResponse(ScriptedModel(""))


@needs_program("chromium")
def test_the_chat_page_shows_a_retry_and_a_redaction_as_they_happen():
    markup = "<img src=x onerror=\"document.title='run'\"><b>bold</b>"
    gates = [threading.Event() for _ in range(2)]

    async def model(request):
        corrected = "urllib" in request.messages[-1].text
        yield f"{markup} see https://example.com/a now" if corrected else "import "
        await anyio.to_thread.run_sync(gates[corrected].wait, 60)
        yield "." if corrected else "requests\n"

    with serving(create_app(model)) as url, sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        page = browser.new_page()
        expect.set_options(timeout=30_000)
        page.goto(url)
        page.get_by_role("button").click()
        expect(page.locator(".reply")).to_have_text("import ")
        gates[0].set()
        expect(page.locator(".withdrawn")).to_have_text("import ")
        expect(page.locator(".reply mark")).to_have_text("[redacted]")
        expect(page.get_by_role("button")).to_be_disabled()
        gates[1].set()
        expect(page.locator(".reply")).to_have_text(f"{markup} see [redacted] now.")
        expect(page.get_by_role("button")).to_be_enabled()
        assert (page.locator("#log img, #log b").count(), page.title()) == (0, "streamhooks chat")
        assert "requests" not in page.locator("#log").inner_text()
        browser.close()
