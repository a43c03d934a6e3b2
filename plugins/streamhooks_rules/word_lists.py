"""Takes the words out of a word file, which may be a table that a spreadsheet has saved.

Read as plain lines, a table would give phrases such as "Kestrel,internal" that never match. So a
table either has a header that says which column holds the words, or it is refused.
"""

from __future__ import annotations

import csv
import io
import re

from streamhooks import ConfigError

_SEPARATORS = "\t,;|"
_TABLE_SUFFIXES = (".csv", ".tsv")
_NO_ROW = re.compile(r"sep=.|```\w*")  # a hint for Excel, or a fence from a chat
_ONE_CELL = re.compile(r'"[^"]*"|(?<![\d,])\d{1,3}(?:,\d{3})+\b')  # as is a number such as 1,000
# A bare "name" is left out, since it may as well be that of whoever added the row.
_HEADING = re.compile(
    r"(?:(?:banned|blocked|forbidden|prohibited|restricted|bad)[\s_-]*)?"
    r"(?:(?:key[\s_-]?)?word|term|phrase)s?:?",
    re.IGNORECASE,
)


def words_in(text: str, suffix: str) -> list[str]:
    """`suffix` is that of the file's name. Raises `ConfigError` for a table that is unclear."""
    # A comment becomes an empty line, so that the others keep their numbers.
    lines = ["" if line.startswith("# ") else line for line in text.split("\n")]
    is_named_as_table = suffix.lower() in _TABLE_SUFFIXES
    if is_named_as_table:
        lines = ["" if _NO_ROW.fullmatch(line) else line for line in lines]
    text = "\n".join(lines)
    separator = _separator(text, is_named_as_table)
    if separator is None and not is_named_as_table:
        return lines
    # Without a separator a row is one cell, which may still be in quotes.
    rows = _rows(text, separator or "\0")
    filled = sorted({n for row in rows.values() for n, cell in enumerate(row) if cell})
    if len(filled) > 1:
        return _column_under_heading(rows)
    return _without_heading({line: row[filled[0]] for line, row in rows.items()})


def _separator(text: str, is_named_as_table: bool) -> str | None:
    """What separates the columns, if there are any. A phrase may have a comma too."""
    lines = [line for line in _ONE_CELL.sub("cell", text).split("\n") if line.strip()]
    candidates = {}
    for separator in _SEPARATORS:
        having = [line for line in lines if separator in line]
        # In a phrase, a space follows a comma. A tab beside no other text is only an indent.
        divides = r"\S *\t\s*\S" if separator == "\t" else rf"[{separator}](?! )"
        divided = [line for line in having if re.search(divides, line)]
        if is_named_as_table:
            is_table = bool(divided) or len(having) == len(lines) > 1
        else:
            is_table = len(divided) > max(len(lines) / 2, 1)
        if is_table:
            candidates[separator] = len(having)
    return max(candidates, key=candidates.__getitem__, default=None)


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
        f"{widest_line}: this is a table of several columns; put the heading 'word' above the one "
        "to match, or write one word or phrase on each line, in double quotes if it has a comma "
        "and the file is .csv"
    )
