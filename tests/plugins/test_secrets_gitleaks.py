import re
from pathlib import Path

import pytest

from streamhooks import Client, ConfigError, SyncClient
from streamhooks.cli.checking import check_rules
from streamhooks.testing import ScriptedModel, check, tool_input
from streamhooks_secrets import Secrets
from streamhooks_secrets.gitleaks.go_syntax import to_python
from tests.plugins.test_secrets import BEGIN, BODY, END, KEY
from tests.plugins.test_secrets_masking import given, sent

RULE = "[[rules]]\nid = 'acme'\nregex = '''acme=(\\w{6})\\b'''\n"
PART = "[[rules]]\nid = 'user'\nregex = 'user=\\w+'\nskipReport = true\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("streamhooks.toml").write_text("[plugins.secrets]\ngitleaks = 'gitleaks.toml'")


def secrets(config, **settings):
    Path("gitleaks.toml").write_text(config)
    return Secrets(gitleaks="gitleaks.toml", replacement="#", **settings)


@pytest.mark.parametrize(
    ("source", "text", "matches"),
    [
        (r"a(?i)b|c", "aB Ab C", ["aB", "C"]),
        (r"(a(?i)b)c", "aBc aBC", ["aBc"]),
        (r"(?i)a(?-i:b)(?-i)c", "Abc ABc AbC", ["Abc"]),
        (r"[[:alpha:][:digit:]]+", "a1:é[", ["a1"]),
        (r"[^[:^upper:]]", "aB", ["B"]),
        (r"\w+\z", "ab é1", ["1"]),
        (r"[\w-.]+", "a-.b,", ["a-.b"]),
        (r"[]a[&&]+", "]a[&b", ["]a[&"]),
        (r"\Qa.b\E\x{41}\x60", "a.bA` axbA`", ["a.bA`"]),
        (r"\p{Greek}\pN[\PL]", "λ1! a1! λ1a", ["λ1!"]),
        (r"(?<k>a)(?P<k>b){,2}", "ab ab{,2}", ["ab{,2}"]),
        (r"(?U)a.+b.+?", "a1b2b3", ["a1b2b3"]),
        (r"(?U)a+", "aa", ["a", "a"]),
    ],
)
def test_go_syntax(source, text, matches):
    assert [found[0] for found in re.finditer(to_python(source), text)] == matches


@pytest.mark.parametrize(
    ("more", "text", "shown"),
    [
        ("", f"acme=abc123, {KEY}.", "acme=#, #."),
        ("entropy = 1", "acme=aaabbb acme=aabbcc", "acme=aaabbb acme=#"),
        ("keywords = ['Prod']", "acme=abc123 is a test", None),
        ("keywords = ['Prod']", "acme=abc123\nis PROD acme=abc124", "acme=#\nis PROD acme=#"),
        (
            "[rules.allowlist]\nstopwords = ['Fake']",
            "acme=FAKE12 acme=real12",
            "acme=FAKE12 acme=#",
        ),
        ("[allowlist]\nregexes = ['^x']", "acme=x12345 acme=1x2345", "acme=x12345 acme=#"),
        ("[[rules.allowlists]]\nregexTarget = 'match'\nregexes = ['e=x']", "acme=x12345", None),
        (
            "[[allowlists]]\nregexTarget = 'line'\nregexes = ['ok$']",
            "acme=abc123 ok\nacme=abc123\nok",
            "acme=abc123 ok\nacme=#\nok",
        ),
        (
            "[[allowlists]]\ncondition = 'AND'\nregexes = ['^x']\nstopwords = ['9']",
            "acme=x12349 acme=x12345",
            "acme=x12349 acme=#",
        ),
        ("[allowlist]\ncondition = 'AND'\nregexes = ['.']\npaths = ['.']", "acme=abc123", "acme=#"),
        (f"{PART}[[allowlists]]\ntargetRules = ['user']\nregexes = ['.']", "acme=abc123", "acme=#"),
        ("path = '\\.tf$'", "acme=abc123", "acme=#"),
        (f"[[rules.required]]\nid = 'user'\n{PART}", "acme=abc123", None),
        (
            f"[[rules.required]]\nid = 'user'\nwithinLines = 1\n{PART}",
            "user=ann\nacme=abc123\nacme=abc124",
            "user=ann\nacme=#\nacme=abc124",
        ),
        ("[[rules]]\nid = 'two'\nregex = '(k)=(\\d+)'\nsecretGroup = 2", "k=12.", "k=#."),
        ("[[rules]]\nid = 'twin'\nregex = 'gh._\\w+'", f"a {KEY} b", "a # b"),
    ],
)
def test_a_rule_means_what_it_does_in_gitleaks_at_every_cut(more, text, shown):
    assert check(secrets(RULE + more), text).text == (shown or text)


async def test_a_call_is_retried_and_the_finding_names_the_rule():
    model = ScriptedModel(tool_input("write", {"content": "a\nacme=abc123"}), "Done")
    result = await Client(model, plugins=[secrets(RULE)]).run("Hi")
    assert [(f.action, f.rule, f.tool) for f in result.findings] == [("abort", "acme", "write")]


async def test_what_a_rule_finds_is_masked_and_its_placeholder_is_no_secret():
    loose = "[[rules]]\nid = 'pass'\nregex = 'PASS=(\\S+)'\n"
    block = "[[rules]]\nid = 'pem'\nregex = '-----BEGIN[\\s\\S]+?END[ A-Z]+-----'\n"
    plugin = secrets(loose + block, mask=True)
    read = "\n".join(["PASS=hunter22", BEGIN, *BODY, END])
    masked = (await sent(read, plugin)).messages[0].text
    assert ("hunter22" in masked, BODY[0] in masked) == (False, False)
    edit = await given("write", {"path": "a", "content": masked}, read=read, plugin=plugin)
    assert edit["content"] == read


def test_a_file_extends_another_and_both_are_watched():
    Path("base.toml").write_text(RULE + "[[rules]]\nid = 'off'\nregex = 'off'")
    extension = "[extend]\npath = 'base.toml'\ndisabledRules = ['off']\n"
    secrets(extension + "[[rules]]\nid = 'acme'\n[[rules.allowlists]]\nstopwords = ['x']")

    with SyncClient(ScriptedModel("acme=x12345 acme=123456 off"), plugins=["secrets"]) as client:
        assert client.run("Hi").text == "acme=x12345 acme=[redacted] off"
        Path("base.toml").write_text(RULE.replace("acme=", "other="))
        assert client.with_options().run("Hi").text == "acme=x12345 acme=123456 off"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("", "no \\[\\[rules"),
        ("[[rules]", "line 1"),
        ("[[rules]]\nid = 'a'", "rule 'a': it needs a regex"),
        ("[[rules]]\nid = 'a'\nregex = '(b'", "rule 'a': regex: missing \\)"),
        ("[[rules]]\nid = 'a'\nregex = '\\p{Nope}'", "rule 'a': regex: there is no class"),
        (RULE + "secretGroup = 2", "lacks that secretGroup"),
        (RULE + "[rules.allowlist]\nregexTarget = 'lien'", "regextarget"),
        ("[extend]\npath = 'gitleaks.toml'", "extends itself"),
        ("[extend]\npath = 'gone.toml'", "gone.toml: No such file"),
    ],
)
def test_a_bad_file_is_refused(config, cause, capsys):
    with pytest.raises(ConfigError, match=cause):
        secrets(config)
    assert check_rules([], [], None, strict=False) == 2
    assert ".toml: error: " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ("path = 'a'", "rule 'acme': a stream has no path"),
        ("entropie = 3", "rule 'acme': unknown key 'entropie'"),
        ("[[rules]]\nid = 'p12'\npath = 'p12$'", "rule 'p12': it is skipped"),
        ("[allowlist]\npaths = ['a']\ncommits = ['b']", "no paths and commits"),
        ("[[rules.required]]\nid = 'gone'", "fires without 'gone'"),
        ("[extend]\nuseDefault = true", "useDefault"),
        ("[extend]\nuseDefault = true\n[[rules]]\nid = 'jwt'", "rule 'jwt': it is skipped"),
        ("[extend]\nurl = 'a'", "extend.url"),
        (RULE, "only the last"),
    ],
)
def test_check_names_what_is_not_honoured(more, named, capsys):
    secrets(RULE + more)
    assert [check_rules([], [], None, strict=strict) for strict in (False, True)] == [0, 1]
    assert named in capsys.readouterr().out
