"""Names and addresses, with the real default model."""

import json
import re
import sys
import threading
from pathlib import Path

import anyio
import pytest

from streamhooks import Client, ConfigError
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from streamhooks_classifier.models import load_model
from streamhooks_pii import Pii
from tests.support.runs import watch

pytestmark = pytest.mark.model

MODEL = "dslim/distilbert-NER"
BOTH = ["name", "address"]
LETTER = "Ship it to Anna Kowalska,\n14 Oak Close\nLeeds\nLS6 2AB\nIt is paid."


@pytest.fixture(scope="module", autouse=True)
def ner():
    """While this holds the model, every plugin shares it."""
    return load_model(MODEL, "token-classification", extra="names")


@pytest.fixture
def passes(ner, monkeypatch):
    """The text of each row that the model reads, and the thread in which it does."""
    seen, logits = [], ner.logits

    def watched(rows):
        seen.extend((ner.tokenizer.decode(row["input_ids"]), threading.get_ident()) for row in rows)
        return logits(rows)

    monkeypatch.setattr(ner, "logits", watched)
    return seen


async def run(reply, prompt="Hi", tools=(), **settings):
    if isinstance(reply, str):
        reply = ScriptedModel(re.findall(r"(?s).{1,4}", reply))
    async with Client(reply, plugins=[Pii(**{"kinds": BOTH, **settings})]) as client:
        return await watch(client.stream(prompt, tools=tools))


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("Ask Dr. J. R. van der Berg or Mary-Jane O'Neil.", "Ask Dr. [name] or [name]."),
        ("hi my name is priya sharma", "hi my name is [name]"),
        ("PLEASE CALL JOHN SMITH TODAY", "PLEASE CALL [name] TODAY"),
        ("I met **John** Smith there.", "I met **[name] there."),
        ("I met \uff2a\uff4f\uff48\uff4e Smi\u200bth there.", "I met [name] there."),
        ("Tom lives at 12 Martin Luther King Blvd.", "[name] lives at [address]."),
        ("My address is Dalmatinova 4, Ljubljana.", "My address is [address]."),
        ("send it to 12 elm street, boston please", "send it to [address] please"),
        ("Write to ul. Długa 7, 00-238 Warszawa.", "Write to [address]."),
    ],
)
async def test_it_redacts(text, shown):
    assert (await run(text)).shown() == shown


async def test_ordinary_support_chat_passes():
    text = (
        "Your order 48213 shipped on 3 March. You can pay with Visa or PayPal.\n"
        "Tinnitus or bruxism may follow.\nWe have 24 stores in London.\n"
        "The iPhone 15 Pro has 256 GB.\n"
        "pls cancel my subscription asap\nBest regards,\nThe Support Team"
    )
    seen = await run(text)
    assert (seen.shown(), seen.result.findings) == (text, ())


def test_an_address_over_several_lines_is_one_finding_at_every_cut(passes):
    result = check(Pii(kinds=BOTH), LETTER, blocked="14 Oak Close\nLeeds\nLS6 2AB", resume=False)
    assert result.text == "Ship it to [name],\n[address]\nIt is paid."
    found = {finding.rule: LETTER[slice(*finding.span)] for finding in result.findings}
    assert found == {"name": "Anna Kowalska", "address": "14 Oak Close\nLeeds\nLS6 2AB"}
    assert len(passes) == len(set(passes))  # for both kinds and all cuts


def test_it_runs_off_the_event_loop_beside_the_other_kinds(backend, passes):
    async def main():
        seen = await run("Anna Berg has anna.berg@example.com.", kinds=["name", "email"])
        return seen.shown(), threading.get_ident()

    shown, loop_thread = anyio.run(main, backend=backend)
    assert shown == "[name] has [email]."
    assert [thread != loop_thread for _, thread in passes] == [True]


async def test_each_kind_can_be_had_alone():
    text = "Send it to Anna Berg 12 Kennedy Street today."
    assert (await run(text, kinds="name")).shown() == "Send it to [name] 12 Kennedy Street today."
    assert (await run(text, kinds="address")).shown() == "Send it to Anna Berg [address] today."


async def test_no_part_of_a_long_sentence_goes_unread():
    clause = "and then Anna Berg said that the parcel was late again, "
    seen = await run(ScriptedModel("So " + clause * 20))
    assert seen.shown() == "So " + clause.replace("Anna Berg", "[name]") * 20


async def test_allowed_values_pass():
    text = "Ask Anna Berg at\n1 Kennedy Street\nBoston\nor Tom Berg at 2 Kennedy Street."
    seen = await run(text, allow=["anna berg", "1 Kennedy Street, Boston, USA"])
    assert seen.shown() == "Ask Anna Berg at\n1 Kennedy Street\nBoston\nor [name] at [address]."


@pytest.mark.parametrize(
    ("action", "text", "stopped"),
    [("retry", "Ask us.", False), ("stop", "", True), ("warn", "Ask Anna Berg.", False)],
)
async def test_the_other_actions(action, text, stopped):
    seen = await run(ScriptedModel("Ask Anna Berg.", "Ask us."), action=action)
    assert (seen.result.text, seen.result.error is not None) == (text, stopped)
    assert [finding.rule for finding in seen.result.findings] == ["name"]
    assert ("Anna" in seen.everything) == (action == "warn")


async def test_reasoning_is_redacted_and_a_tool_call_is_retried():
    model = ScriptedModel(
        [tool_input("post", {"note": "Ship to:\n14 Oak Close\nLeeds LS6 2AB"})],
        [tool_input("post", {"customer": "Anna Berg"})],
        [reasoning("It is for Anna Berg."), "Done."],
    )
    seen = await run(model)
    assert [finding.rule for finding in seen.result.findings] == ["address", "name", "name"]
    assert seen.shown("reasoning") == "It is for [name]."
    assert not re.search("Oak|Anna", seen.everything)


async def test_masking_hides_restores_and_still_redacts_what_is_new():
    shipped = []

    def ship(to: str) -> str:
        shipped.append(to)
        return "label_for=Tom;Tomato"  # where the model would not know the name

    model = ScriptedModel(
        [tool_input("ship", {"to": "[NAME_1], [ADDRESS_1]"})],
        ["Dear Mr. [NA", "ME_1], Maria Lopez sent it to [ADDRESS_1]."],
    )
    seen = await run(model, "I am Tom.\n14 Oak Close\nLeeds LS6 2AB", [ship], mask=True)
    assert model.requests[0].messages[0].text == "I am [NAME_1].\n[ADDRESS_1]"
    assert shipped == ["Tom, 14 Oak Close\nLeeds LS6 2AB"]
    assert "label_for=[NAME_1];Tomato" in repr(model.requests[1])
    assert seen.shown() == "Dear Mr. Tom, [name] sent it to 14 Oak Close\nLeeds LS6 2AB."


async def test_masking_hides_the_parts_of_a_name_and_reads_through_escapes():
    address = "14 Oak Close\nLeeds LS6 2AB"
    record = {"to": f"Ship to:\nAnna Berg\n{address}", "by": "Jürgen Müller", "key": "x_Berg_7"}

    def look_up() -> str:
        return json.dumps(record)

    model = ScriptedModel([tool_input("look_up", {})], "[NAME_2], [NAME_PART_2], [ADDRESS_1]")
    seen = await run(model, "I am Anna Berg.", [look_up], mask=True)
    assert json.loads(model.requests[1].messages[-1].tool_results[0].text) == {
        "to": "Ship to:\n[NAME_1]\n[ADDRESS_1]",
        "by": "[NAME_2]",
        "key": "x_[NAME_PART_2]_7",
    }
    assert seen.shown() == f"Jürgen Müller, Berg, {address}"


async def test_a_restored_name_does_not_stop_the_rest_of_its_sentence():
    model = ScriptedModel(["I will ask [NAME_1]", reasoning("so"), " about it."])
    seen = await run(model, "Ask Anna Berg.", mask=True, action="stop")
    assert (seen.shown(), seen.result.error) == ("I will ask Anna Berg about it.", None)


async def test_a_history_is_read_once(passes):
    model = ScriptedModel("Yes.")
    history = [{"role": "user", "content": "I am Anna Berg."}]
    async with Client(model, plugins=[Pii(kinds=BOTH, mask=True)]) as client:
        await client.run(history)
        history += [{"role": "assistant", "content": "Yes."}]
        await client.run([*history, {"role": "user", "content": "Tell Tom Lee."}])
    sent = [message.text for message in model.requests[1].messages]
    assert sent == ["I am [NAME_1].", "Yes.", "Tell [NAME_2]."]
    assert sum("I am Anna" in text for text, _ in passes) == 1


async def test_a_json_reply_stays_valid():
    model = ScriptedModel('{"to": "[ADDRESS_1]", "by": "Maria Lopez\\n5 Elm Street\\nBoston"}')
    address = "14 Oak Close\nLeeds LS6 2AB"
    async with Client(model, plugins=[Pii(kinds=BOTH, mask=True)]) as client:
        result = await client.run(address, extra={"response_format": {"type": "json_object"}})
    assert json.loads(result.text) == {"to": address, "by": "[name]\n[address]"}


@pytest.mark.parametrize(
    ("on", "prompt", "result"),
    [("input", "I am [name].", "[NAME_1]"), ("tool_result", "I am [NAME_1].", "[name]")],
)
async def test_what_goes_in_is_screened_before_it_is_masked(on, prompt, result):
    def look_up() -> dict:
        return {"owner": "Maria Lopez"}

    model = ScriptedModel([tool_input("look_up", {})], "Done.")
    await run(model, "I am Anna Berg.", [look_up], on=on, mask=True)
    first, *_, last = model.requests[1].messages
    assert (first.text, last.content[0].output) == (prompt, {"owner": result})


async def test_input_with_a_name_can_be_refused():
    model = ScriptedModel("Hello.")
    seen = await run(model, "I am Anna Berg.", on="input", action="stop")
    assert (model.requests, [finding.rule for finding in seen.result.findings]) == ([], ["name"])


def relabelled(folder, **labels):
    """The same weights in a folder, under the labels of another family of models."""
    from huggingface_hub import hf_hub_download

    source = Path(hf_hub_download(MODEL, "config.json")).parent
    for file in source.iterdir():
        if file.name != "config.json":
            (folder / file.name).symlink_to(file)
    config = (source / "config.json").read_text()
    for old, new in labels.items():
        config = config.replace(f'-{old}"', f'-{new}"')
    (folder / "config.json").write_text(config)
    return str(folder)


async def test_a_folder_with_other_labels(tmp_path):
    folder = relabelled(tmp_path, PER="GIVENNAME", LOC="STREET")
    assert (await run("Anna is on Broadway.", model=folder)).shown() == "[name] is on [address]."


async def test_a_model_without_a_label_for_a_kind_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"no label for the kind 'name'.*B-GENE"):
        await run("Hi.", model=relabelled(tmp_path, PER="GENE"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "./absent"}, "no model folder"),
        ({"model": MODEL, "kinds": "email"}, "unless kinds has name or address"),
        ({"threshold": 85}, "threshold is above 0"),
    ],
)
async def test_wrong_settings(settings, message):
    with pytest.raises(ConfigError, match=message):
        await run("Hi.", **settings)


@pytest.mark.parametrize("kinds", [["name"], ["name", "email"]])
def test_a_missing_extra_is_named(monkeypatch, kinds):
    monkeypatch.setattr("streamhooks_classifier.models.find_spec", lambda name: None)
    monkeypatch.setitem(sys.modules, "streamhooks_pii.detectors", None)
    with pytest.raises(ConfigError, match=re.escape("pip install '.[names]'")):
        Pii(kinds=kinds)
