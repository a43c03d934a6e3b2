"""Puts secrets into the JavaScript of Codex's `exec`, which can call any other tool.

A script counts as a file edit only if it is made of so few words that it can do nothing else. To
see no command in it would not be enough, since it can hand a string to whatever it likes.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from streamhooks_secrets.placeholders import PLACEHOLDER

_TOKEN = re.compile(
    r"""
      (?P<comment> //[^\n\r\u2028\u2029]* | /\*.*?(?:\*/|\Z) )
    | (?P<raw> String\.raw\s*`(?:[^`\\$]|\\.|\$(?!\{))*+` )
    | (?P<string> `(?:[^`\\$]|\\.|\$(?!\{))*+` | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' )
    | (?P<name> \.?[A-Za-z_$][\w$]*(?:\.[A-Za-z_$][\w$]*)* )
    | (?P<space> \s+ )
    | (?P<unclosed> ["'`].* )
    | (?P<sign> . )
    """,
    re.VERBOSE | re.DOTALL,
)
_DECLARATIONS = ("const", "let")  # a `var` would leave a global of that name within reach
_HARMLESS_NAMES = frozenset(
    {*_DECLARATIONS, "await", "return", "tools.apply_patch", "text", "console.log"}
    | {"JSON.stringify", ".join"}
)
_HARMLESS_SIGNS = frozenset("()[],;=+")
_BEFORE_A_LIST = ("=", "(", ",", "+")  # anywhere else, a bracket looks up a property by its name
_PATCH_TEXT = re.compile(r"""(?:String\.raw\s*)?["'`](?:[-+ @]|.*?\*\*\* Begin Patch)""", re.DOTALL)
_NEEDS_ESCAPE = re.compile(r"""[\\"'`]|\$(?=\{)""")


def only_patches(script: str) -> bool:
    """Whether all that the script can do is to apply patches, and to show what came of them."""
    names = set(_HARMLESS_NAMES)
    previous = ";"
    for token in _TOKEN.finditer(script):
        kind, text = token.lastgroup, token[0]
        if kind in ("space", "comment"):
            continue
        if kind == "name" and previous in _DECLARATIONS and "." not in text:
            names.add(text)
        elif (
            kind == "unclosed"
            or (kind == "name" and text not in names and text.removesuffix(".join") not in names)
            or (kind == "sign" and text not in _HARMLESS_SIGNS)
            or (text == "[" and previous not in _BEFORE_A_LIST)
            or (PLACEHOLDER.search(text) and not _PATCH_TEXT.match(text))
        ):
            return False
        previous = text
    return True


def restored(script: str, values: Mapping[str, str]) -> str:
    """The script with `values` in its strings. A placeholder stays where its value cannot stand."""

    def in_token(token: re.Match[str]) -> str:
        def spelled(found: re.Match[str]) -> str:
            value = values.get(found[0])
            if value is not None and token.lastgroup == "string":
                return escaped(value)
            if value is not None and token.lastgroup == "raw" and _fits_a_raw_string(value):
                return value
            return found[0]

        return PLACEHOLDER.sub(spelled, token[0])

    return _TOKEN.sub(in_token, script)


def escaped(value: str) -> str:
    """A value of one line, as it can stand between quotes of any kind."""
    return _NEEDS_ESCAPE.sub(r"\\\g<0>", value)


def _fits_a_raw_string(value: str) -> bool:
    return "`" not in value and "${" not in value and not value.endswith("\\")
