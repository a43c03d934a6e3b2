"""Phone numbers, which are told from other numbers by their form or by the words around them.

- A number that libphonenumber finds valid counts if it has a `+` or its usual groups. In North
  America those groups are enough.
- Bare digits may as well be an order or a time. They also need a cue such as "call", unless they
  are all of a line, a table's cell or a string, where nothing says what they are.
- A number that libphonenumber cannot confirm may be another country's, so it counts if the words
  beside it plainly say that it is a phone number.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import cache, partial

import phonenumbers

from streamhooks import Detector
from streamhooks_pii.candidates import (
    DASH,
    SPACE,
    START,
    TO_ASCII_SEPARATORS,
    Span,
    lead_in,
    one_or_more,
    valid_spans,
    whole_words,
)

# These say that a phone number follows.
_LABELS = (
    whole_words(
        r"(?i:(?:tele|cell)?phone(?:s|d|number)?|tel\.?|mobile|cell|fax|landline|hotline|helpline"
        r"|whatsapp|call(?:s|ed|ing|back)?|dial(?:l?ed|l?ing)?|(?:my|your|his|her|our|their) number"
        r"|contact[ _]?(?:number|no)|t[eé]l[eé](?:fon[eo]?|phone)|telefonnummer|celular)"
    )
    + r"|(?<=[a-z][a-z])Phone|(?<=[a-z]['\u2019]s )number|电话|電話|手机"
)
# These say so only with a preposition, as in "text me at".
_VERBS = whole_words(
    r"(?i:text(?:s|ed|ing)?|sms|messages?|voicemail|ring|reach(?:ed|able)?|contact(?:ed)?|answering)"
)
# Signatures put the label after the number.
_LABEL_AFTER = r"(?i:phone|tel|mobile|cell|fax|office|home|work)"

_FEWEST_DIGITS = 7
_GROUP = rf"\)?[{SPACE}]?[{DASH}./]?[{SPACE}]?\(?\+?[0-9]+"
_RUN_END = r"(?![A-Za-wyz0-9])"  # an extension may follow, as x12
_RUN = rf"(?:\(?\+|\(|{START})[0-9]+(?:{_GROUP})*{_RUN_END}"
_SIGNATURE_END = rf"[ -]?\({_LABEL_AFTER}\)|[ -]{_LABEL_AFTER}(?![^\r\n,;|\\])"
_PATTERN = "|".join(
    [
        lead_in(f"{_LABELS}|{_VERBS}", max_words=4) + one_or_more(_RUN),
        # These two take the end of the line or cell along, which shows that the digits are alone.
        r"(?<![^\n])[0-9]{7,15}\r?\n|(?<=\| )[0-9]{7,15} +\|",
        r"\A[0-9]{7,15}\Z",
        # Bare digits are a candidate only with a label after them.
        rf"{_RUN}(?:{_SIGNATURE_END}| is (?:my|our|his|her) (?:number|{_LABEL_AFTER}))",
        rf"(?:\(?\+[0-9]|(?:\(|{START})[0-9]+[){SPACE}{DASH}./]{{1,4}}\(?\+?[0-9])"
        rf"[0-9]*(?:{_GROUP})*{_RUN_END}",
    ]
)

_LABEL = re.compile(_LABELS)
_CUE = re.compile(f"{_LABELS}|{_VERBS}")
_NUMBERS = re.compile(r"[(+]*[0-9](?:[0-9 ()+./-]*[0-9])?")
_TOKEN = re.compile(r"[(+]*[0-9](?:[0-9().+-]*[0-9])?")
_PREPOSITIONS = frozenset({"at", "on", "to", "via"})
_LINKING_WORDS = _PREPOSITIONS | set(
    re.findall(r"\w+", "me us him her them back is was number numbers no nr home work office")
)
_NAMES_OF_OTHER_NUMBERS = re.compile(
    r"(?:id|order|invoice|ticket|case|account|ref|reference|tracking|booking|confirmation|code"
    r"|serial|imei|pin|card|ssn|sku|isbn|time|timestamp|size|length|count)s?"
)
# Little else is written in these groups, so in North America they count without a known area code.
_NORTH_AMERICAN = re.compile(
    r"\(?(?:(?:00)?1[ .-])?(?:\([2-9]\d\d\) ?\d{3}-|[2-9]\d\d-\d{3}-|[2-9]\d\d\.\d{3}\.)\d{4}"
)
_LONE_DIGITS = re.compile(r"\d \d \d")
# Decimals, IP addresses and dates.
_NOT_A_PHONE = re.compile(r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|\d{4}-\d\d-\d\d(?: .*)?")
# Dates, ranges of years or hours, round amounts and signed decimals. A valid number may look so.
_UNLIKELY_A_PHONE = re.compile(
    r"(?:\d\d?[ ./-]\d\d?[ ./-](?:19|20)\d\d|(?:19|20)\d\d[./]\d\d?[./]\d\d?)(?: .*)?"
    r"|(?:19|20)\d\d ?[/-] ?(?:19|20)\d\d|\d\d?\.?[03]0 ?- ?\d\d?\.?[03]0|[1-9][\d .]*000"
    r"|\+\d+\.\d+"
)


class Evidence(IntEnum):
    """How much the words around a run of digits say."""

    NONE = 0
    SOME = 1  # enough for a valid number without groups
    STRONG = 2  # also enough for a number in groups that cannot be confirmed
    PLAIN = 3  # enough for any digits of the right length


def phone_detector(region: str) -> Detector:
    """Return the detector of the kind `phone`. A number without a `+` is checked for `region`."""
    return Detector("phone", _PATTERN, locate=partial(_locate, region), replacement="[phone]")


def _locate(region: str, candidate: str) -> Iterator[Span]:
    if len(candidate) < _FEWEST_DIGITS:  # as most numbers in code and logs are
        return
    candidate = candidate.translate(TO_ASCII_SEPARATORS)
    runs = list(_NUMBERS.finditer(candidate))
    evidence = _weigh(candidate[: runs[0].start()], runs[0][0], candidate[runs[-1].end() :])
    is_valid = partial(_is_valid, region, evidence)
    for run in runs:
        spans = list(valid_spans(run[0], _TOKEN, is_valid, max_tokens=7))
        if not spans and _is_plausible(run[0], evidence):
            spans = [(0, len(run[0]))]
        for start, end in spans:
            if run[0][start] == "(" and ")" not in run[0][start:end]:
                start += 1  # the bracket belongs to the sentence around the number
            yield run.start() + start, run.start() + end


def _weigh(before: str, run: str, after: str) -> Evidence:
    if any(map(str.isalpha, after)):
        return Evidence.STRONG
    cues = list(_CUE.finditer(before))
    if not before:
        stands_alone = run.isdigit()  # or else the pattern would not have taken bare digits
        return Evidence.SOME if stands_alone else Evidence.NONE
    # The pattern knows "homePhone" and "Ann's number" by text that is not in the candidate.
    is_label = not cues or bool(_LABEL.search(before))
    between = before[cues[-1].end() :] if cues else before.removeprefix("Phone")
    words = set(re.findall("[a-z]+", between.lower()))
    if any(map(_NAMES_OF_OTHER_NUMBERS.fullmatch, words)):
        return Evidence.NONE
    if not is_label and words.isdisjoint(_PREPOSITIONS):
        return Evidence.SOME
    return Evidence.PLAIN if words <= _LINKING_WORDS else Evidence.STRONG


def _is_valid(region: str, evidence: Evidence, text: str) -> bool:
    if evidence is Evidence.NONE and text.lstrip("(").isdigit():
        return False
    if _NORTH_AMERICAN.fullmatch(text) and phonenumbers.is_nanpa_country(region):
        return True
    if not _may_be_valid(region, text):
        return False  # asking libphonenumber is slow, and a row of numbers has many candidates
    if "+" in text[:2]:
        leniency = phonenumbers.Leniency.VALID
    else:
        # Without a plus, only the grouping tells a phone number from a row of other numbers.
        leniency = phonenumbers.Leniency.STRICT_GROUPING
    matches = phonenumbers.PhoneNumberMatcher(text, region, leniency)
    return any(match.start <= 1 and match.end == len(text) for match in matches)


def _is_plausible(run: str, evidence: Evidence) -> bool:
    """Return whether a run with no valid number in it should be taken for one all the same."""
    bare = run.lstrip("(")
    if not _has_phone_shape(bare) or _UNLIKELY_A_PHONE.fullmatch(bare):
        return False
    is_grouped = not bare.lstrip("+").isdigit()
    if is_grouped and phonenumbers.is_possible_number_string(bare, phonenumbers.UNKNOWN_REGION):
        return True  # it has a country code and that country's length, and may be in a new range
    needed = Evidence.STRONG if is_grouped else Evidence.PLAIN
    return evidence >= needed and _count_digits(bare) <= 15 and not _LONE_DIGITS.search(bare)


def _may_be_valid(region: str, text: str) -> bool:
    bare = text.lstrip("(")
    if not _has_phone_shape(bare):
        return False
    has_country_code = bare.startswith(("+", "00", "011"))
    if has_country_code:
        return True
    return _count_digits(bare) in _national_lengths(region) and not _LONE_DIGITS.search(bare)


def _has_phone_shape(text: str) -> bool:
    """Rule out, cheaply, what has the wrong length or looks like another kind of number."""
    if not _FEWEST_DIGITS <= _count_digits(text) <= 17:
        return False
    return not _NOT_A_PHONE.fullmatch(text) and not _is_integer_limit(text)


def _count_digits(text: str) -> int:
    return sum(map(str.isdigit, text))


@cache
def _national_lengths(region: str) -> set[int]:
    """Return how many digits a number may have, alone or after its trunk prefix or country code."""
    metadata = phonenumbers.PhoneMetadata.metadata_for_region(region)
    assert metadata is not None
    assert metadata.general_desc is not None
    prefixes = "", metadata.national_prefix or "", str(metadata.country_code)
    lengths = metadata.general_desc.possible_length
    return {length + len(prefix) for length in lengths for prefix in prefixes}


def _is_integer_limit(text: str) -> bool:
    """Return whether `text` is next to a power of two. 2147483647 is a number in Dallas too."""
    return text.isdigit() and any((int(text) + step).bit_count() == 1 for step in (-1, 0, 1, 2))
