"""The ways in which Markdown, HTML and CSS let one character be written as several."""

from __future__ import annotations

import html
import re
import sys
from html.entities import html5

_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|&#?\w+;")
_CSS_ESCAPE = re.compile(r"\\(?:([0-9a-fA-F]{1,6})(?:\r\n|\s)?|(.))", re.DOTALL)


def readings(text: str) -> set[str]:
    """All that a browser may be given for `text`. Renderers differ in what they decode."""
    if "&" not in text and "\\" not in text:
        return {text}
    markdown = _MARKDOWN_ESCAPE.sub(lambda match: match[1] or html.unescape(match[0]), text)
    return {text, markdown, html.unescape(text), html.unescape(markdown)}


def decode_css(text: str) -> str:
    return _CSS_ESCAPE.sub(lambda m: m[2] or chr(min(int(m[1], 16), sys.maxunicode)), text)


def spelled(word: str) -> str:
    """A pattern for `word` in any case, with any of its characters escaped as Markdown allows."""
    return "".join(map(_spellings, word))


def _spellings(character: str) -> str:
    codes = sorted({ord(character.lower()), ord(character.upper())})
    numbers = "|".join(f"0{{0,7}}{code}|x0{{0,7}}{code:x}" for code in codes)
    ways = [re.escape(character), f"&#(?:{numbers});"]
    if not character.isalpha():
        ways.append(r"\\" + re.escape(character))
        ways += [f"&{name}" for name, value in html5.items() if value == character]
    return f"(?:{'|'.join(ways)})"
