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
_PLAIN = str.maketrans("\u00a0\u2009\u202f\u2010\u2011\u2012\u2013", "   ----")
# Not within a name, a hash or a decimal, but after an escape that is spelled out.
_START = r"(?:(?<![A-Za-z0-9])(?<![0-9]\.)|(?<=\\[nrt]))"
_END = r"(?![A-Za-z0-9])"

_LETTER = r"A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u04ff\u1e00-\u1eff"
_LOCAL = rf"[{_LETTER}._%+'\\-]"
_EMAIL = (
    rf"{_LOCAL}{{0,63}}?[{_LETTER}_+-]@(?:[{_LETTER}-]{{1,63}}\.){{1,8}}"
    r"(?:xn--[a-z0-9-]{2,59}|[A-Za-z\u0410-\u044f]{2,24})"
)
_BEFORE_ADDRESS = re.compile(r"^(?:.*\\(?:[nrt]|(?![_u])))?[.'%-]*(?=.+@)")
_NO_MAILBOX = re.compile(
    r"git@.*|.*@(?:self|np|torch)\..*|.*\.(?:png|jpe?g|gif|svg|webp|avif|tgz|gz|js)", re.IGNORECASE
)

_CARDS = rf"{_START}[0-9]{{3,}}(?:[{_SPACE}{_DASH}]{{1,3}}[0-9]+)*{_END}"
_CARD_GROUPS = re.compile(
    r"\d{13,19}|\d{4}(?:\D+\d{4}){2,3}(?:\D+\d{1,4})?|\d{4}\D+\d{6}\D+\d{4,5}"
)
_ISSUED = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7])\d{14}|3[47]\d{13}|3[0689]\d{12,14}|(?:35|6\d)\d{14,17}"
)

_IBANS = (
    rf"{_START}[A-Za-z]{{2}}[0-9]{{2}}[A-Za-z0-9]*"
    rf"(?:[{_SPACE}{_DASH}](?:[A-Za-z0-9]{{1,4}}|[0-9]+))*{_END}"
)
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
_NO_PHONE = re.compile(r"\d+\.\d+|\d{1,3}(?:\.\d{1,3}){3}|\d{4}-\d\d-\d\d(?: .*)?")

_IPV4 = rf"{_START}[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3,}}{_END}"
# Public and local addresses begin with four digits, which `a[1::2]` and `a::b` do not.
_IPV6 = (
    rf"{_START}[23fF][0-9a-fA-F]{{3}}(?::[0-9a-fA-F]{{0,4}}){{2,8}}"
    rf"(?:(?:\.[0-9]{{1,3}}){{3}})?{_END}"
)


def detectors(region: str) -> list[Detector]:
    """Where two kinds claim the same text, the earlier one names it."""
    if region not in phonenumbers.SUPPORTED_REGIONS:
        raise ConfigError(f"region is a country code such as US or GB, not {region!r}")
    found: list[tuple[str, str, Callable[[str], Iterator[Span]]]] = [
        ("email", _EMAIL, _email),
        ("iban", _IBANS, partial(_windows, re.compile("[A-Za-z0-9]+"), 9, _is_iban)),
        ("card", _CARDS, _cards),
        ("ssn", _SSN, _ssn),
        ("ip", f"{_IPV4}|{_IPV6}", _address),
        ("phone", _PHONES, partial(_phones, region)),
    ]
    return [
        Detector(kind, pattern, locate=locate, replacement=f"[{kind}]")
        for kind, pattern, locate in found
    ]


def _windows(
    token: re.Pattern[str], most: int, is_valid: Callable[[str], bool], run: str
) -> Iterator[Span]:
    """From each token, the longest valid series of up to `most` that reaches new text."""
    run = run.translate(_PLAIN)
    tokens = [found.span() for found in token.finditer(run)]
    covered = 0
    for number, (start, _) in enumerate(tokens):
        for _, end in reversed(tokens[number : number + most]):
            if end > covered and is_valid(run[start:end]):
                covered = end
                yield start, end
                break


def _email(candidate: str) -> Iterator[Span]:
    address = _BEFORE_ADDRESS.sub("", candidate)
    if not _NO_MAILBOX.fullmatch(address):
        yield len(candidate) - len(address), len(candidate)


def _cards(run: str) -> Iterator[Span]:
    return _windows(re.compile("[0-9]+"), 5, _is_card, run)


def _is_card(text: str) -> bool:
    digits = re.sub(r"\D", "", text)
    readings = [digits] if _CARD_GROUPS.fullmatch(text) else []
    if text == digits and len(digits) == 19:  # its CVV may follow without a gap
        readings += [digits[:16], digits[:15]]
    return any(_ISSUED.fullmatch(number) and luhn.is_valid(number) for number in readings)


def _is_iban(text: str) -> bool:
    return bool(_IBAN_SHAPE.fullmatch(text)) and iban.is_valid(text, check_country=False)


def _ssn(candidate: str) -> Iterator[Span]:
    start = next(place for place, character in enumerate(candidate) if character.isdigit())
    if ssn.is_valid(re.sub(r"\D", "", candidate)):
        yield start, len(candidate)


def _phones(region: str, run: str) -> Iterator[Span]:
    for start, end in _windows(_PHONE_TOKEN, 7, partial(_is_phone, region), run):
        yield start + (run[start] == "(" and ")" not in run[start:end]), end


def _is_phone(region: str, text: str) -> bool:
    digits, bare = sum(map(str.isdigit, text)), text.lstrip("(")
    if not 7 <= digits <= 17 or _NO_PHONE.fullmatch(bare) or _is_integer_limit(bare):
        return False
    has_code = bare.startswith(("+", "00", "011"))
    if not has_code and (digits not in _national_lengths(region) or _LONE_DIGITS.search(bare)):
        return False  # asking libphonenumber is slow, and a row of numbers has many such windows
    # Without a plus, only the grouping tells a phone number from a row of other numbers.
    leniency = phonenumbers.Leniency
    strictness = leniency.VALID if "+" in text[:2] else leniency.STRICT_GROUPING
    found = phonenumbers.PhoneNumberMatcher(text, region, strictness)
    return any(match.start <= 1 and match.end == len(text) for match in found)


@cache
def _national_lengths(region: str) -> set[int]:
    """With and without the trunk prefix or the country code."""
    metadata = phonenumbers.PhoneMetadata.metadata_for_region(region)
    assert metadata is not None
    assert metadata.general_desc is not None
    prefixes = "", metadata.national_prefix or "", str(metadata.country_code)
    return {n + len(prefix) for n in metadata.general_desc.possible_length for prefix in prefixes}


def _is_integer_limit(text: str) -> bool:
    """2147483647 is a number in Dallas too."""
    return text.isdigit() and any((int(text) + step).bit_count() == 1 for step in (-1, 0, 1, 2))


def _address(candidate: str) -> Iterator[Span]:
    if not candidate.endswith("::"):
        candidate = candidate.removesuffix(":")
    try:
        address = ipaddress.ip_address(candidate)
    except ValueError:
        return
    special = address.is_loopback, address.is_unspecified, address.is_multicast, address.is_reserved
    if not any(special):
        yield 0, len(candidate)
