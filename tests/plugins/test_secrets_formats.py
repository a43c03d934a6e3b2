"""The shapes of keys, and the text that stands in a password's place."""

import json
import random
import re

import pytest

from benchmarks.positives import text_matching
from streamhooks import Client
from streamhooks.testing import ScriptedModel, check
from streamhooks_secrets import Secrets
from tests.support.runs import every_cut, play
from tests.support.shared import SHARED, needs_shared

SECRETS = Secrets()
ENCODED = "aHVudGVy" + "MjIyMg=="
AZURE_TAIL = "8Q" + "~" + "aB3_x" * 6 + "Zz9y"

# gitleaks' patterns for these also match text around the key, or forms that are not well formed.
NOT_ONLY_A_KEY = re.compile(
    "azure-ad|curl-|freemius|jwt|kubernetes|microsoft-teams|nuget|openshift|private-key|sidekiq"
)
WIDER_THAN_OURS = re.compile(
    "planetscale-oauth|sentry-org|slack-(legacy-workspace|webhook)|sourcegraph|square|stripe|vault"
)


def unmarked(marked):
    """The secrets in `marked` stand between « and ». Returns the text and what is to be shown."""
    return re.sub("[«»]", "", marked), re.sub("«.*?»", "[redacted]", marked)


@needs_shared
def test_it_finds_samples_of_the_shapes_that_gitleaks_knows():
    chance = random.Random(2)
    missed = set()
    for rule in json.loads((SHARED / "patterns/gitleaks.json").read_text()):
        name, pattern = rule["id"], rule["pattern"]
        if "{0,50}?" in pattern or NOT_ONLY_A_KEY.match(name) or WIDER_THAN_OURS.match(name):
            continue
        for _ in range(5):
            key = text_matching(pattern, chance)
            if key not in [match.text for match in SECRETS.find(f"KEY={key}\n")]:
                missed.add(name)
    assert missed == set()


@pytest.mark.parametrize(
    "marked",
    [
        "Use «AQ" + ".Ab8" + "x_Y-1" * 9 + "».",
        "«sha256" + "~" + "aB3-_" * 8 + "xyz»",
        "«sgp" + "_local_" + "a1" * 20 + "»",
        "«ZX" + "lKaGJHY2lPaU" + "aB3" * 20 + "»",
        "https://a.«webhook.office.com/webhookb2/" + "a" * 36 + "@" + "b1/" * 40 + "c»",
        f"SECRET=«abc{AZURE_TAIL}»",
        f"It is abc«{AZURE_TAIL}».",
        "'secret_key' => '«sk_" + "a;1" * 9 + "zz»',",
        '<add key="ClearTextPassword" value="«hunter 22»" />',
        '<add key="ClearTextPassword" value="%NUGET_TOKEN%" />',
        "curl -u app:«hunter22» example.com",
        "curl example.com \\\n  --user 'app:«hunter 22»'",
        'curl -sSu app:"«hunter22»"',
        'curl -u "$USER:$TOKEN" -u app:<password>',
        "curl -s a.io | docker run -u app:app",
        "DBMS_AQ.NAMESPACE_ANONYMOUS 4b1d" + "a1" * 30,
    ],
    ids=lambda marked: marked[:16],
)
def test_it_redacts_the_secret_alone(marked):
    text, shown = unmarked(marked)
    secret = re.search("«(.*?)»", marked)
    assert check(SECRETS, text, blocked=secret[1] if secret else None).text == shown


@pytest.mark.parametrize(
    "marked",
    [
        f"kind: Secret\nmetadata:\n  name: db\ndata:\n  user: YXBw\n  pw: «{ENCODED}»\ntype: x",
        f"data:\n  a: «{ENCODED}»\n  tls.crt: {ENCODED}\nkind: Secret\n",
        f"data:\n  a: {ENCODED}\nkind: ConfigMap\n",
        f"kind: Secret\n---\nkind: ConfigMap\ndata:\n  a: {ENCODED}\n",
        "kind: Secret\ndata:\n  a: cGFzc3dvcmQ=\n  b: {{ .Values.pw }}\n",
        "https://«0a1b2c3d:" + "4e5f6a7b»@gems.contribsys.com/",
    ],
    ids=lambda marked: marked[:16],
)
async def test_a_secret_is_known_by_the_text_on_both_sides(marked):
    text, shown = unmarked(marked)
    for pieces in every_cut(text):
        assert (await play(ScriptedModel(pieces), SECRETS)).shown() == shown


@pytest.mark.parametrize(
    "login",
    [
        *("u:#{pw}", "u:#{@pw}", r"u:\(pw)", r"u:\#(pw)", r"u:\${PW}", "u:$${PW}", "u:@{pw}"),
        *("u:$dbPass", "u:$DbPassword", "u:$apiKey", "u:$db->password", "u:$1", "$env:U:$env:PW"),
        *("u:%v", "u:%2$s", "u:%DB_PASS%", "u:__PASSWORD__", "${U:-app}:${PW}"),
    ],
)
def test_a_template_is_not_a_password(login):
    text = f"postgres://{login}@h/db"
    assert check(SECRETS, text).text == text


@pytest.mark.parametrize("password", ["$uperMan", "$Tr0ub4dor", "#hunter2", "%40b%21", "${a}x9Zk"])
def test_a_password_may_begin_as_a_template_does(password):
    result = check(SECRETS, f"db://$USER:{password}@h", blocked=password)
    assert result.text == "db://$USER:[redacted]@h"


async def test_ordinary_words_are_not_held_for_keys_that_are_marked_inside():
    pieces = ["You ", "might", " well", " think", " of", " nothing"]
    async with Client(ScriptedModel(pieces), plugins=[SECRETS]).stream_text("Hi") as run:
        assert [piece async for piece in run] == pieces
