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
    run: re.Pattern[str]  # any number of the prefix's characters
    width: int

    def reach(self, text: str) -> int:
        """How many of the last characters of `text` the prefix can take."""
        match = self.run.match(text[::-1])
        assert match is not None
        return match.end()


def split_lead(tree: Tree) -> tuple[Lead | None, Tree]:
    if not isinstance(tree, Series):
        return None, tree
    chars = None
    width = count = 0
    for item in tree.items:
        match item:
            case Repeat(Chars(source), 0, int(high), True) if chars in (None, source):
                chars, width, count = source, width + high, count + 1
            case _:
                break
    if chars is None:
        return None, tree
    return Lead(re.compile(chars + "*"), width), Series(tree.items[count:])


def widest(leads: list[Lead]) -> tuple[Lead, ...]:
    """One lead for each class of characters, which covers all the others of that class."""
    return tuple({lead.run: lead for lead in sorted(leads, key=lambda lead: lead.width)}.values())
