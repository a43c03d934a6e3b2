"""`run --record`, and `replay` of what it saves."""

import json

import pytest

from tests.support.chat import DONE, call, chunk, says, starts_saying
from tests.support.command import assert_one_line, streamhooks
from tests.support.server import Reply, json_reply
from tests.support.shared import ROOT

pytestmark = pytest.mark.slow

KEY = "sk-" + "not-a-real-key"


@pytest.fixture
def record(server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    (tmp_path / "r.md").write_text("---\ncondition: ZX-1\n---\nNo code.")
    run = ["run", "A private prompt", "-m", "openai:m", "--base-url", server.url, "-r", "r.md"]
    return lambda *options: streamhooks(*run, "--record", "saved", *options)


def test_a_replay_gives_the_events_of_the_run(record, server, tmp_path):
    last = [chunk(reasoning="Hm"), call('{"a":1}', id="c", name="t"), chunk("tool_calls"), DONE]
    server.play(starts_saying("It is Z", "X-1"), Reply(last))
    (tmp_path / "saved").touch(0o666)
    original, replayed = record("--json"), streamhooks("replay", "saved", "-r", "r.md", "--json")
    events = [[json.loads(line) for line in out.splitlines()] for _, out, _ in (original, replayed)]
    for run in events:
        del run[-1]["result"]["messages"]  # they begin with the prompt
    assert events[0] == events[1]
    assert "retry" in [event["type"] for event in events[0]]
    saved = (tmp_path / "saved").read_text()
    assert ("X-1" in saved, KEY in saved, "private" in saved) == (True, False, False)
    assert (tmp_path / "saved").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("options", "shown"), [((), "It is fine\n"), (("--json",), "fine\n")])
def test_a_replay_into_a_pipe_has_the_text_that_the_run_kept(record, server, options, shown):
    server.play(starts_saying("It is ", "ZX-1"), says("fine"))
    record(*options)
    assert streamhooks("replay", "saved", "-r", "r.md")[:2] == (0, shown)
    code, out, err = streamhooks("replay", "saved")
    assert (code, out, "where the response was closed" in err) == (1, "It is ZX-1\n", True)


def test_a_failure_is_saved_without_the_key(record, server, tmp_path):
    server.play(json_reply({"error": {"message": f"bad key {KEY}"}}, 401))
    assert record() == streamhooks("replay", "saved")
    assert KEY not in (tmp_path / "saved").read_text()


def test_another_file_is_not_overwritten(record, server, tmp_path):
    (tmp_path / "saved").write_text("notes")
    assert_one_line(record(), 2, "is no recording")
    assert ((tmp_path / "saved").read_text(), server.requests) == ("notes", [])


STORED = ROOT / "tests/data/released/recording-1.jsonl"


def test_version_1_opens(record):
    assert streamhooks("replay", STORED, "-r", "r.md")[:2] == (0, "It is fine\n")


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        (lambda text: text.replace('"version":1', '"version":2'), 2, "later streamhooks"),
        (lambda text: text.replace('{"type":"response_start"}', "{", 1), 2, "saved:2: not a line"),
        (lambda text: text[:-5], 1, "the recording ends here"),
        (lambda text: "data: {}", 2, "name its --wire"),
    ],
)
def test_damaged_files(record, tmp_path, change, code, cause):
    (tmp_path / "saved").write_text(change(STORED.read_text()))
    outcome = streamhooks("replay", "saved", "-r", "r.md")
    assert (outcome[0], cause in outcome[2]) == (code, True)
