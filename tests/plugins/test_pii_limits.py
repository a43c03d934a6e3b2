"""What keeps long and escaped texts in hand in `pii`. These need no model."""

import json

import pytest

from streamhooks import Client
from streamhooks.testing import ScriptedModel
from streamhooks_pii import Pii
from streamhooks_pii.finder import _sentences


@pytest.mark.parametrize("unit", ["word ", "one, two ", "x", "\u5317", "a-b\t\r", "x" * 999 + " "])
def test_a_huge_sentence_is_read_whole_in_short_stretches(unit):
    text = unit * (9000 // len(unit))
    stretches = _sentences(text)
    assert all(text.startswith(each, offset) and len(each) <= 1000 for offset, each in stretches)
    assert "".join("".join(each for _, each in stretches).split()) == "".join(text.split())


async def test_masking_reads_json_text_with_its_escapes_decoded():
    def record(email):
        return json.dumps({"note": f'\U0001f600 "hi"\n{email}\n', "": ["", email, "C:\\n"], "n": 1})

    model = ScriptedModel("To [EMAIL_1].")
    result = await Client(model, plugins=[Pii(mask=True)]).run(record("j\u00fcrgen@example.com"))
    assert model.requests[0].messages[0].text == record("[EMAIL_1]")
    assert result.text == "To j\u00fcrgen@example.com."
