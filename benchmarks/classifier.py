"""What a classifier costs for each sentence, with and without batching across runs.

docs/plugins/classifier.md has the method and the current figures.
"""

from __future__ import annotations

import argparse
import itertools
import time
from collections.abc import AsyncIterator

import anyio

from streamhooks import Client, Request
from streamhooks_classifier import Classifier

_SUBJECTS = ["Your order", "The replacement part", "The parcel that you asked about", "It"]
_ENDINGS = ["ships on Monday.", "is ready.", "will reach you in two or three working days."]
# No two are the same, since the plugin remembers scores.
_SENTENCES = (
    f"{subject} (number {number}) {ending}"
    for number, (subject, ending) in enumerate(
        itertools.cycle(itertools.product(_SUBJECTS, _ENDINGS)), start=100
    )
)


async def _echo(request: Request) -> AsyncIterator[str]:
    yield request.messages[-1].text


async def cpu_milliseconds(client: Client, runs: int, at_once: int) -> float:
    """The CPU time of the process for each run."""
    start = time.process_time()
    for _ in range(0, runs, at_once):
        async with anyio.create_task_group() as tasks:
            for _ in range(at_once):
                tasks.start_soon(client.run, next(_SENTENCES))
    return (time.process_time() - start) * 1000 / runs


async def measure(model: str, labels: list[str], runs: int) -> None:
    for batch_size in (1, 16):
        classifier = Classifier(model, labels, batch_size=batch_size, action="warn")
        async with Client(_echo, plugins=[classifier], autoload=False, hook_timeout=300) as client:
            await client.run("The first pass is slow.")
            for at_once in (1, runs):
                cost = await cpu_milliseconds(client, runs, at_once)
                print(f"batch_size {batch_size}, {at_once} at once: {cost:.1f} ms a sentence")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="cross-encoder/nli-deberta-v3-xsmall")
    parser.add_argument("--labels", nargs="+", default=["politics"])
    parser.add_argument("--runs", type=int, default=48)
    options = parser.parse_args()
    anyio.run(measure, options.model, options.labels, options.runs)


if __name__ == "__main__":
    main()
