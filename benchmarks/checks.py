"""How long a reply takes with slow judges beside it, as a ratio to the same reply unguarded.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import AsyncIterator, Callable, Sequence

import anyio

from streamhooks import Client, Judge, Request

SENTENCES = 20
TOKENS_A_SECOND = 200
CHECK_SECONDS = 0.15
_SENTENCE = "Here is one more sentence of a reply that has twelve tokens."
_TOKENS = [f"{word} " for word in _SENTENCE.split()] * SENTENCES
_ROUNDS = 5


async def model(request: Request) -> AsyncIterator[str]:
    """It writes a token only when asked for one, so time that the loop loses is never made up."""
    for token in _TOKENS:
        await anyio.sleep(1 / TOKENS_A_SECOND)
        yield token


async def waiting_check(text: str) -> None:
    await anyio.sleep(CHECK_SECONDS)


def blocking_check(text: str) -> None:
    time.sleep(CHECK_SECONDS)


async def seconds_for(check: Callable[[str], object], count: int, shadow: bool) -> list[float]:
    """Until the first text, the last text, and the end of the run."""
    names = [f"judge {number}" for number in range(count)]
    judges = [Judge(check, name=name) for name in names]
    client = Client(model, plugins=judges, shadow=names if shadow else [], autoload=False)
    start = time.perf_counter()
    async with client.stream_text("Hi") as run:
        times = [time.perf_counter() - start async for _ in run]
    return [times[0], times[-1], time.perf_counter() - start]


def medians(rounds: Sequence[Sequence[float]]) -> list[float]:
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


async def main() -> None:
    cases = {
        "none": (waiting_check, 0, False),
        "one": (waiting_check, 1, False),
        "two": (waiting_check, 2, False),
        "two, as plain functions": (blocking_check, 2, False),
        "two in shadow": (waiting_check, 2, True),
    }
    rounds = [[await seconds_for(*case) for case in cases.values()] for _ in range(_ROUNDS)]
    figures = [medians(times) for times in zip(*rounds, strict=True)]
    unguarded = figures[0][-1]
    print("| Judges | First text, ms | Last text | End of the run |\n|---|---|---|---|")
    for name, (first, last, end) in zip(cases, figures, strict=True):
        print(f"| {name} | {first * 1000:.0f} | {last / unguarded:.2f} | {end / unguarded:.2f} |")


if __name__ == "__main__":
    anyio.run(main)
