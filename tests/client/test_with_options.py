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
    (tmp_path / "a.md").write_text("---\nwords: [one]\naction: redact\n---")
    return Client(ScriptedModel("one three"), plugins=["secrets", "loops"], rules=tmp_path)


def test_what_stays_is_shared_without_reading_the_entry_points(client, tmp_path, monkeypatch):
    monkeypatch.setattr(selection, "installed_plugins", None)
    before = objects(client)
    for changes in ({}, {"max_retries": 1}, {"shadow": ["loops"]}, {"rules": tmp_path}):
        assert objects(client.with_options(**changes)) == before
    guard = Guard("x")
    after = objects(client.with_options(plugins=["secrets", guard]))
    assert after == {"secrets": before["secrets"], "Guard": guard, "rules": before["rules"]}


def test_only_a_plugin_whose_settings_changed_is_built_anew(client, tmp_path):
    (tmp_path / "streamhooks.toml").write_text("[plugins.loops]\nrepeats = 9")
    before, after = objects(client), objects(client.with_options(max_retries=1))
    assert [name for name in before if before[name] is not after[name]] == ["loops"]


async def test_changed_rule_files_are_read_when_rules_or_nothing_is_given(client, tmp_path):
    (tmp_path / "b.md").write_text("---\nwords: [three]\naction: redact\n---")
    for changes in ({}, {"rules": tmp_path}):
        assert (await client.with_options(**changes).run("Hi")).text == "[redacted] [redacted]"
    assert (await client.with_options(max_retries=1).run("Hi")).text == "[redacted] three"


def test_a_broken_watched_files_hook_is_named():
    with pytest.raises(ConfigError, match="'p': watched_files raised TypeError"):
        Client(plugins=[plugin(watched_files=lambda: [1])])
