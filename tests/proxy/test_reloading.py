"""The proxy rebuilds any installed plugin that names its files, and knows nothing else of it."""

import sys
from pathlib import Path

import httpx
import pytest

from streamhooks import Client
from streamhooks.proxy import Proxy, reloading
from streamhooks.proxy.metrics import Metrics
from streamhooks.testing import ScriptedModel
from streamhooks_rules import loading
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
    sys.modules.pop("banning", None)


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


@pytest.fixture
def builds(installed, monkeypatch):
    """Has an entry for each time that the plugins were built again."""
    calls, rebuilt = [], reloading.rebuilt
    monkeypatch.setattr(reloading, "LOOK_EVERY", 0)
    monkeypatch.setattr(reloading, "rebuilt", lambda *given: calls.append(1) or rebuilt(*given))
    return calls


async def is_stale(reloader):
    for _ in range(5):
        await reloader.refresh()
    return reloader.stale


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


RULE = "---\ncondition: one\n---\nNo."
LISTED = "---\nwords: ../lists/words.txt\n---\nNo."
MORE = "[plugins.rules]\nrules = ['more']"


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ({"rules/a.md": "---\ncondition: (\n---\nNo."}, {"rules/a.md": RULE}),
        ({"rules/b.md": LISTED}, {"lists/words.txt": "two"}),
        ({"rules/b.md": LISTED, "lists/words.txt": "\0"}, {"lists/words.txt": "two"}),
        ({"streamhooks.toml": MORE}, {"more/b.md": RULE}),
        ({"streamhooks.toml": MORE, "more/README.md": "Soon."}, {"more/b.md": RULE}),
    ],
)
async def test_rules_that_do_not_load_are_built_again_only_after_a_change(builds, fault, remedy):
    write({"rules/a.md": RULE})
    reloader = reloading.Reloader(Client(rules="rules"), Metrics())
    write(fault)
    assert (await is_stale(reloader), len(builds)) == (True, 1)
    write(remedy)
    assert not await is_stale(reloader)
    builds.clear()
    assert (await is_stale(reloader), builds) == (False, [])


async def test_a_lifespan_that_failed_is_tried_again_without_a_build(builds, monkeypatch):
    monkeypatch.setattr(reloading, "_REOPEN_AFTER", 0)
    write({"word.txt": "one"})
    async with Client(plugins=["banned"]) as client:
        reloader = reloading.Reloader(client, Metrics())
        write({"word.txt": "broken"})
        assert await is_stale(reloader)
        reloader._unopened._setup.selection.plugins["banned"].word = "mended"
        assert (await is_stale(reloader), len(builds)) == (False, 1)


async def test_with_options_sees_an_edit_made_during_a_build(installed, monkeypatch):
    parse_rule = loading.parse_rule

    def parse_as_the_file_is_saved(*arguments, **keywords):
        monkeypatch.setattr(loading, "parse_rule", parse_rule)
        write({"rules/a.md": RULE.replace("one", "three")})
        return parse_rule(*arguments, **keywords)

    write({"rules/a.md": RULE})
    monkeypatch.setattr(loading, "parse_rule", parse_as_the_file_is_saved)
    client = Client(ScriptedModel("one"), rules="rules").with_options()
    assert (await client.run("Hi")).text == "one"


def test_enable_turns_plugins_on_and_off_but_a_lost_file_does_not(installed, caplog):
    Path("word.txt").write_text("one")
    settings = Path("streamhooks.toml")
    settings.write_text("")
    with serving(Proxy(Client(ScriptedModel("one two")))) as url:

        def state():
            said = ask(VENDORS["chat"], url, stream=False).text
            return said, httpx.get(f"{url}/healthz").json()["rules"]

        for enable, said in [('"banned"', "# two"), ("", "one two"), ('"banned"', "# two")]:
            settings.write_text(f"enable = [{enable}]")
            wait_until(lambda said=said: state() == (said, "current"))
        settings.unlink()
        wait_until(lambda: state() == ("# two", "stale"))
    assert "these plugins are now off: banned" in caplog.text
