"""The proxy rebuilds any installed plugin that names its files, and knows nothing else of it."""

import sys

import httpx
import pytest

from streamhooks import Client
from streamhooks.proxy import Proxy
from streamhooks.testing import ScriptedModel
from tests.support.proxies import ask, serving, wait_until
from tests.support.vendors import VENDORS

pytestmark = pytest.mark.slow

SOURCE = """
from pathlib import Path
from streamhooks import Guard, hookimpl

log = []

class Banned(Guard):
    def __init__(self):
        self.word = Path("word.txt").read_text()
        super().__init__(self.word, action="redact", replacement="#")

    @hookimpl
    def watched_files(self):
        return ["word.txt"]

    @hookimpl
    async def lifespan(self):
        if self.word == "broken":
            raise OSError
        log.append(f"open {self.word}")
        yield
        log.append(f"close {self.word}")

class Heavy:
    @hookimpl
    async def lifespan(self):
        log.append("open heavy")
        yield
        log.append("close heavy")
"""


@pytest.fixture
def installed(tmp_path, monkeypatch):
    (tmp_path / "banning.py").write_text(SOURCE)
    info = tmp_path / "banning-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: banning\nVersion: 1.0\n")
    entries = "[streamhooks.optional]\nbanned = banning:Banned\nheavy = banning:Heavy\n"
    (info / "entry_points.txt").write_text(entries)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("streamhooks.proxy.reloading.LOOK_EVERY", 0.05)
    yield
    del sys.modules["banning"]


def test_only_the_plugin_whose_file_changed_is_built_and_opened_anew(installed, tmp_path):
    word = tmp_path / "word.txt"
    word.write_text("one")
    with serving(Proxy(Client(ScriptedModel("one three"), plugins=["heavy", "banned"]))) as url:

        def state():
            said = ask(VENDORS["chat"], url, stream=False).text
            return said, httpx.get(f"{url}/healthz").json()["rules"]

        assert state() == ("# three", "current")
        word.write_text("broken")
        wait_until(lambda: state() == ("# three", "stale"))
        word.write_text("three")
        wait_until(lambda: state() == ("one #", "current"))
    assert sys.modules["banning"].log == [
        *("open heavy", "open one"),
        *("open three", "close one"),
        *("close three", "close heavy"),
    ]
