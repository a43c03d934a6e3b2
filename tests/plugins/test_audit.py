import json
import subprocess
import sys

import pytest

from streamhooks import (
    Client,
    ConfigError,
    Deny,
    Detector,
    Guard,
    PluginError,
    ProviderError,
    hookimpl,
)
from streamhooks.testing import ScriptedModel, tool_input
from streamhooks_audit import Audit
from tests.support.runs import play


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


async def test_a_line_for_each_finding_and_for_the_run(tmp_path):
    log = tmp_path / "log"
    plugins = Guard("ZX-\\d"), Audit(log, metadata=["user"])
    model = ScriptedModel("ZX-1", "Fine")
    await play(model, *plugins, session_id="s\n\x1b", metadata={"user": 7, "other": "private"})
    finding, run = records(log)
    common = {"version": 1, "time": run["time"], "run_id": run["run_id"], "session_id": "s\n\x1b"}
    assert finding == common | {
        "record": "finding",
        "plugin": "Guard",
        "action": "abort",
        "reason": "matched pattern 0",
        "type": "text",
        "attempt": 1,
        "enforced": True,
    }
    assert run == common | {
        "record": "run",
        "outcome": "done",
        "error": None,
        "provider": "scripted",
        "model": None,
        "finish_reason": "stop",
        "steps": 1,
        "retries": 1,
        "findings": 1,
        "seconds": run["seconds"],
        "usage": dict.fromkeys(
            ["input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens"]
        ),
        "metadata": {"user": 7},
    }
    assert log.stat().st_mode & 0o777 == 0o600


async def test_every_ending_is_logged_without_text(tmp_path):
    log = tmp_path / "log"
    plugins = [Guard("ZX", action="stop"), Audit(log)]
    await play(["ZX"], *plugins)
    await play([ProviderError("cannot say ZX")], *plugins)
    async with Client(ScriptedModel("a"), plugins=plugins).stream("ZX?") as run:
        await anext(run)
    assert [(r["outcome"], r["error"]) for r in records(log) if r["record"] == "run"] == [
        ("blocked", "StreamAbortedError"),
        ("failed", "ProviderError"),
        ("failed", "IncompleteStreamError"),
    ]
    assert "ZX" not in log.read_text()


@pytest.mark.parametrize("action", ["retry", "warn"])
@pytest.mark.parametrize(
    ("name", "logged"), [("write", "write"), ("a\n\x1b" + "b" * 9999, "a??" + "b" * 125)]
)
async def test_a_line_names_the_rule_the_tool_and_the_session(tmp_path, action, name, logged):
    log = tmp_path / "log"
    guard = Guard(Detector("ticket", "ZX-1"), on="tool_input", action=action)
    model = ScriptedModel([tool_input(name, {"content": "ZX-1"})], "Fine")
    await play(model, guard, Audit(log), session_id="s1")
    line = records(log)[0]
    assert (line["rule"], line["tool"], line["session_id"]) == ("ticket", logged, "s1")
    assert "ZX" not in log.read_text()


async def test_a_denial_names_the_tool(tmp_path):
    class Refuses:
        @hookimpl
        def tool_call(self):
            return Deny("not today")

    def deploy() -> str:
        return "done"

    model = ScriptedModel([tool_input("deploy", {})], "Fine")
    await Client(model, plugins=[Refuses(), Audit(tmp_path / "log")]).run("Go", tools=[deploy])
    assert records(tmp_path / "log")[0]["tool"] == "deploy"


WRITER = """
import sys
from streamhooks import Guard, SyncClient
from streamhooks.testing import ScriptedModel
from streamhooks_audit import Audit

plugins = [Guard("x", action="warn"), Audit(sys.argv[1])]
with SyncClient(ScriptedModel("x" * 500), plugins=plugins) as client:
    for _ in range(10):
        client.run("Hi")
"""


def test_lines_stay_whole_with_several_processes(tmp_path):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path / "log"]) for _ in range(4)]
    assert [writer.wait(120) for writer in writers] == [0] * 4
    lines = records(tmp_path / "log")
    runs = [{line["run_id"] for line in lines[at : at + 501]} for at in range(0, len(lines), 501)]
    assert [len(ids) for ids in runs] == [1] * 40


async def test_half_a_line_from_a_crash_spoils_no_other(tmp_path):
    log = tmp_path / "log"
    log.write_text('{"version":1,"ti')
    await play(["a"], Audit(log))
    assert json.loads(log.read_text().splitlines()[1])["record"] == "run"


async def test_a_log_that_cannot_be_written_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match="No such file"):
        Audit(tmp_path / "nowhere/log")
    audit = Audit(tmp_path / "log")
    (tmp_path / "log").unlink()
    (tmp_path / "log").mkdir()
    assert isinstance((await play(["a"], audit)).result.error, PluginError)
