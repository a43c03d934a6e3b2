"""What a long history costs the proxy, and other streams. docs/performance.md has the method."""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.histories import Turn, agent_turns, request_body
from benchmarks.private_histories import private_turns
from benchmarks.proxies import HERE, RunningProxy, add_against_option, running_proxy
from benchmarks.proxy_requests import cpu_of_request
from benchmarks.short_replies import running_upstream
from benchmarks.stalls import longest_stall

MESSAGES = 400
SIZE = 1_750_000  # of the results, which makes a body of 1.9 MB
REPEATS = 9

_MASK = "mask = true"
_SCREEN = 'on = ["text", "tool_input", "input", "tool_result"]'


class Row(NamedTuple):
    """`settings` go to each of the `plugins`."""

    name: str
    plugins: Sequence[str] = ()
    settings: str = ""
    as_one_message: bool = False


ROWS = [
    Row("no plugin"),
    Row("`pii` masks", ["pii"], _MASK),
    Row("`secrets` masks", ["secrets"], _MASK),
    Row("both mask", ["secrets", "pii"], _MASK),
    Row("both mask, one message", ["secrets", "pii"], _MASK, as_one_message=True),
    Row("both screen", ["secrets", "pii"], _SCREEN),
    Row("both screen, one message", ["secrets", "pii"], _SCREEN, as_one_message=True),
]


class Figures(NamedTuple):
    """In seconds."""

    first_cpu: float
    repeated_cpu: float
    first_stall: float
    repeated_stall: float


def bodies_for(row: Row) -> list[bytes]:
    """A history, and then the same with one more message each time."""
    turns = private_turns(MESSAGES + REPEATS, SIZE)
    history, further = turns[:MESSAGES], turns[MESSAGES:]
    if row.as_one_message:
        history = [Turn("user", "\n".join(turn.text for turn in history), "")]
    return [request_body("chat", history + further[:count]) for count in range(1 + REPEATS)]


@contextmanager
def new_proxy(row: Row, upstream: str, checkout: Path) -> Iterator[RunningProxy]:
    """It has served one tiny request, so that imports are not counted."""
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "streamhooks.toml")
        config.write_text("".join(f"[plugins.{name}]\n{row.settings}\n" for name in row.plugins))
        flags = [flag for name in row.plugins for flag in ("-p", name)]
        with (
            patch.dict(os.environ, STREAMHOOKS_CONFIG=str(config)),
            running_proxy(upstream, *flags, checkout=checkout) as proxy,
        ):
            cpu_of_request(proxy, "chat", request_body("chat", agent_turns(1)))
            yield proxy


def measure(row: Row, upstream: str, checkout: Path) -> Figures:
    """Stalls are measured on a second proxy, or the other stream's CPU would be counted."""
    bodies = bodies_for(row)
    with new_proxy(row, upstream, checkout) as proxy:
        cpu = [cpu_of_request(proxy, "chat", body) for body in bodies]
    with new_proxy(row, upstream, checkout) as proxy:
        requests = [partial(cpu_of_request, proxy, "chat", body) for body in bodies[:4]]
        stalls = [longest_stall(proxy, request) for request in requests]
    return Figures(cpu[0], statistics.median(cpu[1:]), stalls[0], statistics.median(stalls[1:]))


def _print(name: str, figures: Figures, base: Figures) -> None:
    cells = [
        f"{figures.first_cpu * 1000:.0f}",
        f"{figures.first_cpu / base.first_cpu:.1f}",
        f"{figures.repeated_cpu * 1000:.1f}",
        f"{figures.repeated_cpu / base.repeated_cpu:.1f}",
        f"{figures.first_stall * 1000:.0f}",
        f"{figures.repeated_stall * 1000:.0f}",
    ]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_against_option(parser)
    parser.add_argument("--only", default="", help="the rows that have this in their name")
    options = parser.parse_args()
    head = "| Plugins | First: CPU ms | Ratio | Again: CPU ms | Ratio "
    head += "| Stall, first: ms | Stall, again: ms |"
    print(head, "|---" * (head.count("|") - 1) + "|", sep="\n")
    # The first release can mask only with `pii`, and screens nothing.
    checkouts = [(HERE, ROWS, ""), (options.against, ROWS[:2], "the other: ")]
    with running_upstream() as upstream:
        for checkout, (no_plugin, *rows), label in checkouts:
            if checkout is None:
                continue
            base = measure(no_plugin, upstream, checkout)
            _print(label + no_plugin.name, base, base)
            for row in rows:
                if options.only in row.name:
                    _print(label + row.name, measure(row, upstream, checkout), base)


if __name__ == "__main__":
    main()
