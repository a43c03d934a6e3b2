"""What it costs to match text as a reader sees it. docs/normalizing.md has the current figures."""

from __future__ import annotations

import argparse
import json
import re
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import anyio

from benchmarks import texts
from benchmarks.word_lists import words_like
from streamhooks import Client, Guard, hookimpl
from streamhooks.events import TextDelta
from streamhooks.testing import ScriptedModel
from streamhooks_rules import Rule, Rules

_DELTA = 4  # characters
_PATTERNS = [r"(?i)\bAcme Corp\b", r"ZX-\d{4}", r"\bsk-\w{20}"]

Build = Callable[[bool], Any]  # makes a plugin that normalises, or one that does not


def workloads() -> dict[str, str]:
    """Python's documentation has much emphasis and code. The plain text is made from it."""
    plain = re.sub(r"[^\n -~]|[*_~`\\&]", "", texts.prose())
    return {
        "plain ASCII": plain,
        "with emphasis": texts.prose(),
        "Russian": texts.russian(),
        "Chinese": texts.chinese(),
    }


def word_rule(words: Sequence[str], normalize: bool) -> Rules:
    return Rules(Rule.from_text(f"---\nwords: {json.dumps(words)}\nnormalize: {normalize}\n---"))


def policies() -> dict[str, Build]:
    words = words_like(texts.prose(), 100)
    return {
        "100 words": partial(word_rule, words),
        "100 words and `caf\u00e9`": partial(word_rule, [*words, "caf\u00e9"]),
        "3 patterns": lambda normalize: Guard(_PATTERNS, normalize=normalize),
    }


class Waits:
    """For each character, how many deltas arrive after its own before it is released."""

    def __init__(self) -> None:
        self.total = 0
        self._arrived = 0
        self._released = 0

    @hookimpl
    def stream_delta(self, delta: Any) -> None:
        self.total += self._arrived - self._released
        self._arrived += len(delta.text)

    @hookimpl
    def stream_event(self, event: Any) -> None:
        if isinstance(event, TextDelta):
            self._released += len(event.text)


async def cpu_seconds(deltas: list[str], *plugins: Any) -> float:
    client = Client(ScriptedModel(deltas), plugins=plugins, autoload=False)
    began = time.process_time()
    result = await client.run("Hi")
    spent = time.process_time() - began
    if result.text != "".join(deltas):
        raise SystemExit("the reply was changed")
    return spent


async def row(text: str, build: Build, size: int, rounds: int) -> list[float]:
    """The two plugins take turns to go first. The first round only warms them up."""
    plugins = {normalize: build(normalize) for normalize in (False, True)}
    costs, ratios = [], []
    for number in range(rounds + 1):
        start = number * size % (len(text) - size)
        deltas = [text[at : at + _DELTA] for at in range(start, start + size, _DELTA)]
        order = (False, True) if number % 2 else (True, False)
        spent = {normalize: await cpu_seconds(deltas, plugins[normalize]) for normalize in order}
        costs.append(spent[False] / len(deltas) * 1e6)
        ratios.append(spent[True] / spent[False])
    held = []
    for plugin in plugins.values():
        waits = Waits()
        await cpu_seconds(deltas, plugin, waits)
        held.append(waits.total / size)
    return [statistics.median(costs[1:]), statistics.median(ratios[1:]), *held]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deltas", type=int, default=5_000)
    parser.add_argument("--rounds", type=int, default=11)
    options = parser.parse_args()
    print("| Reply | Policy | Off: µs a delta | On: times that | Wait, off | Wait, on |")
    print("|---" * 6 + "|")
    for kind, text in workloads().items():
        for name, build in policies().items():
            figures = await row(text, build, options.deltas * _DELTA, options.rounds)
            print(f"| {kind} | {name} |", " | ".join(f"{each:.2f}" for each in figures), "|")


if __name__ == "__main__":
    anyio.run(main)
