import socket
import subprocess

import pytest

from streamhooks import event_from_json
from tests.support.chat import DONE, chunk, says, starts_saying, texts
from tests.support.command import COMMAND, assert_one_line, on_a_terminal, streamhooks
from tests.support.server import Reply, json_reply
from tests.support.wires import WRITERS, call, text

pytestmark = pytest.mark.slow

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b1m\rx [red]y[/red]"


@pytest.fixture
def run(server, tmp_path):
    (tmp_path / "r.md").write_text("---\ncondition: bad\n---\nFix it.")
    return ["run", "Hi", "-m", "openai-chat:m", "--base-url", server.url, "-r", tmp_path / "r.md"]


def test_a_pipe_gets_the_reply_alone_and_append_only(server, run):
    server.play(Reply([chunk(reasoning="hm"), *texts("one\r", "\nb", "ad")]), says("two"))
    assert streamhooks(*run) == (
        0,
        "one\r\ntwo\n",
        "[aborted] rules: rule r\n[correction] Fix it.\n[retry] attempt 2, resuming\n",
    )


def test_a_terminal_gets_dim_reasoning_and_each_retry(server, run):
    server.play(Reply([chunk(reasoning="hm"), *texts("one b", "ad")]), says("two"))
    code, screen = on_a_terminal(*run)
    assert code == 0
    assert screen.startswith("\x1b[2mhm\x1b[0m\none \n\x1b[31m[aborted]")
    assert screen.endswith("attempt 2, starting over\ntwo\n")


def test_json(server, run):
    server.play(says("bad"), says("ok"))
    code, out, err = streamhooks(*run, "--json")
    events = [event_from_json(line) for line in out.splitlines()]
    assert (code, err, events[-1].result.text) == (0, "", "ok")
    assert "retry" in [event.type for event in events]


def test_a_blocked_run_has_its_own_exit_code(server, run):
    server.play(says("bad"))
    code, out, err = streamhooks(*run)
    assert (code, out) == (3, "")
    assert err.endswith("streamhooks: stopped by rules: rule r (no retry left after attempt 4)\n")


def test_control_sequences_never_reach_the_terminal(server, run):
    error = json_reply({"error": ESCAPES}, 400)
    server.play(Reply([chunk(reasoning=ESCAPES), *texts(*ESCAPES), DONE]))
    outputs = [on_a_terminal(*run)[1], streamhooks(*run)[1], streamhooks(*run, "--json")[1]]
    server.play(error)
    outputs.append(on_a_terminal(*run)[1])
    for output in outputs:
        assert "[red]y[/red]" in output
        assert not set(output.replace("\x1b[2m", "").replace("\x1b[0m", "")) & set("\x1b\x07\x9b\r")


def test_a_reader_that_leaves_gets_no_traceback(server, run):
    server.play(starts_saying(*["word " * 100] * 2000))
    with subprocess.Popen(
        [*COMMAND, *run], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_model_from_the_environment_the_prompt_from_stdin_and_a_plugin_file(
    server, tmp_path, monkeypatch
):
    server.play(says("a bad one"))
    monkeypatch.setenv("STREAMHOOKS_MODEL", "openai-chat:m")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    (tmp_path / "p.py").write_text(
        "from streamhooks import Guard\ng = [Guard('bad', action='redact')]"
    )
    outcome = streamhooks("run", "-", "-p", tmp_path / "p.py", input=b"From stdin")
    assert outcome == (0, "a [redacted] one\n", "[replace] Guard: matched pattern 0\n")
    assert server.requests[0].json["messages"][0]["content"] == "From stdin"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-m", "openai-chat:m"], "set OPENAI_API_KEY"),
        (["-m", "nope:m"], "unknown provider 'nope'"),
        (["-r", "broken.md"], "broken.md:2: pattern `(` is not a valid"),
        (["-p", "nope"], "no plugin 'nope' is installed"),
        (["-p", "unmarked.py"], "'Mine': stream_delta lacks @hookimpl"),
        (["-p", "broken.py"], "broken.py: SyntaxError"),
    ],
)
def test_a_bad_setting_is_one_line(tmp_path, options, cause):
    (tmp_path / "broken.md").write_text("---\ncondition: (\n---")
    (tmp_path / "broken.py").write_text("(")
    source = "from streamhooks import *\ng = Guard('a')\nclass Mine:\n def stream_delta(self): ..."
    (tmp_path / "unmarked.py").write_text(source)
    assert_one_line(streamhooks("run", "Hi", *options, cwd=tmp_path), 2, cause)


def test_a_refused_connection_is_one_line():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        outcome = streamhooks("run", "Hi", "-m", "openai-chat:m", "--base-url", url)
    assert_one_line(outcome, 1, "Connection refused")


def test_replay(tmp_path):
    wire = WRITERS["anthropic"]
    blocks = text("A b", "ad one."), call("note", '{"a":1}')
    (tmp_path / "stream").write_bytes(b"".join(wire.says(*blocks).chunks))
    (tmp_path / "whole").write_bytes(wire.says_whole(*blocks).chunks[0].decode().encode("utf-16"))
    (tmp_path / "r.md").write_text("---\ncondition: bad\n---\nFix it.")

    def replay(*options):
        return streamhooks("replay", "--wire", "anthropic", *options, cwd=tmp_path)

    assert replay("stream") == replay("whole") == (0, "A bad one.\n", '[tool call] note {"a":1}\n')
    assert replay("stream", "-r", "r.md")[:2] == (3, "A \n")
    assert (
        event_from_json(replay("stream", "--json")[1].splitlines()[-1]).result.provider
        == "anthropic"
    )
    assert_one_line(replay("nowhere"), 2, "nowhere: No such file")
    assert_one_line(replay("stream", "--wire", "antropic"), 2, "did you mean 'anthropic'")
    assert_one_line(replay("stream", "--wire", "gemini"), 1, "no gemini reply")


@pytest.mark.parametrize("name", ["r", "rules"])
def test_a_rule_or_plugin_in_shadow_is_recorded_and_not_enforced(server, run, tmp_path, name):
    server.play(says("A bad one."))
    saved = tmp_path / "saved"
    for command in ([*run, "--record", saved], ["replay", saved, "-r", tmp_path / "r.md"]):
        code, out, _ = streamhooks(*command, "--shadow", name, "--json")
        result = event_from_json(out.splitlines()[-1]).result
        found = [(finding.rule, finding.enforced) for finding in result.findings]
        assert (code, result.text, found) == (0, "A bad one.", [("r", False)])


def test_a_name_in_shadow_must_exist(run):
    assert_one_line(streamhooks(*run, "--shadow", "rulez"), 2, "did you mean 'rules'")
