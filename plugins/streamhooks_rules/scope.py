"""Reads the `scope` of a rule: the channels and tools to which it applies."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from streamhooks_rules.front_matter import Line, Problem
from streamhooks_rules.paths import Globs

_CHANNELS = {"text": "text", "thinking": "reasoning", "reasoning": "reasoning"}
SCREENED = frozenset(["input", "tool_result"])  # each names the tool of that name too
EDITS = frozenset(["write", "edit"])
KINDS = EDITS | {"bash"}  # each names the tool of that name, and every tool of that kind
_ANY_TOOL = ("tool", "toolcall")
# Words that people write as a scope, and that would otherwise pass for the name of a tool.
_MISTAKEN_SCOPES = ("all", "any", "both", "prose", "output", "reply", "response", "assistant")
_TOKEN = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^)]*\)|\{[^}]*\}|\[[^\]]*\]|[^,])+""")
_TOOL = re.compile(
    r"(?:(?P<prefix>tool|toolcall)\s*:\s*)?(?P<name>[\w.-]+)\s*(?:\((?P<glob>.+)\))?", re.I
)


@dataclass(frozen=True, slots=True)
class Scope:
    """Where a rule applies. Tool names are in lower case, and `None` stands for every tool.

    Attributes:
        channels: Any of "text", "reasoning", "input" and "tool_result".
        tools: The tools whose every call is in scope.
        tools_by_path: The tools whose calls are in scope only if a path matches the globs.
    """

    channels: frozenset[str] = frozenset(["text"])
    tools: frozenset[str | None] = frozenset([None])
    tools_by_path: tuple[tuple[str | None, Globs], ...] = ()

    @property
    def tool_names(self) -> set[str | None]:
        return {*self.tools, *(name for name, _ in self.tools_by_path)}

    @property
    def entries(self) -> list[tuple[str | None, Globs | None]]:
        return [*((name, None) for name in self.tools), *self.tools_by_path]


def split_tokens(items: Iterable[Line]) -> Iterator[Line]:
    """Split each item at the commas that are outside brackets and quotes, and unquote it."""
    for line, text in items:
        tokens = (found.strip().strip("\"'") for found in _TOKEN.findall(text))
        yield from (Line(line, token) for token in tokens if token)


def parse_scope(items: Iterable[Line]) -> Scope:
    """Read tokens such as `text`, `tool:bash` and `tool:edit(*.py)`. Raises `Problem`."""
    channels: set[str] = set()
    tools: set[str | None] = set()
    by_path: dict[str | None, list[list[Line]]] = {}
    for line, token in split_tokens(items):
        if token.lower() in _CHANNELS:
            channels.add(_CHANNELS[token.lower()])
            continue
        if token.lower() in SCREENED:
            channels.add(token.lower())
        tool = _TOOL.fullmatch(token)
        if tool is None:
            raise Problem(line, f"{token!r} is no scope; use text, thinking, tool or tool:NAME")
        name = _tool_name(tool, line)
        globs = list(split_tokens([Line(line, tool["glob"] or "")]))
        if globs:
            by_path.setdefault(name, []).append(globs)
        else:
            tools.add(name)
    # `write(*.py), write(!tests/**)` is one list, and so is `write, write(!tests/**)`.
    joined = []
    for name, lists in by_path.items():
        exclusions = [globs for globs in lists if all(glob.text[0] == "!" for glob in globs)]
        others = [globs for globs in lists if globs not in exclusions]
        if exclusions and name in tools:
            tools.remove(name)
            others = []
        excluded = [glob for globs in exclusions for glob in globs]
        joined += [(name, Globs([*globs, *excluded])) for globs in others or [[]]]
    return Scope(frozenset(channels), frozenset(tools), tuple(joined))


def _tool_name(tool: re.Match[str], line: int) -> str | None:
    """Return the name of the tool in a token, or `None` if the token means every tool."""
    token = tool[0]
    name = tool["name"].lower()
    if tool["prefix"]:
        return name
    if name in _ANY_TOOL:
        return None
    # A bare name is a tool's, so a typing slip would make a rule that never fires.
    if name in _MISTAKEN_SCOPES:
        raise Problem(line, f"unknown scope {token!r}; use text, thinking, tool or tool:{token}")
    if name in _CHANNELS:
        raise Problem(line, f"{name} has no path; only a tool takes a glob")
    if close := get_close_matches(name, [*_CHANNELS, *_ANY_TOOL], n=1, cutoff=0.75):
        raise Problem(line, f"unknown scope {token!r}; did you mean {close[0]}, or tool:{token}?")
    return name
