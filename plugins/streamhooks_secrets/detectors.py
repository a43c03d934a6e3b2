"""Every kind of secret that is known by its shape."""

from __future__ import annotations

from streamhooks import Detector
from streamhooks_secrets.formats import PREFIXED
from streamhooks_secrets.labelled import LABELLED

# A key may be quoted in code, a diff, a comment or markup, which then stands between its lines.
_GAP = r"(?:[^-]|-{1,3}[^-])"
_LABEL = r"[A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = r"[A-Za-z0-9+/=\\]"
# The header alone is no secret, and a key that is cut short is still one.
_PRIVATE_KEY = (
    rf"-----BEGIN {_LABEL}{_GAP}{{0,200}}?{_BASE64}{{32,}}(?:{_GAP}{{1,48}}?{_BASE64}{{16,}})*"
    rf"(?:{_GAP}{{0,100}}?-{{5,6}}END {_LABEL}|\r?\n{_BASE64}{{1,15}}\Z)?"
)

DETECTORS = (
    *(Detector(name, pattern) for name, pattern in PREFIXED.items()),
    Detector("private_key", _PRIVATE_KEY),
    *LABELLED,
)
