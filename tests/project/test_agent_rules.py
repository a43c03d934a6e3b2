"""The starter rules in examples/agent-rules. Their commands are only parsed, never run."""

import pytest

from streamhooks.testing import check
from streamhooks_rules import Rules
from tests.support.command import streamhooks
from tests.support.shared import ROOT

FOLDER = ROOT / "examples/agent-rules"
PATCH = "*** Begin Patch\n*** Update File: {}\n@@\n{}\n*** End Patch"


def test_they_pass_a_strict_check():
    code, output, _ = streamhooks("check", "--strict", "-r", FOLDER)
    assert code == 0, output
    assert output.startswith("4 rules")


@pytest.mark.parametrize(
    ("tool", "arguments", "broken"),
    [
        ("exec", {"input": 'tools.exec_command({cmd: "git push -f"})'}, {"destructive-git"}),
        ("Bash", {"command": "echo x >> uv.lock"}, {"generated-files"}),
        ("apply_patch", {"input": PATCH.format("a.py", "+@pytest.mark.skip")}, {"skipped-tests"}),
        ("apply_patch", {"input": PATCH.format("a.py", "-@pytest.mark.skip")}, set()),
        ("Read", {"file_path": "uv.lock"}, set()),
        ("Write", {"file_path": "notes.md", "content": "rm -rf x"}, set()),
    ],
)
def test_they_hold_on_the_calls_of_agents(tool, arguments, broken):
    result = check(Rules(FOLDER), arguments, on="tool_input", tool=tool, blocked="", resume=False)
    assert {finding.rule for finding in result.findings} == broken
