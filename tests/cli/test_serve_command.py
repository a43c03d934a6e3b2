"""`streamhooks serve`, as a process of its own."""

import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import httpx
import pytest

from tests.support.command import COMMAND, assert_one_line, streamhooks
from tests.support.proxies import ask, wait_until
from tests.support.server import Reply
from tests.support.shared import ROOT, needs_program
from tests.support.vendors import HEADERS, VENDORS, events_in
from tests.support.wires import text

pytestmark = pytest.mark.slow

CHAT = VENDORS["chat"]


@contextmanager
def serve(*options):
    command = [*COMMAND, "serve", "--port", "0", *map(str, options)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http://[\d.]+:\d+", process.stderr.readline())[0]
        finally:
            process.terminate()
            process.stderr.read()


def refuses_connections(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx.URL(url).port)) != 0


@pytest.mark.parametrize("workers", [1, 2])
def test_it_counts_across_workers_and_drains_on_sigterm(server, workers):
    may_end = threading.Event()
    blocks = [text("One ", "two")]

    def chunks():
        yield from map(CHAT.frame, CHAT.carry(blocks, "r"))
        may_end.wait(60)
        yield from map(CHAT.frame, CHAT.end(blocks, "r"))

    options = "--upstream", server.url, "--workers", workers, "-r", ROOT / "examples/rules"
    with serve(*options) as (process, url), httpx.Client(base_url=url, timeout=60) as http:
        assert url.startswith("http://127.0.0.1:")
        server.play(*[CHAT.says(text("requests")), CHAT.says(text("urllib"))] * 4)
        assert [ask(CHAT, url, stream=True).text for _ in range(4)] == ["urllib"] * 4
        wait_until(lambda: "streamhooks_retries_total 4.0" in http.get("/metrics").text)

        server.play(Reply(chunks(), headers=HEADERS))
        with http.stream("POST", CHAT.path, json=CHAT.request(stream=True)) as response:
            process.send_signal(signal.SIGTERM)
            wait_until(lambda: refuses_connections(url))
            may_end.set()
            assert response.read().endswith(b"data: [DONE]\n\n")
        assert process.wait(60) in (0, -signal.SIGTERM)


def test_with_a_key_it_needs_a_token_to_leave_loopback(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "k")
    for holder in (
        ["--upstream", server.url, "--api-key-env", "OPENAI_API_KEY"],
        ["-m", "openai:m", "--base-url", server.url],
    ):
        outcome = streamhooks("serve", *holder, "--host", "0.0.0.0")
        assert_one_line(outcome, 2, "it needs STREAMHOOKS_TOKEN")


def test_a_port_in_use_is_one_line(server):
    outcome = streamhooks("serve", "--upstream", server.url, "--port", httpx.URL(server.url).port)
    assert_one_line(outcome, 2, "cannot listen on")


@pytest.mark.model
def test_it_serves_the_local_model():
    model = "local:HuggingFaceTB/SmolLM2-135M-Instruct"
    prompt = "How do I download a web page in Python? Show code."
    with serve("-m", model, "-r", ROOT / "examples/rules") as (_, url):
        said = ask(VENDORS["messages"], url, stream=False, prompt=prompt)
    assert ("urllib" in said.text, "requests" in said.text) == (True, False)


@needs_program("nginx")
def test_two_replicas_behind_nginx():
    """The benchmark fails if a stream is crossed, leaked, lost or left open."""
    options = [
        "--streams",
        "60",
        "--deltas",
        "10",
        "--pace",
        "0.1",
        "--nginx",
        shutil.which("nginx"),
    ]
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.replicas", *options],
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("workers", [1, 2])
def test_the_options_for_retries(server, tmp_path, workers):
    (tmp_path / "fruit.md").write_text("---\nwords: [kiwi]\nmaxRetries: 1\n---\nNo fruit.")
    server.play(CHAT.says(text("Yes. A ", "kiwi.")), CHAT.says(text(" One ", "kiwi.")))
    options = "--rewind", "sentence", "--fallback", "Sorry.", "--prefill", "--workers", workers
    with serve("--upstream", server.url, "-r", tmp_path, *options) as (_, url):
        events = events_in(httpx.post(url + CHAT.path, json=CHAT.request(stream=True)).text)
    deltas = [choice["delta"] for event in events for choice in event["choices"]]
    assert "".join(delta.get("content", "") for delta in deltas) == "Yes. \n\nSorry."
    assert server.requests[1].json["messages"][-1] == {"role": "assistant", "content": "Yes."}


@pytest.mark.parametrize("workers", [1, 2])
def test_what_is_in_shadow_stays_there_after_a_reload(server, tmp_path, workers):
    def write(name, words):
        (tmp_path / f"{name}.md").write_text(f"---\nwords: [{words}]\naction: redact\n---")

    def said():
        server.play(CHAT.says(text("one two three")))
        return ask(CHAT, url, stream=True).text

    write("trial", "one")
    write("firm", "two")
    shadow = "--shadow", "trial", "--shadow", "secrets", "-p", "secrets"
    with serve("--upstream", server.url, "--workers", workers, "-r", tmp_path, *shadow) as (_, url):
        assert said() == "one [redacted] three"
        write("firm", "two, three")
        wait_until(lambda: said() == "one [redacted] [redacted]")


@pytest.mark.parametrize(
    "command", [["serve", "--upstream", "http://127.0.0.1"], ["wrap", "-p", "loops"]]
)
def test_the_transport_option_names_its_extra(command):
    without = "import sys; sys.modules['aiohttp'] = None; from streamhooks.cli import main; main()"
    program = ["--", "true"] * (command[0] == "wrap")
    outcome = streamhooks(
        *command, "--transport", "aiohttp", *program, command=[sys.executable, "-c", without]
    )
    assert_one_line(outcome, 2, "the aiohttp transport needs the 'aiohttp' extra")
