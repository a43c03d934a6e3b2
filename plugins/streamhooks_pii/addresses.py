"""Finds postal addresses, from how they are written and from what a model takes for places.

An address is a street with a number, or a post box, and then whatever follows of a flat, a town, a
postcode and a country. Some shapes, such as "12 Main Street", are enough by themselves. Others,
such as "Kesk 53", could as well be a product, and need more signs. Every repeat in the patterns is
bounded, so that the time is linear in the text.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import regex

from streamhooks_pii import address_words as vocabulary
from streamhooks_pii.labels import Role
from streamhooks_pii.tagger import LIKELY, Word


def _one_of(words: str) -> str:
    """A pattern for any of `words` in any case. An abbreviation's full stop is left out."""
    bare = sorted({word.removesuffix(".") for word in words.split()}, key=lambda w: (-len(w), w))
    return rf"(?i:{'|'.join(map(regex.escape, bare))})(?![\w'\u2019-])"


_ALL_WORDS = " ".join(words for name, words in vars(vocabulary).items() if name.isupper())
_ABBREVIATIONS = " ".join(word for word in _ALL_WORDS.split() if word.endswith("."))
_ABBREVIATION_STOP = regex.compile(
    rf"\.(?<=\b(?:{_one_of(f'{_ABBREVIATIONS} no nr mt ft д')}|\p{{Lu}})\.)"
)
# The patterns see the full stop of an abbreviation as this, so that no other is taken for one.
_STOP = "\u2024"
_DOT = f"{_STOP}?"
_BLANK = r"[\p{Zs}\t*_]"  # with Markdown's emphasis
_GAP = rf"{_DOT}{_BLANK}{{1,5}}"

_NOT_AN_AMOUNT = rf"(?![\w%]|[.,:]\d|[ -]{_one_of(vocabulary.MEASURES)})"
_NUMBER = (
    r"(?<![\p{L}\d\p{Sc}]|\d[.,:/-])\d{1,6}[A-Za-z]?(?:[-/]\d{1,5}[A-Za-z]?|/[A-Z]){0,3}+"
    rf"(?: bis| ter)?{_NOT_AN_AMOUNT}"
)
_NUMBER_FIRST = rf"(?<!\b(?i:in|since|until) (?=(?:19|20)\d\d\b)){_NUMBER}"
_NUMBER_LAST = rf"{_DOT},?{_BLANK}{{1,5}}(?:(?i:n[or°º]|д|дом|#)[{_STOP}:]? ?)?{_NUMBER}"

_WORD = rf"\b(?!{_one_of(vocabulary.NOT_NAMES)})\p{{L}}[\p{{L}}\p{{M}}'\u2019-]{{0,40}}+(?!\d)"
_UNIT = (
    rf"(?:\b{_one_of(vocabulary.UNITS)}{_DOT} ?#? ?|#)(?:\d{{1,5}}[A-Za-z]?|[A-Z]\d{{0,4}})"
    rf"(?:-\w{{1,4}})?{_NOT_AN_AMOUNT}|\d{{1,3}}(?:st|nd|rd|th) (?i:floor)\b"
)
_CAPITALISED = rf"(?=\p{{Lu}}|[dl]['\u2019]\p{{Lu}})(?!{_UNIT}){_WORD}"
_ORDINAL = r"\d{1,3}(?:st|nd|rd|th)\b"
_PARTICLES = rf"(?:{_one_of(vocabulary.PARTICLES)}{_GAP}){{0,2}}"
_NAME = rf"{_CAPITALISED}(?:{_GAP}{_PARTICLES}{_CAPITALISED}){{0,3}}"
_DIRECTION = r"(?: (?:[NS][EW]?|[EW]|North|South|East|West)\b)?"
_UK_OR_CANADIAN_POSTCODE = (
    r"\b(?:[A-Z]{1,2}\d[A-Z\d]? \d[ABD-HJLNP-UW-Z]{2}|[A-Z]\d[A-Z] \d[A-Z]\d)\b"
)
_POSTCODE = (
    rf"{_UK_OR_CANADIAN_POSTCODE}|\b(?:[A-Z]{{1,2}}-)?"
    rf"(?>\d{{4}} ?[A-Z]{{2}}\b|\d{{3}}-\d{{4}}|\d{{4,6}}(?:-\d{{3,4}})?|\d{{3}} \d\d|\d\d-\d{{3}})"
    rf"(?![ -]\d){_NOT_AN_AMOUNT}"
)


def _number_name_type(word: str, types: str) -> str:
    name = rf"(?:(?:{word}|{_ORDINAL}){_GAP}){{1,4}}"
    return rf"{_NUMBER_FIRST},?{_GAP}{name}{types}{_DIRECTION}"


def _type_name(types: str) -> str:
    """The number may stand on either side, and a street may be named after a date."""
    name = rf"{_PARTICLES}(?:\d{{1,2}} {_PARTICLES})?(?:{_WORD} )??{_NAME}"
    street = rf"\b{_one_of(types)}(?:{_STOP}|{_GAP}){name}"
    return rf"{_NUMBER_FIRST},?{_GAP}{street}(?:{_NUMBER_LAST})?|{street}{_NUMBER_LAST}"


_STREET_TYPE = _one_of(vocabulary.STREET_TYPES)
_AMBIGUOUS_TYPE = _one_of(vocabulary.AMBIGUOUS_STREET_TYPES)
_NO_DATE = rf"(?!{_one_of(vocabulary.MONTHS)})"

# Each shape of a street has points, and each sign around it adds some.
_ENOUGH_POINTS = 3
_CLEAR_SHAPE = 2
_SHAPES_BY_POINTS = {
    3: [
        _number_name_type(_CAPITALISED, _STREET_TYPE),
        _type_name(vocabulary.LEADING_TYPES),
        rf"{_NAME}(?:{_GAP}|-){_one_of(vocabulary.TRAILING_TYPES)}{_NUMBER_LAST}",
        rf"\b\p{{L}}[\p{{L}}-]{{2,40}}{_one_of(vocabulary.STREET_ENDINGS)}{_NUMBER_LAST}",
        r"\b(?i:p\W{0,2}o\W{0,2}box|post office box|postfach|postbus|postboks|apartado"
        rf"|caixa postal|casella postale|bo[iî]te postale|private bag) #?{_NUMBER}",
        # The US forces' post.
        r"\b(?i:(?:psc|cmr|unit) \d{1,5},? box \d{1,5}|[adf]po,? a[aep] \d{5})\b",
        r"\b(?:USS|USNS|USNV|USCGC) [\w ]{1,30}[,\s]{1,3}FPO\b",
        # China and Japan go from the district down to the number, and so does Korea.
        r"\p{Han}{1,8}[市区區町村県省][\p{Han}\p{Katakana}の]{1,16}"
        r"(?:\d{1,4}(?:丁目|番地?|[号號室楼弄])|\d{1,4}(?:-\d{1,4}){1,3}){1,4}",
        r"(?:\p{Hangul}{1,8}[시도구군] ){1,3}[\p{Hangul}\d]{1,12}[로길] \d{1,4}(?:-\d{1,4})?",
    ],
    2: [
        _number_name_type(_CAPITALISED, rf"(?=\p{{Lu}}){_AMBIGUOUS_TYPE}"),
        _number_name_type(_WORD, _STREET_TYPE),
        _type_name(vocabulary.AMBIGUOUS_LEADING_TYPES),
        rf"{_NAME}{_GAP}{_STREET_TYPE}{_NUMBER_LAST}",
        rf"{_NUMBER_FIRST} Broadway\b",
        rf"\b(?i:corner of) (?:{_NUMBER} )?{_NAME}(?: {_NUMBER})? (?:and|&) {_NAME}",
        # The last line of an address, where the street is missing or was not known for one.
        rf"{_NAME},? (?:{'|'.join(vocabulary.US_STATES.split())}),? \d{{5}}(?:-\d{{4}})?\b",
        rf"(?:{_NAME},? )?{_UK_OR_CANADIAN_POSTCODE}",
    ],
    1: [
        _number_name_type(_WORD, _AMBIGUOUS_TYPE),
        rf"{_NAME}{_GAP}{_STREET_TYPE}",
    ],
    0: [
        rf"{_NO_DATE}{_NAME}{_GAP}{_NUMBER}",
        rf"{_NUMBER_FIRST},?{_GAP}{_NO_DATE}{_NAME}",
    ],
    # Many languages put a word for "street" in lower case after the name.
    -1: [rf"{_NAME} {_WORD}{_GAP}{_NUMBER}"],
}
_SHAPES = [
    (points, regex.compile(shape))
    for points, shapes in _SHAPES_BY_POINTS.items()
    for shape in shapes
]

# These are matched backwards, from the start of a street.
_LEAD_IN = regex.compile(rf"(?r)(?:(?:{_UNIT})[,\s]{{1,3}}|{_NUMBER_FIRST} ){{1,2}}")
_STRONG_CUE = regex.compile(
    r"(?ri)\b(?:address(?: of [^.\n]{1,40}| on file)?(?: is| was| to| as)?"
    r"|(?:live[sd]?|living|reside[sd]?|residing|located|situated) (?:at|in|on))[\s:*]{1,6}"
)
_WEAK_CUE = regex.compile(
    r"(?ri)\b(?:at|(?:mov|ship|deliver|sen[dt]|mail)\w{0,4}(?: \w+){0,2} to):? "
)

# Some countries put a full stop after the house number. A backslash is Markdown's line break.
_SEPARATOR = (
    rf"(?:{_STOP}|(?<=\d)\.)?(?:{_BLANK}|[,\u2013-]){{0,6}}"
    rf"(?:\\?\r?\n(?:{_BLANK}|[>,]){{0,12}})?"
)
_NEXT_PART = regex.compile(
    rf"{_SEPARATOR}(?<=[\s,*_>])(?:(?P<unit>{_UNIT})|(?P<postcode>{_POSTCODE})"
    rf"|(?P<name>(?>{_NAME}|[A-Z]{{2}}\b)(?: \({_NAME}\))?)(?![\w@]|\.\w|{_BLANK}{{0,3}}:))"
)
_PART_END = regex.compile(rf"{_BLANK}{{0,5}}(?:[,.;)\\\r\n{_STOP}]|$|{_POSTCODE})")
_LINE_END = regex.compile(_SEPARATOR)
MOST_PARTS = 8

Part: TypeAlias = "regex.Match[str]"  # of `_NEXT_PART`


@dataclass(frozen=True, slots=True)
class Address:
    """What lies between `sure_end` and `end` is a town by its position only, or else a person."""

    start: int
    sure_end: int
    end: int


def find_addresses(text: str, words: Sequence[Word]) -> list[Address]:
    """The addresses in `text`, in order and apart. `words` are those that the model tagged."""
    tags = _Tags(words)
    text = _ABBREVIATION_STOP.sub(_STOP, _with_capitals(text, words))
    found = []
    in_clear_street = bytearray(len(text))
    for points, start, end in [*_tagged_streets(words), *_streets(text)]:
        if points < _CLEAR_SHAPE and any(in_clear_street[start:end]):
            continue  # as "Ann Lee 12" is in "Ann Lee 12 Main Street"
        parts = _without_stray_words(text, _following_parts(text, end), tags)
        if points + _points_for_signs(text, start, end, parts, tags) < _ENOUGH_POINTS:
            continue
        if points >= _CLEAR_SHAPE:
            in_clear_street[start:end] = b"\1" * (end - start)
        sure = [part for part in parts if not part["name"] or tags.count(*part.span(), "place")]
        found.append(Address(start, _end_of(sure, end), _end_of(parts, end)))
    return _merged(found)


def may_go_on(text: str, gap: str) -> bool:
    """Whether an address may go on after `text` and `gap`, which is a line end or a space.

    `text` is one line. It begins with a line end if an address may go on into it. This asks no
    model, so it is true of much that only has the shape of an address.
    """
    text = _ABBREVIATION_STOP.sub(_STOP, text.title() if text.islower() else text)
    if gap == " ":
        return text.endswith(_STOP) or any(
            points >= _ENOUGH_POINTS and end == len(text) - 1 and text[end - 1].isdigit()
            for points, _, end in _streets(text)
        )
    ends = chain([0] if text.startswith("\n") else [], (end for _, _, end in _streets(text)))
    return any(
        _LINE_END.fullmatch(text + gap, _end_of(_following_parts(text, end), end)) for end in ends
    )


class _Tags:
    def __init__(self, words: Sequence[Word]) -> None:
        self._words = words
        self._starts = [word.start for word in words]

    def count(self, start: int, end: int, *roles: Role) -> int:
        """How many words in the span have one of `roles`, or any role if none is given."""
        inside = self._words[bisect_left(self._starts, start) : bisect_left(self._starts, end)]
        return sum(word.score(*roles) >= LIKELY for word in inside)


def _with_capitals(text: str, words: Sequence[Word]) -> str:
    """People who chat leave out the capitals by which the patterns know a name."""
    characters = list(text)
    for word in words:
        if word.score() >= LIKELY and len(capital := text[word.start].upper()) == 1:
            characters[word.start] = capital
    return "".join(characters)


def _streets(text: str) -> Iterator[tuple[int, int, int]]:
    """The points, the start and the end of whatever has the shape of a street, clearest first."""
    if not any(map(str.isdigit, text)):
        return
    for points, shape in _SHAPES:
        for street in shape.finditer(text):
            lead_in = _LEAD_IN.match(text, 0, street.start())
            yield points, (lead_in or street).start(), street.end()


def _tagged_streets(words: Sequence[Word]) -> list[tuple[int, int, int]]:
    """Some models have labels for the parts of an address. They are taken at their word."""
    streets: list[tuple[int, int, int]] = []
    for word in words:
        if word.score("address") >= LIKELY:
            start = word.start
            if streets and start - streets[-1][2] <= len(", "):
                _, start, _ = streets.pop()
            streets.append((_ENOUGH_POINTS, start, word.end))
    return streets


def _following_parts(text: str, position: int) -> list[Part]:
    """What may be the flat, the town, the postcode and so on, which come in any order."""
    parts: list[Part] = []
    while len(parts) < MOST_PARTS and (part := _NEXT_PART.match(text, position)):
        parts.append(part)
        position = part.end()
    return parts


def _without_stray_words(text: str, parts: list[Part], tags: _Tags) -> list[Part]:
    while parts and parts[-1]["name"] and not _is_town(text, parts[-1], tags):
        parts = parts[:-1]
    return parts


def _is_town(text: str, part: Part, tags: _Tags) -> bool:
    """Models miss small towns, so a name also counts if it stands apart and is no full name."""
    is_place = tags.count(*part.span(), "place", "address") > 0
    stands_apart = _PART_END.match(text, part.end()) is not None
    if part[0].startswith((". ", f"{_STOP} ")):  # it may begin a new sentence
        return is_place and stands_apart
    return is_place or (stands_apart and tags.count(*part.span(), "name") < 2)


def _end_of(parts: Sequence[Part], street_end: int) -> int:
    return parts[-1].end() if parts else street_end


def _points_for_signs(text: str, start: int, end: int, parts: Sequence[Part], tags: _Tags) -> int:
    points = 0
    if _STRONG_CUE.match(text, 0, start):
        points += 2
    elif _WEAK_CUE.match(text, 0, start):
        points += 1
    if any(part["unit"] for part in parts):
        points += 2
    has_town = any(tags.count(*part.span(), "place") for part in parts)
    has_postcode = any(part["postcode"] for part in parts)
    points += has_town + has_postcode
    # A model may take a foreign street for a company, but so it does most products.
    if tags.count(start, end, "place", "name") or (points >= 2 and tags.count(start, end)):
        points += 1
    return points


def _merged(addresses: list[Address]) -> list[Address]:
    merged: list[Address] = []
    for address in sorted(addresses, key=lambda address: address.start):
        if merged and address.start <= merged[-1].end:
            last = merged.pop()
            sure_end = max(last.sure_end, address.sure_end)
            address = Address(last.start, sure_end, max(last.end, address.end))
        merged.append(address)
    return merged
