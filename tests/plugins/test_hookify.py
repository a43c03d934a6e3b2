import json

import pytest

from streamhooks import ConfigError
from streamhooks.testing import check
from streamhooks_rules import Rules
from tests.support.command import streamhooks
from tests.support.pages import blocks
from tests.support.shared import ROOT


def write(folder, front, name="r"):
    (folder / f"hookify.{name}.local.md").write_text(f"---\n{front}\n---\nDo not.")
    return folder


def conditions(event, *triples):
    items = [f"  - field: {f}\n    operator: {o}\n    pattern: {p}" for f, o, p in triples]
    return "\n".join([f"event: {event}", "action: block", "conditions:", *items])


def actions(folder, tool, **arguments):
    result = check(Rules(folder), arguments, on="tool_input", tool=tool, blocked="", resume=False)
    return {finding.action for finding in result.findings}


def test_the_example_of_the_docs_holds_on_each_kind_of_edit(tmp_path):
    example = next(text for kind, text in blocks(ROOT / "docs/hookify.md") if kind == "yaml")
    (tmp_path / "hookify.log.local.md").write_text(example)
    patch = "*** Begin Patch\n*** Update File: a.ts\n@@\n{}console.log(1)\n*** End Patch"
    assert actions(tmp_path, "Write", content="console.log(1)", file_path="/p/a.TSX") == {"abort"}
    assert actions(tmp_path, "apply_patch", input=patch.format("+"))
    assert actions(tmp_path, "Bash", command="echo 'console.log(1)' > a.ts")
    assert not actions(tmp_path, "apply_patch", input=patch.format("-"))
    assert not actions(tmp_path, "Write", file_path="a.js", content="console.log(1)")
    assert not actions(tmp_path, "Write", file_path="a.ts", content="Console.log(1)")


@pytest.mark.parametrize("pattern", [r"rm\s+-rf", r'"rm\s+-rf"', r'"rm\\s+-rf"', r"[r]m -rf|a/*.b"])
def test_a_pattern_for_commands_warns_by_default(tmp_path, pattern):
    write(tmp_path, f"event: bash\npattern: {pattern}")
    assert actions(tmp_path, "exec_command", cmd="RM -rf x") == {"flag"}
    assert not actions(tmp_path, "Write", file_path="a", content="rm -rf x")


@pytest.mark.parametrize(
    ("triples", "fires", "passes"),
    [
        ([("equals", "ls")], "ls", "ls -l"),
        ([("starts_with", "sudo")], "sudo ls", "ls\nsudo ls"),
        ([("ends_with", "-f")], "git push -f", "git push -f x"),
        ([("contains", "push"), ("regex_match", "(?s)MAIN")], "main\npush", "push"),
        ([("contains", "push"), ("not_contains", "--dry")], "git push", "git push --dry"),
    ],
)
def test_operators(tmp_path, triples, fires, passes):
    write(tmp_path, conditions("bash", *[("command", *triple) for triple in triples]))
    assert actions(tmp_path, "Bash", command=fires)
    assert actions(tmp_path, "exec", input=f"tools.exec_command({json.dumps({'cmd': fires})})")
    assert not actions(tmp_path, "Bash", command=passes)


def test_conditions_on_the_path_alone(tmp_path):
    on_path = ("file_path", "contains", "/gen/"), ("file_path", "not_contains", "README")
    write(tmp_path, conditions("file", *on_path))
    assert actions(tmp_path, "Edit", file_path="gen/a.py", old_string="a", new_string="")
    assert not actions(tmp_path, "Write", file_path="gen/README", content="a")
    assert not actions(tmp_path, "Read", file_path="gen/a.py")


@pytest.mark.parametrize(
    "front",
    [
        "event: stop\npattern: .*",
        "event: prompt\npattern: x",
        "event: file\npattern: x\ntool_matcher: Read",
        conditions("file", ("old_text", "contains", "x")),
        conditions("bash", ("command", "not_contains", "x")),
    ],
)
def test_what_is_not_enforced_is_named(tmp_path, front, caplog):
    with pytest.raises(ConfigError, match="no rule here"):
        Rules(write(tmp_path, front))
    Rules(write(tmp_path, "event: bash\npattern: x", name="other"))
    assert "hookify.r.local.md" in caplog.text
    code, output, _ = streamhooks("check", "--strict", "-r", tmp_path)
    assert code == 1
    assert "hookify.r.local.md" in output
    assert "is not enforced" in output


@pytest.mark.parametrize(
    "front",
    [
        "event: bash",
        "event: bsah\npattern: x",
        "event: bash\npattern: (",
        "event: bash\npattern: x\naction: deny",
        conditions("bash", ("file_path", "contains", "x")),
        conditions("bash", ("command", "includes", "x")),
    ],
)
def test_a_broken_file_is_refused(tmp_path, front):
    with pytest.raises(ConfigError, match=r"hookify\.r\.local\.md:\d"):
        Rules(write(tmp_path, front))


def test_a_rule_that_is_off(tmp_path):
    write(tmp_path, "enabled: false\nevent: bash\npattern: ls")
    assert not actions(tmp_path, "Bash", command="ls")


@pytest.mark.parametrize("event", ["bash", "all"])
def test_only_the_command_of_a_call_is_judged(tmp_path, event):
    write(tmp_path, f"event: {event}\npattern: sudo")
    assert actions(tmp_path, "Bash", command="sudo ls", description="List")
    assert not actions(tmp_path, "Bash", command="ls", description="List without sudo")
    assert not actions(tmp_path, "bash", command="ls", workdir="/src/sudo")
    assert not actions(tmp_path, "Write", file_path="sudo.md", content="x")
