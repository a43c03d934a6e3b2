"""What the links plugin holds back, costs and refuses: python -m benchmarks.links"""

from __future__ import annotations

import time
from collections import Counter

from benchmarks.texts import code, prose
from streamhooks import Guard, SyncClient
from streamhooks.testing import ScriptedModel
from streamhooks_links import Links
from streamhooks_links.allow_list import AllowList
from streamhooks_links.scanner import LinkScanner

ALLOW = ["ok.test", "*.python.org"]
DELTA = 4
WITH_LINKS = "You can read more in [the guide](https://ok.test/guide/start), which has examples. "
# Each of these begins a new candidate every few characters, or keeps one open.
HOSTILE = [
    *("](", "<", "src=", "url(", "//a", "https://evil.test/"),
    "url(//ok.test/" * 100 + ") ",
    "https://ok.test" + ",a" * 900 + " ",
    "](" + " " * 1900,
    "](" + "a" * 1900,
]


def deltas(text: str) -> list[str]:
    return [text[start : start + DELTA] for start in range(0, len(text), DELTA)]


def scan(text: str) -> str:
    pieces = deltas(text)
    scan = LinkScanner(AllowList(ALLOW, [])).scan()
    hits = []
    held = length = 0
    began = time.process_time()
    for piece in pieces:
        hits += scan.feed(piece)
        length += len(piece)
        held += length - scan.safe
    hits += scan.finish()
    cost = (time.process_time() - began) / len(pieces) * 1e6
    labels = dict(Counter(hit.label for hit in hits))
    return f"{cost:6.1f} us a delta, {held / len(pieces):8.2f} characters held, refused {labels}"


def run_seconds(text: str, plugins: list[object]) -> float:
    with SyncClient(ScriptedModel(deltas(text)), plugins=plugins) as client:
        began = time.process_time()
        client.run("Go")
        return time.process_time() - began


def main() -> None:
    texts = {"prose": prose(), "links": WITH_LINKS * 2000, "code": code()[:1_000_000]}
    for name, text in texts.items():
        print(f"{name:6}{len(text):>10,} {scan(text)}")
    plain = run_seconds(prose(), [])
    for plugin in (Links(allow=ALLOW), Guard(r"https?://\S+", action="redact")):
        ratio = run_seconds(prose(), [plugin]) / plain
        print(f"a run on prose with {type(plugin).__name__}: {ratio:.1f} times the CPU of none")
    for unit in HOSTILE:
        for size in (20_000, 80_000):
            print(f"{unit[:20]!r:24}{size:>7,} {scan(unit * (size // len(unit)))}")


if __name__ == "__main__":
    main()
