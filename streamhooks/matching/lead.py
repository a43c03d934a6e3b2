"""Takes a *lead*, a lazy prefix such as `[\\w.-]{0,50}?`, off the front of a pattern.

In the automaton such a prefix would start a new group at every letter and multiply the states.
So the rest of the pattern is matched alone, and the start of its match is then moved back. For
`\\w{0,3}?key` on "a monkey", the automaton finds "key" at 5, and the lead moves the start to 2.

What must always be true:

1. A lead is lazy, may be empty, and repeats one class of characters up to a limit. Such a prefix
   never changes where the rest matches, only where the match is said to begin.
2. The safe offset leaves room for every lead, since the automaton does not know of them. The
   rest of a pattern begins no earlier than its oldest live thread, or than the end of the text
   if it has none. That place is the lead's *anchor*, and the scan holds back as much of the text
   before it as the lead could take.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from operator import attrgetter
from typing import TypeAlias

from streamhooks.matching.automaton import Group, Starts, State
from streamhooks.matching.tree import Chars, Repeat, Series, Tree

_ALL_ASCII = "".join(map(chr, range(128)))
_WITH_WORD_CHARACTERS = re.compile(r"\[(?!\^).*\\w.*\]")  # a class without flags


@dataclass(frozen=True, slots=True)
class Lead:
    """A prefix of up to `width` characters of one class."""

    run: re.Pattern[str]  # matches any number of those characters
    width: int
    ascii_characters: str  # the ASCII members of the class, for `str.rstrip`
    takes_words: bool  # whether the class is sure to have every letter and digit

    def start_in(self, text: str) -> int:
        """Return the offset at which the run of the lead's characters that ends `text` begins."""
        if self.takes_words and text.isalnum():
            return 0
        if text.isascii():
            return len(text.rstrip(self.ascii_characters))
        match = self.run.match(text[::-1])
        assert match is not None
        return len(text) - match.end()


# Each lead, with the distance from its anchor to the end of the text.
Anchors: TypeAlias = tuple[tuple[Lead, int], ...]


def split_lead(tree: Tree) -> tuple[Lead | None, Tree]:
    """Return the lead of a pattern, if it has one, and the rest of the pattern.

    Several lazy repeats of the same class in a row make one lead.
    """
    if not isinstance(tree, Series):
        return None, tree
    character_class = None
    width = 0
    items_taken = 0
    for item in tree.items:
        match item:
            case Repeat(body=Chars(source), low=0, high=int(high), lazy=True):
                if character_class not in (None, source):
                    break
                character_class = source
                width += high
                items_taken += 1
            case _:
                break
    if character_class is None:
        return None, tree
    ascii_characters = "".join(re.findall(character_class, _ALL_ASCII))
    takes_words = bool(_WITH_WORD_CHARACTERS.fullmatch(character_class))
    lead = Lead(re.compile(character_class + "*"), width, ascii_characters, takes_words)
    return lead, Series(tree.items[items_taken:])


class Leads:
    """The leads of all patterns of a matcher, and where they are anchored.

    Many patterns share a class of characters. In `Anchors`, the widest lead of a class stands for
    all of them, so the scan has few leads to check after each piece of text.
    """

    def __init__(self, by_pattern: dict[int, Lead]) -> None:
        self.by_pattern = by_pattern
        narrowest_first = sorted(by_pattern.values(), key=attrgetter("width"))
        widest_by_class = {lead.run: lead for lead in narrowest_first}
        self._patterns_by_lead = {
            widest: frozenset(pattern for pattern, lead in by_pattern.items() if lead.run == run)
            for run, widest in widest_by_class.items()
        }
        self._numbered = [(n, *item) for n, item in enumerate(self._patterns_by_lead.items())]
        # While no thread is alive, every lead is anchored at the end of the text.
        self.idle_anchors: Anchors = tuple((lead, 0) for lead in self._patterns_by_lead)

    def with_older_group(self, group: Group, age: int, anchors: Anchors) -> Anchors:
        """Update the anchors of some groups for `group`, which is older than all of them."""
        for number, lead, patterns in self._numbered:
            if not patterns.isdisjoint(group.patterns):
                anchors = (*anchors[:number], (lead, age), *anchors[number + 1 :])
        return anchors

    def anchors(self, state: State, starts: Starts, position: int) -> Anchors:
        """Return the anchors of a scan that is in `state` at `position`."""
        if not self._patterns_by_lead:
            return ()
        if not state.oldest_by_lead:
            state.oldest_by_lead = tuple(map(state.oldest, self._patterns_by_lead.values()))
        ages = [0 if group is None else position - starts[group] for group in state.oldest_by_lead]
        return tuple(zip(self._patterns_by_lead, ages, strict=True))
