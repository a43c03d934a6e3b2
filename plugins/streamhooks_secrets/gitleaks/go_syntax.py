"""Turns a regular expression in Go's syntax into one that means the same in Python's."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field
from functools import cache

import regex

_ESCAPE = r"\\[pP](?:\{[^}]*\}|.)|\\x\{[0-9A-Fa-f]+\}|\\x..|\\[0-7]{1,3}|\\."
_POSIX_CLASS = r"\[:\^?[a-z]+:\]"
_TOKEN = re.compile(
    rf"""
      \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<escape>{_ESCAPE})
    | \[(?P<set>\^?+\]?+(?:{_POSIX_CLASS}|\\.|[^\]\\])*+)\]
    | \(\?(?P<flags>[imsU]*(?:-[imsU]+)?[:)])
    | (?P<open>\((?:\?P?<\w+>)?)
    | (?P<repeat>(?:[*+?]|\{{\d+(?:,\d*)?\}})\??)
    | (?P<other>.)
    """,
    re.VERBOSE | re.DOTALL,
)
_SET_ITEM = re.compile(
    rf"(?P<many>{_POSIX_CLASS}|\\[dDsSwW]|\\[pP](?:\{{[^}}]*\}}|.))"
    rf"|(?P<first>{_ESCAPE}|.)(?:-(?P<last>{_ESCAPE}|.))?",
    re.DOTALL,
)


@dataclass(slots=True)
class _Group:
    """In Go, `(?i)` holds up to the end of its group. Python needs `(?i:...)` in each branch."""

    is_ungreedy: bool = False
    flag_groups: list[str] = field(default_factory=list)

    def end_of_branch(self) -> str:
        return ")" * len(self.flag_groups)


def to_python(source: str) -> str:
    """Groups keep their numbers. Raises `ValueError` for what is not valid."""
    groups = [_Group()]
    written = ["(?a)"]  # Go's \w, \d, \s and \b know only ASCII
    for token in _TOKEN.finditer(source):
        group, text = groups[-1], token[0]
        match token.lastgroup:
            case "quoted":
                text = re.escape(token["quoted"])
            case "escape":
                text = f"[{_named_set(text)}]" if text[1] in "pP" else _escape(text)
            case "set":
                text = _set(token["set"])
            case "flags":
                text = _apply_flags(token["flags"], groups)
            case "open":
                groups.append(_Group(group.is_ungreedy))
                text = "("  # Go lets two groups have one name
            case "repeat" if group.is_ungreedy:
                text = text[:-1] if len(text) > 1 and text.endswith("?") else f"{text}?"
            case "other" if text == "|":
                text = f"{group.end_of_branch()}|{''.join(group.flag_groups)}"
            case "other" if text == ")":
                if len(groups) == 1:
                    raise ValueError("a ) closes no group")
                text = f"{groups.pop().end_of_branch()})"
            case "other" if text == "{":  # as in {,5}, which Go takes for text
                text = r"\{"
        written.append(text)
    translated = "".join(written) + groups[0].end_of_branch()
    try:
        re.compile(translated)
    except re.error as error:
        raise ValueError(error.msg) from None
    except (OverflowError, RecursionError):
        raise ValueError("it is too large") from None
    return translated


def _apply_flags(written: str, groups: list[_Group]) -> str:
    """`written` is what follows `(?`, such as `i)` or `s-i:`."""
    on, _, off = written[:-1].partition("-")
    is_ungreedy = "U" not in off and ("U" in on or groups[-1].is_ungreedy)
    on, off = on.replace("U", ""), off.replace("U", "")
    opening = f"(?{on}-{off}:" if off else f"(?{on}:"
    if written.endswith(":"):
        groups.append(_Group(is_ungreedy))
    else:
        groups[-1].is_ungreedy = is_ungreedy
        groups[-1].flag_groups.append(opening)
    return opening


def _escape(text: str) -> str:
    if text.startswith(r"\x{"):
        return rf"\U{int(text[3:-1], 16):08x}"
    return r"\Z" if text == r"\z" else text


def _set(inside: str) -> str:
    written = ["[^" if inside.startswith("^") else "["]
    for item in _SET_ITEM.finditer(inside.removeprefix("^")):
        if many := item["many"]:
            written.append(many if len(many) == 2 else _named_set(many))
        else:
            ends = filter(None, (item["first"], item["last"]))
            written.append("-".join(_escape(e) if len(e) > 1 else re.escape(e) for e in ends))
    return "".join(written) + "]"


@cache
def _named_set(name: str) -> str:
    """The ranges of a class such as `[:alpha:]` or `\\p{Greek}`, to stand between brackets."""
    flags = regex.ASCII if name.startswith("[") else regex.UNICODE
    try:
        members = regex.compile(f"[{name}]+", flags)
    except regex.error:
        raise ValueError(f"there is no class {name}") from None
    every_character = "".join(map(chr, range(sys.maxunicode + 1)))
    runs = members.finditer(every_character)
    return "".join(rf"\U{run.start():08x}-\U{run.end() - 1:08x}" for run in runs)
