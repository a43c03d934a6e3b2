"""What a long list of words costs, beside a short one. docs/performance.md has the method."""

from __future__ import annotations

import random
import re
import statistics
import tempfile
import time
from pathlib import Path

import anyio

from benchmarks import texts
from streamhooks import Client
from streamhooks.testing import ScriptedModel

_DELTAS = 10_000
_ROUNDS = 8


def words_like(text: str, count: int) -> list[str]:
    """Each begins as a word of the text does, so the text keeps running into the list."""
    chance = random.Random(1)
    real = sorted(set(re.findall(r"[a-z]{4,}", text.lower())))
    words: set[str] = set()
    while len(words) < count:
        words |= {chance.choice(real)[:4] + chance.choice(real)[-4:]} - set(real)
    return sorted(words)


def load(folder: Path, words: list[str], model: ScriptedModel) -> tuple[Client, float]:
    (folder / "words.txt").write_text("\n".join(words))
    (folder / "rule.md").write_text("---\nwords: words.txt\naction: redact\n---")
    began = time.process_time()
    return Client(model, rules=folder, autoload=False), time.process_time() - began


async def measure() -> None:
    text = texts.prose()
    pieces = [text[at : at + 4] for at in range(0, 4 * _DELTAS * _ROUNDS, 4)]
    replies = [pieces[at : at + _DELTAS] for at in range(0, len(pieces), _DELTAS)]
    with tempfile.TemporaryDirectory() as folder:
        lists = {
            count: load(Path(folder), words_like(text, count), ScriptedModel(*replies))
            for count in (10, 10_000)
        }
    costs: dict[int, list[float]] = {count: [] for count in lists}
    for _ in replies:
        for count, (client, _) in lists.items():
            began = time.process_time()
            await client.run("Hi")
            costs[count].append((time.process_time() - began) / _DELTAS * 1e6)
    print("| Words | Load: s | First reply: µs a delta | Later replies: µs a delta |")
    print("|---|---|---|---|")
    for count, (first, *later) in costs.items():
        print(
            f"| {count:,} | {lists[count][1]:.2f} | {first:.1f} | {statistics.median(later):.1f} |"
        )


if __name__ == "__main__":
    anyio.run(measure)
