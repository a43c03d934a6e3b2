"""What each kind of personal data looks like, and how a candidate is confirmed.

Numbers stand next to other numbers, so a pattern takes the whole run, and the part that is valid
is then looked for within it.
"""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Iterator
from functools import cache, partial

import phonenumbers
from stdnum import iban, luhn
from stdnum.us import ssn

from streamhooks import ConfigError, Detector

Span = tuple[int, int]

# Models also write no-break spaces and hyphens.
_SPACE = r" \u00a0\u2009\u202f"
_DASH = r"\-\u2010-\u2013"
_TO_ASCII_SEPARATORS = str.maketrans("\u00a0\u2009\u202f\u2010\u2011\u2012\u2013", "   ----")
# A value does not begin inside a name, a hash or a decimal. It may follow a written-out `\n`.
_START = r"(?:(?<![A-Za-z0-9])(?<![0-9]\.)|(?<=\\[nrt]))"
_END = r"(?![A-Za-z0-9])"

_LETTER = r"A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u04ff\u1e00-\u1eff"
_LOCAL_PART = rf"[{_LETTER}._%+'\\-]"
_EMAIL = (
    rf"{_LOCAL_PART}{{0,63}}?[{_LETTER}_+-]@(?:[{_LETTER}-]{{1,63}}\.){{1,8}}"
    r"(?:xn--[a-z0-9-]{2,59}|[A-Za-z\u0410-\u044f]{2,24})"
)
# What the pattern takes in front of an address: text up to an escape, and punctuation.
_BEFORE_ADDRESS = re.compile(r"^(?:.*\\(?:[nrt]|(?![_u])))?[.'%-]*(?=.+@)")
# Git remotes, matrix products such as `x@self.weight`, and file names such as `icon@2x.png`.
_NOT_AN_EMAIL = re.compile(
    r"git@.*|.*@(?:self|np|torch)\..*|.*\.(?:png|jpe?g|gif|svg|webp|avif|tgz|gz|js)", re.IGNORECASE
)

_CARDS = rf"{_START}[0-9]{{3,}}(?:[{_SPACE}{_DASH}]{{1,3}}[0-9]+)*{_END}"
_CARD_TOKEN = re.compile("[0-9]+")
_CARD_GROUPS = re.compile(
    r"\d{13,19}|\d{4}(?:\D+\d{4}){2,3}(?:\D+\d{1,4})?|\d{4}\D+\d{6}\D+\d{4,5}"
)
# The prefixes and lengths that the card networks use.
_ISSUED_CARD_NUMBER = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12,14}|(?:35|6\d)\d{14,17}"
)

_IBANS = (
    rf"{_START}[A-Za-z]{{2}}[0-9]{{2}}[A-Za-z0-9]*"
    rf"(?:[{_SPACE}{_DASH}](?:[A-Za-z0-9]{{1,4}}|[0-9]+))*{_END}"
)
_IBAN_TOKEN = re.compile("[A-Za-z0-9]+")
_IBAN_SHAPE = re.compile(r"[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}")

_SSN = (
    rf"{_START}(?:(?<![0-9][{_DASH}])[0-9]{{3}}[{_SPACE}{_DASH}][0-9]{{2}}[{_SPACE}{_DASH}]"
    rf"""|(?i:ssn|social.security)[A-Za-z :#=*"'`_()]{{1,24}}[0-9]{{5}})[0-9]{{4}}{_END}"""
)

_PHONES = (
    rf"(?:\(?\+|\(|{_START})[0-9]+"
    rf"(?:\)?[{_SPACE}]?[{_DASH}./]?[{_SPACE}]?\(?\+?[0-9]+)*"
    r"(?![A-Za-wyz0-9])"  # an extension may follow, as x12
)
_PHONE_TOKEN = re.compile(r"[(+]*[0-9](?:[0-9().+-]*[0-9])?")
_LONE_DIGITS = re.compile(r"\d \d \d")
# Decimals, IP addresses and dates.
_NOT_A_PHONE = re.compile(r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|\d{4}-\d\d-\d\d(?: .*)?")

_IPV4 = rf"{_START}[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3,}}{_END}"
# Public and local addresses begin with four digits, which `a[1::2]` and `a::b` do not.
_IPV6 = (
    rf"{_START}[23fF][0-9a-fA-F]{{3}}(?::[0-9a-fA-F]{{0,4}}){{2,8}}"
    rf"(?:(?:\.[0-9]{{1,3}}){{3}})?{_END}"
)


def detectors(region: str) -> list[Detector]:
    """Return a detector for each kind. Where two claim the same text, the earlier one names it.

    `region` is the country whose phone numbers are recognised without a country code.
    """
    if region not in phonenumbers.SUPPORTED_REGIONS:
        raise ConfigError(f"region is a country code such as US or GB, not {region!r}")
    kinds: list[tuple[str, str, Callable[[str], Iterator[Span]]]] = [
        ("email", _EMAIL, _locate_email),
        ("iban", _IBANS, _locate_ibans),
        ("card", _CARDS, _locate_cards),
        ("ssn", _SSN, _locate_ssn),
        ("ip", f"{_IPV4}|{_IPV6}", _locate_ip),
        ("phone", _PHONES, partial(_locate_phones, region)),
    ]
    return [
        Detector(kind, pattern, locate=locate, replacement=f"[{kind}]")
        for kind, pattern, locate in kinds
    ]


def _valid_spans(
    run: str, token: re.Pattern[str], is_valid: Callable[[str], bool], *, max_tokens: int
) -> Iterator[Span]:
    """Yield the spans of the valid values in a run of tokens, such as groups of digits.

    From each token it takes the longest valid series of up to `max_tokens`, unless the spans
    before it already cover that series. Spans may overlap.
    """
    run = run.translate(_TO_ASCII_SEPARATORS)
    tokens = [match.span() for match in token.finditer(run)]
    covered_to = 0
    for number, (start, _) in enumerate(tokens):
        for _, end in reversed(tokens[number : number + max_tokens]):
            if end > covered_to and is_valid(run[start:end]):
                covered_to = end
                yield start, end
                break


def _locate_email(candidate: str) -> Iterator[Span]:
    address = _BEFORE_ADDRESS.sub("", candidate)
    if not _NOT_AN_EMAIL.fullmatch(address):
        yield len(candidate) - len(address), len(candidate)


def _locate_cards(run: str) -> Iterator[Span]:
    return _valid_spans(run, _CARD_TOKEN, _is_card, max_tokens=5)


def _is_card(text: str) -> bool:
    digits = re.sub(r"\D", "", text)
    numbers = [digits] if _CARD_GROUPS.fullmatch(text) else []
    if text == digits and len(digits) == 19:  # its CVV may follow without a gap
        numbers += [digits[:16], digits[:15]]
    return any(
        _ISSUED_CARD_NUMBER.fullmatch(number) and luhn.is_valid(number) for number in numbers
    )


def _locate_ibans(run: str) -> Iterator[Span]:
    return _valid_spans(run, _IBAN_TOKEN, _is_iban, max_tokens=9)


def _is_iban(text: str) -> bool:
    return bool(_IBAN_SHAPE.fullmatch(text)) and iban.is_valid(text, check_country=False)


def _locate_ssn(candidate: str) -> Iterator[Span]:
    # The candidate may begin with a label such as "SSN:", which is not part of the value.
    start = next(place for place, character in enumerate(candidate) if character.isdigit())
    if ssn.is_valid(re.sub(r"\D", "", candidate)):
        yield start, len(candidate)


def _locate_phones(region: str, run: str) -> Iterator[Span]:
    for start, end in _valid_spans(run, _PHONE_TOKEN, partial(_is_phone, region), max_tokens=7):
        if run[start] == "(" and ")" not in run[start:end]:
            start += 1  # the bracket belongs to the sentence around the number
        yield start, end


def _is_phone(region: str, text: str) -> bool:
    if not _may_be_phone(region, text):
        return False  # asking libphonenumber is slow, and a row of numbers has many candidates
    if "+" in text[:2]:
        leniency = phonenumbers.Leniency.VALID
    else:
        # Without a plus, only the grouping tells a phone number from a row of other numbers.
        leniency = phonenumbers.Leniency.STRICT_GROUPING
    matches = phonenumbers.PhoneNumberMatcher(text, region, leniency)
    return any(match.start <= 1 and match.end == len(text) for match in matches)


def _may_be_phone(region: str, text: str) -> bool:
    """Rule out, cheaply, what has the wrong length or looks like another kind of number."""
    digit_count = sum(map(str.isdigit, text))
    bare = text.lstrip("(")
    if not 7 <= digit_count <= 17 or _NOT_A_PHONE.fullmatch(bare) or _is_integer_limit(bare):
        return False
    has_country_code = bare.startswith(("+", "00", "011"))
    if has_country_code:
        return True
    return digit_count in _national_lengths(region) and not _LONE_DIGITS.search(bare)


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


def _locate_ip(candidate: str) -> Iterator[Span]:
    if not candidate.endswith("::"):
        candidate = candidate.removesuffix(":")
    try:
        address = ipaddress.ip_address(candidate)
    except ValueError:
        return
    is_special = (
        address.is_loopback or address.is_unspecified or address.is_multicast or address.is_reserved
    )
    if not is_special:
        yield 0, len(candidate)
