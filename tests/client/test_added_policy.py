"""`add_plugins` and `add_rules`: a tenant's policy on top of the base."""

import pytest

from streamhooks import Client, ConfigError, Guard, StreamAbortedError, SyncClient
from streamhooks.client.async_client import runner_of
from streamhooks.testing import ScriptedModel
from tests.support.rules import rule
from tests.support.runs import plugin

TEXT = "one two three four"


def hides(word, name="r"):
    return rule(f"words: [{word}]\naction: redact\nreplacement: X", name=name)


def guard(word, name="g"):
    return Guard(word, action="redact", replacement="X", name=name)


def client_with(**options):
    return Client(ScriptedModel(TEXT), **options)


def objects(client):
    impls = runner_of(client).plugins.impls["stream_delta"]
    return [impl.function.__self__ for impl in impls]


async def said(client):
    return (await client.run("Hi")).text


async def test_calls_chain_and_share_all_that_came_before():
    base = client_with(plugins=["secrets"], rules=hides("one"))
    tenant = base.with_options(add_rules=hides("two"))
    user = tenant.with_options(add_plugins=[guard("three")], add_rules=[hides("four")])
    assert [await said(each) for each in (base, tenant, user)] == [
        "X two three four",
        "X X three four",
        "X X X X",
    ]
    assert user.plugin_names == ["secrets", "rules", "rules-2", "g", "rules-3"]
    assert objects(user)[:3] == objects(tenant)
    assert objects(tenant)[:2] == objects(base)
    assert objects(user.with_options(max_retries=1)) == objects(user)


def test_the_sync_client_adds_too():
    with SyncClient(ScriptedModel(TEXT), rules=hides("one")) as base:
        tenant = base.with_options(add_rules=hides("two"), add_plugins=iter([guard("four")]))
        assert tenant.with_options().run("Hi").text == "X X three X"


@pytest.mark.parametrize(
    "weaker", ["enabled: false", "shadow: true", "action: warn", "action: redact"]
)
async def test_a_rule_of_the_same_name_leaves_the_base_in_force(weaker):
    base = client_with(rules=rule("words: [two]\naction: stop"))
    with pytest.raises(StreamAbortedError, match="stopped by rules: rule r"):
        await said(base.with_options(add_rules=rule(f"words: [two]\n{weaker}")))


@pytest.mark.parametrize("name", ["g", "r", "rules"])
async def test_a_plugin_of_the_same_name_runs_beside_the_base(name):
    base = client_with(plugins=[guard("one")], rules=hides("two"))
    assert await said(base.with_options(add_plugins=[guard("four", name)])) == "X X three X"


@pytest.mark.parametrize("name", ["g", "r", "rules", "rules:r"])
async def test_a_reused_name_puts_only_the_tenants_own_in_shadow(name):
    base = client_with(plugins=[guard("one")], rules=hides("two"))
    tenant = base.with_options(add_plugins=[guard("three")], add_rules=hides("four"), shadow=[name])
    assert await said(tenant) == ("X X three X" if name == "g" else "X X X four")


async def test_a_tenants_rule_does_not_shadow_the_plugin_that_it_is_named_after():
    base = client_with(plugins=[guard("one")])
    tenant = base.with_options(add_rules=hides("two", "g"), shadow=["g"])
    assert await said(tenant) == "X two three four"


async def test_the_shadow_of_the_base_stays_and_does_not_reach_a_tenant():
    base = client_with(plugins=[guard("one")], rules=hides("two"), shadow=["g", "r"])
    tenant = base.with_options(add_plugins=[guard("three")], add_rules=hides("four"))
    assert await said(tenant) == "one two X X"


async def test_a_plugin_that_both_have_runs_once_and_is_enforced_if_either_says_so():
    both = guard("one")
    base = client_with(plugins=["secrets", both])
    tenant = base.with_options(add_plugins=["secrets", both], shadow=["g"])
    assert objects(tenant) == objects(base)
    assert await said(tenant) == "X two three four"
    trial = base.with_options(shadow=["g"])
    assert await said(trial.with_options(add_plugins=[both])) == "X two three four"


async def test_replacing_the_base_keeps_what_was_added():
    tenant = client_with(rules=hides("one")).with_options(add_rules=hides("two"))
    assert await said(tenant.with_options(rules=hides("three"))) == "one X X four"


async def test_added_files_are_read_again_and_the_settings_stay_with_the_base(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "streamhooks.toml").write_text('[plugins.rules]\nrules = "r.md"\nshadow = "r"')
    (tmp_path / "r.md").write_text("---\nwords: [one]\naction: redact\n---")
    (tmp_path / "t.md").write_text("---\nwords: [two]\naction: redact\n---")
    tenant = client_with(plugins=["rules"]).with_options(add_rules="t.md")
    result = await tenant.run("Hi")
    assert [(f.plugin, f.rule, f.enforced) for f in result.findings] == [
        ("rules", "r", False),
        ("rules-2", "t", True),
    ]
    (tmp_path / "t.md").write_text("---\nwords: [three, four]\naction: redact\n---")
    later = tenant.with_options()
    assert await said(later) == "one two [redacted] [redacted]"
    assert objects(later)[0] is objects(tenant)[0]


async def test_closing_a_tenant_leaves_only_its_own_lifespans():
    log = []

    def living(name):
        async def lifespan():
            log.append(f"enter {name}")
            yield
            log.append(f"leave {name}")

        return plugin(lifespan=lifespan)

    async with client_with(plugins=[living("base")]) as base:
        async with base.with_options(add_plugins=[living("tenant")]):
            pass
        assert log == ["enter base", "enter tenant", "leave tenant"]


def test_mistakes_are_named():
    with pytest.raises(ConfigError, match="did you mean 'secrets'"):
        client_with().with_options(add_plugins=["secret"])
    with pytest.raises(ConfigError, match="did you mean 'add_rules'"):
        client_with().with_options(add_rule="rules/")
