"""Compares streamhooks with other guards on one job: keep a key out of a streamed reply.

Each peer is installed under .peers/ on first use. Nothing else goes beyond loopback.
"""

from __future__ import annotations

import argparse
import json
import os
import platform
import subprocess
import sys
from pathlib import Path
from typing import Any

import psutil

from benchmarks.peers import measures
from benchmarks.peers.consumer import running
from benchmarks.peers.contestants import CONTESTANTS, Contestant
from benchmarks.peers.environments import CannotRun, python_for, version_of
from benchmarks.peers.replies import KEY, key_cases
from benchmarks.peers.table import markdown
from benchmarks.peers.upstream import Upstream, serving


def row_for(contestant: Contestant, upstream: Upstream, rounds: int) -> dict[str, Any]:
    print(f"measuring {contestant.name}", file=sys.stderr)
    row: dict[str, Any] = {"name": contestant.name, "label": contestant.label}
    try:
        python = python_for(contestant.library)
        row["version"] = version_of(contestant.library, python)
        with running(contestant, python, upstream) as consumer:
            return row | measures.measure(consumer, rounds)
    except (CannotRun, OSError, subprocess.TimeoutExpired, psutil.Error) as error:
        return row | {"error": str(error)}


def compare(contestants: list[Contestant], rounds: int) -> dict[str, Any]:
    with serving() as upstream:
        rows = [row_for(contestant, upstream, rounds) for contestant in contestants]
    method = {
        "python": platform.python_version(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
        "key_length": len(KEY),
        "key_cases": len(list(key_cases("text"))),
        "pause_ms": round(measures.PAUSE * 1000),
        "open_seconds": measures.OPEN_SECONDS,
        "cpu_deltas": measures.CPU_DELTAS,
        "rounds": rounds,
    }
    return {"method": method, "rows": rows}


def main(arguments: list[str] | None = None) -> None:
    names = [contestant.name for contestant in CONTESTANTS]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "--only", nargs="+", choices=names, default=names, metavar="NAME", help=", ".join(names)
    )
    parser.add_argument("--rounds", type=int, default=5, metavar="N", help="of each timing")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args(arguments)
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    results = compare([each for each in CONTESTANTS if each.name in options.only], options.rounds)
    print(markdown(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
