"""Generates what the detectors should find, from sources other than their own patterns."""

from __future__ import annotations

import base64
import json
import random
import re
import string
from collections.abc import Callable, Iterator
from functools import cache

import phonenumbers
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from faker import Faker

from streamhooks.matching.syntax import parse
from streamhooks.matching.tree import Chars, Choice, Repeat, Series, Tree


def text_matching(pattern: str, chance: random.Random) -> str | None:
    """A match, with its lookaround and optional context left out. `None` if none was hit."""
    tree = parse(pattern.replace("(?i)", "", 1) if pattern.startswith("(?i)") else pattern)
    for _ in range(20):
        if match := re.search(pattern, _sample(tree, chance)):
            return match[0].removesuffix("\\n").removesuffix("\\r").rstrip("`'\"; \t\r\n\f\v")
    return None


def _sample(tree: Tree, chance: random.Random) -> str:
    match tree:
        case Chars(source):
            return chance.choice(_members(source))
        case Series(items):
            return "".join(_sample(item, chance) for item in items)
        case Choice(options):
            return _sample(chance.choice(options), chance)
        case Repeat(body, low, high):
            count = chance.randint(low, low + 40 if high is None else high)
            return "".join(_sample(body, chance) for _ in range(count))
    return ""


@cache
def _members(source: str) -> list[str]:
    members = re.findall(source, string.printable)
    if source == ".":  # in these patterns, a dot that was not escaped
        return ["."]
    # A letter that is a part of a prefix keeps the case in which vendors write it.
    return members[:1] if len({m.lower() for m in members}) == 1 else members or [""]


def credentials(count: int) -> Iterator[tuple[str, str, str]]:
    """Kinds, values, and the text that each stands in."""
    fake, chance = Faker(), random.Random(1)
    Faker.seed(1)
    forms = serialization.PrivateFormat
    for number in range(count):
        parts = [json.dumps(part).encode() for part in ({"alg": "HS256"}, {"sub": fake.name()})]
        encoded = map(base64.urlsafe_b64encode, [*parts, chance.randbytes(32)])
        yield "real JWTs", b".".join(encoded).decode().replace("=", ""), "Bearer {}."
        yield "passwords in URLs", fake.password(), "postgres://app:{}@db/main"
        if number % 5 == 0:
            key = (
                ec.generate_private_key(ec.SECP256R1())
                if number % 2
                else rsa.generate_private_key(65537, 2048)
            )
            form = chance.choice([forms.PKCS8, forms.TraditionalOpenSSL, forms.OpenSSH])
            pem = key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
            text = pem.decode().strip()
            yield "real private keys", chance.choice([text, json.dumps(text)[1:-1]]), "```\n{}\n```"


def labelled_credentials(count: int) -> Iterator[tuple[str, str, str]]:
    """As `credentials`, for secrets in commands and files, which no sample of a pattern is like."""
    fake = Faker()
    Faker.seed(1)
    manifest = "kind: Secret\nmetadata:\n  name: db\ntype: Opaque\ndata:\n  password: {}\n"
    for _ in range(count):
        password = fake.password()
        yield "passwords for curl", password, "curl -s https://example.com -u 'app:{}'"
        yield "passwords for NuGet", password, '<add key="ClearTextPassword" value="{}" />'
        yield "Kubernetes secrets", base64.b64encode(password.encode()).decode(), manifest


def personal_data(count: int) -> Iterator[tuple[str, str]]:
    """Kinds and values, from Faker and from libphonenumber's examples."""
    fake, chance = Faker(["en_US"]), random.Random(1)
    abroad = Faker(["de_DE", "fr_FR", "en_GB", "nl_NL", "es_ES", "it_IT"])
    Faker.seed(1)

    def grouped(value: str, gaps: list[str]) -> str:
        return chance.choice(gaps).join(re.findall(".{1,4}", value))

    makers: dict[str, Callable[[], str]] = {
        "email": lambda: abroad.email(safe=False),
        "card": lambda: grouped(fake.credit_card_number(), ["", " ", "-", "."]),
        "iban": lambda: grouped(abroad.iban(), ["", " "]),
        "ssn": fake.ssn,
        "ip": lambda: chance.choice([fake.ipv4_public, fake.ipv4_private])(),
        "ipv6": fake.ipv6,
        "phone, US, any digits": lambda: fake.phone_number().partition("x")[0],
    }
    for kind, make in makers.items():
        yield from ((kind, make()) for _ in range(count))
    styles = phonenumbers.PhoneNumberFormat
    for region in sorted(phonenumbers.SUPPORTED_REGIONS):
        if number := phonenumbers.example_number(region):
            for style in (styles.E164, styles.INTERNATIONAL):
                yield "phone, with a country code", phonenumbers.format_number(number, style)


def national_ids(count: int) -> Iterator[tuple[str, str]]:
    """Regions and numbers, from those of Faker's locales whose `ssn` has a real check digit."""
    for locale in ("pt_BR", "zh_CN", "it_IT", "fi_FI", "nl_NL", "pl_PL", "sv_SE", "en_CA"):
        fake = Faker(locale)
        Faker.seed(1)
        yield from ((locale[-2:], fake.ssn()) for _ in range(count))


def loops(prose: str, count: int) -> Iterator[tuple[str, str]]:
    chance = random.Random(1)
    for _ in range(count):
        start, size = chance.randrange(len(prose) - 5000), int(2 ** chance.uniform(3, 12))
        lead, piece = prose[start : start + 500], prose[start + 500 : start + 500 + size]
        times = max(10, 2000 // size)
        yield "exact", lead + piece * times
        yield "with a counter", lead + "".join(f"{n}. {piece}" for n in range(times))
