"""Files that a release wrote, or that users wrote for it, open whole. The samples never change."""

import json
import shutil

import pytest

from streamhooks import SyncClient, event_from_json
from streamhooks.testing import ScriptedModel, tool_input
from tests.support.shared import ROOT

RELEASED = ROOT / "tests/data/released"


def is_within(old, new):
    """Whether `new` has all of `old`. It may have more fields."""
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(is_within, old, new))
    return old == new


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def run_under_the_stored_policy():
    model = ScriptedModel(
        [tool_input("write", {"path": "a.py", "content": "print(1)"})],
        ["Probably project kestrel; ask ann@example.com."],
    )
    plugins = ["rules", "secrets", "pii", "loops", "budget", "audit"]
    with SyncClient(model, plugins=plugins) as client:
        return client.run("Hi", session_id="s1", metadata={"user": 7})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "released"))
    return tmp_path / "released"


def test_event_json():
    for stored in lines(RELEASED / "events.jsonl"):
        assert is_within(stored, json.loads(event_from_json(json.dumps(stored)).to_json()))


def test_a_finding_that_was_stored_without_the_later_fields():
    events = map(event_from_json, (RELEASED / "events.jsonl").read_text().splitlines())
    findings = [f for event in events if event.is_terminal for f in event.result.findings]
    assert {(f.rule, f.span, f.score, f.step) for f in findings} == {(None,) * 4}


def test_rule_files_and_settings(folder):
    result = run_under_the_stored_policy()
    assert (result.text, result.retries) == ("Probably [a project]; ask [email].", 1)


def test_an_audit_log_goes_on_with_lines_that_say_all_that_the_old_ones_did(folder):
    old = lines(RELEASED / "audit.jsonl")
    run_under_the_stored_policy()
    both = lines(folder / "audit.jsonl")
    assert both[: len(old)] == old
    for line in old:
        for varying in ("time", "run_id", "seconds"):
            line.pop(varying, None)
    assert is_within(old, both[len(old) :])
