"""Where a rule applies."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches

from streamhooks_rules.front_matter import Line, Problem
from streamhooks_rules.paths import Globs

_CHANNELS = {"text": "text", "thinking": "reasoning", "reasoning": "reasoning"}
_ANY_TOOL = ("tool", "toolcall")
_NO_TOOLS = ("all", "any", "both", "prose", "output", "reply", "response", "assistant")
_TOKEN = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^)]*\)|\{[^}]*\}|\[[^\]]*\]|[^,])+""")
_TOOL = re.compile(
    r"(?:(?P<prefix>tool|toolcall)\s*:\s*)?(?P<name>[\w.-]+)\s*(?:\((?P<glob>.+)\))?", re.I
)


@dataclass(frozen=True, slots=True)
class Scope:
    """Tools go by names in lower case, and `None` is every tool."""

    channels: frozenset[str] = frozenset(["text"])
    tools: frozenset[str | None] = frozenset([None])
    tools_by_path: tuple[tuple[str | None, Globs], ...] = ()

    @property
    def tool_names(self) -> set[str | None]:
        return {*self.tools, *(name for name, _ in self.tools_by_path)}

    def path_gate(self, tool: str | None) -> list[Globs] | None:
        """The globs of which a path of a call must match one, or `None` if it need not."""
        if None in self.tools or tool in self.tools:
            return None
        return [globs for name, globs in self.tools_by_path if name in (None, tool)]


def split_tokens(items: Iterable[Line]) -> Iterator[Line]:
    """At the commas that are outside brackets and quotes."""
    for line, text in items:
        tokens = (found.strip().strip("\"'") for found in _TOKEN.findall(text))
        yield from (Line(line, token) for token in tokens if token)


def parse_scope(items: Iterable[Line]) -> Scope:
    channels: set[str] = set()
    tools: set[str | None] = set()
    by_path = []
    for line, token in split_tokens(items):
        if token.lower() in _CHANNELS:
            channels.add(_CHANNELS[token.lower()])
        elif (tool := _TOOL.fullmatch(token)) is None:
            raise Problem(line, f"{token!r} is no scope; use text, thinking, tool or tool:NAME")
        elif tool["glob"] and (globs := list(split_tokens([Line(line, tool["glob"])]))):
            by_path.append((_tool_name(tool, line), Globs(globs)))
        else:
            tools.add(_tool_name(tool, line))
    return Scope(frozenset(channels), frozenset(tools), tuple(by_path))


def _tool_name(tool: re.Match[str], line: int) -> str | None:
    token, name = tool[0], tool["name"].lower()
    if tool["prefix"]:
        return name
    if name in _ANY_TOOL:
        return None
    # A bare name is a tool's, so a typing slip would make a rule that never fires.
    if name in _NO_TOOLS:
        raise Problem(line, f"unknown scope {token!r}; use text, thinking, tool or tool:{token}")
    if name in _CHANNELS:
        raise Problem(line, f"{name} has no path; only a tool takes a glob")
    if close := get_close_matches(name, [*_CHANNELS, *_ANY_TOOL], n=1, cutoff=0.75):
        raise Problem(line, f"unknown scope {token!r}; did you mean {close[0]}, or tool:{token}?")
    return name
