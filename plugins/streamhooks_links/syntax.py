"""The places where a URL can stand in Markdown and HTML.

    ![chart](   <https://example.com/chart.png?q=1>)
           └┘└──┘└──────────────────┘
        opener lead        head

An opener counts wherever it stands, even in code or in another URL. What is code, a quote or a tag
depends on the renderer, and on text that may be far away or still to come.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import regex

from streamhooks_links import urls
from streamhooks_links.allow_list import AllowList
from streamhooks_links.escapes import spelled

Pattern = regex.Pattern[str]

#: No `end` pattern looks further ahead than this.
END_LOOKAHEAD = 10

# Once this matches, nothing that follows can change where a URL leads.
_PATH_BEGINS = r"[/?#](?<=[\w.].)(?<!&#\w*.)"
_IS_RELATIVE = r"\A(?:[a-zA-Z0-9+.-]*+[^\s\x00-\x1f\ufeff:&\\/]|[a-zA-Z0-9+.-]++ )"
_SETTLED = regex.compile(f"{_IS_RELATIVE}|{_PATH_BEGINS}")


@dataclass(frozen=True, slots=True)
class Place:
    """How to read the URL in one kind of place."""

    label: str
    #: Matches the text that is to be judged.
    body: Pattern
    refuses: Callable[[AllowList, str], bool]
    #: Finds the end of a refused URL. A match of the group `skip` is part of the URL. It never
    #: ends one before `(` or `:`, which would make a link of a replacement in brackets.
    end: Pattern
    #: Cuts the body down to its head. With `None`, the whole body is needed.
    settled: Pattern | None = _SETTLED
    #: What must follow a body that was not cut.
    closer: str = ""


def _place(
    label: str, stops: str, refuses: Callable[[AllowList, str], bool], end: str = ""
) -> Place:
    return Place(label, regex.compile(f"[^{stops}]*"), refuses, regex.compile(end or f"[{stops}]"))


def _in_attribute(
    refuses: Callable[[AllowList, str], bool], *, whole: bool = False
) -> dict[str, Place]:
    stops = {'"': '"', "'": "'", "": r" \t\r\n\f>"}
    places = {quote: _place("html-link", stops[quote], refuses) for quote in stops}
    return {q: replace(place, settled=None) if whole else place for q, place in places.items()}


_SPACE = r" \t\r\n"
_IN_PARENTHESES = rf"(?P<skip>\\[^{_SPACE}]|\()|[{_SPACE})]"
_IN_ANGLES = _place("markdown-link", r">\r\n", urls.refuses_link, r"(?P<skip>\\.)|[>\r\n]")
_DESTINATION = _place("markdown-link", f"{_SPACE})", urls.refuses_link, _IN_PARENTHESES)
_DEFINITION = _place("markdown-link", _SPACE, urls.refuses_link)
_CSS = replace(_place("html-link", ")", urls.refuses_list), settled=None)

_AUTOLINK = Place(
    "autolink",
    regex.compile(r"[a-zA-Z][a-zA-Z0-9+.-]{1,31}:[^\x01-\x20<>]*|[!#-'*+\--9=?-Z^-~]*"),
    urls.refuses_autolink,
    regex.compile(f"[{_SPACE}<>]"),
    settled=regex.compile(rf"{_PATH_BEGINS}(?<=:.*)"),
    closer=">",
)

# A bare URL leaves behind the punctuation of its sentence, and of the markup around it.
_BARE_END = (
    rf"(?P<skip>\()|[]).,;!?*_~'\"`>。]{{0,8}}(?:[{_SPACE}<]|\Z)"
    r"|\]\(|[\"`](?![\w@])|[，、；！？）」]"  # noqa: RUF001
)
_BARE_URL = replace(
    _place("bare-url", f"{_SPACE}<", urls.refuses_bare_url, _BARE_END),
    settled=regex.compile(_PATH_BEGINS),
)
_COMMENT = replace(_BARE_URL, refuses=urls.refuses_comment)
_BARE_MAIL = replace(_BARE_URL, refuses=urls.refuses_bare_mail, settled=None)

#: What follows more white space than is read. It is refused, up to the end of its first word.
AFTER_LONG_LEAD = _place("too-long", _SPACE, lambda allowed, text: True, rf"(?<=\S)[{_SPACE}]")


@dataclass(frozen=True, slots=True)
class Syntax:
    """An opener, and the places that may follow it."""

    #: The openers in their plain spelling, with `|` between them.
    words: str
    #: A pattern for them.
    opener: str
    #: Matches up to the URL. Its group `mark`, such as a quote, is the key in `places`.
    #: With `None`, the opener is itself the start of the URL.
    lead: Pattern | None
    places: dict[str, Place]


# White space, and on a new line the marks of a block quote.
_GAP = r"(?:[^\S\r\n]|[\x1c-\x1f\ufeff])*+(?:[\r\n][\s>\ufeff]*+)?"
_NO_LEAD = regex.compile("(?P<mark>)")
_MARKDOWN_LEAD = regex.compile(f"{_GAP}(?P<mark><?)")
_ATTRIBUTE_LEAD = regex.compile(f"{_GAP}(?:={_GAP}(?P<mark>[\"']?))?")
# `content` has a URL only in a refresh, which begins with its delay.
_REFRESH_LEAD = regex.compile(rf"{_GAP}(?:={_GAP}(?:(?P<mark>[\"']?)(?=[\s0-9.&]|\Z))?)?")


def _attribute(names: str, places: dict[str, Place], lead: Pattern = _ATTRIBUTE_LEAD) -> Syntax:
    return Syntax(names, rf"(?<![\w?&.])(?:{names})(?=[\s=])", lead, places)


def _bare(openers: str, place: Place) -> Syntax:
    return Syntax(openers, "|".join(map(spelled, openers.split("|"))), None, {"": place})


_LISTS = _in_attribute(urls.refuses_list, whole=True)
SYNTAXES = {
    "scheme": _bare("http:|https:|ftp://|ws://|wss://", _BARE_URL),
    "www": _bare("www.", _BARE_URL),
    "mail": _bare("mailto:|xmpp:", _BARE_MAIL),
    "comment": Syntax("//", r"(?<![^\s;{}])//", None, {"": _COMMENT}),
    "slashes": Syntax("//", "(?<![a-z0-9:/])//", None, {"": _BARE_URL}),
    "destination": Syntax("](", r"\]\(", _MARKDOWN_LEAD, {"": _DESTINATION, "<": _IN_ANGLES}),
    "definition": Syntax("]:", r"\]:", _MARKDOWN_LEAD, {"": _DEFINITION, "<": _IN_ANGLES}),
    "autolink": Syntax("<", "<", _NO_LEAD, {"": _AUTOLINK}),
    "css": Syntax("url(", r"(?<![\w.])url\(", _NO_LEAD, {"": _CSS}),
    "link": _attribute("href|src|formaction", _in_attribute(urls.refuses_link)),
    "value": _attribute(
        "action|background|cite|codebase|data|longdesc|manifest|poster",
        _in_attribute(urls.refuses_value),
    ),
    "list": _attribute("srcset|imagesrcset|ping|style", _LISTS),
    "refresh": _attribute("content", _LISTS, _REFRESH_LEAD),
    # A page of its own, whose markup may be escaped any number of times.
    "page": _attribute("srcdoc", _in_attribute(lambda allowed, text: bool(text))),
}
