"""What screening has made of recent texts, since each turn of a conversation sends them again."""

from __future__ import annotations

from typing import NamedTuple

from streamhooks._util.text_cache import TextCache
from streamhooks.hooks.verdicts import Abort
from streamhooks.types.result import Finding

MOST_REMEMBERED = 100_000  # texts, findings and edits together
_OPT_IN = "cache_screening"


class Outcome(NamedTuple):
    """What the plugins made of one text. None of it quotes the text."""

    findings: tuple[Finding, ...]
    edits: tuple[tuple[int, int, str], ...]  # sorted spans, each with its replacement
    abort: Abort | None

    @property
    def size(self) -> int:
        return 1 + len(self.findings) + len(self.edits)


def new_cache() -> TextCache[Outcome]:
    return TextCache(MOST_REMEMBERED)


def is_allowed_by(plugin: object) -> bool:
    """The plugin or its own class must say so. A base class or a wrapped plugin cannot know."""
    is_own = any(_OPT_IN in getattr(each, "__dict__", ()) for each in (plugin, type(plugin)))
    return is_own and getattr(plugin, _OPT_IN) is True
