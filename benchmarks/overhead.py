"""CPU per delta: a bare loop, the openai SDK, and our client without and with a guard.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import json
import platform
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable
from functools import partial

import httpx
import openai

from benchmarks import texts
from benchmarks.server import TEXT_PER_DELTA, events_for, serving
from streamhooks import Client, Guard
from streamhooks.client.async_client import runner_of
from streamhooks.events import TextDelta, ToolInputDelta
from streamhooks_rules import Rule, Rules

Reader = Callable[[], Awaitable[list[str]]]

_OURS = ("no plugin", "patterns", "rules", "cold")


async def read_bare(http: httpx.AsyncClient, url: str) -> list[str]:
    pieces = []
    async with http.stream("POST", f"{url}/chat/completions", json={}) as response:
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                delta = json.loads(line[6:])["choices"][0]["delta"]
                calls = delta.get("tool_calls")
                pieces.append(calls[0]["function"]["arguments"] if calls else delta.get("content"))
    return pieces


async def read_sdk(sdk: openai.AsyncOpenAI) -> list[str]:
    pieces = []
    async for chunk in await sdk.chat.completions.create(model="m", messages=[], stream=True):
        delta = chunk.choices[0].delta
        function = delta.tool_calls[0].function if delta.tool_calls else None
        pieces.append((function.arguments if function else delta.content) or "")
    return pieces


async def read_ours(client: Client) -> list[str]:
    async with client.stream("Hi") as run:
        return [e.text async for e in run if type(e) is TextDelta or type(e) is ToolInputDelta]


async def cpu_seconds(read: Reader, expected: str) -> float:
    gc.collect()
    start = time.process_time()
    pieces = await read()
    spent = time.process_time() - start
    if "".join(filter(None, pieces)) != expected:
        raise SystemExit("a reader did not return the reply unchanged")
    return spent


async def one_round(
    url: str, reply: str, plugins: dict[str, object], first: int
) -> dict[str, float]:
    """The readers take turns, from number `first`, so that drift and order affect all alike."""
    async with (
        httpx.AsyncClient(trust_env=False) as http,
        openai.AsyncOpenAI(base_url=url, api_key="none") as sdk,
        Client("openai-chat:m", base_url=url, api_key="none", autoload=False) as plain,
    ):
        # Made now, as the others' are, so that no reader pays for loading certificates.
        runner_of(plain).get_http_client()
        readers: dict[str, Reader] = {
            "floor": partial(read_bare, http, url),
            "sdk": partial(read_sdk, sdk),
            "no plugin": partial(read_ours, plain),
        }
        for name, plugin in plugins.items():
            readers[name] = partial(read_ours, plain.with_options(plugins=[plugin]))
        order = deque(readers)
        order.rotate(-first)
        return {name: await cpu_seconds(readers[name], reply) for name in order}


def as_rules(patterns: list[str]) -> Rules:
    files = (f"---\ncondition: {json.dumps(pattern)}\n---\nLeave it out." for pattern in patterns)
    return Rules([Rule.from_text(file, name=f"rule-{n}") for n, file in enumerate(files)])


def row(replies: list[str], patterns: list[str], *, as_call: bool, chunked: bool) -> list[str]:
    """Each round has a new reply, so the long-lived plugins are warm but have not seen the text."""
    figures: defaultdict[str, list[float]] = defaultdict(list)
    warm = {"patterns": Guard(patterns), "rules": as_rules(patterns)}
    for number, reply in enumerate(replies):
        plugins = warm | {"cold": Guard(patterns)}
        with serving(events_for(reply, as_call=as_call), chunked=chunked) as url:
            seconds = asyncio.run(one_round(url, reply, plugins, number))
        for name in ("floor", "sdk"):
            figures[name].append(seconds[name] / (len(reply) / TEXT_PER_DELTA) * 1e6)
        for name in _OURS:
            added = seconds[name] - seconds["floor"]
            figures[name].append(added / (seconds["sdk"] - seconds["floor"]))
    medians = {name: statistics.median(values[1:]) for name, values in figures.items()}
    return [f"{value:.2f}" if name in _OURS else f"{value:.1f}" for name, value in medians.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    texts.add_patterns_option(parser)
    parser.add_argument("--deltas", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    size, patterns = options.deltas * TEXT_PER_DELTA, options.patterns

    def replies(text: str) -> list[str]:
        starts = (size * number % (len(text) - size) for number in range(options.rounds + 1))
        return [texts.without_matches(text[start : start + size], patterns) for start in starts]

    code = replies(texts.code())
    calls = [json.dumps({"path": "a.py", "content": reply}) for reply in code]
    print(f"Python {platform.python_version()}, openai {openai.__version__}\n")
    print(
        f"| Reply | Floor: µs | SDK: µs | No plugin | {len(patterns)} patterns | As rules | Cold |"
    )
    print("|---" * 7 + "|")
    for kind, workload in {
        "prose": replies(texts.prose()),
        "code": code,
        "tool input": calls,
    }.items():
        for chunked in (False, True):
            cells = row(workload, patterns, as_call=workload is calls, chunked=chunked)
            framing = "a chunk an event" if chunked else "one body"
            print(f"| {kind}, {framing} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
