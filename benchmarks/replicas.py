"""Many paced streams through nginx and two replicas. docs/performance.md has the method.

It exits with an error if a stream is crossed, leaked, lost or left open.
"""

from __future__ import annotations

import argparse
import asyncio
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.load import RULE, Load, server_counts
from benchmarks.processes import allow_many_files, free_port, listening

_EXAMPLE = Path(__file__).parents[1] / "examples/nginx.conf"


async def measure(
    size: tuple[int, int, float], upstream: int, front: int, replicas: list[subprocess.Popen[bytes]]
) -> Counter[str]:
    def memory() -> int:
        return sum(psutil.Process(replica.pid).memory_info().rss for replica in replicas)

    await Load(20, 4, 0.05).run(front, breaking=True)  # so that imports are not counted
    direct, guarded, drained = (Load(*size) for _ in range(3))
    await direct.run(upstream, breaking=False)

    idle, before = memory(), server_counts(upstream)
    running = asyncio.create_task(guarded.run(front, breaking=True))
    peak = idle
    while not (await asyncio.wait([running], timeout=0.5))[0]:
        peak = max(peak, memory())
    retries = server_counts(upstream)["requests"] - before["requests"] - guarded.streams

    running = asyncio.create_task(drained.run(front, breaking=True))
    await asyncio.sleep(drained.seconds / 4)  # while streams are open, and more are arriving
    replicas[0].terminate()
    await running
    replicas[0].wait(30)
    await asyncio.sleep(1)

    print("| Way | Open at once | Latency: median ms | 99th percentile ms |\n|---|---|---|---|")
    for name, load in [("direct", direct), ("guarded", guarded), ("one replica stopped", drained)]:
        print(f"| {name} | {load.most_open} | {' | '.join(f'{q:.1f}' for q in load.quantiles())} |")
    print(f"{retries} retries; {(peak - idle) / guarded.most_open / 1024:.0f} KiB a stream")
    missing = abs(retries - len(range(0, guarded.streams, 10)))
    others = Counter(
        {"left open": server_counts(upstream)["open"], "wrong count of retries": missing}
    )
    return direct.faults + guarded.faults + drained.faults + others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--deltas", type=int, default=60)
    parser.add_argument("--pace", type=float, default=0.5, help="seconds between deltas")
    parser.add_argument("--nginx", default="nginx")
    options = parser.parse_args()
    allow_many_files()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "fruit.md").write_text(RULE)
        upstream, config = free_port(), _EXAMPLE.read_text()
        python = sys.executable, "-m"
        stack.enter_context(listening(upstream, *python, "benchmarks.paced_server", upstream))
        serve = "streamhooks", "serve", "--upstream", f"http://127.0.0.1:{upstream}", "-r", folder
        replicas = []
        for usual in (":8001;", ":8002;"):
            config = config.replace(usual, f":{(port := free_port())};")
            replica = listening(port, *python, *serve, "--port", port, stderr=subprocess.DEVNULL)
            replicas.append(stack.enter_context(replica))
        (folder / "nginx.conf").write_text(config.replace(":8000 ", f":{(front := free_port())} "))
        nginx = options.nginx, "-p", folder, "-c", "nginx.conf"
        stack.enter_context(listening(front, *nginx, stderr=subprocess.DEVNULL))
        size = options.streams, options.deltas, options.pace
        faults = asyncio.run(measure(size, upstream, front, replicas))
    if faults:
        raise SystemExit(f"faults: {dict(faults)}")
    print("None crossed, leaked, lost or left open.")


if __name__ == "__main__":
    main()
