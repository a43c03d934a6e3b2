"""What the names in `shadow` stand for."""

import pytest

from streamhooks import Client, ConfigError, Guard
from streamhooks.client.async_client import runner_of
from streamhooks.testing import ScriptedModel
from streamhooks_rules import Rules
from tests.support.rules import rule

PIECES = ["one tw", "o thr", "ee four"]


def redacting(word, name=None, more=""):
    return rule(f"words: [{word}]\naction: redact\n{more}", name=name or f"no-{word}")


def client_with(**options):
    return Client(ScriptedModel(PIECES), **options)


async def seen(client):
    async with client.stream("Hi") as run:
        deltas = [event.text async for event in run if event.type == "text_delta"]
    return deltas, run.result.findings


@pytest.mark.parametrize("action", ["retry", "stop", "redact", "warn"])
async def test_a_named_rule_is_just_like_one_that_says_shadow(action):
    front = f"words: [two three]\naction: {action}"
    expected = await seen(client_with(rules=rule(f"{front}\nshadow: true")))
    assert expected[0] == PIECES
    assert [finding.enforced for finding in expected[1]] == [False]
    for client in (
        client_with(rules=rule(front), shadow="r"),
        client_with(rules=rule(front), shadow=["rules:r"]),
        client_with(rules=rule(front)).with_options(shadow=["r"]),
        client_with(plugins=[Rules(rule(front))], shadow=["r"]),
        client_with(plugins=[Rules(rule(front), shadow="r")]),
    ):
        assert await seen(client) == expected


async def test_a_named_rule_lets_the_input_through():
    client = client_with(rules=rule("words: [Hi]\nscope: input\naction: stop"), shadow=["r"])
    findings = (await client.run("Hi")).findings
    assert [(finding.type, finding.enforced) for finding in findings] == [("input", False)]


async def test_other_rules_and_other_clients_still_enforce():
    client = client_with(rules=[redacting("two"), redacting("four")])
    trial = client.with_options(shadow=["no-two"])
    assert (await trial.run("Hi")).text == "one two three [redacted]"
    for strict in (client, trial.with_options(shadow=[])):
        assert (await strict.run("Hi")).text == "one [redacted] three [redacted]"


def test_the_same_names_compile_nothing_again():
    client = client_with(rules=[redacting("two"), redacting("four")])
    first, second = (client.with_options(shadow=["no-two"]) for _ in range(2))
    assert runner_of(first).plugins.impls == runner_of(second).plugins.impls


def test_a_wrong_name_suggests_the_nearest():
    with pytest.raises(ConfigError, match="no rule has that name; did you mean 'no-two'"):
        client_with(rules=redacting("two"), shadow=["no-tow"])
    with pytest.raises(ConfigError, match="no rule is named 'no-tow'; did you mean 'no-two'"):
        Rules(redacting("two"), shadow=["no-tow"])


async def test_a_rule_that_is_not_enabled_may_be_named():
    rules = [redacting("two", more="enabled: false"), redacting("four")]
    result = await client_with(rules=rules, shadow=["no-two"]).run("Hi")
    assert [finding.rule for finding in result.findings] == ["no-four"]


async def test_a_shared_name_means_the_plugin(caplog):
    guard = Guard("four", action="redact", name="same")
    client = client_with(plugins=[guard], rules=redacting("two", "same"), shadow=["same"])
    assert (await client.with_options().run("Hi")).text == "one [redacted] three four"
    assert caplog.text.count("the rule of that name is 'rules:same'") == 1
    other = client.with_options(shadow=["rules:same"])
    assert (await other.run("Hi")).text == "one two three [redacted]"


async def test_the_settings_file_names_rules_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamhooks.toml").write_text('[plugins.rules]\nshadow = ["no-two"]')
    client = client_with(rules=[redacting("two"), redacting("three"), redacting("four")])
    result = await client.with_options(shadow=["no-three"]).run("Hi")
    assert result.text == "one two three [redacted]"
