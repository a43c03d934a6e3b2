"""CPU per delta: a bare loop, each wire's SDK, and our client without and with a guard.

docs/performance.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import asyncio
import gc
import json
import platform
import statistics
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path

import httpx

from benchmarks import texts
from benchmarks.readers import Reader, cpu_seconds, read_bare, read_ours, sdk_reader
from benchmarks.replies import TEXT_PER_DELTA, WIRES, events_for
from benchmarks.server import serving
from streamhooks import Client, Guard
from streamhooks.client.async_client import runner_of
from streamhooks_rules import Rule, Rules

TEXTS: dict[str, Callable[[], str]] = {
    "english": texts.prose,
    "chinese": texts.chinese,
    "russian": texts.russian,
    "code": texts.code,
    "tool": texts.code,
    "escaped": texts.chinese,
}
CALLS = ("tool", "escaped")
_COLUMNS = ("none", "guard", "rules", "cold-guard", "cold-rules")
_FRAMINGS = ("body", "chunks")


def as_rules(patterns: list[str]) -> Rules:
    files = (f"---\ncondition: {json.dumps(pattern)}\n---\nLeave it out." for pattern in patterns)
    return Rules([Rule.from_text(file, name=f"rule-{n}") for n, file in enumerate(files)])


def replies_of(text: str, size: int, count: int, patterns: list[str], as_call: bool) -> list[str]:
    """Cut `count` replies of about `size` characters from the text, with nothing that matches."""
    if as_call:  # escapes make the text longer
        sample = text[: size * count]
        size = size * len(sample) // len(json.dumps(sample))
    if len(text) < size * count:
        raise SystemExit(
            f"the text has {len(text):,} characters, and new text in every round needs "
            f"{size * count:,}; lower --deltas or --rounds"
        )
    cuts = (text[size * number : size * (number + 1)] for number in range(count))
    replies = [texts.without_matches(cut, patterns) for cut in cuts]
    if as_call:
        return [json.dumps({"path": "a.py", "content": reply}) for reply in replies]
    return replies


def _plugins_for(column: str, patterns: list[str]) -> list[object]:
    if column == "none":
        return []
    return [Guard(patterns) if column.endswith("guard") else as_rules(patterns)]


async def one_round(
    wire: str, url: str, reply: str, plugins: dict[str, list[object]], first: int
) -> dict[str, float]:
    """The readers take turns, from number `first`, so that drift and order affect all alike."""
    async with (
        httpx.AsyncClient(trust_env=False) as http,
        sdk_reader(wire, url) as read_sdk,
        Client(f"{wire}:m", base_url=url, api_key="none", autoload=False) as plain,
    ):
        # Made now, as the others' are, so that no reader pays for loading certificates.
        runner_of(plain).get_http_client()
        readers: dict[str, Reader] = {"floor": partial(read_bare, http, url, wire), "sdk": read_sdk}
        for column, its_plugins in plugins.items():
            readers[column] = partial(read_ours, plain.with_options(plugins=its_plugins))
        order = deque(readers)
        order.rotate(-first)
        return {name: await cpu_seconds(readers[name], reply) for name in order}


def row(
    options: argparse.Namespace, wire: str, replies: list[str], *, as_call: bool, chunked: bool
) -> list[str]:
    """Each round has a new reply, so the long-lived plugins are warm but have not seen the text."""
    figures: defaultdict[str, list[float]] = defaultdict(list)
    plugins: dict[str, list[object]] = {}
    for number, reply in enumerate(replies):
        for column in options.column:
            is_cold = column.startswith("cold")
            # The first round only warms up, so it needs no cold plugin.
            if is_cold == (number > 0):
                plugins[column] = _plugins_for(column, options.patterns)
        events = events_for(reply, wire=wire, as_call=as_call, delta_size=options.delta_size)
        # Or the collection before each reading would take longer than the reading.
        gc.collect()
        gc.freeze()
        with serving(events, chunked=chunked) as url:
            seconds = asyncio.run(one_round(wire, url, reply, plugins, number))
        if number == 0:
            continue
        for name in ("floor", "sdk"):
            figures[name].append(seconds[name] / len(events) * 1e6)
        for column in options.column:
            added = seconds[column] - seconds["floor"]
            figures[column].append(added / (seconds["sdk"] - seconds["floor"]))
    gc.unfreeze()
    medians = {name: statistics.median(values) for name, values in figures.items()}
    return [f"{value:.{2 if name in _COLUMNS else 1}f}" for name, value in medians.items()]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    texts.add_patterns_option(parser)
    add = parser.add_argument
    add("--wire", nargs="+", choices=WIRES, default=WIRES)
    add("--text", nargs="+", choices=TEXTS, default=list(TEXTS))
    add("--text-file", type=Path, help="UTF-8 text to use in place of that of each --text")
    add("--column", nargs="+", choices=_COLUMNS, default=_COLUMNS)
    add("--framing", nargs="+", choices=_FRAMINGS, default=["body"], help="chunks: one an event")
    add("--deltas", type=int, default=10_000, help=f"a reply's length, in {TEXT_PER_DELTA}s")
    add("--delta-size", type=int, help="characters in an event, if not the wire's usual number")
    add("--rounds", type=int, default=7)
    options = parser.parse_args()
    if min(options.deltas, options.rounds) < 1 or (
        options.delta_size is not None and options.delta_size < 1
    ):
        parser.error("--deltas, --delta-size and --rounds must be positive")
    if options.text_file and not options.text_file.is_file():
        parser.error(f"{options.text_file} is missing")
    return options


def main() -> None:
    options = _options()
    size, count = options.deltas * TEXT_PER_DELTA, options.rounds + 1
    replies = {}
    for name in options.text:
        text = options.text_file.read_text("utf-8") if options.text_file else TEXTS[name]()
        replies[name] = replies_of(text, size, count, options.patterns, name in CALLS)

    sdks = ", ".join(f"{name} {version(name)}" for name in ("openai", "anthropic", "google-genai"))
    print(f"Python {platform.python_version()}, {sdks}, {len(options.patterns)} patterns\n")
    columns = [column.replace("-", " ").capitalize() for column in options.column]
    headings = ["Wire", "Text", "Framing", "Floor: µs", "SDK: µs", *columns]
    print(f"| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for wire in options.wire:
        for name in options.text:
            for framing in options.framing:
                chunked = framing == "chunks"
                cells = row(options, wire, replies[name], as_call=name in CALLS, chunked=chunked)
                print(f"| {' | '.join([wire, name, framing, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
