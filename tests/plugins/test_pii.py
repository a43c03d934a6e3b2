import sys

import pytest

from streamhooks import Client, ConfigError, Message, ReasoningPart
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_pii import Pii
from tests.support.runs import every_cut, play

PII = Pii()
VISA = "4111 1111 1111 1111"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Mail 'jo.o'neil+x@mail.example.co.uk'.", "Mail '[email]'."),
        ("\u8bf7\u8054\u7cfbjos\u00e9@example.com\u3002", "\u8bf7\u8054\u7cfb[email]\u3002"),
        ("Call (415) 555-2671.", "Call [phone]."),
        ("(415-555-2671)", "([phone])"),
        ("415.555.2671 415.555.2672", "[phone] [phone]"),
        ("415-555-2671/415-555-2672", "[phone]/[phone]"),
        ("room 12 +44 (0)20 7946 0958 24 hours", "room 12 [phone] 24 hours"),
        ("_415-555-2671_ 415-555-2671x12", "_[phone]_ [phone]x12"),
        ("Hi\\nann\\_lee@example.com nguy\u1ec5n@example.vn", "Hi\\n[email] [email]"),
        ("Social Security Number (SSN): 536904399", "Social Security Number (SSN): [ssn]"),
        ("tel:+14155552671", "tel:[phone]"),
        ("415\u2011555\u20112671", "[phone]"),
        (f"{VISA}.", "[card]."),
        (f"{VISA} 123", "[card] 123"),
        (f"2024 {VISA} 12/26 123", "2024 [card] 12/26 123"),
        (f"{VISA} 12th", "[card] 12th"),
        ("4111111111111111 737", "[card] 737"),
        ("4111111111111111737", "[card]"),
        ("3782-822463-10005 1234", "[card] 1234"),
        (VISA.replace(" ", "\u202f"), "[card]"),
        ("To DE89 3704 0044 0532 0130 00 by May", "To [iban] by May"),
        ("AB12 gb82west12345698765432", "AB12 [iban]"),
        ("536-90-4399, SSN: 536904399", "[ssn], SSN: [ssn]"),
        ("At 203.0.113.7:80 or [2001:db8::1]:80.", "At [ip]:80 or [[ip]]:80."),
    ],
)
def test_it_redacts_at_every_cut(text, shown):
    assert check(PII, text).text == shown


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112, 0.4111111111111111, 1700000000000000008",
        "DE88 3704 0044 0532 0130 00",
        "000-12-3456 666-12-3456 536904399",
        "127.0.0.1 0.0.0.0 255.255.255.0 1.3.6.1.5.5 999.1.1.1 v1.2.3.4 a[1::2] 2024:10:30",
        "2024-01-15 10:30, 2147483647, 3.141592653, 12 34 56 78 90 12",
        "git@github.com:a/b icon@2x.png @app.route a@b y@self.weight",
    ],
)
def test_what_only_resembles_it_passes(text):
    assert check(PII, text).text == text


def test_settings():
    pii = Pii(kinds=["phone", "email"], region="gb", allow="Help@example.com")
    text = "020 7946 0958, help@example.com, 203.0.113.7"
    assert check(pii, text).text == "[phone], help@example.com, 203.0.113.7"
    with pytest.raises(ConfigError, match="country code"):
        Pii(region="UK")
    with pytest.raises(ConfigError, match="one or more of email"):
        Pii(kinds=[])


def test_it_names_the_extra_that_it_needs(monkeypatch):
    monkeypatch.delitem(sys.modules, "streamhooks_pii.detectors")
    monkeypatch.setitem(sys.modules, "phonenumbers", None)
    with pytest.raises(ConfigError, match="'pii' extra"):
        Client(plugins=["pii"])


async def test_a_call_that_holds_some_is_retried():
    model = ScriptedModel(tool_input("send", {"to": "a@example.com"}), "No.")
    seen = await play(model, "pii")
    assert (seen.result.text, "example" in seen.everything) == ("No.", False)


async def test_masking_restores_in_text_and_still_redacts_what_is_new():
    prompt = f"I am a@example.com, {VISA}. Ask b@example.com or a@example.com."
    for pieces in every_cut("[EMAIL_2], [CARD_1], [EMAIL_9], c@example.com"):
        model = ScriptedModel([reasoning("[EMAIL_1]"), *pieces])
        seen = await play(model, Pii(mask=True), prompt=prompt, system="Never b@example.com")
        assert seen.shown() == f"a@example.com, {VISA}, [EMAIL_9], [email]"
        assert seen.shown("reasoning") == "[EMAIL_1]"
    (request,) = model.requests
    assert request.system == "Never [EMAIL_1]"
    assert request.messages[0].text == "I am [EMAIL_2], [CARD_1]. Ask [EMAIL_1] or [EMAIL_2]."


async def test_masking_through_tools_and_into_the_next_run():
    sent = []

    def send(to: list[str]) -> dict:
        sent.extend(to)
        return {"bounced": to, "try": "b@example.com"}

    call = tool_input("send", {"to": ["[EMAIL_1]"]})
    model = ScriptedModel(call, "Try [EMAIL_2].", "[EMAIL_1] [EMAIL_2] [EMAIL_3]")
    client = Client(model, plugins=[Pii(mask=True)])
    first = await client.run("Mail a@example.com", tools=[send])
    assert (sent, first.text) == (["a@example.com"], "Try b@example.com.")
    second = await client.run([*first.messages, {"role": "user", "content": "c@example.com?"}])
    assert second.text == "a@example.com b@example.com c@example.com"
    assert "example.com" not in repr(model.requests) + repr(first.findings)


async def test_signed_reasoning_is_left_as_it_was_signed():
    signed = ReasoningPart(text="Is it a@example.com?", signature="sig")
    thoughts = Message(role="assistant", content=[signed, ReasoningPart(text="a@example.com")])
    model = ScriptedModel("Ok")
    await Client(model, plugins=[Pii(mask=True)]).run([thoughts, {"role": "user", "content": "?"}])
    assert model.requests[0].messages[0].content == (signed, ReasoningPart(text="[EMAIL_1]"))


async def test_a_typed_placeholder_and_another_runs_values_are_left_alone():
    client = Client(ScriptedModel("[EMAIL_1] [EMAIL_2]"), plugins=[Pii(mask=True)])
    assert (await client.run("[EMAIL_1] is a@example.com")).text == "[EMAIL_1] a@example.com"
    assert (await client.run("Hi")).text == "[EMAIL_1] [EMAIL_2]"


async def test_a_restored_value_is_masked_again_where_no_detector_would_know_it():
    model = ScriptedModel("It is [SSN_1].")
    client = Client(model, plugins=[Pii(mask=True)])
    first = await client.run("My SSN: 536904399")
    await client.run([*first.messages, {"role": "user", "content": "And x536904399?"}])
    assert first.text == "It is 536904399."
    assert "536904399" not in repr(model.requests)


@pytest.mark.parametrize("ending", ["", "."])
async def test_a_value_that_it_restored_does_not_stop_the_next_passage(ending):
    model = ScriptedModel([f"To [EMAIL_1]{ending}", tool_input("t", {}), " Done."])
    seen = await play(model, Pii(mask=True, action="stop"), prompt="I am zed@corp.com")
    assert (seen.result.text, seen.result.error) == (f"To zed@corp.com{ending} Done.", None)
