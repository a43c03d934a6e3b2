"""CPU per delta over a real connection: a bare loop and a guarded stream, on each transport.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import asyncio
import statistics
from collections import defaultdict, deque
from contextlib import AsyncExitStack
from functools import partial

import httpx

from benchmarks import texts
from benchmarks.overhead import replies_of
from benchmarks.readers import Reader, cpu_seconds, read_bare, read_ours
from benchmarks.replies import TEXT_PER_DELTA, WIRES, events_for
from benchmarks.server import serving
from streamhooks import Client, Guard
from streamhooks.client.async_client import runner_of
from streamhooks.providers.pool import TRANSPORT_NAMES

_FLOOR = "Bare, httpx"
_COLUMNS = ("Bare, aiohttp", "Guarded, httpx", "Guarded, aiohttp")
_PAUSE = 0.002  # long enough for every reader to have dealt with the last event


async def one_round(wire: str, url: str, reply: str, guard: Guard, first: int) -> dict[str, float]:
    """The readers take turns, from number `first`, so that drift and order affect all alike."""
    async with AsyncExitStack() as stack:
        plain = await stack.enter_async_context(httpx.AsyncClient(trust_env=False))
        readers: dict[str, Reader] = {_FLOOR: partial(read_bare, plain, url, wire)}
        for name in TRANSPORT_NAMES:
            client = Client(
                f"{wire}:m",
                base_url=url,
                api_key="none",
                plugins=[guard],
                autoload=False,
                transport=name,
            )
            await stack.enter_async_context(client)
            http = runner_of(client).get_http_client()  # now, since it loads certificates
            readers[f"Guarded, {name}"] = partial(read_ours, client)
            readers.setdefault(f"Bare, {name}", partial(read_bare, http, url, wire))
        order = deque(readers)
        order.rotate(-first)
        return {name: await cpu_seconds(readers[name], reply) for name in order}


def row(wire: str, replies: list[str], guard: Guard, pause: float) -> list[str]:
    """Each round has a new reply, and the first only warms up."""
    floors = []
    ratios: defaultdict[str, list[float]] = defaultdict(list)
    for number, reply in enumerate(replies):
        events = events_for(reply, wire=wire)
        with serving(events, chunked=True, pause=pause if number else 0) as url:
            seconds = asyncio.run(one_round(wire, url, reply, guard, number))
        if number > 0:
            floors.append(seconds[_FLOOR] / len(events) * 1e6)
            for name in _COLUMNS:
                ratios[name].append(seconds[name] / seconds[_FLOOR])
    cells = [f"{statistics.median(ratios[name]):.2f}" for name in _COLUMNS]
    return [f"{statistics.median(floors):.0f}", *cells]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    texts.add_patterns_option(parser)
    parser.add_argument("--wire", nargs="+", choices=WIRES, default=WIRES)
    parser.add_argument("--deltas", type=int, default=10_000)
    parser.add_argument("--paced-deltas", type=int, default=600)
    parser.add_argument("--rounds", type=int, default=4)
    options = parser.parse_args()
    count = options.rounds + 1
    size, paced_size = options.deltas * TEXT_PER_DELTA, options.paced_deltas * TEXT_PER_DELTA
    prose = texts.prose()
    at_once = replies_of(prose, size, count, options.patterns, as_call=False)
    paced = replies_of(prose[size * count :], paced_size, count, options.patterns, as_call=False)
    print(f"| Wire | Events | {_FLOOR}: µs | {' | '.join(_COLUMNS)} |\n{'|---' * 6}|")
    for wire in options.wire:
        guard = Guard(options.patterns)
        for label, replies, pause in (("without pauses", at_once, 0), ("paced", paced, _PAUSE)):
            cells = row(wire, replies, guard, pause)
            print(f"| {wire} | {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
