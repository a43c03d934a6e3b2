"""Rewrites a script into the part of bash that tree-sitter-bash reads correctly.

The grammar misreads some valid scripts, and often reports no error. Each of these would hide a
command or a written line:

- It ends a here-document at an indented delimiter, and loses a first line that begins with `\\`.
- It does not look for backticks in a here-document, and takes two pairs of them for one.
- It joins two lines after a pipeline of three commands, or if the second begins with `\\`.
- It splits a word at a line continuation, and at a backslash after a quote.

A long pipeline can also take it minutes and gigabytes.

So here-documents are cut out, backticks become `$(...)`, and each line begins with a space. A pipe
is written as `||`, and `||` as `&&`, which is the same to a reader that takes every branch.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from streamhooks import limits
from streamhooks.calls.budget import Budget
from streamhooks.calls.command import UNKNOWN
from streamhooks.calls.grammars import TooComplexError

_SINGLE_QUOTED = r"\$'(?:[^'\\]|\\.)*+'|'[^']*+'"
_EXPANSION = r"""\\.|`(?:[^`\\]|\\.)*+`|\$\(\(|\$\(|\$\{|\$[$#]"""
_DELIMITER = r"""(?:'[^'\n]*+'|"[^"\n]*+"|\\.|[^\s;&|<>()'"\\])++"""
_IN_CODE = re.compile(
    rf"""{_SINGLE_QUOTED}|{_EXPANSION}|<<<|<<(?P<tabs>-?)[ \t]*+(?P<delimiter>{_DELIMITER})"""
    r"""|(?<![^\s;&|(])\#[^\n]*+|\(\(|\$"|\|[|&]|>\||;[;&]"""
    r"""|[^\s\\`$'"<>()|;]++|[ \t]++|.""",
    re.DOTALL,
)
_IN_TEXT = re.compile(rf"""{_EXPANSION}|[^\\`$"]++|.""", re.DOTALL)
_IN_EXPANSION = re.compile(rf"""{_EXPANSION}|[^\\`$"'(){{}}]++|.""", re.DOTALL)
PIPE = "||"
UNKNOWN_VARIABLE = "${__unknown__}"  # for `UNKNOWN`, which is not valid bash
_OPERATORS = {"|": PIPE, "|&": PIPE, "||": "&&"}
_BEGINS_EXPANSION = re.compile(r"[\w@*#?!$-]")


@dataclass(slots=True)
class HereDocument:
    delimiter: str
    strips_tabs: bool
    expands: bool
    body: str = ""


class Source:
    """`code` is the rewritten script. It reads each here-document from a key of `documents`."""

    def __init__(self, text: str, budget: Budget, *, is_document: bool = False) -> None:
        self.documents: dict[str, HereDocument] = {}
        self._text = text
        self._budget = budget
        self._at = 0
        self._depth = 0
        self._pieces: list[str] = []
        self._awaited: list[HereDocument] = []
        if is_document:
            self._pieces.append('"')
            self._read_text(is_document=True)
            self._pieces.append('"')
        else:
            self._read_code(is_nested=False)
        self.code = "".join(self._pieces)

    def _next(self, tokens: re.Pattern[str]) -> re.Match[str] | None:
        self._budget.take_token()
        while token := tokens.match(self._text, self._at):
            self._at = token.end()
            if token[0] != "\\\n":
                break
        return token

    def _read_code(self, *, is_nested: bool) -> None:
        in_case_head = in_case_pattern = False
        while token := self._next(_IN_CODE):
            text = token[0]
            if text == "\n":
                self._pieces.append("\n ")
                self._read_documents(is_nested=is_nested)
                continue
            if text[0] == "#" and self._pieces[-1:] and self._pieces[-1][-1] not in " \t\n;&|(":
                self._pieces.append("\\#")  # within a word, as in `a\ #b`
                self._at = token.start() + 1
            elif text[0] == "#":
                continue
            elif token["delimiter"]:
                self._await_document(token["delimiter"], strips_tabs=bool(token["tabs"]))
            elif text in _OPERATORS and not in_case_pattern:
                self._pieces.append(_OPERATORS[text])
            elif text[0] == "\\" and text[1:] not in ("", "'"):
                self._pieces.append(f"'{text[1]}'")
            elif text == "\\'":
                self._pieces.append('"\'"')
            elif text == "\\":  # at the very end, where bash keeps it
                self._pieces.append("'\\'")
            else:
                self._read_token(text)
            if text == ")" and is_nested and not in_case_pattern:
                return
            if text in (";;", ";&") or (text == "in" and in_case_head):
                in_case_head, in_case_pattern = False, True
            elif text in (")", "(", "esac"):
                in_case_pattern = False
            elif text in ("case", ";", "|"):
                in_case_head = text == "case"

    def _read_text(self, *, is_document: bool = False) -> None:
        while token := self._next(_IN_TEXT):
            if is_document and token[0] in ('"', '\\"'):
                self._pieces.append('\\"' if token[0] == '"' else '\\\\\\"')
            elif is_document and token[0] == "\\":
                self._pieces.append("\\\\")
            elif token[0] == '"':
                self._pieces.append('"')
                return
            elif token[0][0] in "$`":
                self._read_token(token[0])
            else:
                self._pieces.append(token[0])

    def _read_expansion(self, opener: str) -> None:
        """Within `${...}` and arithmetic, `<<` and `#` are operators."""
        opening, closing = "{}" if opener == "${" else "()"
        unclosed = opener.count(opening)
        while unclosed and (token := self._next(_IN_EXPANSION)):
            unclosed += (token[0] == opening) - (token[0] == closing)
            if token[0] in ("(", "$"):
                self._pieces.append(token[0])
            else:
                self._read_token(token[0])

    def _read_token(self, text: str) -> None:
        """Copies a token, and all that it encloses if it opens something."""
        if text == "$" and not _BEGINS_EXPANSION.match(self._text, self._at):
            self._pieces.append("\\$")
            return
        if text == "${" and self._text.startswith(UNKNOWN, self._at - 2):
            self._pieces.append(UNKNOWN_VARIABLE)
            self._at += len(UNKNOWN) - 2
            return
        is_backticks = len(text) > 1 and text[0] == "`"
        if not is_backticks and text not in ("(", "$(", "((", "$((", "${", '"', '$"'):
            self._pieces.append(text)
            return
        self._depth += 1
        if self._depth > limits.CODE_DEPTH:
            raise TooComplexError
        if is_backticks:
            self._read_backticks(text[1:-1])
        elif text in ('"', '$"'):
            self._pieces.append('"')
            self._read_text()
        elif text in ("(", "$("):
            self._pieces.append(text)
            self._read_code(is_nested=True)
        else:
            self._pieces.append(text)
            self._read_expansion(text)
        self._depth -= 1

    def _read_backticks(self, inside: str) -> None:
        outer = self._text, self._at
        self._text, self._at = re.sub(r"\\([$`\\])", r"\1", inside), 0
        self._pieces.append("$( " if inside.strip() else "$( :")
        self._read_code(is_nested=False)
        self._pieces.append(")")
        self._text, self._at = outer

    def _await_document(self, word: str, *, strips_tabs: bool) -> None:
        delimiter = re.sub(r"""'([^']*)'|"([^"]*)"|\\(.)""", r"\1\2\3", word)
        document = HereDocument(delimiter, strips_tabs, expands=delimiter == word)
        key = f"/dev/here-document/{len(self.documents)}"
        self.documents[key] = document
        self._awaited.append(document)
        self._pieces.append(f"<{key}")

    def _read_documents(self, *, is_nested: bool) -> None:
        for document in self._awaited:
            lines = []
            while self._at < len(self._text):  # bash lets the script's end close a document
                start = self._at
                line = self._next_line(joins=document.expands)
                if document.strips_tabs:
                    line = line.lstrip("\t")
                if line == document.delimiter:
                    break
                if is_nested and line.startswith(document.delimiter + ")"):
                    self._at = self._text.index(")", start + len(document.delimiter))
                    break
                lines.append(line + "\n")
            document.body = "".join(lines)
        self._awaited.clear()

    def _next_line(self, *, joins: bool) -> str:
        """With `joins`, a line that ends in a backslash is one with the next, even a delimiter."""
        parts: list[str] = []
        while True:
            start = self._at
            self._at = self._text.find("\n", start) + 1 or len(self._text)
            line = self._text[start : self._at].removesuffix("\n")
            backslashes = len(line) - len(line.rstrip("\\"))
            if not joins or backslashes % 2 == 0 or self._at == len(self._text):
                return "".join([*parts, line])
            parts.append(line[:-1])
