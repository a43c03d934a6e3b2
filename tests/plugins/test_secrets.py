import base64
import random
import textwrap

import pytest

from streamhooks import Client, ConfigError
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_secrets import Secrets
from streamhooks_secrets.detectors import DETECTORS
from tests.support.runs import play
from tests.support.shared import ROOT

SECRETS = Secrets()
KEY = "gh" + "p_" + "aB3" * 12
BODY = textwrap.wrap(base64.b64encode(random.Random(1).randbytes(100)).decode(), 64)
BEGIN, END = (f"-----{word} RSA PRIVATE " + "KEY-----" for word in ("BEGIN", "END"))
JWT = ".".join(["ey" + "JhbGciOiJub25lIn0", "ey" + "JzdWIiOiIxIn0", "c2lnbmF0dXJl"])


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("Use ", KEY, "."),
        ("a\\n", KEY, ""),
        ("?k%3D", "AK" + "IA" + "Q7" * 8, "&"),
        ("KEY_", "sk" + "-proj-" + "x_Y-1" * 9, "\n"),
        ("Bearer ", JWT, " "),
        ("postgres://app:", "p@ss:w0rd", "@db/x"),
        ("redis://:", "hunter22", "@db"),
        ('aws_secret_access_key = "', "aB/3" * 10, '"'),
        ("AccountKey=", "aB+3" * 11 + "==", ";"),
        ("", "\n".join([BEGIN, *BODY, END]), "\nKeep it safe."),
        ('"', "\\n".join([BEGIN, *BODY, END]), '\\n"'),
        ('"', '\\n" +\n  "'.join([BEGIN, *BODY, END]), '"'),
        ("", "\r\n".join([BEGIN, "Proc-Type: 4,ENCRYPTED", "", *BODY, END]), ""),
        *(
            ("", gap.join([BEGIN, *BODY, END]), "\nOk")
            for gap in ["\n-", "\n// ", "<br>", "\n...\n"]
        ),
        ("**Secret Access Key:** `", "aB/3" * 10, "`"),
        ("\x1b[32m", KEY, ""),
        ("", "\n".join([BEGIN, *BODY]), ""),
        ("", "\n".join([BEGIN, BODY[0]]), "\n... and so on"),
    ],
    ids=lambda text: text[:12],
)
def test_it_redacts_the_secret_alone_at_every_cut(before, secret, after):
    result = check(SECRETS, before + secret + after, blocked=secret)
    assert result.text == before + "[redacted]" + after


@pytest.mark.parametrize(
    "text",
    [
        "a task-" + "a1" * 20,
        f"if line == '{BEGIN}': return True",
        "http://host:8080/a@b https://host:80?to=a@b.c ssh://git@host:22",
        "db://user:password@host db://u:${PASS}@host db://u:{pw}@host db://u:***@host",
        "db://u:$db_pass@host docker://alpine:3.18@sha256:ab",
        "pk_" + "live_" + "a" * 24,
    ],
)
def test_what_only_resembles_one_passes(text):
    assert check(SECRETS, text).text == text


async def test_reasoning_is_redacted_and_a_call_is_retried():
    model = ScriptedModel([reasoning(KEY), tool_input("curl", {"token": KEY})], "Done")
    seen = await play(model, "secrets")
    assert [(f.action, f.reason) for f in seen.result.findings] == [
        ("replace", "matched github"),
        ("abort", "matched github"),
    ]
    assert seen.result.text == "Done"
    assert KEY[:4] not in seen.everything + repr(model.requests)


async def test_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DB_PASS", "c0rrect (horse)\n")
    (tmp_path / "streamhooks.toml").write_text(
        f"[plugins.secrets]\nenv = 'DB_PASS'\nallow = ['{KEY}']\nskip = ['jwt']\nreplacement = '#'"
    )
    model = ScriptedModel(list(f"c0rrect (horse) {KEY} {KEY}x {JWT}"))
    result = await Client(model, plugins=["secrets"]).run("Hi")
    assert result.text == f"# {KEY} # {JWT}"
    assert result.findings[0].reason == "matched $DB_PASS"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"env": "UNSET_ONE"}, "UNSET_ONE is not set"),
        ({"env": "SHORT"}, "must have 8"),
        ({"env": "$SHORT"}, "without \\$"),
        ({"skip": "gihtub"}, "unknown kind"),
    ],
)
def test_bad_settings(settings, cause, monkeypatch):
    monkeypatch.setenv("SHORT", "abc")
    with pytest.raises(ConfigError, match=cause):
        Secrets(**settings)


def test_the_docs_name_every_format():
    page = (ROOT / "docs/plugins/secrets.md").read_text()
    assert [kind.name for kind in DETECTORS if f"`{kind.name}`" not in page] == []
