"""Which plugins a client from `with_options` builds anew."""

import pytest

from streamhooks import Client, ConfigError, Guard
from streamhooks.client.async_client import runner_of
from streamhooks.hooks import selection
from streamhooks.testing import ScriptedModel
from tests.support.runs import plugin


def objects(client):
    impls = runner_of(client).plugins.impls["stream_delta"]
    return {impl.plugin: impl.function.__self__ for impl in impls}


@pytest.fixture
def client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules/more").mkdir(parents=True)
    (tmp_path / "rules/a.md").write_text("---\nwords: [one]\naction: redact\n---")
    return Client(ScriptedModel("one three"), plugins=["secrets", "loops"], rules="rules")


def test_what_stays_is_shared_without_reading_the_entry_points(client, monkeypatch):
    monkeypatch.setattr(selection, "installed_plugins", None)
    before = objects(client)
    for changes in ({}, {"max_retries": 1}, {"shadow": ["loops"]}, {"rules": "rules"}):
        assert objects(client.with_options(**changes)) == before
    guard = Guard("x")
    after = objects(client.with_options(plugins=["secrets", guard]))
    assert after == {"secrets": before["secrets"], "Guard": guard, "rules": before["rules"]}


def test_only_a_plugin_whose_settings_changed_is_built_anew(client, tmp_path):
    (tmp_path / "streamhooks.toml").write_text("[plugins.loops]\nrepeats = 9")
    before, after = objects(client), objects(client.with_options(max_retries=1))
    assert [name for name in before if before[name] is not after[name]] == ["loops"]


@pytest.mark.parametrize("file", ["rules/a.md", "rules/b.md", "rules/more/b.md"])
async def test_a_rule_file_that_is_changed_or_new_is_read(client, tmp_path, file):
    (tmp_path / file).write_text("---\nwords: [one, three]\naction: redact\n---")
    for changes in ({}, {"max_retries": 1}):
        assert (await client.with_options(**changes).run("Hi")).text == "[redacted] [redacted]"
    assert (await client.run("Hi")).text == "[redacted] three"


def test_a_broken_watched_files_hook_is_named():
    with pytest.raises(ConfigError, match="'p': watched_files raised TypeError"):
        Client(plugins=[plugin(watched_files=lambda: [1])])
