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
    ascii: str  # those of them that are ASCII

    def reach(self, text: str) -> int:
        """How many of the last characters of `text` the prefix can take."""
        if text.isascii():
            return len(text) - len(text.rstrip(self.ascii))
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
    in_ascii = "".join(re.findall(chars, "".join(map(chr, range(128)))))
    return Lead(re.compile(chars + "*"), width, in_ascii), Series(tree.items[count:])


def widest(leads: dict[int, Lead]) -> list[tuple[Lead, frozenset[int]]]:
    """For each class of characters, the lead that covers all of that class, and their patterns."""
    by_class = {lead.run: lead for lead in sorted(leads.values(), key=lambda lead: lead.width)}
    return [
        (lead, frozenset(pattern for pattern, own in leads.items() if own.run == run))
        for run, lead in by_class.items()
    ]
