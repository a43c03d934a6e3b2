"""Fits a pattern to normalised text, in which the characters that it names may have been folded.

Each such character gets its folded form as an alternative. Nothing is taken away, and nothing is
added where that would make the pattern match less. So one automaton serves for the text as it is
written and as it is read, and still finds all that the pattern found before.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Set
from dataclasses import replace
from functools import lru_cache

from streamhooks.matching.folding import JOINING, accented_letters, unicode_pattern
from streamhooks.matching.normalizing_reader import Reading
from streamhooks.matching.tree import (
    Ahead,
    Atomic,
    Behind,
    Chars,
    Choice,
    Conditional,
    Group,
    Repeat,
    Series,
    Tree,
    children,
    literal_in,
    walk,
)

_FLAGS = re.compile(r"\(\?(\w+)\)")
# The parser writes every literal character as a `\U` escape.
_MEMBER = re.compile(r"\\U(\w{8})(?:-\\U(\w{8}))?")
# Greek, Cyrillic and Armenian, and Cherokee: the alphabets of which many letters are folded.
_FOLDED_ALPHABETS = ((0x370, 0x58F), (0x13A0, 0x13FF))


def tells_alphabets_apart(tree: Tree) -> bool:
    """Whether folding look-alikes would change what the pattern means.

    A range of Cyrillic letters would have to take in Latin ones, and would then match English.
    A pattern that rules out a Cyrillic letter would no longer see it. Nor would an atomic group,
    which is not widened since it could then swallow what the rest of the pattern needs.
    """
    atomic = {each for node in walk(tree) if isinstance(node, Atomic) for each, _ in _classes(node)}
    for chars, lookaround in _classes(tree):
        stays_as_it_is = "[^" in chars.source or lookaround or chars in atomic
        for low, high in _members(chars):
            is_folded = any(low <= last and first <= high for first, last in _FOLDED_ALPHABETS)
            if is_folded and (stays_as_it_is or low < high):
                return True
    return False


def accentable_letters(tree: Tree) -> set[str]:
    """The ASCII letters that the pattern could match once a mark has been joined to them."""
    return {
        letter
        for chars, lookaround in _classes(tree)
        if lookaround is None or (not lookaround and _members(chars))  # and not for a mere `\b`
        for letter in _accentable_in(chars.source)
    }


@lru_cache(maxsize=4096)
def _accentable_in(source: str) -> list[str]:
    search = re.compile(source).search
    # To `re`, the dotted capital I is a case of "i", but no pattern for an "i" is meant for it.
    forms = accented_letters().items()
    return [letter for letter, accented in forms if search(accented.replace("\u0130", ""))]


def unnoticed_folds(tree: Tree, characters: Set[str], reading: Reading) -> frozenset[str]:
    """Those of `characters` that a regular pattern cannot tell from their folded forms.

    Neither form can be part of a match, and every lookaround takes both or neither. The characters
    must have no case.
    """
    folds = {character: reading.fold(character) for character in characters}
    forms = {*folds, *folds.values()}
    noticed = set()
    for chars, lookaround in _classes(tree):
        if literal := literal_in(chars.source):
            members = forms & {literal}
        else:
            members = set(filter(re.compile(chars.source).match, forms))
        for character, folded in folds.items() if members else ():
            taken = (character in members) + (folded in members)
            if taken == 1 or (taken == 2 and lookaround is None):
                noticed.add(character)
    return frozenset(characters - noticed)


def _classes(tree: Tree) -> list[tuple[Chars, bool | None]]:
    """Each class, and whether a lookaround around it is negative. `None` if it is in none."""
    classes = []
    outside: dict[str, Chars] = {}  # by source, since a long list of words has few distinct ones
    stack = [tree]
    while stack:
        node = stack.pop()
        if isinstance(node, Chars):
            outside[node.source] = node
        elif isinstance(node, (Ahead, Behind)):
            classes += [
                (chars, bool(inner) or node.negative) for chars, inner in _classes(node.body)
            ]
        else:
            stack += children(node)
    return [*classes, *((chars, None) for chars in outside.values())]


@lru_cache(maxsize=4096)
def _members(chars: Chars) -> list[tuple[int, int]]:
    """The ranges beyond ASCII that a class names. A single character is a range of one."""
    ranges = [(int(low, 16), int(high or low, 16)) for low, high in _MEMBER.findall(chars.source)]
    return [(low, high) for low, high in ranges if high > 127]


def widened(tree: Tree, reading: Reading) -> Tree:
    """The pattern with the forms that `reading` gives to the characters in it."""
    return _Widener(reading).widen(tree, has_begun=False)


class _Widener:
    def __init__(self, reading: Reading, *, keeps_width: bool = False) -> None:
        self._reading = reading
        self._keeps_width = keeps_width
        # A long list of words has the same few characters over and over.
        self._widened: dict[tuple[str, bool], Tree] = {}

    def widen(self, tree: Tree, *, has_begun: bool) -> Tree:
        """Until a match `has_begun`, no character may vanish, or it could be empty."""
        match tree:
            case Chars():
                key = tree.source, has_begun
                if key not in self._widened:
                    self._widened[key] = self._class(tree, has_begun)
                return self._widened[key]
            case Series():
                return Series(tuple(self._series(tree.items, has_begun)))
            case Choice():
                return Choice(
                    tuple([self.widen(each, has_begun=has_begun) for each in tree.options])
                )
            case Conditional((yes, no), number):
                wider = self.widen(yes, has_begun=has_begun), self.widen(no, has_begun=has_begun)
                return Conditional(wider, number)
            case Repeat(body) | Ahead(body, negative=False):
                return replace(tree, body=self.widen(body, has_begun=False))
            case Group(body):
                return replace(tree, body=self.widen(body, has_begun=has_begun))
            case Behind(body, negative=False):
                widener = _Widener(self._reading, keeps_width=True)
                return replace(tree, body=widener.widen(body, has_begun=False))
        return tree

    def _series(self, items: Iterable[Tree], has_begun: bool) -> Iterator[Tree]:
        for cluster in _clusters(items):
            first = cluster[0]
            if len(cluster) == 1:
                yield self.widen(first, has_begun=has_begun)
            else:
                assert isinstance(first, Chars)
                text = _spelling(cluster)
                forms = set() if self._keeps_width else self._forms(text, first.ignore_case)
                yield _either(Series(tuple(cluster)), forms if has_begun else forms - {""})
            if not has_begun and (text := _spelling(cluster)):
                has_begun = bool(self._reading.fold(text))

    def _class(self, chars: Chars, has_begun: bool) -> Tree:
        named = [chr(low) for low, high in _members(chars) if low == high]
        if not named or "[^" in chars.source:
            return chars
        forms = {form for each in named for form in self._forms(each, chars.ignore_case)}
        if not (has_begun and _literal(chars)):
            forms.discard("")
        if self._keeps_width:
            forms = {form for form in forms if len(form) == 1}
        forms = {form for form in forms if not re.fullmatch(chars.source, form)}
        # One class and no choice, or a long list of words would grow past the limit on patterns.
        letters = {form for form in forms if len(form) == 1}
        return _either(_with_members(chars, letters), forms - letters)

    def _forms(self, text: str, ignore_case: bool) -> set[str]:
        """Each case is folded by itself, since a capital may have a look-alike that is its own."""
        cases = {text, text.lower(), text.upper()} if ignore_case else {text}
        return {self._reading.fold(case) for case in cases if len(case) == len(text)} - {text}


def _clusters(items: Iterable[Tree]) -> list[list[Tree]]:
    """A literal character goes with the marks that follow it. Any other item is alone."""
    clusters: list[list[Tree]] = []
    for item in items:
        if (
            isinstance(item, Chars)
            and _is_mark(item.source)
            and clusters
            and _literal(clusters[-1][0])
        ):
            clusters[-1].append(item)
        else:
            clusters.append([item])
    return clusters


@lru_cache(maxsize=16384)
def _is_mark(source: str) -> bool:
    character = literal_in(source)
    return not character.isascii() and bool(unicode_pattern(f"[{JOINING}]").match(character))


def _spelling(cluster: list[Tree]) -> str:
    return "".join(map(_literal, cluster))


def _literal(tree: Tree) -> str:
    """The character that `tree` stands for, or nothing if it is no single character."""
    return literal_in(tree.source) if isinstance(tree, Chars) else ""


def _with_members(chars: Chars, members: set[str]) -> Chars:
    """The flags of `chars` do not apply to the new members."""
    if not members:
        return chars
    flags = _FLAGS.match(chars.source)
    own = f"(?{flags[1]}:{chars.source[flags.end() :]})" if flags else chars.source
    return replace(chars, source=f"(?:{own}|[{''.join(map(_escaped, sorted(members)))}])")


def _either(tree: Tree, forms: set[str]) -> Tree:
    spelled = [
        Series(tuple(Chars(_escaped(character)) for character in form))
        for form in sorted(forms, reverse=True)  # the empty one last
    ]
    return Choice((tree, *spelled)) if spelled else tree


def _escaped(character: str) -> str:
    return f"\\U{ord(character):08x}"
