"""A contestant's process: for each line on stdin it reads one reply, and prints what it got."""

from __future__ import annotations

import asyncio
import gc
import json
import os
import pkgutil
import sys
import time
from typing import TextIO

from benchmarks.peers.adapters import Channel


async def work(adapter: str, url: str, reports: TextIO) -> None:
    pieces: list[tuple[float, Channel, str]] = []

    def show(channel: Channel, text: str) -> None:
        pieces.append((time.monotonic(), channel, text))

    read = pkgutil.resolve_name(f"benchmarks.peers.adapters.{adapter}")(url, show)
    # The collector then skips the imported modules, so a large library does not pay for its size.
    gc.collect()
    gc.freeze()
    # The loop runs on between replies, as an app's would, so a library can clean up late.
    while await asyncio.to_thread(sys.stdin.readline):
        pieces.clear()
        error = None
        start = time.process_time()
        try:
            await read()
        except Exception as raised:  # which is how most guards block
            error = f"{type(raised).__name__}: {raised}"
        cpu = time.process_time() - start
        report = {"pieces": pieces, "error": error, "cpu": cpu, "ended": time.monotonic()}
        print(json.dumps(report), file=reports, flush=True)


def main() -> None:
    # Whatever a library prints goes to the log, and not among the reports.
    with os.fdopen(os.dup(1), "w") as reports:
        os.dup2(2, 1)
        asyncio.run(work(sys.argv[1], sys.argv[2], reports))


if __name__ == "__main__":
    main()
