"""What the recital plugin holds back and costs. docs/plugins/recital.md has the method."""

from __future__ import annotations

import statistics
import time

import anyio

from benchmarks import texts
from streamhooks import Client
from streamhooks.testing import ScriptedModel
from streamhooks_recital import Recital
from streamhooks_recital.excerpts import Excerpts
from streamhooks_recital.scanner import CopyScanner

_DELTAS = 10_000
_WORDS = 12


def held_after_each(pieces: list[str], excerpts: Excerpts) -> list[int]:
    scan = CopyScanner(excerpts, whole=True).scan()
    held, fed = [], 0
    for piece in pieces:
        scan.feed(piece)
        fed += len(piece)
        held.append(fed - scan.safe)
    return held


async def cost(pieces: list[str], prompt: str, *plugins: object) -> float:
    """The least CPU time of three runs, in µs for each delta."""
    client = Client(ScriptedModel(pieces), plugins=plugins, autoload=False)
    costs = []
    for _ in range(3):
        began = time.process_time()
        await client.run("Hi", system=prompt)
        costs.append((time.process_time() - began) / len(pieces) * 1e6)
    return min(costs)


def deltas_of(text: str) -> list[str]:
    return [text[at : at + 4] for at in range(0, 4 * _DELTAS, 4)]


def without_copies(text: str, prompt: str) -> str:
    """Python's documentation repeats itself, and a copy is held because it should be."""
    scan = CopyScanner(Excerpts(prompt, _WORDS, (), ()), whole=True).scan()
    for hit in reversed(scan.feed(text) + scan.finish()):
        text = text[: hit.start] + text[hit.end :]
    return text


async def measure() -> None:
    prose = texts.prose()
    reply = deltas_of(without_copies(prose[250_000:], prose[:200_000]))
    cases = [(f"{size:,} characters", prose[:size], reply) for size in (2_000, 20_000, 200_000)]
    almost = deltas_of(("ha " * _WORDS + "no ") * _DELTAS)
    cases.append(("one word, 60,000 times", "ha " * 60_000, almost))
    print(f"Without plugins: {await cost(reply, ''):.1f} µs a delta\n")
    print("| Prompt | Index: ms | Held: median | Mean | 99th percentile | µs a delta |")
    print("|---|---|---|---|---|---|")
    for name, prompt, pieces in cases:
        began = time.process_time()
        excerpts = Excerpts(prompt, _WORDS, (), ())
        indexing = (time.process_time() - began) * 1e3
        held = held_after_each(pieces, excerpts)
        median, mean = statistics.median(held), statistics.mean(held)
        high = statistics.quantiles(held, n=100)[-1]
        each = await cost(pieces, prompt, Recital(action="redact"))
        print(f"| {name} | {indexing:.0f} | {median:.0f} | {mean:.1f} | {high:.0f} | {each:.1f} |")


if __name__ == "__main__":
    anyio.run(measure)
