"""Decides whether a URL is refused, from as much of its start as settles where it leads.

Renderers disagree about escapes and about where a URL ends. So a URL passes only if it is harmless
in every reading, and a host passes only if it is written plainly: with no user name before it, and
no escape or line break in it.
"""

from __future__ import annotations

import regex

from streamhooks_links.allow_list import HOST_CHARACTERS, WEB_SCHEMES, AllowList, address_of
from streamhooks_links.escapes import decode_css, readings

_CASELESS = regex.IGNORECASE | regex.ASCII
_WEB = "|".join(WEB_SCHEMES)
# These count wherever a URL may stand. Any other word before a colon may well be code or CSS.
_KNOWN = f"{_WEB}|javascript|vbscript|data|blob|file|mailto|xmpp|tel|sms"

_PLAIN_URL = regex.compile(
    rf" *(?:(?P<scheme>{_WEB}):/*+|//++)(?P<authority>[^/?#\\&@\x00-\x20]*+)(?:[/?#]| *\Z)",
    _CASELESS,
)
_PLAIN_MAILTO = regex.compile(r"mailto:[\w.+-]+@(?P<host>[\w.-]+)", _CASELESS)
_KNOWN_START = regex.compile(rf"[/\\]{{2}}|(?P<scheme>{_KNOWN}):", _CASELESS)
# Python's `else:`, C++'s `std::move` and a line of a file, as in `main.py:12`, are left out.
_ANY_START = regex.compile(
    r"(?![\w-]+\.[\w.-]+:[0-9])(?P<scheme>[a-z][a-z0-9+.-]*+):[^:]", _CASELESS
)
_PLAIN_ADDRESS = regex.compile(r"[\w.+'-]+@[\w.-]+", _CASELESS)
_XML_NAME = regex.compile(rf"(?!(?:{_KNOWN}):)[\w-]+:[a-z_][\w-]*/?", _CASELESS)
_STATEMENT = regex.compile(r"//[\w.]+[(\[;=][^@]*", _CASELESS)
_START_IN_LIST = regex.compile(rf"(?<![^\x00-\x20,;('\"=])(?:{_KNOWN_START.pattern})", _CASELESS)
# A browser drops tabs and line breaks, and Markdown has dropped the marks of a quote before that.
_DROPPED = regex.compile(r"[\r\n][ \t>]*|\t")
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_LEADING_SPACE = regex.compile(r"\A[\s\x00-\x20\ufeff]+")

_BARE_URL = regex.compile(
    rf"(?:(?P<scheme>(?ai:{_WEB})):)?(?P<slashes>[/\\]*+)"
    r"(?P<host>\[[0-9a-fA-F:.]+\]|(?:(?&label)(?:\.(?&label))*+)?)(?P<port>\.?:[0-9]+)?"
    r"(?P<tail>[^/?#]*)"
    r"(?(DEFINE)(?P<label>[\p{L}\p{N}][\p{L}\p{N}\p{M}-]*+(?:_[\p{L}\p{N}][\p{L}\p{N}-]*+)*+))"
)
# The next word, in a script that puts no space after a host. No top-level domain is of two scripts.
_UNSPACED_WORD = regex.compile(
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Line_Break=SA}](?<=\.[a-zA-Z0-9]+.)[^.]*+\Z"
)
_BARE_ADDRESS = regex.compile(r"[^@]*@[\w.-]*(?:\?.)?")
_LOOKS_LIKE_A_HOST = regex.compile(r"[.。．｡][^\W_]|\Alocalhost\b|\A\[")  # noqa: RUF001
_NEVER_IN_A_HOST = regex.compile(r"[][<>^|:\\]")
_WORD_END = regex.compile(r"(?<=[^.])(?=[\W_])|\Z")
_ASCII_LAST_LABEL = regex.compile(r"(?:\A|\.)(?!xn--)[a-z0-9-]+\Z")
_ANY_LAST_LABEL = regex.compile(r"\.\w+\Z")


def refuses_link(allowed: AllowList, url: str) -> bool:
    """For a place where anything is a URL, such as a Markdown destination or `href`."""
    return _refuses(allowed, url, any_scheme=True)


def refuses_value(allowed: AllowList, value: str) -> bool:
    """For an attribute whose name is also common in code, such as `data`."""
    return _refuses(allowed, value, any_scheme=False)


def refuses_list(allowed: AllowList, value: str) -> bool:
    """For a value that may have URLs anywhere in it, such as `srcset` or CSS."""
    texts = readings(value)
    texts |= {decode_css(text) for text in texts}
    texts |= {_DROPPED.sub("", text) for text in texts}
    starts = ((text, match.start()) for text in texts for match in _START_IN_LIST.finditer(text))
    return any(refuses_value(allowed, text[start:]) for text, start in starts)


def refuses_autolink(allowed: AllowList, url: str) -> bool:
    """For what stands between `<` and `>`.

    `<ann@host.test>` is the same link that a renderer makes of a bare address, which is not judged.
    `<xs:element>` names no host.
    """
    if _PLAIN_ADDRESS.fullmatch(url) or _XML_NAME.fullmatch(url):
        return False
    if ":" in url:
        return refuses_link(allowed, url)
    return "@" in url[1:-1] and refuses_link(allowed, f"mailto:{url}")


def refuses_bare_mail(allowed: AllowList, url: str) -> bool:
    """For `mailto:` or `xmpp:` in running text."""
    addresses = filter(None, map(_BARE_ADDRESS.match, readings(url)))
    return any(refuses_link(allowed, address[0].rstrip(".")) for address in addresses)


def refuses_bare_url(allowed: AllowList, url: str) -> bool:
    """For a URL in running text, which may have punctuation and more text after its host."""
    return any(_refuses_bare_reading(allowed, text) for text in readings(url))


def refuses_comment(allowed: AllowList, text: str) -> bool:
    """For `//` where a comment could begin. `//console.log(x)` is code, and `//host.test` not."""
    return not _STATEMENT.fullmatch(text) and refuses_bare_url(allowed, text)


def _refuses(allowed: AllowList, url: str, *, any_scheme: bool) -> bool:
    if plain := _PLAIN_URL.match(url):
        authority = plain["authority"]
        return bool(authority) and not _is_allowed(allowed, plain["scheme"], authority)
    if mail := _PLAIN_MAILTO.fullmatch(url):
        return "mailto" not in allowed.schemes and not _is_allowed(allowed, None, mail["host"])
    for reading in readings(url):
        text = _LEADING_SPACE.sub("", _DROPPED.sub("", reading))
        start = _KNOWN_START.match(text)
        if start is None and any_scheme:
            start = _ANY_START.match(text)
        if start is not None and (start["scheme"] or "").lower() not in allowed.schemes:
            return True
    return False


def _is_allowed(allowed: AllowList, scheme: str | None, authority: str) -> bool:
    # A browser ignores invisible characters, but markdown-it encodes them into another host.
    if len(authority) > HOST_CHARACTERS or _INVISIBLE.search(authority):
        return False
    return allowed.has(address_of(f"{scheme or 'https'}://{authority}"))


def _refuses_bare_reading(allowed: AllowList, url: str) -> bool:
    parts = _BARE_URL.match(url)
    assert parts is not None  # every part is optional
    scheme, slashes, host, tail = parts.group("scheme", "slashes", "host", "tail")
    authority = host + (parts["port"] or "")
    if word := _UNSPACED_WORD.search(host):
        authority, tail = authority[: word.start()], authority[word.start() :] + tail
    if not scheme and not slashes:
        if not host.lower().startswith("www"):
            return False  # an escape that this reading leaves as it is
        if host.lower() == "www":
            authority, tail = "", authority + tail  # as in "Awww..."
    elif not (scheme and len(slashes) > 1) and not _LOOKS_LIKE_A_HOST.search(authority + tail):
        return False  # `//comment`, or `http:true`
    if "@" in tail or (authority and not _is_allowed(allowed, scheme, authority)):
        return True
    return _tail_makes_another_host(allowed, authority, tail)


def _tail_makes_another_host(allowed: AllowList, host: str, tail: str) -> bool:
    """Whether a renderer that reads on past `host`, and stops at any later word, leaves the list.

    `example.com,.evil.test` does. `example.com,then` has no top-level domain that could exist.
    """
    tail = _NEVER_IN_A_HOST.split(tail, maxsplit=1)[0]
    for end in _WORD_END.finditer(tail):
        more = tail[: end.start()]
        if not more:
            continue
        address = address_of(f"https://{host}{more}")
        if allowed.has(address):
            continue
        # This counts for an invalid host too, which a renderer may encode into a valid one.
        if _ANY_LAST_LABEL.search(more):
            return True
        if address and address.host != "www" and _ASCII_LAST_LABEL.search(address.host):
            return True
    return False
