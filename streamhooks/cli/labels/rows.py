"""Reads the rows of a labelled file, which is CSV or JSON lines."""

from __future__ import annotations

import csv
import io
import json
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from streamhooks import limits
from streamhooks.errors import ConfigError

_COLUMNS = ("text", "label")
_SEPARATORS = ",;\t|"
_HEADER_LINES = 50  # a title may stand above the header


class Row(NamedTuple):
    """`number` is the row in a spreadsheet, or the line in a file of JSON lines."""

    number: int
    text: str
    label: str


def parse_rows(content: str) -> list[Row]:
    """Raises `ConfigError`, naming the row, for anything that could be read in two ways."""
    start = content.lstrip()
    if start.startswith("[") and start[1:].lstrip().startswith("{"):
        raise ConfigError("this is one JSON array; write one object on each line")
    rows = list(_json_rows(content) if start.startswith("{") else _csv_rows(content))
    if not rows:
        raise ConfigError("there are no labelled texts in it")
    for row in rows:
        if not row.text.strip():
            raise ConfigError(f"row {row.number}: the text is empty")
    return rows


def _json_rows(content: str) -> Iterator[Row]:
    # Not `splitlines`, which also breaks at characters that a JSON string may hold.
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        try:
            # An object is read as a tuple of pairs, so that a key that is there twice shows.
            pairs = json.loads(line, object_pairs_hook=tuple)
        except (ValueError, RecursionError):
            pairs = None
        if not isinstance(pairs, tuple):
            raise ConfigError(f"row {number}: it is not one whole JSON object")
        text, label = (pairs[at][1] for at in _find_columns([key for key, _ in pairs], number))
        if not isinstance(text, str):
            raise ConfigError(f"row {number}: the text is not a string")
        yield Row(number, text, _as_written(label))


def _as_written(label: object) -> str:
    """A label from JSON as it would stand in a cell."""
    if isinstance(label, list) and all(isinstance(each, str) for each in label):
        return ", ".join(label)
    return "" if label is None else str(label)


def _csv_rows(content: str) -> Iterator[Row]:
    csv.field_size_limit(limits.FILE_BYTES)
    lines = io.StringIO(content)
    header_number, header, separator = _find_header(lines)
    text_at, label_at = _find_columns(header, header_number)
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    for number in count(header_number + 1):
        try:
            cells = next(records, None)
        except csv.Error:
            advice = 'put the whole text in quotes, and write each " in it twice'
            raise ConfigError(f"row {number}: its quotes do not pair up; {advice}") from None
        if cells is None:
            return
        if cells == header or not "".join(cells).strip():
            continue
        if "".join(cells[len(header) :]).strip():
            advice = f"put quotes around a text that holds {separator!r}"
            raise ConfigError(f"row {number}: it has more cells than the header; {advice}")
        cells += [""] * (len(header) - len(cells))
        yield Row(number, cells[text_at], cells[label_at])


def _find_header(lines: Iterator[str]) -> tuple[int, list[str], str]:
    """Read up to the header. Return its number, its cells, and the separator that it uses."""
    for number, line in enumerate(islice(lines, _HEADER_LINES), 1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            if {_plain(cell) for cell in cells}.issuperset(_COLUMNS):
                return number, cells, separator
    raise ConfigError("no header names the columns 'text' and 'label', and no JSON object is first")


def _find_columns(names: Sequence[str], number: int) -> list[int]:
    plain = [_plain(name) for name in names]
    for column in _COLUMNS:
        if plain.count(column) != 1:
            amount = "more than one" if column in plain else "no"
            raise ConfigError(f"row {number}: it has {amount} {column!r}")
    return [plain.index(column) for column in _COLUMNS]


def _plain(name: str) -> str:
    return name.strip().lower()
