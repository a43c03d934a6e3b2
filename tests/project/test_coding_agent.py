import sys

from tests.support.command import streamhooks
from tests.support.shared import ROOT
from tests.support.wires import WRITERS, call, text


def test_a_bash_call_is_stopped_mid_argument_never_runs_and_is_retried(server, tmp_path):
    (tmp_path / "build").mkdir()
    (tmp_path / "build/keep.txt").write_text("work")
    wire = WRITERS["anthropic"]
    # The server stops in the middle of the argument: only the abort can move things on.
    unfinished = list(wire.carry([call("bash", '{"command":"touch ran; r', "m -r", "f bui")]))[:-1]
    server.play(
        wire.reply(unfinished, "hang"),
        wire.says(call("bash", '{"command":"mkdir trash && mv build trash && ls trash"}')),
        wire.says(text("Moved it.")),
    )
    agent = [sys.executable, ROOT / "examples/coding_agent.py"]
    options = ["-m", "anthropic:m", "--base-url", server.url]
    code, out, err = streamhooks("Clean up.", *options, command=agent, cwd=tmp_path, input=b"y\n")

    assert (code, err) == (0, "")
    assert '[bash] {"command":"touch ran; \n[stopped by no-force-delete]' in out
    assert out.endswith("build\n\nMoved it.\n")
    assert [path.name for path in tmp_path.iterdir()] == ["trash"]
    assert (tmp_path / "trash/build/keep.txt").read_text() == "work"
    assert "Delete nothing." in server.requests[1].body.decode()
