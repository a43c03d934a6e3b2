"""Takes a leading `[\\w.-]{0,50}?` off a pattern.

In the automaton such a prefix would start a new group at every letter and multiply the states.
A lazy prefix never changes where the rest matches, only where the match is said to begin, so
the rest is matched alone and its start is then moved back.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeAlias

from streamhooks.matching.automaton import Group, Starts, State
from streamhooks.matching.tree import Chars, Repeat, Series, Tree


@dataclass(frozen=True, slots=True)
class Lead:
    run: re.Pattern[str]  # any number of the prefix's characters
    width: int
    ascii: str  # those of them that are ASCII

    def start_in(self, text: str) -> int:
        """The earliest place from which the prefix can take all the rest of `text`."""
        if text.isascii():
            return len(text.rstrip(self.ascii))
        match = self.run.match(text[::-1])
        assert match is not None
        return len(text) - match.end()


# Each lead, and how far from the end of the text the first pattern that it may lead up to begins.
Anchors: TypeAlias = tuple[tuple[Lead, int], ...]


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


class Leads:
    """For each class of characters, the widest lead stands for all."""

    def __init__(self, by_pattern: dict[int, Lead]) -> None:
        self.by_pattern = by_pattern
        widest = {lead.run: lead for lead in sorted(by_pattern.values(), key=attrgetter("width"))}
        self._users = {
            lead: frozenset(pattern for pattern, own in by_pattern.items() if own.run == run)
            for run, lead in widest.items()
        }
        self.idle: Anchors = tuple((lead, 0) for lead in self._users)

    def with_older(self, group: Group, age: int, anchors: Anchors) -> Anchors:
        for number, (lead, users) in enumerate(self._users.items()):
            if not users.isdisjoint(group.patterns):
                anchors = (*anchors[:number], (lead, age), *anchors[number + 1 :])
        return anchors

    def anchors(self, state: State, starts: Starts, position: int) -> Anchors:
        if not self._users:
            return ()
        if not state.oldest_by_lead:
            state.oldest_by_lead = tuple(map(state.oldest, self._users.values()))
        ages = [0 if group is None else position - starts[group] for group in state.oldest_by_lead]
        return tuple(zip(self._users, ages, strict=True))
