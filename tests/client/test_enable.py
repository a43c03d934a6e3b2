"""`enable` in streamhooks.toml must not leave a policy off without a word."""

from pathlib import Path

import pytest

from streamhooks import Client, ConfigError

SETTINGS = Path("streamhooks.toml")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "table", ["[plugins.loops]", "[plugins.schema.tools.pay]", "[[plugins.classifier.checks]]"]
)
def test_below_a_table_it_is_refused(table):
    SETTINGS.write_text(f'{table}\nenable = ["secrets", "loops"]')
    with pytest.raises(ConfigError, match="enable must stand at the top"):
        Client()


@pytest.mark.parametrize("value", ['["fast"]', "[]", "false", "{ type = 'string' }"])
def test_a_table_may_use_the_word_for_something_else(value, caplog):
    SETTINGS.write_text(f"[plugins.loops]\nenable = {value}")
    assert (Client().plugin_names, caplog.text) == ([], "")


@pytest.mark.parametrize("key", ["enable", "enabled"])
def test_a_switch_in_the_table_of_a_plugin_that_is_off_gets_a_warning(key, caplog):
    SETTINGS.write_text(f"[plugins.loops]\n{key} = true")
    Client()
    assert 'loops is off; put enable = ["loops"] at the top' in caplog.text


def test_a_tenant_keeps_the_base_when_the_file_is_out_of_sight(tmp_path, monkeypatch):
    SETTINGS.write_text('enable = ["secrets"]')
    base = Client()
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    tenant = base.with_options(add_plugins=["loops"])
    assert tenant.with_options(max_retries=1).plugin_names == ["secrets", "loops"]
    (tmp_path / SETTINGS).unlink()
    with pytest.raises(ConfigError, match=r"streamhooks\.toml: No such file"):
        base.with_options(add_plugins=["loops"])
