"""Draws the JSON of `python -m benchmarks.peers` as an SVG: leak, hold-back and CPU."""

from __future__ import annotations

import argparse
import json
from collections.abc import Callable, Iterator
from html import escape
from pathlib import Path
from typing import Any

Row = dict[str, Any]

# Mid tones, which show on a white page and on a dark one.
INK, THEIRS, OURS = "#737d88", "#8c96a1", "#2f81f7"
LABELS, PANEL, LONGEST_BAR = 225, 195, 135
TOP, LINE, BAR = 46, 22, 13


def _leak(row: Row) -> float | str:
    count: int | None = row["leaked"]["text"]
    return "no text" if count is None else count


def _held(row: Row) -> float | str:
    return row["held"]["mean"] if row["held"] else "the whole reply"


def _cpu(row: Row) -> float | str:
    return row["cpu_us_per_delta"] or "not streamed"


PANELS: list[tuple[str, str, Callable[[Row], float | str]]] = [
    ("Key leaked in text", "characters, worst case", _leak),
    ("Clean text held back", "characters, mean", _held),
    ("CPU", "µs per delta", _cpu),
]


def svg(rows: list[Row]) -> str:
    width, height = LABELS + PANEL * len(PANELS), TOP + LINE * len(rows) + 4
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" fill="{INK}">',
            "<title>Leak, hold-back and CPU of each guard. Less is better.</title>",
            *(
                _text(LABELS - 12, _baseline(index), row["label"], f'text-anchor="end"{_mark(row)}')
                for index, row in enumerate(rows)
            ),
            *(part for index in range(len(PANELS)) for part in _panel(index, rows)),
            "</svg>\n",
        ]
    )


def _panel(column: int, rows: list[Row]) -> Iterator[str]:
    title, unit, value_of = PANELS[column]
    left = LABELS + PANEL * column
    values = ["not run" if "error" in row else value_of(row) for row in rows]
    largest = max((value for value in values if not isinstance(value, str)), default=0) or 1
    yield _text(left, 17, title, 'font-weight="bold"')
    yield _text(left, 34, unit, 'font-size="12"')
    yield f'<path d="M{left} {TOP}v{LINE * len(rows)}" stroke="{THEIRS}"/>'
    for index, (row, value) in enumerate(zip(rows, values, strict=True)):
        y = _baseline(index)
        if isinstance(value, str):
            yield _text(left + 6, y, value, 'font-style="italic"')
            continue
        length = round(value / largest * LONGEST_BAR)
        fill = OURS if _mark(row) else THEIRS
        yield f'<rect x="{left}" y="{y - 11}" width="{length}" height="{BAR}" fill="{fill}"/>'
        figure = f"{value:,.0f}" if value >= 10 else f"{value:.2g}"
        yield _text(left + length + 6, y, figure, _mark(row))


def _baseline(index: int) -> int:
    return TOP + LINE * index + 15


def _mark(row: Row) -> str:
    return f' fill="{OURS}" font-weight="bold"' if row["name"].startswith("streamhooks") else ""


def _text(x: int, y: int, text: str, style: str) -> str:
    return f'<text x="{x}" y="{y}" {style.strip()}>{escape(text)}</text>'


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers.chart", description=__doc__)
    parser.add_argument("json", type=Path)
    parser.add_argument("svg", type=Path)
    options = parser.parse_args(arguments)
    options.svg.write_text(svg(json.loads(options.json.read_text())["rows"]), encoding="utf-8")


if __name__ == "__main__":
    main()
