"""Where a rule applies."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from streamhooks_rules.front_matter import Line, Problem

_CHANNELS = {"text": "text", "thinking": "reasoning", "reasoning": "reasoning"}
_ANY_TOOL = ("tool", "toolcall")
_NO_TOOLS = ("all", "any", "both", "prose", "output", "reply", "response", "assistant")
_TOKEN = re.compile(r"""(?:"[^"]*"|'[^']*'|\([^)]*\)|[^,])+""")
_TOOL = re.compile(
    r"(?:(?P<prefix>tool|toolcall)\s*:\s*)?(?P<name>[\w.-]+)\s*(?:\((?P<glob>.+)\))?", re.I
)


@dataclass(frozen=True, slots=True)
class Scope:
    """`tools` has names in lower case, and `None` for every tool."""

    channels: frozenset[str] = frozenset(["text"])
    tools: frozenset[str | None] = frozenset([None])

    def covers(self, channel: str, tool: str | None) -> bool:
        if channel == "tool_input":
            return None in self.tools or tool in self.tools
        return channel in self.channels


def parse_scope(items: Iterable[Line]) -> Scope:
    channels: set[str] = set()
    tools: set[str | None] = set()
    for line, text in items:
        for token in filter(None, (found.strip().strip("\"'") for found in _TOKEN.findall(text))):
            if token.lower() in _CHANNELS:
                channels.add(_CHANNELS[token.lower()])
            else:
                tools.add(_tool_name(token, line))
    return Scope(frozenset(channels), frozenset(tools))


def _tool_name(token: str, line: int) -> str | None:
    tool = _TOOL.fullmatch(token)
    if tool is None:
        raise Problem(line, f"{token!r} is no scope; use text, thinking, tool or tool:NAME")
    if tool["glob"]:
        raise Problem(line, f"a path in a scope, as in {token!r}, is not supported yet")
    name = tool["name"].lower()
    if tool["prefix"]:
        return name
    if name in _ANY_TOOL:
        return None
    # A bare name is a tool's, so a typing slip would make a rule that never fires.
    if name in _NO_TOOLS:
        raise Problem(line, f"unknown scope {token!r}; use text, thinking, tool or tool:{token}")
    if close := get_close_matches(name, [*_CHANNELS, *_ANY_TOOL], n=1, cutoff=0.75):
        raise Problem(line, f"unknown scope {token!r}; did you mean {close[0]}, or tool:{token}?")
    return name
