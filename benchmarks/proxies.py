"""The proxy of this checkout or of another, as a process whose CPU can be read."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.processes import free_port, listening

HERE = Path(__file__).parents[1]


def add_against_option(parser: argparse.ArgumentParser) -> None:
    def checkout(path: str) -> Path:
        if not Path(path, "streamhooks").is_dir():
            parser.error(f"{path} is not a checkout of streamhooks")
        return Path(path).resolve()

    parser.add_argument(
        "--against", type=checkout, metavar="DIR", help="another checkout to measure as well"
    )


def cpu_seconds(pid: int) -> float:
    """The CPU that all threads of a process have used."""
    if sys.platform == "linux":  # psutil counts in ticks of 10 ms
        return time.clock_gettime((~pid << 3) | 2)  # what clock_getcpuclockid(3) returns
    times = psutil.Process(pid).cpu_times()
    return float(times.user + times.system)


@dataclass(frozen=True)
class RunningProxy:
    port: int
    pid: int

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.pid)


@contextmanager
def running_proxy(upstream: str, *options: object, checkout: Path = HERE) -> Iterator[RunningProxy]:
    """`streamhooks serve` with these options, from the code in `checkout`."""
    port = free_port()
    serve = sys.executable, "-m", "streamhooks", "serve", "--upstream", upstream, "--port", port
    paths = os.pathsep.join([str(checkout), str(checkout / "plugins")])
    environment = os.environ | {"PYTHONPATH": paths, "NO_PROXY": "127.0.0.1"}
    with listening(
        port, *serve, *options, cwd=checkout, env=environment, stderr=subprocess.DEVNULL
    ) as process:
        yield RunningProxy(port, process.pid)
