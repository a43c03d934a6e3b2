"""The precision, recall and CPU of `pii` on labelled texts, beside those of Presidio's defaults.

docs/detection.md has the method and the figures.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks import positives
from benchmarks.peers.contestants import Library
from benchmarks.peers.environments import OFFLINE, CannotRun, last_line, python_for
from benchmarks.texts import SHARED
from streamhooks import Client, ConfigError, Request, read_text_file
from streamhooks_pii import Pii

Span = tuple[int, int]

PRESIDIO = Library("presidio", "presidio-analyzer", ("presidio-analyzer==2.2.366",))
DELTA_SIZE = 4
# Our kinds, and their labels in the texts. Presidio's entities have the same names.
LABELS = {
    "email": "EMAIL_ADDRESS",
    "phone": "PHONE_NUMBER",
    "card": "CREDIT_CARD",
    "iban": "IBAN_CODE",
    "ssn": "US_SSN",
    "ip": "IP_ADDRESS",
    "name": "PERSON",
    "address": "STREET_ADDRESS",
}
NOT_IN_PRESIDIO = {"address"}  # its LOCATION is for towns and countries
WARM_UP = "Ann Lee, 12 High Street, ann@example.com, +44 20 7946 0958, 4111 1111 1111 1111."


@dataclass(frozen=True)
class Row:
    text: str
    spans: list[tuple[int, int, str]]

    def marked(self, kind: str) -> list[Span]:
        return [(start, end) for start, end, label in self.spans if label == LABELS[kind]]


@dataclass(frozen=True)
class Outcome:
    spans: list[list[Span]]  # for each row
    seconds: float


def read_rows(path: Path) -> list[Row]:
    rows = []
    for number, line in enumerate(read_text_file(path).split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            rows.append(Row(row["text"], [(a, b, label) for a, b, label in row["spans"]]))
        except (ValueError, KeyError, TypeError):
            raise ConfigError(
                f'{path}:{number}: expected {{"text": ..., "spans": [[START, END, LABEL], ...]}}'
            ) from None
    if not rows:
        raise ConfigError(f"{path} has no rows")
    return rows


def generated_rows() -> list[Row]:
    """Return made-up values in a sentence that has no cue to their kind."""
    lead = "We have "
    rows = []
    for source, value in positives.personal_data(100):
        kind = next(kind for kind in LABELS if source.startswith(kind))
        span = len(lead), len(lead) + len(value), LABELS[kind]
        rows.append(Row(f"{lead}{value} on file.", [span]))
    return rows


async def run_streamhooks(rows: Sequence[Row], kinds: Any) -> Outcome:
    """Stream each text as a reply, through a client with `pii` for `kinds`, if there are any."""

    async def echo(request: Request) -> AsyncIterator[str]:
        text = request.messages[-1].text
        for start in range(0, len(text), DELTA_SIZE):
            yield text[start : start + DELTA_SIZE]

    plugins = [Pii(kinds=kinds)] if kinds else []
    async with Client(echo, plugins=plugins, autoload=False) as client:
        await client.run(WARM_UP)
        began = time.process_time()
        results = [await client.run(row.text) for row in rows]
        seconds = time.process_time() - began
    spans = [
        [finding.span for finding in result.findings if finding.rule in kinds and finding.span]
        for result in results
    ]
    return Outcome(spans, seconds)


def run_presidio(rows: Sequence[Row], jobs: dict[str, list[str]]) -> dict[str, Outcome]:
    """Give Presidio each text whole, once for each job's kinds."""
    entities = {
        name: [LABELS[kind] for kind in kinds]
        for name, kinds in jobs.items()
        if NOT_IN_PRESIDIO.isdisjoint(kinds)
    }
    order = {"texts": [row.text for row in rows], "jobs": entities, "warm_up": WARM_UP}
    done = subprocess.run(
        # With -P, the modules beside the worker do not hide Presidio's dependencies.
        [python_for(PRESIDIO), "-P", Path(__file__).with_name("presidio_worker.py")],
        input=json.dumps(order),
        capture_output=True,
        text=True,
        # Its check of email addresses would otherwise download the list of public suffixes.
        env={**os.environ, **OFFLINE, "TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS": ""},
    )
    if done.returncode:
        raise CannotRun(last_line(done.stderr))
    return {
        name: Outcome([[(a, b) for a, b in row] for row in job["spans"]], job["seconds"])
        for name, job in json.loads(done.stdout).items()
    }


def overlaps(span: Span, others: Sequence[Span], text: str) -> bool:
    return any(start < span[1] and span[0] < end for start, end in others)


def is_exact(span: Span, others: Sequence[Span], text: str) -> bool:
    return span in others


def is_covered(span: Span, others: Sequence[Span], text: str) -> bool:
    """Return whether every letter and digit of `span` is in one of `others`."""
    places = (place for place in range(*span) if text[place].isalnum())
    return all(any(start <= place < end for start, end in others) for place in places)


def share(
    rule: Callable[[Span, Sequence[Span], str], bool],
    spans: Sequence[Sequence[Span]],
    others: Sequence[Sequence[Span]],
    rows: Sequence[Row],
) -> str:
    """Return the share of `spans` that match `others` in their row by `rule`."""
    matched = [
        rule(span, theirs, row.text)
        for ours, theirs, row in zip(spans, others, rows, strict=True)
        for span in ours
    ]
    return f"{sum(matched) / len(matched):.3f}" if matched else "n/a"


def scores(kind: str, found: list[list[Span]], rows: Sequence[Row]) -> list[str]:
    marked = [row.marked(kind) for row in rows]
    return [
        str(sum(map(len, marked))),
        str(sum(map(len, found))),
        share(overlaps, found, marked, rows),
        share(overlaps, marked, found, rows),
        share(is_exact, found, marked, rows),
        share(is_exact, marked, found, rows),
        share(is_covered, marked, found, rows),
    ]


def show_errors(kind: str, tool: str, found: list[list[Span]], rows: Sequence[Row]) -> None:
    for spans, row in zip(found, rows, strict=True):
        marked = row.marked(kind)
        for error, these, others in (("missed", marked, spans), ("false", spans, marked)):
            for start, end in these:
                if not overlaps((start, end), others, row.text):
                    before = row.text[max(start - 30, 0) : start]
                    print(kind, tool, error, repr(before), repr(row.text[start:end]), sep="\t")


def print_table(
    outcomes: dict[str, dict[str, Outcome]], names: Sequence[str], rows: Sequence[Row]
) -> None:
    print(
        "| Kind | Tool | Marked | Found | Precision | Recall | Exact precision | Exact recall "
        "| Fully covered | CPU, ms a text |\n" + "|---" * 10 + "|"
    )
    for name in names:
        for tool, by_name in outcomes.items():
            if outcome := by_name.get(name):
                cells = scores(name, outcome.spans, rows) if name in LABELS else [""] * 7
                cpu = f"{outcome.seconds / len(rows) * 1000:.2f}"
                print("|", " | ".join([name, tool, *cells, cpu]), "|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", type=Path, default=SHARED / "labelled/pii.jsonl")
    parser.add_argument("--kinds", nargs="+", choices=LABELS, default=list(LABELS))
    parser.add_argument("--generated", action="store_true", help="use made-up values, not a file")
    parser.add_argument("--alone", action="store_true", help="leave Presidio out")
    parser.add_argument("--show", action="store_true", help="print each miss and false alarm")
    options = parser.parse_args()
    jobs = {kind: [kind] for kind in options.kinds}
    patterns = [kind for kind in options.kinds if kind not in ("name", "address")]
    if len(patterns) > 1:
        jobs["the patterns together"] = patterns
    try:
        rows = generated_rows() if options.generated else read_rows(options.path)
        theirs = {} if options.alone else run_presidio(rows, jobs)
        jobs["no plugin"] = []
        ours = {name: asyncio.run(run_streamhooks(rows, kinds)) for name, kinds in jobs.items()}
    except (ConfigError, CannotRun, OSError) as error:
        parser.exit(1, f"{error}\n")
    outcomes = {"streamhooks": ours, "Presidio": theirs}
    if options.show:
        for kind in options.kinds:
            for tool, by_name in outcomes.items():
                if kind in by_name:
                    show_errors(kind, tool, by_name[kind].spans, rows)
    print(f"{len(rows):,} texts, {sum(len(row.text) for row in rows):,} characters\n")
    print_table(outcomes, list(jobs), rows)


if __name__ == "__main__":
    main()
