"""Takes a leading `[\\w.-]{0,50}?` off a pattern.

In the automaton such a prefix would start a new group at every letter and multiply the states.
A lazy prefix never changes where the rest matches, only where the match is said to begin, so
the rest is matched alone and its start is then moved back.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

from streamhooks.matching.tree import Chars, Repeat, Series, Tree


@dataclass(frozen=True, slots=True)
class Lead:
    backwards: re.Pattern[str]
    width: int

    def reach(self, text: str) -> int:
        """How many of the last characters of `text` the prefix can take."""
        match = self.backwards.match(text[::-1])
        assert match is not None
        return match.end()


def split_lead(tree: Tree) -> tuple[Lead | None, Tree]:
    if not isinstance(tree, Series):
        return None, tree
    sources: list[str] = []
    width = 0
    for item in tree.items:
        match item:
            case Repeat(Chars(source), 0, int(high), True):
                scoped = re.sub(r"^(?:\(\?(\w+)\))?", r"(?\1:", source)
                sources.append(f"{scoped}{{0,{high}}})")
                width += high
            case _:
                break
    if not sources:
        return None, tree
    return Lead(re.compile("".join(reversed(sources))), width), Series(tree.items[len(sources) :])
