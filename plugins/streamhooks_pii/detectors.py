"""What each kind of personal data looks like, and how a candidate is confirmed."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Callable, Iterator

import phonenumbers
from stdnum import iban, luhn
from stdnum.us import ssn

from streamhooks import ConfigError, Detector
from streamhooks_pii.candidates import (
    DASH,
    END,
    SPACE,
    START,
    Span,
    lead_in,
    valid_spans,
    whole_words,
)
from streamhooks_pii.national_ids import national_id_detector
from streamhooks_pii.phones import phone_detector

_LETTER = r"A-Za-z0-9\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f\u0386-\u04ff\u1e00-\u1eff"
_LOCAL_PART = rf"[{_LETTER}._%+'\\-]"
_DOMAIN = (
    rf"(?:[{_LETTER}-]{{1,63}}\.){{1,8}}(?:xn--[a-z0-9-]{{2,59}}|[A-Za-z\u0410-\u044f]{{2,24}})"
)
_ADDRESS = rf"{_LOCAL_PART}{{0,63}}?[{_LETTER}_+-]@{_DOMAIN}"
# A login on a host looks like an address, so the pattern also takes what shows it to be a login:
# a URL's scheme or a command in front, or a remote path behind.
_LOGIN_LEAD = (
    rf"(?<!mailto)://(?:[{_LETTER}._%+-]{{0,64}}:[{_LETTER}!$*^~]{{0,64}})?|\b(?:ssh|sftp) "
)
_REMOTE_PATH = r":(?:[A-Za-z~._][A-Za-z0-9._-]{0,63})?(?:/|\.git)"
_EMAIL = rf"://{_ADDRESS}(?::[^\s/@]{{0,64}})?@|(?:{_LOGIN_LEAD}){_ADDRESS}|{_ADDRESS}(?:{_REMOTE_PATH})?"
# In `smtp://ann@example.com:password@host` the user's name is an address.
_ADDRESS_AS_USER = re.compile(r"://([^@]+@[^:@]+).*@")
# What the pattern takes in front of an address: text up to an escape, and punctuation.
_BEFORE_ADDRESS = re.compile(r"^(?:.*\\(?:[nrt]|(?![_u])))?[.'%-]*(?=.+@)")
_NOT_AN_EMAIL = re.compile(
    r"""
    git@.* | .*[:\ ].*                # a login, with what the pattern took beside it
    | .*@(?:self|np|torch)\..*        # a matrix product
    | .*@v?\d+\.\d+\..*               # a version of a package
    | .*\.(?:service|socket|timer|target|(?:auto)?mount|slice|scope|path|device|swap)  # systemd
    | .*(?<!\.com)(?<!\.org)(?<!\.net)  # a file, unless it is named after an address
      \.(?:png|jpe?g|gif|svg|webp|avif|tgz|gz|js|css|json|ya?ml|conf)
    """,
    re.IGNORECASE | re.VERBOSE,
)

# These also stand in decimals, dates and paths, so they join only short groups, and all of them.
_CARD_MARKS = "./_\u00b7\u2022"
_CARD_CUE = whole_words("(?i:(?:credit|debit)?card(?:number)?|cc|visa|mastercard|maestro|amex)")
_CARDS = (
    rf"(?:{lead_in(_CARD_CUE, max_words=3)})?{START}[0-9]{{3,}}"
    rf"(?:[{SPACE}{DASH}]{{1,3}}[0-9]+|[{_CARD_MARKS}][0-9]{{1,6}})*{END}"
)
_FEWEST_CARD_DIGITS = 12
_CARD_TOKEN = re.compile("[0-9]+")
_CARD_GROUPS = re.compile(
    r"\d{12,19}|\d{4}(?:\D+\d{4}){2,3}(?:\D+\d{1,4})?|\d{4}\D+\d{6}\D+\d{4,5}"
)
# The prefixes and lengths that the card networks use.
_ISSUED_CARD_NUMBER = re.compile(
    r"4\d{12}(?:\d{3}){0,2}|(?:5\d|2[2-7]|8[12])\d{14}|3[47]\d{13}|3[0689]\d{12,14}"
    r"|(?:35|6\d)\d{14,17}|(?:1800|2131)\d{11}|9792\d{12}"
)

_IBANS = (
    rf"{START}[A-Za-z]{{2}}[0-9]{{2}}[A-Za-z0-9]*"
    rf"(?:[{SPACE}{DASH}](?:[A-Za-z0-9]{{1,4}}|[0-9]+))*{END}"
)
_IBAN_TOKEN = re.compile("[A-Za-z0-9]+")
_IBAN_SHAPE = re.compile(r"[A-Za-z]{2}\d\d(?:[ -]?[A-Za-z0-9]){11,30}")

_SSN = (
    rf"{START}(?:(?<![0-9][{DASH}])[0-9]{{3}}[{SPACE}{DASH}][0-9]{{2}}[{SPACE}{DASH}]"
    rf"""|(?i:ssn|social.security)[A-Za-z :#=*"'`_()]{{1,24}}[0-9]{{5}})[0-9]{{4}}{END}"""
)

_IPV4 = rf"{START}(?<![Vv]ersion )(?<![Ss]ection )[0-9]{{1,3}}(?:\.[0-9]{{1,3}}){{3,}}{END}"
# Public and local addresses begin with four digits, which `a[1::2]` and `a::b` do not.
_IPV6 = (
    rf"{START}[23fF][0-9a-fA-F]{{3}}(?::[0-9a-fA-F]{{0,4}}){{2,8}}"
    rf"(?:(?:\.[0-9]{{1,3}}){{3}})?{END}"
)
# With all eight groups, an address may begin in any way.
_FULL_IPV6 = rf"{START}[0-9a-fA-F]{{1,4}}(?::[0-9a-fA-F]{{1,4}}){{7,}}{END}"
_EIGHT_BYTES = re.compile(r"\w\w?(?::\w\w?){7}")


def detectors(region: str) -> list[Detector]:
    """Return a detector for each kind. Where two claim the same text, the earlier one names it.

    `region` is the country whose phone numbers are recognised without a country code, and whose
    national ID numbers are recognised without their name. `national_ids` says what counts as one.
    """
    if region not in phonenumbers.SUPPORTED_REGIONS:
        raise ConfigError(f"region is a country code such as US or GB, not {region!r}")
    return [
        _detector("email", _EMAIL, _locate_email),
        _detector("iban", _IBANS, _locate_ibans),
        national_id_detector(region),
        _detector("card", _CARDS, _locate_cards),
        _detector("ssn", _SSN, _locate_ssn),
        _detector("ip", f"{_IPV4}|{_IPV6}|{_FULL_IPV6}", _locate_ip),
        phone_detector(region),
    ]


def _detector(kind: str, pattern: str, locate: Callable[[str], Iterator[Span]]) -> Detector:
    return Detector(kind, pattern, locate=locate, replacement=f"[{kind}]")


def _locate_email(candidate: str) -> Iterator[Span]:
    if user := _ADDRESS_AS_USER.fullmatch(candidate):
        yield user.span(1)
        return
    address = _BEFORE_ADDRESS.sub("", candidate)
    if not _NOT_AN_EMAIL.fullmatch(address):
        yield len(candidate) - len(address), len(candidate)


def _locate_cards(candidate: str) -> Iterator[Span]:
    if len(candidate) < _FEWEST_CARD_DIGITS:  # as most numbers in code and logs are
        return iter(())
    spans = list(valid_spans(candidate, _CARD_TOKEN, _is_issued_card, max_tokens=5))
    has_cue = not candidate[0].isdigit()
    if has_cue and not spans:
        # Maestro, store and fuel cards have too many prefixes and lengths to go by those.
        return valid_spans(candidate, _CARD_TOKEN, _is_any_card, max_tokens=5)
    return iter(spans)


def _is_issued_card(text: str) -> bool:
    digits = _card_digits(text)
    numbers = [digits]
    if text == digits and len(digits) == 19:  # its CVV may follow without a gap
        numbers += [digits[:16], digits[:15]]
    return any(
        _ISSUED_CARD_NUMBER.fullmatch(number) and luhn.is_valid(number) for number in numbers
    )


def _is_any_card(text: str) -> bool:
    digits = _card_digits(text)
    return _FEWEST_CARD_DIGITS <= len(digits) <= 19 and luhn.is_valid(digits)


def _card_digits(text: str) -> str:
    """Return the digits of `text` if they are grouped as on a card, and otherwise none."""
    if not _CARD_GROUPS.fullmatch(text):
        return ""
    separators = set(re.findall(r"\D", text))
    if len(separators) > 1 and not separators.isdisjoint(_CARD_MARKS):
        return ""
    return re.sub(r"\D", "", text)


def _locate_ibans(run: str) -> Iterator[Span]:
    return valid_spans(run, _IBAN_TOKEN, _is_iban, max_tokens=9)


def _is_iban(text: str) -> bool:
    return bool(_IBAN_SHAPE.fullmatch(text)) and iban.is_valid(text, check_country=False)


def _locate_ssn(candidate: str) -> Iterator[Span]:
    # The candidate may begin with a label such as "SSN:", which is not part of the value.
    start = next(place for place, character in enumerate(candidate) if character.isdigit())
    if ssn.is_valid(re.sub(r"\D", "", candidate)):
        yield start, len(candidate)


def _locate_ip(candidate: str) -> Iterator[Span]:
    if not candidate.endswith("::"):
        candidate = candidate.removesuffix(":")
    try:
        address = ipaddress.ip_address(candidate)
    except ValueError:
        return
    is_special = address.is_loopback or address.is_unspecified or address.is_multicast
    if address.version == 4:
        is_special = is_special or address.is_reserved  # which takes in netmasks
    if not is_special and not _EIGHT_BYTES.fullmatch(candidate):
        yield 0, len(candidate)
