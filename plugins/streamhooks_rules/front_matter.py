"""Reads front matter as people write it.

Strict YAML refuses `globs: *.py` and `"\\d+"`, and reads `"\\bfoo"` as a backspace. So the
outline is read here, plain values are taken as typed, and YAML only unquotes.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

_KEY = re.compile(r"""(["']?)([A-Za-z_][\w -]*?)\1\s*:(?:\s+|$|(?=["'\[]))""")
# As in `action:stop`. The empty group gives the key the same number as in `_KEY`.
_KEY_WITHOUT_SPACE = re.compile(r"()([A-Za-z_][\w-]*):")
_ITEM = re.compile(r"-(?:\s+|$)")
_COMMENT = re.compile(r"(?:^|\s+)#.*")
_BLOCK_SCALAR = re.compile(r"[|>][-+0-9]{0,2}\s*(?:#.*)?")
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_YAML_ESCAPE = re.compile(r'\\(?:[\\"/ntr\n]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})')
# Brackets that hold only ranges, escapes and punctuation are a character class, not a list.
_CHARACTER_CLASS = re.compile(r"""\[\^?(?:\w-\w|\\.|[^\w\s,'"\[\]]|_)+\]""")
_BARE_GLOBS = re.compile(r"\[(?=.*\*(?:\.[\w{]|\*))[\w*./{}, -]+\]")
_COMMA_OUTSIDE_BRACES = re.compile(r",\s*(?![^{]*\})")
_LIST_ITEM_KEY = "this item"  # an item has no key, so error messages call it this
_CURLY_QUOTED = re.compile("[\u2018\u201c].*[\u2019\u201d]")


class Problem(Exception):
    """Something wrong at a line of a rule file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Line(NamedTuple):
    """Some text, with the number of the line of the rule file that it belongs to."""

    number: int
    text: str

    @property
    def indent(self) -> int:
        expanded = self.text.expandtabs(4)
        return len(expanded) - len(expanded.lstrip())

    @property
    def is_blank(self) -> bool:
        """Whether the line is empty or only a comment."""
        return not self.text.strip() or self.text.lstrip().startswith("#")


@dataclass(frozen=True, slots=True)
class Entry:
    """A key with its value, which is parsed only when a caller says what form it should have.

    `inline` is the text after the colon, and `below` is the following lines that belong to the key.
    """

    key: str
    line: int
    inline: str
    below: list[Line]

    def items(self) -> list[Line]:
        """Return the value as a list. A single value is a list of one."""
        if not self._is_block_list():
            return self._values()
        items = _group_lines(self.below, _list_item)
        return [value for item in items for value in item._values()]

    def tokens(self) -> list[Line]:
        """Return the value as `items` does, for a key that takes names or globs and no patterns.

        The caller splits the items at commas. YAML itself would refuse `[*.py, *.pyi]`.
        """
        if bare := re.fullmatch(r"\[(.*)\]", _COMMENT.sub("", self.inline)):
            return [Line(self.line, bare[1])]
        if self.is_folded():
            lines = [Line(self.line, self.inline), *self.below]
            return [Line(number, _COMMENT.sub("", text)) for number, text in lines]
        return self.items()

    def members(self) -> list[Entry]:
        """Return the entries of a value that is a mapping."""
        if self.inline.startswith("{"):
            mapping = self._load_yaml("\n".join([self.inline, *(line.text for line in self.below)]))
            return [
                Entry(key, self.line, _as_flow_list(value), []) for key, value in mapping.items()
            ]
        if _COMMENT.sub("", self.inline):
            raise Problem(self.line, f"{self.key} takes keys of its own, indented below it")
        return entries(self.below)

    def is_list(self) -> bool:
        """Return whether the value is written as a list, even one of a single item."""
        lines = [self.inline, *(line.text.lstrip() for line in self.below)]
        first = next((text for text in lines if _COMMENT.sub("", text)), "")
        return first.startswith(("[", "- "))

    def text(self) -> str:
        """Return a single value, or "" if there is none. Raises `Problem` for several."""
        items = self.items()
        if len(items) > 1:
            raise Problem(self.line, f"{self.key} takes one value, not a list")
        return items[0].text if items else ""

    def prose(self) -> str:
        """Return a single value in which brackets are only text, as in `replacement: [removed]`."""
        if self.inline.startswith("[") or re.fullmatch(r"#\S*", self.inline):
            return re.sub(r"\s+#.*", "", self.inline)
        return self.text()

    def is_folded(self) -> bool:
        """Return whether several unquoted lines would be joined into one value, as YAML does."""
        lines = [self.inline, *(line.text.strip() for line in self.below)]
        bare = [text for text in lines if _COMMENT.sub("", text)]
        return len(bare) > 1 and not bare[0].startswith(("[", "-", "|", "'", '"'))

    def _is_block_list(self) -> bool:
        """Return whether the value is a list of `- item` lines below the key."""
        if _COMMENT.sub("", self.inline):
            return False
        first = next((line for line in self.below if not line.is_blank), None)
        return first is not None and bool(_ITEM.match(first.text.lstrip()))

    def _values(self) -> list[Line]:
        """Read any value but a block list: a block scalar, quoted or plain text, or `[a, b]`."""
        if _BLOCK_SCALAR.fullmatch(self.inline):
            return self._block_scalar()
        lines = [self.inline, *(line.text.strip() for line in self.below)]
        source = "\n".join(text for text in lines if text and not text.startswith("#"))
        values = self._parse_values(source)
        if not all(isinstance(value, str) for value in values):
            raise Problem(self.line, f"{self.key} takes plain values; put each in single quotes")
        if any(_CURLY_QUOTED.fullmatch(value) and f"'{value}'" not in source for value in values):
            raise Problem(self.line, f"{self.key} is in curly quotes; use straight ones")
        return [Line(self.line, value) for value in values]

    def _block_scalar(self) -> list[Line]:
        """Read the indented text below a `|` or `>`."""
        block = textwrap.dedent("\n".join(line.text.expandtabs(4) for line in self.below))
        text = self._load_yaml(f"{self.inline}\n{textwrap.indent(block, '  ')}")
        return [Line(self.line, text.strip("\n"))] if text.strip() else []

    def _parse_values(self, source: str) -> list[Any]:
        if source.startswith(("'", '"')):
            return list(self._load_yaml(f"[{source}\n]"))
        plain = " ".join(_COMMENT.sub("", text) for text in source.split("\n"))
        if source.startswith("["):
            values = self._flow_list(source, plain)
            if values is not None:
                return values
        if any(_KEY.match(line.text.lstrip()) for line in self.below if not line.is_blank):
            raise Problem(self.line, f"a key is indented under {self.key}; unindent it")
        return [plain] if plain else []

    def _flow_list(self, source: str, plain: str) -> list[Any] | None:
        """Read `[a, b]`. Return `None` for what only begins like a list, as `[a-z]+@` does.

        `plain` is `source` on one line and without comments.
        """
        if self.key == _LIST_ITEM_KEY or _CHARACTER_CLASS.fullmatch(plain):
            return None
        if _BARE_GLOBS.fullmatch(plain):
            return _COMMA_OUTSIDE_BRACES.split(plain[1:-1].strip())
        try:
            values = self._load_yaml(source)
        except Problem:
            begins_with_quote = re.match(r"""\[\s*["']""", source)
            has_comma_or_no_end = re.match(r"\[[^\]]*(?:, |$)", plain)
            if begins_with_quote or has_comma_or_no_end:
                raise  # it was meant as a list
            return None
        return values if isinstance(values, list) else None

    def _load_yaml(self, source: str) -> Any:
        """Parse `source` as YAML in which every scalar is a string. Raises `Problem`."""
        if source[0] not in "|>":
            source = _QUOTED.sub(_protect_backslashes, source)
            # YAML refuses tabs, so those outside quotes become spaces.
            source = re.sub(f"({_QUOTED.pattern})|\t", lambda found: found[1] or " ", source)
        try:
            return yaml.load(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            advice = "check its quotes and brackets, or put each value in single quotes"
            raise Problem(self.line, f"cannot read the value of {self.key}; {advice}") from None


def _as_flow_list(value: Any) -> str:
    """Write a parsed value back as `['a', 'b']` on one line, for an `Entry` to read."""
    items = value if isinstance(value, list) else [value]
    return str(yaml.safe_dump(items, default_flow_style=True, default_style="'", width=2**30))


def _protect_backslashes(quoted: re.Match[str]) -> str:
    """Double the backslashes of a double-quoted string that was written as a regular expression.

    The sign of one is an escape such as `\\d` or `\\b`, which is not among YAML's common ones.
    """
    text = quoted[0]
    if text[0] == "'" or "\\" not in _YAML_ESCAPE.sub("", text):
        return text
    pieces = re.split(r"(\\.)", text)
    return "".join(piece if piece == '\\"' else piece.replace("\\", "\\\\") for piece in pieces)


def split_document(text: str) -> tuple[list[Line], str]:
    """Return the lines of the front matter, and the body. Without front matter, all is body."""
    texts = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = [Line(number, line) for number, line in enumerate(texts, 1)]
    start = next((index for index, line in enumerate(texts) if line.strip()), 0)
    if texts[start].strip() == "---":
        margin = lines[start].indent
        for end in range(start + 1, len(lines)):
            if texts[end].strip() in ("---", "...") and lines[end].indent <= margin:
                body = textwrap.dedent("\n".join(texts[end + 1 :])).strip()
                return lines[start + 1 : end], body
    return [], "\n".join(texts)


def entries(lines: list[Line]) -> list[Entry]:
    """Read lines of `key: value` into entries, in the order in which they are written."""
    return _group_lines(lines, _mapping_key)


def _group_lines(lines: list[Line], begin_entry: Callable[[Line], Entry | None]) -> list[Entry]:
    """Group lines into entries. A line that is indented more than the first continues an entry.

    `begin_entry` is asked about every other line, and returns the entry that it begins, or `None`.
    """
    found: list[Entry] = []
    margin = next((line.indent for line in lines if not line.is_blank), 0)
    for line in lines:
        entry = None
        if not line.is_blank and line.indent <= margin:
            entry = begin_entry(line)
        if entry is not None:
            found.append(entry)
        elif found:
            found[-1].below.append(line)
        elif not line.is_blank:
            raise Problem(line.number, "expected 'key: value'")
    return found


def _mapping_key(line: Line) -> Entry | None:
    text = line.text.strip()
    if key := _KEY.match(text) or _KEY_WITHOUT_SPACE.match(text):
        return Entry(key[2], line.number, text[key.end() :], [])
    if _ITEM.match(text) or text[0] in "]\"'":  # a list may stand at its key's indentation
        return None
    raise Problem(line.number, "expected 'key: value'")


def _list_item(line: Line) -> Entry | None:
    text = line.text.strip()
    if item := _ITEM.match(text):
        return Entry(_LIST_ITEM_KEY, line.number, text[item.end() :], [])
    raise Problem(line.number, "expected '- item'")
