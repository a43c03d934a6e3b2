"""How time and memory grow, what is held back, and what an import costs.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import json
import resource
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import AsyncIterator, Callable, Coroutine
from functools import partial
from typing import Any

from benchmarks import texts
from benchmarks.processes import allow_many_files, free_port, listening
from streamhooks import Client, Guard, Request
from streamhooks.events import Event, TextDelta, ToolInputDelta, ToolInputStart

Job = Callable[[], Coroutine[Any, Any, object]]


async def play(text: str, size: int, plugin: object, *, as_call: bool = False) -> None:
    async def model(request: Request) -> AsyncIterator[Event]:
        if as_call:
            yield ToolInputStart(0, "call", "write")
        for start in range(0, len(text), size):
            yield (ToolInputDelta if as_call else TextDelta)(0, text[start : start + size])

    await Client(model, plugins=[plugin], autoload=False).run("Hi")


async def build_and_play(text: str, patterns: list[str]) -> None:
    await play(text, 4, Guard(patterns))


async def many_streams(port: int, count: int, guard: Guard) -> None:
    url = f"http://127.0.0.1:{port}"
    async with Client("openai-chat:m", base_url=url, plugins=[guard], autoload=False) as client:
        await client.run("1 1 0")
        await asyncio.gather(*(client.run(f"{number} 40 0.1") for number in range(count)))


def cost(job: Job) -> tuple[float, int]:
    """The least CPU time of three runs, and the peak of Python's memory in a fourth."""
    seconds = []
    for _ in range(3):
        gc.collect()
        began = time.process_time()
        asyncio.run(job())
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    asyncio.run(job())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak


def print_growth(name: str, small: Job, large: Job, set_up: Job | None = None) -> None:
    """What `set_up` costs is part of both jobs, and would flatter the ratio."""
    costs = zip(cost(set_up) if set_up else (0, 0), cost(small), cost(large), strict=True)
    ratios = (f"{(ten - fixed) / (one - fixed):.1f}" for fixed, one, ten in costs)
    print(f"| {name} | {' | '.join(ratios)} |", flush=True)


async def held_back(text: str, size: int) -> float:
    """The mean, in deltas, of what has come from the model and not yet gone to the consumer."""
    released, held = 0, []

    async def model(request: Request) -> AsyncIterator[str]:
        for start in range(0, len(text), size):
            held.append(start - released)
            yield text[start : start + size]

    async with Client(model, plugins=["secrets"], autoload=False).stream_text("Hi") as run:
        async for piece in run:
            released += len(piece)
    if run.result.text != text:
        raise SystemExit("the text was not clean")
    return statistics.mean(held) / size


def import_seconds(module: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-c", f"import {module}"], check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    texts.add_patterns_option(parser)
    patterns = parser.parse_args().patterns
    allow_many_files()
    prose, code = (
        texts.without_matches(t[:50_000], patterns) for t in (texts.prose(), texts.code())
    )
    guard = Guard(patterns)

    def call(megabytes: int) -> Job:
        arguments = json.dumps({"content": (code * 300)[: megabytes * 10**6]})
        return partial(play, arguments, 100, guard, as_call=True)

    print("| Ten times the | Time | Memory |\n|---|---|---|")
    replies = (partial(play, prose * times, 4, guard) for times in (1, 10))
    print_growth("reply, to 500 thousand characters", *replies)
    print_growth("tool argument, to 10 MB", call(1), call(10))
    rule_sets = (partial(build_and_play, prose, some) for some in (patterns[::10], patterns))
    print_growth(f"patterns, to {len(patterns)}", *rule_sets)
    with listening(port := free_port(), sys.executable, "-m", "benchmarks.paced_server", port):
        loads = (partial(many_streams, port, count, guard) for count in (100, 1000, 0))
        print_growth("concurrent streams, to 1,000", *loads)

    for name, text in (("prose", prose), ("code", code)):
        print(f"Held back by secrets on {name}: {asyncio.run(held_back(text, 4)):.2f} of a delta")
    rounds = [[import_seconds(m) for m in ("sys", "streamhooks", "openai")] for _ in range(9)]
    empty, ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"import streamhooks: {(ours - empty) / (theirs - empty):.2f} of import openai")


if __name__ == "__main__":
    main()
