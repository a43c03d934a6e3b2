"""Every kind of secret that is known by its shape."""

from __future__ import annotations

import re

from streamhooks import Detector
from streamhooks_secrets.formats import PREFIXED

# A key may be quoted in code, a diff, a comment or markup, which then stands between its lines.
_GAP = r"(?:[^-]|-{1,3}[^-])"
_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=\\]"
# The header alone is no secret, and a key that is cut short is still one.
_PRIVATE_KEY = (
    rf"-----BEGIN {_LABEL}{_GAP}{{0,200}}?{_BASE64}{{32,}}(?:{_GAP}{{1,48}}?{_BASE64}{{16,}})*"
    rf"(?:{_GAP}{{0,100}}?-{{5,6}}END {_LABEL}|\r?\n{_BASE64}{{1,15}}\Z)?"
)

_URL_PASSWORD = r"""(?<!docker):\\?/\\?/[^\s/:"'`<>\[\]]{0,128}:[^\s/"'`<>]{1,256}@"""
# What examples have in a password's place: `${VAR}`, `%s`, `****`, a port, `your_password`.
_PLACEHOLDER_PASSWORD = re.compile(
    r"[$%]?[{(\[].*[})\]]s?|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+)|%s|[*.xX\u2026\u2022]+|\d{2,5}[?#,]\w+[=:].*"
    r"|(?i:(?:your|my|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token))"
)

_AWS_SECRET = (
    r"(?i:(?:secret[_ -]?access|aws[_ -]?secret)[_ -]?key)[^A-Za-z0-9+/]{1,24}[A-Za-z0-9+/]{40,}"
)
_AZURE_KEY = r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/]{40,}={0,2}"


def _locate_password(userinfo: str) -> list[tuple[int, int]]:
    """Return the span of the password in `://user:password@`, unless it is a placeholder."""
    start = userinfo.index(":", 1) + 1
    end = len(userinfo) - 1
    return [] if _PLACEHOLDER_PASSWORD.fullmatch(userinfo, start, end) else [(start, end)]


def _locate_value(assignment: str) -> list[tuple[int, int]]:
    """Return the span of the key in `name = key`, so that the name is not redacted."""
    value = re.search(r"[A-Za-z0-9+/]{40}", assignment)
    assert value is not None
    return [(value.start(), len(assignment))]


DETECTORS = (
    *(Detector(name, pattern) for name, pattern in PREFIXED.items()),
    Detector("aws_secret_access_key", _AWS_SECRET, locate=_locate_value),
    Detector("azure_access_key", _AZURE_KEY, locate=_locate_value),
    Detector("private_key", _PRIVATE_KEY),
    Detector("url_password", _URL_PASSWORD, locate=_locate_password),
)
