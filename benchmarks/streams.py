"""Waves of streams, and then 1,000 at once, through one worker of the proxy.

docs/performance.md has the method. It exits with an error if a stream is crossed, leaked or lost.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import os
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.load import RULE, Load, server_counts
from benchmarks.processes import allow_many_files, free_port, listening

_ROOT = Path(__file__).parents[1]
_WAVE = 100
_WAVES = 3


@dataclass
class Figures:
    load: Load
    cpu_seconds: float
    connections: list[int]  # that each wave opened
    faults: Counter[str]


def checkout_of(name: str, folder: Path) -> Path:
    """A folder that holds the project, or a revision of this repository, unpacked."""
    if Path(name).is_dir():
        return Path(name).resolve()
    archive = subprocess.run(["git", "archive", name], cwd=_ROOT, stdout=subprocess.PIPE)
    if archive.returncode:
        raise SystemExit(f"{name} is neither a folder nor a revision")
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    return folder


def run(load: Load, port: int, *, breaking: bool) -> None:
    gc.collect()
    gc.disable()  # this process's pauses would count as the proxy's
    asyncio.run(load.run(port, breaking=breaking))
    gc.enable()


def measure(load: Load, upstream: int, port: int, proxy: psutil.Process) -> Figures:
    faults: Counter[str] = Counter()
    connections = []
    run(Load(1, 2, 0.01), port, breaking=True)  # so that imports are not counted
    for number in range(_WAVES):
        # The first is the longest, so that all its streams are open at once even on a slow proxy.
        wave = Load(_WAVE, 2, 0.25 if number else 1)
        before = server_counts(upstream)
        run(wave, port, breaking=False)
        connections.append(server_counts(upstream)["connections"] - before["connections"])
        faults += wave.faults
    began = sum(proxy.cpu_times()[:2])
    run(load, port, breaking=True)
    return Figures(load, sum(proxy.cpu_times()[:2]) - began, connections, faults + load.faults)


def through_proxy(load: Load, upstream: int, code: Path, rules: Path, *options: str) -> Figures:
    port = free_port()
    command = sys.executable, "-m", "streamhooks", "serve", "--port", port, "-r", rules, *options
    with listening(
        port,
        *command,
        f"--upstream=http://127.0.0.1:{upstream}",
        cwd=rules,
        env=os.environ | {"PYTHONPATH": os.pathsep.join([str(code), str(code / "plugins")])},
        stderr=subprocess.DEVNULL,
    ) as proxy:
        return measure(load, upstream, port, psutil.Process(proxy.pid))


def row(name: str, figures: Figures, first: Figures) -> str:
    median, slowest = figures.load.quantiles()
    cells = [
        name,
        ", ".join(map(str, figures.connections)),
        f"{figures.cpu_seconds / len(figures.load.latencies) * 1e6:.0f}",
        f"{median:.1f}",
        f"{slowest:.1f}",
        f"{slowest / first.load.quantiles()[1]:.2f}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", metavar="DIR_OR_REVISION", help="another checkout")
    parser.add_argument("--transports", nargs="*", default=["httpx", "aiohttp"])
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--deltas", type=int, default=60)
    parser.add_argument("--pace", type=float, default=0.5, help="seconds between deltas")
    options = parser.parse_args()
    allow_many_files()
    measured: list[Figures] = []
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rules = folder / "rules"
        rules.mkdir()
        (rules / "fruit.md").write_text(RULE)
        ways = {name: (_ROOT, [f"--transport={name}"]) for name in options.transports}
        if options.against:
            ways = {options.against: (checkout_of(options.against, folder / "other"), [])} | ways
        upstream = free_port()
        server = sys.executable, "-m", "benchmarks.paced_server", upstream
        stack.enter_context(listening(upstream, *server))
        print(
            "| Proxy | New connections in each wave | CPU: µs a delta | Delay: median ms "
            "| 99th percentile ms | As a share |"
        )
        print("|---" * 6 + "|")
        for name, (code, flags) in ways.items():
            load = Load(options.streams, options.deltas, options.pace)
            measured.append(through_proxy(load, upstream, code, rules, *flags))
            print(row(name, measured[-1], measured[0]), flush=True)
    if faults := sum((figures.faults for figures in measured), Counter[str]()):
        raise SystemExit(f"faults: {dict(faults)}")


if __name__ == "__main__":
    main()
