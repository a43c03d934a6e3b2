"""Entry points and streamhooks.toml, with distributions laid out on a real path."""

import sys

import pytest

from streamhooks import Client, ConfigError, Guard
from streamhooks_secrets import Secrets

SOURCE = """
from __future__ import annotations
from pathlib import Path
from pydantic import BaseModel
from streamhooks import Flag, Guard, hookimpl

@hookimpl
def stream_delta():
    return Flag("module")

class Limit:
    def __init__(self, size: int = 1, json: Path | None = None):
        self.size, self.path = size, json

    @hookimpl
    def stream_delta(self):
        return Flag(repr((self.size, self.path and self.path.name)))

class Model(BaseModel):
    size: int

    @hookimpl
    def stream_delta(self):
        return Flag(repr(self.size))

guard = Guard("x", action="warn")
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.delenv("STREAMHOOKS_AUTOLOAD")
    monkeypatch.chdir(tmp_path)

    def lay_out(entries, config=None):
        (tmp_path / "acme.py").write_text(SOURCE)
        info = tmp_path / "acme-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(entries)
        if config is not None:
            (tmp_path / "streamhooks.toml").write_bytes(config)
        monkeypatch.syspath_prepend(tmp_path)

    yield lay_out
    sys.modules.pop("acme", None)


async def reasons(**options):
    async def model(request):
        yield "x"

    return [finding.reason for finding in (await Client(model, **options).run("Hi")).findings]


async def test_modules_objects_and_classes_load_by_name_after_those_listed(install):
    install("[streamhooks]\nz = acme\nb = acme:guard\na = acme:Limit\n")
    assert Client(plugins=[Guard("q")]).plugin_names == ["Guard", "a", "b", "z"]
    assert await reasons() == ["(1, None)", "matched pattern 0", "module"]


def test_autoload_can_be_turned_off(install, monkeypatch):
    install("[streamhooks]\na = acme:Limit\n")
    assert Client(autoload=False).plugin_names == []
    monkeypatch.setenv("STREAMHOOKS_AUTOLOAD", "0")
    assert (Client().plugin_names, Client(plugins=["a"]).plugin_names) == ([], ["a"])


async def test_an_instance_replaces_the_autoloaded_one(install):
    install("[streamhooks]\na = acme:Limit\n")
    from acme import Limit

    assert Client(plugins=[Limit(5)]).plugin_names == ["a"]
    assert await reasons(plugins=[Limit(5)]) == ["(5, None)"]


def test_an_optional_plugin_is_imported_only_when_named(install):
    install("[streamhooks.optional]\na = acme:Limit\n")
    assert Client(plugins=[Guard("q")]).plugin_names == ["Guard"]
    assert "acme" not in sys.modules
    assert Client(plugins=["a"]).plugin_names == ["a"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_settings_are_converted(install, encoding):
    config = '[plugins.a]\r\nsize = "7"\r\njson = "x/y"\r\n[plugins.b]\r\nsize = 2\r\n'
    install("[streamhooks]\na = acme:Limit\nb = acme:Model\n", config.encode(encoding))
    assert await reasons() == ["(7, 'y')", "2"]


@pytest.mark.parametrize(
    ("target", "config", "cause"),
    [
        ("missing_module", "", r"'a' \(acme 1.0\): ModuleNotFoundError"),
        ("acme:Limit", "[plugins.a]\nsize = 'big'", r"acme 1.0.*size: Input should be a valid int"),
        ("acme:Limit", "[plugins.a]\nsise = 1", "did you mean 'size'"),
        ("acme:Model", "", "size: Field required"),
        ("acme", "[plugins.a]\nsize = 1", "takes no settings"),
        ("acme", "[plugins.ruls]", "no plugin 'ruls' is installed"),
        ("acme", "[plugin.a]", "did you mean 'plugins'"),
        ("acme", "plugins = ['a']", r"\[plugins.NAME\]"),
        ("acme", "[plugins.a", r"streamhooks.toml: .*at end of document"),
    ],
)
def test_failures_name_their_cause(install, target, config, cause):
    install(f"[streamhooks]\na = {target}\n", config.encode())
    with pytest.raises(ConfigError, match=cause):
        Client()


def test_a_named_config_must_exist(monkeypatch):
    monkeypatch.setenv("STREAMHOOKS_CONFIG", "nowhere.toml")
    with pytest.raises(ConfigError, match=r"nowhere\.toml: No such file"):
        Client()


def test_the_settings_may_turn_plugins_on(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = tmp_path / "streamhooks.toml"
    settings.write_text('enable = ["loops", "secrets", "loops"]')
    assert Client().plugin_names == ["loops", "secrets"]
    assert Client(plugins=[Secrets(action="warn")]).plugin_names == ["secrets", "loops"]
    assert Client(autoload=False).plugin_names == []
    for mistake, cause in [('["secret"]', "did you mean 'secrets'"), ("true", "list of names")]:
        settings.write_text(f"enable = {mistake}")
        with pytest.raises(ConfigError, match=cause):
            Client()
