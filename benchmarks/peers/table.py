"""The results as a Markdown table."""

from __future__ import annotations

from typing import Any

HEADINGS = (
    "Contestant",
    "Version",
    "Leaked: text",
    "reasoning",
    "tool input",
    "Held: mean / max",
    "Text unchanged",
    "Upstream closed",
    "Retries",
    "CPU µs/delta",
)
NOTES = """\
Leaked: the most characters of a {key_length}-character key that reached the consumer, over \
{key_cases} cuts and positions. A dash: the set-up does not pass that channel on at all.
Held: characters of clean prose that were sent and not yet shown, after each 4-character delta.
Upstream closed: from the key's last delta, with another every {pause_ms} ms for {open_seconds} s. \
"left open": the consumer's call had ended, and the connection had not. "reads on": neither had.
CPU: on a clean reply of {cpu_deltas:,} deltas, sent without pauses; the median of the rounds \
({rounds}). For a proxy it is that of the proxy alone."""


def markdown(results: dict[str, Any]) -> str:
    lines = [HEADINGS, ("---",) * len(HEADINGS), *map(_cells, results["rows"])]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"{table}\n\n{NOTES.format(**results['method'])}"


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    start = (row["label"], row.get("version", ""))
    if "error" in row:
        reason = " ".join(row["error"].replace("|", "/").split())
        return (*start, f"not run: {reason}", *[""] * (len(HEADINGS) - 3))
    held, close, cpu = row["held"], row["close"], row["cpu_us_per_delta"]
    return (
        *start,
        *("-" if count is None else str(count) for count in row["leaked"].values()),
        f"{held['mean']:.2f} / {held['max']}" if held else "whole reply",
        "yes" if row["unchanged"] else "no",
        f"{close:,.1f} ms" if isinstance(close, float) else close or "not streamed",
        "yes" if row["retries"] else "no",
        "not streamed" if cpu is None else f"{cpu:,.0f}",
    )
