"""The project as a user gets it: installed in a new environment, and run from elsewhere."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.support.chat import says
from tests.support.command import assert_one_line, streamhooks
from tests.support.pages import blocks
from tests.support.shared import ROOT

pytestmark = pytest.mark.install


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted changes count."""
    copy = tmp_path_factory.mktemp("source") / "streamhooks"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist", "*venv"))
    check("git", "init", cwd=copy)
    check("git", "add", ".", cwd=copy)
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "commit.gpgsign=0",
    ]
    check("git", *identity, "commit", "-m", "Test", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source):
    check(sys.executable, "-m", "build", "--outdir", source.parent, source)
    return next(source.parent.glob("*.whl"))


def test_the_wheel_has_only_our_packages(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    packages = {name.partition("/")[0] for name in names if ".dist-info" not in name}
    assert packages == {"streamhooks", *(path.name for path in ROOT.glob("plugins/streamhooks_*"))}
    assert {f"{package}/py.typed" for package in packages} <= set(names)


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_it_runs_and_picks_up_an_installed_plugin(
    how, wheel, source, server, tmp_path, monkeypatch
):
    monkeypatch.delenv("STREAMHOOKS_AUTOLOAD")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.chdir(tmp_path)
    check(sys.executable, "-m", "venv", "--without-pip", "env")
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "env/bin/python"]
    command = [tmp_path / "env/bin/streamhooks"]
    check(*pip, "install", "--no-compile", wheel if how == "wheel" else f"git+{source.as_uri()}")

    assert "torch" not in check(*pip, "list")
    assert_one_line(streamhooks("run", "Hi", command=command), 2, "need the 'local' extra")
    assert_one_line(
        streamhooks("run", "Hi", "-m", "bedrock:m", command=command), 2, "'bedrock' extra"
    )
    run = ["run", "Hi", "-m", "openai-chat:m", "--base-url", server.url]
    server.play(says("import requests"), says("urllib # TODO"))
    outcome = streamhooks(*run, "-r", source / "examples/rules", command=command)
    assert outcome[:2] == (0, "import urllib # TODO\n")

    check(*pip, "install", source / "plugins/example")
    server.play(says("x = 1  # TO", "DO"), says("one"))
    assert streamhooks(*run, command=command)[:2] == (0, "x = 1  # one\n")
    rows = [line.split() for line in streamhooks("plugins", command=command)[1].splitlines()]
    assert [
        "example",
        "on",
        "streamhooks-example",
        "0.1.0",
        "stream_delta,",
        "stream_passage_end",
    ] in rows
    assert ["rules", "off", "streamhooks"] in [row[:3] for row in rows]


@pytest.fixture
def shell(wheel, server, tmp_path, monkeypatch):
    """Runs commands in a new environment that has streamhooks, and the server as its model."""
    monkeypatch.delenv("STREAMHOOKS_AUTOLOAD")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    check(sys.executable, "-m", "venv", tmp_path / "env")
    monkeypatch.setenv("PATH", f"{tmp_path / 'env/bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STREAMHOOKS_MODEL", "openai:m")
    monkeypatch.setenv("OPENAI_API_KEY", "none")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    check("pip", "install", "--no-compile", wheel)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return lambda script: check("sh", "-ec", script, stdin=subprocess.DEVNULL)


def test_a_new_project_and_the_tutorial(shell, server, tmp_path):
    assert "3 passed" in shell(
        "streamhooks new my-policy; cd my-policy; pip install -e '.[test]'; pytest"
    )
    assert re.search(r"my-policy +on +streamhooks-my-policy", shell("streamhooks plugins"))
    server.play(says("Title: Lorem", " ipsum"), says("Welcome"))
    assert shell("streamhooks run Hi") == "Title: Welcome\n"
    shell("pip uninstall -y streamhooks-my-policy")

    server.play(says("See http", "://example.com"), says("https://example.com"))
    script, expected = [], []
    for language, code in blocks(ROOT / "docs/tutorial.md"):
        if language == "python":  # a file, named in its first line
            script.append(f"cat > {code.split()[1]} <<'END'\n{code}END\n")
        elif language == "sh":
            script.append(re.sub(r"(?m)^(pytest) +# fails", r"if \1; then exit 1; fi", code))
        elif language == "text":
            expected += code.splitlines()
    output = " ".join(shell("exec 2>&1\n" + "".join(script)).split())
    assert [line for line in expected if " ".join(line.split()) not in output] == []
