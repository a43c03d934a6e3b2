"""Every kind of secret that is known by its shape."""

from __future__ import annotations

import re

from streamhooks import Detector
from streamhooks_secrets.formats import PREFIXED

# Between the lines of a key: line ends, real or escaped, and the quoting of code and Markdown.
_GAP = r"""(?:[\s"'`,>#*+]|\\+[nr]?)"""
_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_B64 = "[A-Za-z0-9+/=]"
# The header alone is no secret, and a key that is cut short is still one.
_PRIVATE_KEY = (
    rf"-----BEGIN {_LABEL}"
    rf"(?:{_GAP}+(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,100}}){{0,3}}"
    rf"{_GAP}*{_B64}{{16,}}(?:{_GAP}+{_B64}{{16,}})*"
    rf"(?:(?:{_GAP}+{_B64}{{1,15}}){{0,2}}{_GAP}*-----END {_LABEL}"
    rf"|\r?\n{_B64}{{1,15}}\Z)?"
)

_URL_PASSWORD = r"""://[^\s/:"'`<>\[\]]{0,128}:[^\s/"'`<>]{1,256}@"""
_STAND_IN = re.compile(
    r"[$%]?[{(\[].*[})\]]s?|\$[A-Z_]+|%s|[*.xX\u2026\u2022]+|\d{2,5}[?#,]\w+[=:].*"
    r"|(?i:(?:your|my|db)?[_-]?(?:pass(?:word|wd)?|pwd?|secret|token))"
)

_NAMED_VALUE = r"""["']?[ \t]{0,20}[=:][ \t]{0,20}["']?"""
_AWS_SECRET = rf"(?i:secret[_ ]?access[_ ]?key){_NAMED_VALUE}[A-Za-z0-9+/]{{40,}}"
_AZURE_KEY = r"(?:AccountKey|SharedAccessKey)=[A-Za-z0-9+/]{40,}={0,2}"


def _password(userinfo: str) -> list[tuple[int, int]]:
    start, end = userinfo.index(":", 1) + 1, len(userinfo) - 1
    return [] if _STAND_IN.fullmatch(userinfo, start, end) else [(start, end)]


def _value(assignment: str) -> list[tuple[int, int]]:
    name = re.search(_NAMED_VALUE, assignment)
    assert name is not None
    return [(name.end(), len(assignment))]


DETECTORS = (
    *(Detector(name, pattern) for name, pattern in PREFIXED.items()),
    Detector("aws_secret_access_key", _AWS_SECRET, locate=_value),
    Detector("azure_access_key", _AZURE_KEY, locate=_value),
    Detector("private_key", _PRIVATE_KEY),
    Detector("url_password", _URL_PASSWORD, locate=_password),
)
