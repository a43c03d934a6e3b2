"""Every kind of secret that is known by its shape."""

from __future__ import annotations

import re

from streamhooks import Detector
from streamhooks_secrets.formats import PREFIXED

# Between the lines of a key stands whatever quotes it: code, a diff, a comment or markup.
_GAP = r"(?:[^-]|-{1,3}[^-])"
_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_B64 = r"[A-Za-z0-9+/=\\]"
# The header alone is no secret, and a key that is cut short is still one.
_PRIVATE_KEY = (
    rf"-----BEGIN {_LABEL}{_GAP}{{0,200}}?{_B64}{{32,}}(?:{_GAP}{{1,48}}?{_B64}{{16,}})*"
    rf"(?:{_GAP}{{0,100}}?-{{5,6}}END {_LABEL}|\r?\n{_B64}{{1,15}}\Z)?"
)

_URL_PASSWORD = r"""(?<!docker):\\?/\\?/[^\s/:"'`<>\[\]]{0,128}:[^\s/"'`<>]{1,256}@"""
_STAND_IN = re.compile(
    r"[$%]?[{(\[].*[})\]]s?|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+)|%s|[*.xX\u2026\u2022]+|\d{2,5}[?#,]\w+[=:].*"
    r"|(?i:(?:your|my|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token))"
)

_AWS_SECRET = (
    r"(?i:(?:secret[_ -]?access|aws[_ -]?secret)[_ -]?key)[^A-Za-z0-9+/]{1,24}[A-Za-z0-9+/]{40,}"
)
_AZURE_KEY = r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/]{40,}={0,2}"


def _password(userinfo: str) -> list[tuple[int, int]]:
    start, end = userinfo.index(":", 1) + 1, len(userinfo) - 1
    return [] if _STAND_IN.fullmatch(userinfo, start, end) else [(start, end)]


def _value(assignment: str) -> list[tuple[int, int]]:
    value = re.search(r"[A-Za-z0-9+/]{40}", assignment)
    assert value is not None
    return [(value.start(), len(assignment))]


DETECTORS = (
    *(Detector(name, pattern) for name, pattern in PREFIXED.items()),
    Detector("aws_secret_access_key", _AWS_SECRET, locate=_value),
    Detector("azure_access_key", _AZURE_KEY, locate=_value),
    Detector("private_key", _PRIVATE_KEY),
    Detector("url_password", _URL_PASSWORD, locate=_password),
)
