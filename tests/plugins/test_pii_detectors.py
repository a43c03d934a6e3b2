"""What each of the pattern detectors of `pii` takes, and what it leaves."""

import random
import re
from functools import cache
from importlib import import_module

import pytest

from streamhooks import Guard
from streamhooks.testing import ScriptedModel, check, tool_input
from streamhooks_pii import Pii
from streamhooks_pii.detectors import detectors
from streamhooks_pii.national_ids import SCHEMES, national_id_detector
from tests.support.runs import every_cut, play

PII = Pii()


@cache
def all_kinds(region):
    return Guard(detectors(region), action="redact")


def assert_redacts(plugin, kind, marked):
    """The values in `marked` stand between « and »."""
    assert check(plugin, re.sub("[«»]", "", marked)).text == re.sub("«.*?»", f"[{kind}]", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "«4111.1111.1111.1111».",
        "«3782.822463.10005», «4111/1111/1111/1111»",
        "«4111·1111·1111·1111» 12/26",
        "«4111111111111111».12",
        "«213100000000001»",
        "Card no. «5018 0000 0009»",
        "card 5018 0000 0008, parcel 501800000009",
        "100.4111111111111111 4111.1111 1111.1111",
    ],
)
def test_cards(marked):
    assert_redacts(PII, "card", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "gitea@example.org:a/b.git",
        "me@example.org:b.git me@example.org:~/b",
        "ssh://hg@example.org/r",
        "db://app:pw1@db.example.org",
        "ssh root@example.org",
        "wg-quick@wg0.service a@b.timer",
        "react@19.0.0-rc.next",
        "«ann@example.org»: a/b",
        "«ann@example.org»:hunter2",
        "«a@example.org»:«b@example.org»",
        "«ann@example.org»:https://a.b/",
        "https://a.org?to=«ann@example.org»",
        "https://a.org,«ann@example.org»",
        "mailto://«ann@example.org»",
        "«ann@example.services» «ann@163.com»",
        "«ann@example.org.json»",
    ],
)
def test_an_address_is_told_from_a_login_a_unit_and_a_version(marked):
    assert_redacts(PII, "email", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "order 2025550143",
        "id=2025550143, (2025550143)",
        "Call about order 2025550143",
        "Call us. Yours is 2025550143",
        "order number 2025550143",
        "recall 2025550143",
        "call «2025550143» or «2025550144»",
        "Reach Ann at «2025550143».",
        "text «2025550143»",
        "My number is «2025550143»",
        "Ann's number: «2025550143»",
        '{"homePhone": "«2025550143»"}',
        "phone_number=«2025550143»",
        "Ann\n«2025550143»\n«2025550144»\n",
        "电话是«2025550143»。",
        "order «202-555-0143»",
    ],
)
def test_bare_digits_are_a_phone_number_only_by_their_context(marked):
    assert_redacts(PII, "phone", marked)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("smtp://ann@example.org:pw@host", "smtp://[email]:pw@host"),
        ("2025550143 is my cell", "[phone] is my cell"),
        ("| Ann | 2025550143 |", "| Ann | [phone] |"),
        ("555 0143 (mobile)", "[phone] (mobile)"),
        ("555 0143 office\n555 0144 fax", "[phone] office\n[phone] fax"),
    ],
)
async def test_a_value_is_held_for_the_evidence_that_follows_it(text, shown):
    # `check` also ends a passage at each cut, which releases the value before its evidence.
    for pieces in every_cut(text):
        assert (await play(ScriptedModel(pieces), PII)).shown() == shown


async def test_bare_digits_that_are_a_whole_argument_are_a_phone_number():
    seen = await play(ScriptedModel(tool_input("sms", {"to": "2025550143"}), "No."), PII)
    assert [finding.rule for finding in seen.result.findings] == ["phone"]


@pytest.mark.parametrize(
    "marked",
    [
        "Tel. «020 7946 0958»",
        "Fax:\n«(030) 901820»",
        "Text me on «07700900123».",
        "It is «+1 555 010 0143».",
        "It is 020 7946 0958.",
        "«(555) 010-0143», 123-456-7890",
        "The call returned 12345678",
        "The message has 123 456 789 bytes",
        "We called on 12.03.2024",
        "Call at 10.30-11.30",
        "Calls rose to 1 250 000",
        "1 234 567 office chairs",
        "+3.140000, «+1.2025550143»",
    ],
)
def test_a_number_of_another_country_needs_plain_words(marked):
    assert_redacts(PII, "phone", marked)


@pytest.mark.parametrize(
    "marked",
    [
        "«64:ff9b:1:0:0:0:c000:221»",
        "00:1b:63:ff:fe:84:45:e6 0:0:0:0:0:0:0:0001",
        "version 1.2.3.4, Section 4.2.1.3",
    ],
)
def test_ip_addresses(marked):
    assert_redacts(PII, "ip", marked)


@pytest.mark.parametrize(
    ("region", "marked"),
    [
        ("US", "«390.533.447-05», 390.533.447-06"),
        ("US", "«RCCMNL83S18D969H»"),
        ("US", "«2\u00a095 10 99 126 111 93»"),
        ("US", "«110118195001010014»"),  # born before the county had this code
        ("US", "«912-90-3456»"),
        ("US", "Her PESEL is «44051401359»."),
        ("US", "PESEL 44051401358 or «44051401359»"),
        ("US", "DNI: «54.362.315-K»"),
        ("US", "hetu «131052-308T» 12"),
        ("US", "SIN «123456782», sin(123456782)"),
        ("US", "ID number 44051401359"),
        ("US", "It is 123 456 782"),
        ("PL", "ID number «44051401359»"),
        ("PL", "parcel 44051401359"),
        ("CA", "It is «123 456 782»"),
        ("CA", "1-123-456-782"),
        ("IL", "my ID is 18"),
    ],
)
def test_a_national_id_needs_its_form_its_name_or_its_region(region, marked):
    assert_redacts(all_kinds(region), "national_id", marked)


@pytest.mark.parametrize("scheme", SCHEMES, ids=lambda scheme: scheme.module)
def test_each_scheme_finds_the_example_of_its_library(scheme):
    module = import_module(f"stdnum.{scheme.module}")
    examples = re.findall(r"'([\w ./-]{8,})'", module.__doc__)
    valid = [example for example in examples if module.is_valid(example)]
    guard = Guard(national_id_detector(scheme.region))
    assert [match.text for match in guard.find(f"ID number: {valid[0]}.")] == [valid[0]]
    if scheme.form:
        assert any(guard.find(example) for example in valid)


def test_few_random_numbers_are_taken_for_national_ids():
    chance = random.Random(1)
    numbers = [chance.randrange(10**size) for size in range(8, 19) for _ in range(200)]
    text = "".join(f"Parcel {number} left. " for number in numbers)
    assert Guard(national_id_detector("NL")).find(text) == []
