"""Sorts characters into the kinds that a graph can tell apart.

Chinese has thousands of characters, and most patterns treat them all alike. So the first character
that is seen with some facts *stands for* all others that have them, and only its steps are built.

`re` decides what a class matches, but it is too slow to ask about every class for every character.
Both ways around that hold only for a character that has no other case, on which `(?i)` has no
effect:

1. A literal of such a character matches that character alone, so it is looked up and not tested.
2. A class is made of code points, of ranges between them, and of `\\w`, `\\d` and `\\s`. So it
   treats two such characters alike if no code point that it names lies between them, and if they
   agree on those three.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Mapping

from streamhooks.matching.threads import FACTS_PER_CACHE_UNIT, Facts, as_bits
from streamhooks.matching.tree import Tree, literal_in, named_characters


def has_case(character: str) -> bool:
    return character.lower() != character or character.upper() != character


class Alphabet:
    """Knows the facts of each character. `cache_size` counts towards the automaton's capacity."""

    def __init__(self, facts: Mapping[str | Tree, int]) -> None:
        self._literals: dict[str, list[int]] = {}
        self._tests = []
        named: set[int] = set()
        for source, fact in facts.items():
            if not isinstance(source, str):
                continue
            literal = literal_in(source)
            if literal and not has_case(literal):
                self._literals.setdefault(literal, []).append(fact)
            else:
                self._tests.append((fact, re.compile(source).match))
                named.update(map(ord, named_characters(source)))
        self._borders = sorted(named | {code + 1 for code in named})
        self._size_of_entry = 2 + len(facts) // FACTS_PER_CACHE_UNIT
        self.clear_cache()

    def clear_cache(self) -> None:
        self._kinds: dict[str, tuple[str, Facts]] = {}  # by character
        self._kinds_by_facts: dict[Facts, tuple[str, Facts]] = {}
        self._tested: dict[tuple[int, bool, bool, bool], Facts] = {}
        self.cache_size = 0

    def kind_of(self, character: str) -> tuple[str, Facts]:
        """Return the character that stands for this one, and the facts of both."""
        kind = self._kinds.get(character)
        if kind is None:
            kind = self._kinds[character] = self._classify(character)
            self.cache_size += 2
        return kind

    def _classify(self, character: str) -> tuple[str, Facts]:
        facts = self._facts_of_classes(character)
        # A literal is like no other character, and nor is a newline, before which `$` may hold.
        if character in self._literals or character == "\n":
            self.cache_size += self._size_of_entry
            return character, facts | as_bits(self._literals.get(character, ()))
        kind = self._kinds_by_facts.get(facts)
        if kind is None:
            kind = self._kinds_by_facts[facts] = character, facts
            self.cache_size += self._size_of_entry
        return kind

    def _facts_of_classes(self, character: str) -> Facts:
        if character.isascii() or has_case(character):
            return self._test(character)
        stretch = bisect_right(self._borders, ord(character))
        key = stretch, character.isalnum(), character.isdecimal(), character.isspace()
        facts = self._tested.get(key)
        if facts is None:
            facts = self._tested[key] = self._test(character)
            self.cache_size += self._size_of_entry
        return facts

    def _test(self, character: str) -> Facts:
        return as_bits([fact for fact, test in self._tests if test(character)])
