"""The small model behind `transformers serve`, aborted and retried over HTTP."""

import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from streamhooks import Client, Guard
from streamhooks.providers.local import DEFAULT_MODEL
from tests.support.runs import watch

pytestmark = pytest.mark.model

MODEL = DEFAULT_MODEL.removeprefix("local:")


@pytest.fixture(scope="module")
def base_url(tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log = tmp_path_factory.mktemp("serve") / "log"
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--device", "cpu"]
    command += ["--dtype", "float32", "--host", "127.0.0.1", "--port", str(port)]
    with (
        log.open("w") as output,
        subprocess.Popen(command, stdout=output, stderr=output) as process,
    ):
        try:
            for _ in range(1200):
                assert process.poll() is None, log.read_text()
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False)
                    break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


@pytest.mark.parametrize("wire", ["openai-chat", "openai-responses"])
async def test_abort_and_retry(base_url, wire):
    guard = Guard(r"\bprint\(", correction="Use logging.info() to show the message.")
    async with Client(f"{wire}:{MODEL}", base_url=base_url, plugins=[guard]) as client:
        prompt = "Write a Python script that says hello world."
        seen = await watch(client.stream(prompt, max_tokens=40, temperature=0))
    assert (seen.result.error, seen.result.retries) == (None, 1)
    assert "print(" not in seen.shown()
    assert "logging" in seen.result.text
    assert seen.result.usage.output_tokens > 0
