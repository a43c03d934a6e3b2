"""What a long list of words costs, beside a short one. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import gc
import random
import re
import statistics
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import anyio

from benchmarks import texts
from streamhooks import Client
from streamhooks.testing import ScriptedModel

_DELTA = 4  # characters
_LONG = 10_000  # words
_COUNTS = (10, _LONG)


def words_like(text: str, count: int, letters: str = "a-z") -> list[str]:
    """Each begins as a word of the text does, so the text keeps running into the list."""
    chance = random.Random(1)
    real = sorted(set(re.findall(f"[{letters}]{{4,}}", text.lower())))
    known = set(real)
    words: set[str] = set()
    while len(words) < count:
        word = chance.choice(real)[:4] + chance.choice(real)[-4:]
        if word not in known:
            words.add(word)
    return sorted(words)


def chinese_words_like(text: str, count: int) -> list[str]:
    """No spaces mark its words, so each is made of two pairs of characters from the text."""
    chance = random.Random(1)
    pairs = re.findall("[\u4e00-\u9fff]{2}", text)
    known = set(re.findall("(?=([\u4e00-\u9fff]{4}))", text))
    words: set[str] = set()
    while len(words) < count:
        word = chance.choice(pairs) + chance.choice(pairs)
        if word not in known:
            words.add(word)
    return sorted(words)


def workloads() -> dict[tuple[str, int], tuple[str, list[str]]]:
    """A text and a list, by the language and the number of words."""
    english, chinese, russian = texts.prose(), texts.chinese(), texts.russian()
    found = {}
    for count in _COUNTS:
        found["English", count] = english, words_like(english, count)
        found["Chinese", count] = chinese, chinese_words_like(chinese, count)
        found["Russian", count] = russian, words_like(russian, count, "\u0430-\u044f\u0451")
    return found


async def costs(text: str, words: list[str], deltas: int, replies: int) -> list[float]:
    """Seconds to load, and µs a delta on the first reply and on the later ones."""
    pieces = [text[at : at + _DELTA] for at in range(0, _DELTA * deltas * replies, _DELTA)]
    if not pieces[-1]:
        raise SystemExit("the text is too short for so many deltas")
    model = ScriptedModel(*(pieces[at : at + deltas] for at in range(0, len(pieces), deltas)))
    gc.collect()  # or this list would pay for clearing the last one away
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "words.txt").write_text("\n".join(words), "utf-8")
        (folder / "rule.md").write_text("---\nwords: words.txt\naction: redact\n---")
        began = time.process_time()
        client = Client(model, rules=folder, autoload=False)
        load = time.process_time() - began
    spent = []
    for _ in range(replies):
        began = time.process_time()
        await client.run("Hi")
        spent.append((time.process_time() - began) / deltas * 1e6)
    return [load, spent[0], statistics.median(spent[1:])]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deltas", type=int, default=10_000)
    parser.add_argument("--replies", type=int, default=8)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    lists = workloads()
    rounds = defaultdict(list)
    for _ in range(options.rounds):
        for key, (text, words) in lists.items():
            rounds[key].append(await costs(text, words, options.deltas, options.replies))
    rows = {
        key: list(map(statistics.median, zip(*each, strict=True))) for key, each in rounds.items()
    }
    print(
        "| Language | Words | Load: s | First reply: µs a delta | Times English "
        "| Later replies: µs a delta | Times English |"
    )
    print("|---" * 7 + "|")
    for (language, count), (load, first, later) in rows.items():
        _, english_first, english_later = rows["English", count]
        print(
            f"| {language} | {count:,} | {load:.2f} | {first:.1f} | {first / english_first:.2f} "
            f"| {later:.1f} | {later / english_later:.2f} |"
        )


if __name__ == "__main__":
    anyio.run(main)
