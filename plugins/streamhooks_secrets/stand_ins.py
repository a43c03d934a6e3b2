"""Tells a password from what examples and templates have in its place."""

from __future__ import annotations

import re

_SECRET_WORD = "(?i:pass(?:word|wd)?|pwd?|secret|token)"
# A password may begin with a dollar too, so a name in mixed case must be words that say "password".
_WORD = r"(?:[A-Za-z][a-z]{1,11}|[A-Z]{2,3})"
_SECRET_NAME = rf"(?:{_WORD}(?:_|\.|->)?){{0,4}}(?:{_SECRET_WORD}|Key|Cred){_WORD}?\d?"
_STAND_INS = [
    r"(?:\\?\$\$?|[%#@]|\\#?)?[{(\[].*[})\]]s?",  # ${x}, #{x}, \(x), %(x)s, {{x}}
    rf"\\?\$\$?(?!env$)(?:[A-Z_][A-Z0-9_]*|[a-z_]+|\d|{_SECRET_NAME})",  # $X, $dbPass, $db->pw
    r"\$(?i:env):\w+",  # PowerShell
    r"%(?:\d\$)?[svq@]|%\d",  # printf and its like
    rf"%[A-Z_]+%|%{_SECRET_NAME}%|@[A-Z_]+@|__[A-Z_]+__|<.*>",
    r"[*.xX\u2026\u2022]+",
    rf"(?i:your|my|db)?[_-]?{_SECRET_WORD}",
]
_STAND_IN = re.compile("|".join(_STAND_INS))


def is_stand_in(password: str) -> bool:
    """Return whether all of `password` is a variable, a field of a template or an example."""
    return _STAND_IN.fullmatch(password) is not None
