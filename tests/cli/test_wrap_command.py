"""`streamhooks wrap`, around plain programs. tests/agents has the real agents."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.command import COMMAND, assert_one_line, streamhooks
from tests.support.vendors import VENDORS
from tests.support.wires import call, text

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and terminals"),
]

CHAT, MESSAGES = VENDORS["chat"], VENDORS["messages"]
KEY = "ghp_" + "Zq7Lm2Xv9Rt4" * 3
PATIENCE = 60  # seconds; only a failing test waits this long
ASK = """
import os, sys, urllib.request
variable, path, body = sys.argv[1:]
request = urllib.request.Request(
    os.environ[variable] + path, body.encode(), {"content-type": "application/json"}
)
print(urllib.request.urlopen(request).read().decode())
"""
# It says which signals come, and ends at SIGUSR1.
LISTEN = """
import os, signal
wanted = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", os.getpid(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR1:
    print(signal.Signals(number).name, flush=True)
raise SystemExit(7)
"""


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "no-kestrel.md").write_text("---\nwords: [Kestrel]\n---\nUse no code names.")


def wrapping(script, *arguments, options=()):
    return ["wrap", "-r", "no-kestrel.md", *options, "--", sys.executable, "-c", script, *arguments]


def asking(*options, prompt="Hi"):
    body = json.dumps(CHAT.request(prompt))
    return wrapping(ASK, "OPENAI_BASE_URL", "/chat/completions", body, options=options)


def test_a_rule_holds_and_the_summary_names_it_without_the_content(server):
    server.play(CHAT.says(call("note", '{"text": "Kestrel"}')), CHAT.says(text("A bird.")))
    code, out, err = streamhooks(*asking("--upstream", server.url))
    assert (code, "A bird." in out, "Kestrel" in out) == (0, True, False)
    assert err.splitlines() == [
        "streamhooks: 1 request checked",
        "  rule               action  in    count",
        "  rules: no-kestrel  abort   note  1",
    ]


def test_each_api_keeps_the_upstream_that_the_environment_names(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/one/v1/")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{server.url}/two")
    server.play(CHAT.says(text("Hello.")), MESSAGES.says(text("Hello.")))
    body = json.dumps(MESSAGES.request())
    for command in (asking(), wrapping(ASK, "ANTHROPIC_BASE_URL", "/v1/messages", body)):
        assert streamhooks(*command)[2] == "streamhooks: 1 request checked, nothing fired\n"
    assert [r.path for r in server.requests] == ["/one/v1/chat/completions", "/two/v1/messages"]


def test_upstream_wins_over_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/old/v1")
    server.play(CHAT.says(text("Hello.")))
    streamhooks(*asking("--upstream", f"{server.url}/new"))
    assert [request.path for request in server.requests] == ["/new/v1/chat/completions"]


def test_fallback_and_rewind(server):
    server.play(CHAT.says(text("It is ", "Kestrel.")))
    options = ["--upstream", server.url, "--fallback", "No comment.", "--rewind", "reply"]
    body = json.dumps(CHAT.request(stream=True))
    command = wrapping(ASK, "OPENAI_BASE_URL", "/chat/completions", body, options=options)
    _, out, err = streamhooks(*command)
    assert ("No comment." in out, "It is" in out) == (True, False)
    assert "1 request checked, 1 blocked" in err


@pytest.mark.parametrize(("settings", "is_sent"), [("", False), ("mask = false", True)])
def test_secrets_masks_unless_the_settings_say_otherwise(server, tmp_path, settings, is_sent):
    (tmp_path / "streamhooks.toml").write_text(f"[plugins.secrets]\n{settings}")
    server.play(CHAT.says(text("Hello.")))
    _, _, err = streamhooks(*asking("--upstream", server.url, "-p", "secrets", prompt=KEY))
    assert (KEY.encode() in server.requests[0].body) == is_sent
    assert KEY not in err


def test_the_log_goes_to_its_file_and_warnings_wait_for_the_end(server, tmp_path):
    (tmp_path / "noisy.py").write_text(
        "import logging, streamhooks\n"
        "@streamhooks.hookimpl\n"
        "def stream_request():\n"
        "    logging.getLogger('noisy').warning('mind the gap')\n"
    )
    server.play(CHAT.says(text("Hello.")))
    command = [*COMMAND, *asking("--upstream", server.url, "-p", "noisy.py", "--log", "log")]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    reply, *ours = done.stdout.splitlines()
    assert "Hello." in reply
    assert ours == [
        "streamhooks: warning: mind the gap",
        "streamhooks: 1 request checked, nothing fired",
    ]
    assert '"outcome": "done"' in (tmp_path / "log").read_text()


def test_it_says_loudly_that_nothing_came_through_and_passes_on_the_exit_code():
    code, out, err = streamhooks(*wrapping("print(input()); exit(42)"), input=b"typed\n")
    assert (code, out) == (42, "typed\n")
    assert "NO REQUEST WAS CHECKED" in err


def test_the_program_gets_its_own_options_and_an_exemption_from_http_proxies(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "example.test")
    monkeypatch.delenv("no_proxy", raising=False)
    script = 'echo "$@" $NO_PROXY $no_proxy'
    _, out, _ = streamhooks("wrap", "-p", "loops", "sh", "-c", script, "sh", "-p", "--", "--help")
    assert out == "-p -- --help example.test,127.0.0.1 example.test,127.0.0.1\n"


def test_a_program_that_is_left_running_does_not_hold_the_port():
    script = "sleep 60 >/dev/null 2>&1 & echo $! $ANTHROPIC_BASE_URL"
    pid, url = streamhooks("wrap", "-p", "loops", "sh", "-c", script)[1].split()
    try:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", int(url.split(":")[2].split("/")[0])))
    finally:
        os.kill(int(pid), signal.SIGKILL)


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (["-p", "loops", "./missing"], 127, "cannot run ./missing"),
        (["-p", "loops", "./no-kestrel.md"], 126, "Permission denied"),
        (["echo", "ran"], 2, "nothing would be checked"),
        (["-r", "missing.md", "echo", "ran"], 2, "missing.md"),
        (["-p", "loops", "--upstream", "nowhere", "echo", "ran"], 2, "must begin with http"),
        (["-p", "loops", "--log", "missing/log", "echo", "ran"], 2, "missing/log"),
    ],
)
def test_mistakes(arguments, code, cause):
    assert_one_line(streamhooks("wrap", *arguments), code, cause)


def test_the_program_does_not_start_if_a_plugin_cannot(tmp_path):
    (tmp_path / "broken.py").write_text(
        "import streamhooks\n@streamhooks.hookimpl\nasync def lifespan():\n    1 / 0\n    yield\n"
    )
    assert_one_line(streamhooks("wrap", "-p", "broken.py", "echo", "ran"), 1, "ZeroDivisionError")


@pytest.mark.parametrize(("name", "code"), [("TERM", -signal.SIGTERM), ("KILL", 137)])
def test_a_death_by_signal_is_passed_on_after_the_summary(name, code):
    outcome = streamhooks("wrap", "-p", "loops", "sh", "-c", f"kill -{name} $$")
    assert outcome[0] == code
    assert "NO REQUEST" in outcome[2]


@contextmanager
def started(command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in psutil.Process(process.pid).children(recursive=True):
                    each.kill()
            process.kill()


class Screen:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.text = ""

    def wait_for(self, wanted):
        while wanted not in self.text:
            assert select.select([self.descriptor], [], [], PATIENCE)[0], self.text
            data = os.read(self.descriptor, 4096)
            assert data, self.text
            self.text += data.decode()

    def type(self, keys):
        os.write(self.descriptor, keys.encode())


def test_signals_reach_the_program():
    with started([*COMMAND, *wrapping(LISTEN)], stdout=subprocess.PIPE) as process:
        screen = Screen(process.stdout.fileno())
        screen.wait_for("ready")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            process.send_signal(number)
            screen.wait_for(number.name)
        process.send_signal(signal.SIGUSR1)
        assert process.wait(PATIENCE) == 7


@contextmanager
def on_a_terminal(*command):
    """As its controlling terminal, so that keys become signals."""
    login = "import os, sys; os.login_tty(os.dup(0)); os.execvp(sys.argv[1], sys.argv[1:])"
    ours, theirs = os.openpty()
    try:
        with started([sys.executable, "-c", login, *command], stdin=theirs) as process:
            yield process, Screen(ours)
    finally:
        os.close(ours)
        os.close(theirs)


def test_the_program_has_the_terminal():
    script = "import os; print('ready', *map(os.isatty, range(3))); print(input().upper())"
    with on_a_terminal(*COMMAND, *wrapping(script)) as (process, screen):
        screen.wait_for("ready True True True")
        screen.type("hello\n")
        screen.wait_for("HELLO")
        assert process.wait(PATIENCE) == 0


def test_ctrl_c_reaches_the_program_once():
    with on_a_terminal(*COMMAND, *wrapping(LISTEN)) as (process, screen):
        screen.wait_for("ready")
        # Stopped, `wrap` gets its own copy only after the program has dealt with the first.
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        screen.type("\x03")
        screen.wait_for("SIGINT")
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGUSR1)
        screen.wait_for("NO REQUEST")
        assert (process.wait(PATIENCE), screen.text.count("SIGINT")) == (7, 1)


@pytest.mark.parametrize("stops_itself", [False, True])
def test_a_suspended_program_gives_the_shell_back_and_goes_on(stops_itself):
    stop = "os.kill(os.getpid(), signal.SIGTSTP)" if stops_itself else "pass"
    script = f"import os, signal; print('READY'.lower(), flush=True); {stop}; exit(len(input()))"
    shell = ["bash", "-mc", '"$@"; echo suspended; fg >/dev/null; echo "ended with $?"', "bash"]
    with on_a_terminal(*shell, *COMMAND, *wrapping(script)) as (_, screen):
        screen.wait_for("ready")
        if not stops_itself:
            screen.type("\x1a")
        screen.wait_for("suspended")
        screen.type("hello\n")
        screen.wait_for("ended with 5")


def test_a_signal_that_another_thread_takes_is_passed_on():
    script = """
import os, signal, threading
from streamhooks.cli.wrap.child import run_child
threading.Timer(0.5, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
print(run_child(["sleep", "20"], os.environ))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == f"{-signal.SIGTERM}\n", done.stderr
