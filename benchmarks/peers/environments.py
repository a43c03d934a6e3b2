"""Where a contestant runs: its virtual environment, and variables that keep it off the network."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.peers.contestants import Library

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / ".peers"
INSTALL_SECONDS = 1200

OFFLINE = {
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",  # or it would load a .env file
    "LITELLM_TELEMETRY_DISABLED": "true",
    "NEMO_GUARDRAILS_NO_USAGE_STATS": "1",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYDANTIC_AI_NO_VERSION_CHECK": "1",
}


class CannotRun(Exception):
    """Why a contestant has no figures."""


def python_for(library: Library) -> Path:
    """Installs the library, unless an earlier run has finished installing the same pins."""
    if not library.requirements:
        return Path(sys.executable)
    folder = PEERS / library.name
    python, installed = folder / "bin" / "python", folder / "installed.txt"
    pins = "\n".join(library.requirements)
    if installed.is_file() and installed.read_text() == pins:
        return python
    if uv := shutil.which("uv"):
        _run("install", uv, "venv", "--clear", "--python", sys.executable, folder)
        _run("install", uv, "pip", "install", "--python", python, *library.requirements)
    else:
        _run("install", sys.executable, "-m", "venv", "--clear", folder)
        _run("install", python, "-m", "pip", "install", *library.requirements)
    installed.write_text(pins)
    return python


def version_of(library: Library, python: Path) -> str:
    code = f"from importlib.metadata import version; print(version({library.package!r}))"
    return _run("find it", python, "-c", code)


def variables(home: Path, server: str) -> dict[str, str]:
    """None of the user's keys or settings, and every way out leads to our server."""
    # guardrails-ai has no variable for its metrics.
    (home / ".guardrailsrc").write_text("enable_metrics=false\nuse_remote_inferencing=false\n")
    return {
        **OFFLINE,
        "HOME": str(home),
        "PATH": os.environ.get("PATH", os.defpath),
        "PYTHONPATH": str(ROOT),
        "OPENAI_API_KEY": "none",
        "OPENAI_BASE_URL": f"{server}/v1",
        # If a later release calls home in a new way, the server refuses it and says so.
        "HTTP_PROXY": server,
        "HTTPS_PROXY": server,
        "NO_PROXY": "127.0.0.1",
    }


def _run(purpose: str, *command: str | Path) -> str:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=INSTALL_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CannotRun(f"could not {purpose}: {type(error).__name__}") from error
    if done.returncode:
        raise CannotRun(f"could not {purpose}: {last_line(done.stderr)}")
    return done.stdout.strip()


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip()[:200]
