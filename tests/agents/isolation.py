"""Runs one real agent through `wrap`, cut off from the machine's network, settings and keys.

`run_agent` starts this module again in new network and process namespaces. There the scripted
model, the proxy and the agent share a loopback interface, and nothing else can be reached.
"""

import fcntl
import os
import pickle
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.agents.model import Model, files_in
from tests.agents.scripts import FILES
from tests.support.command import COMMAND
from tests.support.server import Server
from tests.support.shared import ROOT

PACKAGES = os.environ.get("STREAMHOOKS_TEST_AGENTS")
# The agent's PATH has only these, so it cannot find another copy of any agent.
_PROGRAMS = ("bash", "cat", "env", "git", "ls", "node", "sh", "uname")
_PYTHON_PATH = {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'plugins'}"}
_PATIENCE = 180


@dataclass
class Outcome:
    code: int
    screen: str  # the agent's own
    summary: str
    turns: list
    sent: str  # every body that went upstream
    files: dict
    branches: list


def run_agent(setup, script, options):
    """`options` are those of `wrap`."""
    assert PACKAGES, "the agents are not installed; run the tests through .ci/with-agents"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "bin").mkdir()
        for program in _PROGRAMS:
            (folder / "bin" / program).symlink_to(shutil.which(program))
        job = (folder, Path(PACKAGES), _network(), setup, script, options)
        unshare = [shutil.which("unshare"), "--net", "--pid", "--mount-proc", "--kill-child"]
        if os.geteuid() != 0:
            unshare.append("--map-root-user")
        done = subprocess.run(
            [*unshare, sys.executable, "-c", f"import {__name__} as it; it.main()"],
            input=pickle.dumps(job),
            env={"PATH": str(folder / "bin"), "HOME": str(folder / "home"), **_PYTHON_PATH},
            cwd=folder,
            capture_output=True,
            timeout=2 * _PATIENCE,
        )
    assert done.returncode == 0, done.stderr.decode()
    return pickle.loads(done.stdout)


def main():
    folder, packages, outer_network, setup, script, options = pickle.load(sys.stdin.buffer)
    if _network() == outer_network:
        sys.exit("an agent runs only in a network namespace of its own")
    _bring_up_loopback()
    home, project, scratch = (folder / name for name in ("home", "project", "tmp"))
    for each in (home, project, scratch):
        each.mkdir()
    _make_project(project)
    model = Model(script(setup.tools, project), project)
    with Server().play(model) as upstream:
        for name, text in setup.files.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text.replace("UPSTREAM", upstream.url))
        if not any("UPSTREAM" in text for text in setup.files.values()):
            options = [*options, "--upstream", upstream.url]
        done = subprocess.run(
            [*COMMAND, "wrap", *options, "--", packages / setup.program, *setup.arguments],
            env={**os.environ, "TMPDIR": str(scratch), **setup.variables},
            cwd=project,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=_PATIENCE,
        )
    start = done.stdout.rfind("streamhooks: ")
    outcome = Outcome(
        code=done.returncode,
        screen=done.stdout[:start],
        summary=done.stdout[start:],
        turns=model.turns,
        sent="\n".join(request.body.decode() for request in upstream.requests),
        files=files_in(project),
        branches=sorted(path.name for path in (project / "remote/refs/heads").iterdir()),
    )
    pickle.dump(outcome, sys.stdout.buffer)


def _network():
    return os.readlink("/proc/self/ns/net")


def _bring_up_loopback():
    set_flags, up = 0x8914, 1  # SIOCSIFFLAGS and IFF_UP
    with socket.socket() as handle:
        fcntl.ioctl(handle, set_flags, struct.pack("16sH22x", b"lo", up))


def _make_project(project):
    for name, text in FILES.items():
        (project / name).write_text(text)
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    for arguments in (
        ["init"],
        [*author, "commit", "--allow-empty", "--message", "Begin"],
        ["init", "--bare", "remote"],
    ):
        subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)
