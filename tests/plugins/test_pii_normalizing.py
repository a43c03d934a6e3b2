"""pii judges text as a reader sees it."""

import pytest

from streamhooks import Client
from streamhooks.testing import ScriptedModel, check
from streamhooks_pii import Pii

FULL_WIDTH = {ord(digit): 0xFF10 + int(digit) for digit in "0123456789"}
WIDE_CARD = "4111 1111 1111 1111".translate(FULL_WIDTH)
PII = Pii()


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (f"Use {WIDE_CARD}.", "Use [card]."),
        ("Use 4111 **1111** **1111** 1111.", "Use [card]."),
        ("Use **4111** 1111 1111 **1111**.", "Use **[card]**."),
        ("Use 4111\u200b1111\u200b1111\u200b1111.", "Use [card]."),
        ("Mail ann\uff20example.com.", "Mail [email]."),
    ],
)
def test_a_disguised_value_is_redacted_unless_that_is_turned_off(text, shown):
    assert check(PII, text).text == shown
    assert "[card]" not in check(Pii(kinds="card", normalize=False), text).text


async def test_a_masked_value_comes_back_as_it_was_written():
    model = ScriptedModel("It is [CARD_1].")
    async with Client(model, plugins=[Pii(mask=True)]) as client:
        result = await client.run(f"Save {WIDE_CARD}.")
    assert model.requests[0].messages[0].text == "Save [CARD_1]."
    assert result.text == f"It is {WIDE_CARD}."


def test_national_ids_are_found_only_when_asked_for():
    text = "PESEL: 44051401359"
    assert check(PII, text).text == text
    assert check(Pii(kinds="national_id"), text).text == "PESEL: [national_id]"


async def test_input_is_screened_as_a_reader_sees_it():
    model = ScriptedModel("Saved.")
    async with Client(model, plugins=[Pii(on="input")]) as client:
        await client.run(f"Save {WIDE_CARD}.")
    assert model.requests[0].messages[0].text == "Save [card]."
