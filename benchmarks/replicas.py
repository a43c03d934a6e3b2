"""Many paced streams through nginx and two replicas. docs/performance.md has the method.

It exits with an error if a stream is crossed, leaked, lost or left open.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

from benchmarks.paced_server import BLOCKED
from benchmarks.processes import allow_many_files, free_port, listening

_EXAMPLE = Path(__file__).parents[1] / "examples/nginx.conf"
_DELTA = re.compile(rb"(\d+),(\d+),([\d.]+);")


@dataclass
class Load:
    streams: int
    deltas: int
    pace: float
    latencies: list[float] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    open: int = 0
    most_open: int = 0

    @property
    def seconds(self) -> float:
        return self.deltas * self.pace

    async def run(self, port: int, *, breaking: bool) -> None:
        await asyncio.gather(*(self._stream(port, n, breaking) for n in range(self.streams)))

    async def _stream(self, port: int, number: int, breaking: bool) -> None:
        # All have begun before the first one ends.
        await asyncio.sleep(self.seconds / 2 * number / self.streams)
        prompt = f"{number} {self.deltas} {self.pace} {'!' * breaking}"
        body = json.dumps({"stream": True, "messages": [{"role": "user", "content": prompt}]})
        head = "POST /v1/chat/completions HTTP/1.1\r\nhost: here\r\nconnection: close"
        received, seen = b"", []
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(self.seconds * 4 + 60):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
                while b"[DONE]" not in received[-99:] and (line := await reader.readline()):
                    received += line
                    if delta := _DELTA.search(line):
                        self.latencies.append(time.monotonic() - float(delta[3]))
                        seen.append((int(delta[1]), int(delta[2])))
                writer.close()
        self.open -= 1
        self.faults["crossed"] += any(whose != number for whose, _ in seen)
        self.faults["leaked"] += BLOCKED[:4].encode() in received
        whole = [place for _, place in seen] == list(range(self.deltas)) and b"[DONE]" in received
        self.faults["lost"] += not whole

    def quantiles(self) -> tuple[float, float]:
        cuts = statistics.quantiles(self.latencies, n=100)
        return cuts[49] * 1000, cuts[98] * 1000


async def measure(
    size: tuple[int, int, float], upstream: int, front: int, replicas: list[subprocess.Popen[bytes]]
) -> Counter[str]:
    def memory() -> int:
        return sum(psutil.Process(replica.pid).memory_info().rss for replica in replicas)

    def upstream_counts() -> Counter[str]:
        return Counter(httpx.get(f"http://127.0.0.1:{upstream}", trust_env=False).json())

    await Load(20, 4, 0.05).run(front, breaking=True)  # so that imports are not counted
    direct, guarded, drained = (Load(*size) for _ in range(3))
    await direct.run(upstream, breaking=False)

    idle, before = memory(), upstream_counts()
    running = asyncio.create_task(guarded.run(front, breaking=True))
    peak = idle
    while not (await asyncio.wait([running], timeout=0.5))[0]:
        peak = max(peak, memory())
    retries = upstream_counts()["requests"] - before["requests"] - guarded.streams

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
    others = Counter({"left open": upstream_counts()["open"], "wrong count of retries": missing})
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
        (folder / "fruit.md").write_text(f"---\nwords: {BLOCKED}\n---\nNo fruit.")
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
