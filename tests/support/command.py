"""Runs the real command in a process of its own."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

COMMAND = [sys.executable, "-m", "streamhooks"]


def streamhooks(*arguments, command=COMMAND, **options):
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, timeout=600, **options
    )
    return done.returncode, done.stdout.decode(), done.stderr.decode()


def on_a_terminal(*arguments, **options):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
    command = [*COMMAND, *map(str, arguments)]
    screen = b""
    with subprocess.Popen(
        command, stdout=theirs, stderr=theirs, env=environment, **options
    ) as process:
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while data := os.read(ours, 4096):
                screen += data
    os.close(ours)
    return process.returncode, screen.decode().replace("\r\n", "\n")


def assert_one_line(outcome, code, cause):
    assert outcome[:2] == (code, "")
    assert outcome[2].startswith("streamhooks: ")
    assert outcome[2].count("\n") == 1
    assert cause in outcome[2]
