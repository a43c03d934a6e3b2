"""Prints one row for each way to retry. Every way gets the same prompts, seeds and bound."""

from __future__ import annotations

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path
from statistics import mean
from typing import TextIO

import anyio

from benchmarks.retries.cases import CASES, Case
from benchmarks.retries.quality import code_parses, dodges, flaws, is_on_task
from benchmarks.retries.trials import Bench, Outcome, Way
from streamhooks import Client

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"

UNGUARDED = Way("no guard", check="never")
WAYS = [
    Way("check the finished reply, and ask again", check="at the end", rewind="reply"),
    Way("`sentence`, prefill, ban", rewind="sentence", avoid_match=True),
    Way("`sentence`, prefill", rewind="sentence"),
    Way("`none`, prefill, ban", avoid_match=True),
    Way("`none`, prefill"),
    Way("`sentence`", rewind="sentence", prefill=False),
    Way("`none`", prefill=False),
    Way("`reply`, ban", rewind="reply", avoid_match=True),
    Way("`reply`", rewind="reply"),
]
COLUMNS = [
    *("Way", "Clean", "Clean, on task", "Clean, intact", "Dodges", "Python that parses"),
    *("Tokens", "Tokens to first text", "Seconds to first text"),
]

Trial = tuple[Case, int]


async def measure(options: argparse.Namespace, replies: TextIO) -> None:
    async with Client(options.model, base_url=options.base_url, autoload=False) as client:
        bench = Bench(client.provider, options.max_tokens, responses={})
        trials = [(case, seed) for seed in options.seeds for case in CASES[: options.cases]]
        first = {trial: await bench.run(UNGUARDED, *trial) for trial in trials}
        # The first attempt is the same in every way, so only those that broke the rule differ.
        broken = {trial: outcome for trial, outcome in first.items() if not outcome.is_clean}
        print(f"{len(broken)} of {len(trials)} first replies broke their rule.\n")
        print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
        print(_row(UNGUARDED, broken, broken), flush=True)
        for way in (WAYS[row] for row in options.ways):
            outcomes = {trial: await bench.run(way, *trial) for trial in broken}
            print(_row(way, outcomes, broken), flush=True)
            for trial, outcome in outcomes.items():
                found = list(flaws(outcome.reply, broken[trial].reply))
                found += ["dodge"] * dodges(outcome.reply, trial[0])
                labels = {"way": way.label, "prompt": trial[0].prompt, "flaws": found}
                print(json.dumps(labels | asdict(outcome)), file=replies, flush=True)


def _row(way: Way, outcomes: dict[Trial, Outcome], unguarded: dict[Trial, Outcome]) -> str:
    clean = {trial: outcome.reply for trial, outcome in outcomes.items() if outcome.is_clean}
    on_task = sum(is_on_task(reply, case) for (case, _), reply in clean.items())
    intact = sum(not any(flaws(reply, unguarded[trial].reply)) for trial, reply in clean.items())
    dodged = sum(dodges(reply, case) for (case, _), reply in clean.items())
    parses = [code_parses(outcome.reply) for outcome in outcomes.values()]
    cells = [
        *(way.label, len(clean), on_task, intact, dodged),
        f"{parses.count(True)} of {len(parses) - parses.count(None)}",
        f"{sum(outcome.tokens for outcome in outcomes.values()):,}",
        f"{mean(outcome.tokens_to_first_text for outcome in outcomes.values()):.0f}",
        f"{mean(outcome.seconds_to_first_text for outcome in outcomes.values()):.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=MODEL, help="PROVIDER:NAME; it must have prefill")
    parser.add_argument("--base-url")
    parser.add_argument("--cases", type=int, default=len(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--ways", type=int, nargs="+", default=range(len(WAYS)), help="from 0")
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--replies", type=Path, default=os.devnull, help="save them here, to read")
    options = parser.parse_args()
    with options.replies.open("w") as replies:
        anyio.run(measure, options, replies)


if __name__ == "__main__":
    main()
