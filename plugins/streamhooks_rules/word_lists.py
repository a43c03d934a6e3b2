"""Takes the words out of a word file, which may be a table that a spreadsheet has saved.

Read as plain lines, a table would give phrases such as "Kestrel,internal" that never match. But a
list may have commas too, as in "1,4-dioxane". So a table is read by the heading of its column of
words. Without one it is refused if it is surely a table, and else read as lines, with a warning.
"""

from __future__ import annotations

import csv
import io
import re
from typing import NamedTuple

from streamhooks import ConfigError

_SEPARATORS = "\t,;|"
_TABLE_SUFFIXES = (".csv", ".tsv")
_NO_ROW = re.compile(r"sep=.|```\w*")  # a hint for Excel, or a fence from a chat
_RULE_ROW = re.compile(r"[-:| ]*---[-:| ]*")  # under the header of a Markdown table
_ONE_CELL = re.compile(r'"[^"]*"|(?<![\d,])\d{1,3}(?:,\d{3})+\b')  # as is a number such as 1,000
_QUOTED_LINE = re.compile(r'^"([^"]*)"\s*$')
# A bare "name" is left out, since it may as well be that of whoever added the row.
_HEADING = re.compile(
    r"(?:(?:banned|blocked|forbidden|prohibited|restricted|bad)[\s_-]*)?"
    r"(?:(?:key[\s_-]?)?word|term|phrase)s?:?",
    re.IGNORECASE,
)


class WordList(NamedTuple):
    words: list[str]
    #: Why the file may have been meant as a table. It begins with the number of a line.
    warning: str | None = None


def read_words(text: str, suffix: str) -> WordList:
    """`suffix` is that of the file's name. Raises `ConfigError` for a table that is unclear."""
    # A comment becomes an empty line, so that the others keep their numbers.
    lines = ["" if line.startswith("# ") else line for line in text.split("\n")]
    is_named_as_table = suffix.lower() in _TABLE_SUFFIXES
    if is_named_as_table:
        lines = ["" if _NO_ROW.fullmatch(line) else line for line in lines]
    text = "\n".join("" if _RULE_ROW.fullmatch(line) else line for line in lines)
    separator, is_surely_table = _separator(text, is_named_as_table)
    if separator is None and not is_named_as_table:
        return WordList(lines)
    try:
        # Without a separator a row is one cell, which may still be in quotes.
        return WordList(_words_of(_rows(text, separator or "\0")))
    except ConfigError as error:
        if is_surely_table:
            raise
        if is_named_as_table:
            lines = [_QUOTED_LINE.sub(r"\1", line) for line in lines]
        return WordList(lines, f"{error}. For now, each whole line is one phrase")


def _separator(text: str, is_named_as_table: bool) -> tuple[str | None, bool]:
    """What may separate columns, and whether it cannot well be a part of the phrases instead."""
    lines = [line for line in _ONE_CELL.sub("cell", text).split("\n") if line.strip()]
    found: tuple[str | None, bool] = None, False
    most_lines = 0
    for separator in _SEPARATORS:
        having = [line for line in lines if separator in line]
        divider = _divider(separator, is_named_as_table)
        divided = sum(1 for line in having if re.search(divider, line))
        mostly_divides = divided > len(lines) / 2
        if is_named_as_table:
            is_sure = mostly_divides
            is_possible = divided > 0 or len(having) == len(lines) > 1
        else:
            is_possible = mostly_divides and divided > 1
            is_sure = is_possible and separator == "\t"
        if is_possible and len(having) > most_lines:
            found, most_lines = (separator, is_sure), len(having)
    return found


def _divider(separator: str, is_named_as_table: bool) -> str:
    """A pattern for a separator that stands as it does between cells."""
    if separator == "\t":
        return r"\S *\t\s*\S"  # beside no other text, it is only an indent
    if separator == "," or is_named_as_table:
        return rf"[{separator}](?! )"  # in a phrase, a space follows
    if separator == "|":
        return r"[^|]\|(?! )[^|]|^\|.*\|\s*$"  # and not the code `|sh`
    return r"[^;];[^; ]"  # nor `exit;`


def _words_of(rows: dict[int, list[str]]) -> list[str]:
    filled = sorted({n for row in rows.values() for n, cell in enumerate(row) if cell})
    if len(filled) > 1:
        return _column_under_heading(rows)
    return _without_heading({line: row[filled[0]] for line, row in rows.items()})


def _rows(text: str, separator: str) -> dict[int, list[str]]:
    """The rows that are not empty, by the number of their first line."""
    # Strict, or a quote that is not closed would swallow the words after it.
    trimmed = re.sub(r'(?m)" +$', '"', text)
    reader = csv.reader(
        io.StringIO(trimmed), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows = {}
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                rows[line] = cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"{line}: cannot read this row ({error}); check its quotes") from None
    return rows


def _without_heading(cells: dict[int, str]) -> list[str]:
    """A heading is the first cell, or follows a title and an empty row."""
    lines, words = list(cells), list(cells.values())
    if words and _HEADING.fullmatch(words[0]):
        return words[1:]
    if len(words) > 2 and lines[1] > lines[0] + 1 and _HEADING.fullmatch(words[1]):
        return words[2:]
    return words


def _column_under_heading(rows: dict[int, list[str]]) -> list[str]:
    """A title may stand above the header, but it has fewer cells."""
    widest, widest_line = 0, 0
    for line, row in rows.items():
        width = sum(map(bool, row))
        if width <= widest:
            continue
        widest, widest_line = width, line
        columns = [n for n, cell in enumerate(row) if _HEADING.fullmatch(cell)]
        if len(columns) > 1:
            raise ConfigError(f"{line}: several columns are headed as words; keep one of them")
        if columns:
            (column,) = columns
            below = [each for number, each in rows.items() if number > line and each != row]
            words = [each[column] for each in below if column < len(each)]
            # Or that was no header, and the column says what kind of thing each row has.
            if not words or not all(map(_HEADING.fullmatch, words)):
                return words
            break
    raise ConfigError(
        f"{widest_line}: this looks like several columns; put the heading 'word' above the one "
        "to match, or write one word or phrase on each line, in double quotes if it has a comma "
        "and the file is .csv"
    )
