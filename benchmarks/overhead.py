"""CPU per delta: a bare loop, the openai SDK, and our client without and with a guard.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import json
import platform
import re
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from pydoc_data.topics import topics

import httpx
import openai

from benchmarks.server import TEXT_PER_DELTA, events_for, serving
from streamhooks import Client, Guard

Reader = Callable[[], Awaitable[str]]

BARE, SDK = "httpx + json.loads", "openai SDK"


async def read_bare(http: httpx.AsyncClient, url: str) -> str:
    pieces = []
    async with http.stream("POST", f"{url}/chat/completions", json={}) as response:
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                pieces.append(json.loads(line[6:])["choices"][0]["delta"].get("content", ""))
    return "".join(pieces)


async def read_sdk(sdk: openai.AsyncOpenAI) -> str:
    stream = await sdk.chat.completions.create(model="m", messages=[], stream=True)
    return "".join([chunk.choices[0].delta.content or "" async for chunk in stream])


async def read_ours(client: Client) -> str:
    async with client.stream_text("Hi") as run:
        return "".join([text async for text in run])


async def cpu_seconds(read: Reader, expected: str) -> float:
    gc.collect()
    start = time.process_time()
    text = await read()
    spent = time.process_time() - start
    if text != expected:
        raise SystemExit("a reader did not return the reply unchanged")
    return spent


async def measure(url: str, text: str, patterns: list[str], rounds: int) -> dict[str, float]:
    """Median seconds for each reader. They take turns, so that drift affects all alike."""
    async with (
        httpx.AsyncClient(trust_env=False) as http,
        openai.AsyncOpenAI(base_url=url, api_key="none") as sdk,
        Client("openai-chat:m", base_url=url, api_key="none", autoload=False) as plain,
    ):
        guarded = plain.with_options(plugins=[Guard(patterns)])
        times: dict[str, list[float]] = {}
        for _ in range(rounds + 1):
            cold = plain.with_options(plugins=[Guard(patterns)])
            readers: dict[str, Reader] = {
                BARE: partial(read_bare, http, url),
                SDK: partial(read_sdk, sdk),
                "Client, no plugin": partial(read_ours, plain),
                f"Client, {len(patterns)} patterns": partial(read_ours, guarded),
                "the same, cold matcher": partial(read_ours, cold),
            }
            for name, read in readers.items():
                times.setdefault(name, []).append(await cpu_seconds(read, text))
    return {name: statistics.median(spent[1:]) for name, spent in times.items()}


def clean_text(patterns: list[str], size: int) -> str:
    """Python's own documentation, prose and code, with whatever the patterns match cut out."""
    text = "".join(topics.values())[: size + size // 10]
    for pattern in patterns:
        text = re.sub(pattern, " ", text)
    return text[:size]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--patterns", type=Path, default=Path("../shared/patterns/gitleaks.json"))
    parser.add_argument("--deltas", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    if not options.patterns.is_file():
        parser.error(
            f'{options.patterns} is missing; give --patterns a JSON list of {{"pattern": ...}}'
        )
    patterns = [entry["pattern"] for entry in json.loads(options.patterns.read_text())]
    text = clean_text(patterns, options.deltas * TEXT_PER_DELTA)
    deltas = len(text) // TEXT_PER_DELTA
    print(f"Python {platform.python_version()}, openai {openai.__version__}, {deltas} deltas")
    for chunked in (False, True):
        with serving(events_for(text), chunked=chunked) as url:
            seconds = asyncio.run(measure(url, text, patterns, options.rounds))
        title = "one HTTP chunk an event" if chunked else "the reply as one body"
        print(f"\n{title:<26} us/delta   added, as a share of what the SDK adds")
        for name, spent in seconds.items():
            share = (spent - seconds[BARE]) / (seconds[SDK] - seconds[BARE])
            print(f"{name:<26} {spent / deltas * 1e6:8.1f}   {share:5.2f}")


if __name__ == "__main__":
    main()
