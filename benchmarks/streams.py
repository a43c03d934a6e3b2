"""Waves of streams, and then 1,000 at once, through one worker of the proxy.

docs/performance.md has the method. It exits with an error if a stream is crossed, leaked or lost.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from benchmarks.load import RULE, Load, server_counts
from benchmarks.processes import allow_many_files, free_port, listening
from benchmarks.proxies import HERE, RunningProxy, add_against_option, running_proxy

_WAVE = 100
_WAVES = 3


@dataclass
class Figures:
    load: Load
    cpu_seconds: float
    connections: list[int]  # that each wave opened
    faults: Counter[str]


def run(load: Load, port: int, *, breaking: bool) -> None:
    gc.collect()
    gc.disable()  # this process's pauses would count as the proxy's
    asyncio.run(load.run(port, breaking=breaking))
    gc.enable()


def measure(load: Load, upstream: int, proxy: RunningProxy) -> Figures:
    port = proxy.port
    faults: Counter[str] = Counter()
    connections = []
    for _ in range(_WAVES):
        wave = Load(_WAVE, 2, 0.75, spread=0)
        before = server_counts(upstream)
        run(wave, port, breaking=False)
        connections.append(server_counts(upstream)["connections"] - before["connections"])
        faults += wave.faults
    began = proxy.cpu_seconds()
    run(load, port, breaking=True)
    return Figures(load, proxy.cpu_seconds() - began, connections, faults + load.faults)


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
    add_against_option(parser)
    parser.add_argument("--transports", nargs="*", default=["httpx", "aiohttp"])
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--deltas", type=int, default=60)
    parser.add_argument("--pace", type=float, default=0.5, help="seconds between deltas")
    options = parser.parse_args()
    allow_many_files()
    ways = {name: (HERE, [f"--transport={name}"]) for name in options.transports}
    if options.against:
        ways = {"the other checkout": (options.against, [])} | ways
    measured: list[Figures] = []
    with ExitStack() as stack:
        rules = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (rules / "fruit.md").write_text(RULE)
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
            url = f"http://127.0.0.1:{upstream}"
            with running_proxy(url, "-r", rules, *flags, checkout=code) as proxy:
                measured.append(measure(load, upstream, proxy))
            print(row(name, measured[-1], measured[0]), flush=True)
    faults = {name: dict(each.faults) for name, each in zip(ways, measured, strict=True)}
    if any(faults.values()):
        raise SystemExit(f"faults: {faults}")


if __name__ == "__main__":
    main()
