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
_TIGHT_KEY = re.compile(r"()([A-Za-z_][\w-]*):")
_ITEM = re.compile(r"-(?:\s+|$)")
_COMMENT = re.compile(r"(?:^|\s+)#.*")
_BLOCK_SCALAR = re.compile(r"[|>][-+0-9]{0,2}\s*(?:#.*)?")
_QUOTED = re.compile(r"""'(?:[^']|'')*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_YAML_ESCAPE = re.compile(r'\\(?:[\\"/ntr\n]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4})')
# In brackets, ranges or nothing but signs are a pattern's class and no list.
_CHARACTER_CLASS = re.compile(r"""\[\^?(?:\w-\w|\\.|[^\w\s,'"\[\]]|_)+\]""")
_BARE_GLOBS = re.compile(r"\[(?=.*\*(?:\.[\w{]|\*))[\w*./{}, -]+\]")
_AN_ITEM = "this item"
_CURLY_QUOTED = re.compile("[\u2018\u201c].*[\u2019\u201d]")


class Problem(Exception):
    """Something wrong at a line of a rule file."""

    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line


class Line(NamedTuple):
    number: int
    text: str

    @property
    def indent(self) -> int:
        return len(self.text.expandtabs(4)) - len(self.text.expandtabs(4).lstrip())

    @property
    def is_blank(self) -> bool:
        return not self.text.strip() or self.text.lstrip().startswith("#")


@dataclass(frozen=True, slots=True)
class Entry:
    """A key with its value, which is parsed only when it is asked for."""

    key: str
    line: int
    inline: str
    below: list[Line]

    def items(self) -> list[Line]:
        """The value as a list. A single value is a list of one."""
        lines = [line for line in self.below if not line.is_blank]
        if _COMMENT.sub("", self.inline) or not lines or not _ITEM.match(lines[0].text.lstrip()):
            return self._values()
        return [value for item in _split(self.below, _list_item) for value in item._values()]

    def tokens(self) -> list[Line]:
        """Like `items`, for values that hold no pattern. YAML would refuse `[*.py, *.pyi]`."""
        if bare := re.fullmatch(r"\[(.*)\]", _COMMENT.sub("", self.inline)):
            return [Line(self.line, bare[1])]
        if self.is_folded():
            lines = [Line(self.line, self.inline), *self.below]
            return [Line(number, _COMMENT.sub("", text)) for number, text in lines]
        return self.items()

    def members(self) -> list[Entry]:
        """The value as a mapping."""
        if self.inline.startswith("{"):
            mapping = self._load("\n".join([self.inline, *(line.text for line in self.below)]))
            return [Entry(key, self.line, _flow(value), []) for key, value in mapping.items()]
        if _COMMENT.sub("", self.inline):
            raise Problem(self.line, f"{self.key} takes keys of its own, indented below it")
        return entries(self.below)

    def is_list(self) -> bool:
        lines = [self.inline, *(line.text.lstrip() for line in self.below)]
        first = next((text for text in lines if _COMMENT.sub("", text)), "")
        return first.startswith(("[", "- "))

    def text(self) -> str:
        items = self.items()
        if len(items) > 1:
            raise Problem(self.line, f"{self.key} takes one value, not a list")
        return items[0].text if items else ""

    def prose(self) -> str:
        """One value, in which brackets are only text, as in `replacement: [removed]`."""
        if self.inline.startswith("[") or re.fullmatch(r"#\S*", self.inline):
            return re.sub(r"\s+#.*", "", self.inline)
        return self.text()

    def is_folded(self) -> bool:
        """Whether several bare lines would be joined into one value, as YAML does."""
        lines = [self.inline, *(line.text.strip() for line in self.below)]
        bare = [text for text in lines if _COMMENT.sub("", text)]
        return len(bare) > 1 and not bare[0].startswith(("[", "-", "|", "'", '"'))

    def _values(self) -> list[Line]:
        if _BLOCK_SCALAR.fullmatch(self.inline):
            block = textwrap.dedent("\n".join(line.text.expandtabs(4) for line in self.below))
            text = self._load(f"{self.inline}\n{textwrap.indent(block, '  ')}")
            return [Line(self.line, text.strip("\n"))] if text.strip() else []
        lines = [self.inline, *(line.text.strip() for line in self.below)]
        source = "\n".join(text for text in lines if text and not text.startswith("#"))
        plain = " ".join(_COMMENT.sub("", text) for text in source.split("\n"))
        if source.startswith(("'", '"')):
            values = self._load(f"[{source}\n]")
        elif source.startswith("[") and (values := self._flow_list(source, plain)) is not None:
            pass
        else:
            values = [plain] if plain else []
            if any(_KEY.match(line.text.lstrip()) for line in self.below if not line.is_blank):
                raise Problem(self.line, f"a key is indented under {self.key}; unindent it")
        if not all(isinstance(value, str) for value in values):
            raise Problem(self.line, f"{self.key} takes plain values; put each in single quotes")
        if any(_CURLY_QUOTED.fullmatch(value) and f"'{value}'" not in source for value in values):
            raise Problem(self.line, f"{self.key} is in curly quotes; use straight ones")
        return [Line(self.line, value) for value in values]

    def _flow_list(self, source: str, plain: str) -> list[Any] | None:
        """`None` for what only begins like a list, as the pattern `[a-z]+@` does."""
        if self.key == _AN_ITEM or _CHARACTER_CLASS.fullmatch(plain):
            return None
        if _BARE_GLOBS.fullmatch(plain):
            return re.split(r",\s*(?![^{]*\})", plain[1:-1].strip())
        try:
            values = self._load(source)
        except Problem:
            if re.match(r"""\[\s*["']""", source) or re.match(r"\[[^\]]*(?:, |$)", plain):
                raise
            return None
        return values if isinstance(values, list) else None

    def _load(self, source: str) -> Any:
        if source[0] not in "|>":
            source = _QUOTED.sub(_protect_backslashes, source)
            source = re.sub(f"({_QUOTED.pattern})|\t", lambda found: found[1] or " ", source)
        try:
            return yaml.load(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        except (yaml.YAMLError, RecursionError):
            advice = "check its quotes and brackets, or put each value in single quotes"
            raise Problem(self.line, f"cannot read the value of {self.key}; {advice}") from None


def _flow(value: Any) -> str:
    items = value if isinstance(value, list) else [value]
    return str(yaml.safe_dump(items, default_flow_style=True, default_style="'", width=2**30))


def _protect_backslashes(quoted: re.Match[str]) -> str:
    """A double-quoted string with an escape such as `\\d` was written for regex, not for YAML."""
    text = quoted[0]
    if text[0] == "'" or "\\" not in _YAML_ESCAPE.sub("", text):
        return text
    pieces = re.split(r"(\\.)", text)
    return "".join(piece if piece == '\\"' else piece.replace("\\", "\\\\") for piece in pieces)


def split_document(text: str) -> tuple[list[Line], str]:
    """The lines of the front matter, and the body. Without front matter, all is body."""
    texts = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    lines = [Line(number, line) for number, line in enumerate(texts, 1)]
    start = next((n for n, line in enumerate(texts) if line.strip()), 0)
    if texts[start].strip() == "---":
        margin = lines[start].indent
        for end in range(start + 1, len(lines)):
            if texts[end].strip() in ("---", "...") and lines[end].indent <= margin:
                return lines[start + 1 : end], textwrap.dedent("\n".join(texts[end + 1 :])).strip()
    return [], "\n".join(texts)


def entries(lines: list[Line]) -> list[Entry]:
    return _split(lines, _mapping_key)


def _split(lines: list[Line], begin: Callable[[Line], Entry | None]) -> list[Entry]:
    """Group lines under those at the least indentation that begin an entry."""
    found: list[Entry] = []
    margin = next((line.indent for line in lines if not line.is_blank), 0)
    for line in lines:
        entry = None if line.is_blank or line.indent > margin else begin(line)
        if entry is not None:
            found.append(entry)
        elif found:
            found[-1].below.append(line)
        elif not line.is_blank:
            raise Problem(line.number, "expected 'key: value'")
    return found


def _mapping_key(line: Line) -> Entry | None:
    text = line.text.strip()
    if key := _KEY.match(text) or _TIGHT_KEY.match(text):
        return Entry(key[2], line.number, text[key.end() :], [])
    if _ITEM.match(text) or text[0] in "]\"'":  # a list may stand at its key's indentation
        return None
    raise Problem(line.number, "expected 'key: value'")


def _list_item(line: Line) -> Entry | None:
    text = line.text.strip()
    if item := _ITEM.match(text):
        return Entry(_AN_ITEM, line.number, text[item.end() :], [])
    raise Problem(line.number, "expected '- item'")
