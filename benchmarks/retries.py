"""Mid-stream retry against checking the finished reply, on the local model.

Every way gets the same prompts, seeds and bound. docs/performance.md has the method.
"""

from __future__ import annotations

import argparse
import re
from dataclasses import dataclass
from typing import Any, Literal

import anyio

from benchmarks.retry_cases import CASES, Case
from streamhooks import (
    Abort,
    Client,
    Guard,
    Passage,
    Request,
    Result,
    Retry,
    RunInfo,
    collect,
    hookimpl,
)

MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass(frozen=True)
class Way:
    label: str
    mid_stream: bool = True
    context: Literal["discard", "keep", "resume"] = "discard"
    wording: str = "{}"


WAYS = [
    Way("mid-stream"),
    Way("finished reply", mid_stream=False),
    Way("finished reply, kept in the history", mid_stream=False, context="keep"),
    Way("mid-stream, keep", context="keep"),
    Way("mid-stream, resume", context="resume"),
    Way("mid-stream, as a rule", wording="Follow this rule in your reply: {}"),
    Way("mid-stream, explained", wording="Your last reply broke a rule and was stopped. {}"),
    Way("mid-stream, in tags", wording="<correction>\n{}\n</correction>"),
]


class CheckAtTheEnd:
    def __init__(self, pattern: str) -> None:
        self._pattern = pattern

    @hookimpl
    def stream_passage_end(self, passage: Passage) -> Abort | None:
        return Abort("matched") if re.search(self._pattern, passage.text) else None


class Trial:
    """Seeds each attempt, and asks for the retry in the way's words."""

    def __init__(self, way: Way, case: Case, seed: int) -> None:
        self._retry = Retry(way.wording.format(case.correction), context=way.context)
        self._seed = seed

    @hookimpl
    def stream_request(self, request: Request, run: RunInfo) -> Request:
        return request.model_copy(update={"seed": self._seed * 100 + run.attempt})

    @hookimpl
    def stream_aborted(self) -> Retry:
        return self._retry


async def attempt(client: Client, way: Way, case: Case, seed: int, max_tokens: int) -> Result:
    correction = way.wording.format(case.correction)
    checker: Any = (
        Guard(case.pattern, correction=correction)
        if way.mid_stream
        else CheckAtTheEnd(case.pattern)
    )
    trial = client.with_options(plugins=[checker, Trial(way, case, seed)])
    return await collect(trial.stream(case.prompt, temperature=0.5, max_tokens=max_tokens))


async def measure(ways: list[Way], cases: list[Case], seeds: list[int], max_tokens: int) -> None:
    async with Client(MODEL, autoload=False) as client:
        trials = [(case, seed) for seed in seeds for case in cases]
        first = {trial: await attempt(client, WAYS[0], *trial, max_tokens) for trial in trials}
        # The first attempt is the same in every way, so only those that broke the rule differ.
        broken = [trial for trial in trials if first[trial].findings]
        print(f"{len(broken)} of {len(trials)} first replies broke their rule.\n")
        print("| Way | Clean at the first retry | Clean within 3 | Tokens | Won / lost |")
        print("|---|---|---|---|---|", flush=True)
        for way in ways:
            results = [
                first[trial] if way is WAYS[0] else await attempt(client, way, *trial, max_tokens)
                for trial in broken
            ]
            print(_row(way, results, [first[trial] for trial in broken]), flush=True)


def _row(way: Way, results: list[Result], baseline: list[Result]) -> str:
    clean = [result.error is None for result in results]
    at_once = sum(result.error is None and result.retries == 1 for result in results)
    tokens = sum(result.usage.output_tokens or 0 for result in results)
    pairs = [(ok, other.error is None) for ok, other in zip(clean, baseline, strict=True)]
    apart = f"{pairs.count((True, False))} / {pairs.count((False, True))}"
    return f"| {way.label} | {at_once} | {sum(clean)} | {tokens:,} | {apart} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=len(CASES))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    parser.add_argument(
        "--ways", type=int, nargs="+", default=range(len(WAYS)), help="by row, from 0"
    )
    parser.add_argument("--max-tokens", type=int, default=64)
    options = parser.parse_args()
    ways = [WAYS[row] for row in options.ways]
    anyio.run(measure, ways, CASES[: options.cases], options.seeds, options.max_tokens)


if __name__ == "__main__":
    main()
