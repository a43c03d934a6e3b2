"""The servers that .ci/with-servers starts, and what each says of its own work.

Each has one slot, so only one test at a time may use them: keep such tests in one file.
"""

import os
import re
from pathlib import Path

import httpx
import pytest

from tests.support.proxies import wait_until

MODEL = "small"

# Read at import, since no test sees these variables.
_LLAMACPP_URL = os.environ.get("STREAMHOOKS_TEST_LLAMACPP_URL")
_OLLAMA_URL = os.environ.get("STREAMHOOKS_TEST_OLLAMA_URL")
_OLLAMA_LOG = os.environ.get("STREAMHOOKS_TEST_OLLAMA_LOG")
_REQUIRED = os.environ.get("STREAMHOOKS_REQUIRE_SHARED")


def running(server):
    if not server.url:
        stop = pytest.fail if _REQUIRED else pytest.skip
        stop("needs llama.cpp and Ollama: run it under .ci/with-servers")
    return server


class LlamaCpp:
    name = "llamacpp"
    url = _LLAMACPP_URL

    def tokens_generated(self):
        """For the last request, once the server has stopped working on it."""
        wait_until(lambda: not self._slot()["is_processing"])
        return self._slot()["next_token"][0]["n_decoded"]

    def _slot(self):
        (slot,) = httpx.get(f"{self.url}/slots", trust_env=False, timeout=60).json()
        return slot


class Ollama:
    name = "ollama"
    url = _OLLAMA_URL

    def tokens_generated(self):
        """For the last request, once the server has stopped working on it.

        Ollama logs no such count. But a request waits for the slot, and then logs how many tokens
        the one before it left there: its prompt, and all that it generated but the last.
        """
        probe = {"model": MODEL, "prompt": "Hi", "stream": False, "options": {"num_predict": 1}}
        url = f"{self.url}/api/generate"
        probed = httpx.post(url, json=probe, trust_env=False, timeout=120).json()
        # The line comes through a pipe from a child process, so it may trail the response.
        wait_until(lambda: self._slot_loads()[-1]["prompt"] == str(probed["prompt_eval_count"]))
        *_, last, after = self._slot_loads()
        return int(after["cache"]) - int(last["prompt"]) + 1

    def _slot_loads(self):
        line = r'"loading cache slot" id=0 cache=(?P<cache>\d+) prompt=(?P<prompt>\d+)'
        return list(re.finditer(line, Path(_OLLAMA_LOG).read_text()))
