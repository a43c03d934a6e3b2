"""The links plugin, against a real Markdown renderer and a real URL parser. Nothing is fetched."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html.parser import HTMLParser

from ada_url import URL
from markdown_it import MarkdownIt

from fuzz.choices import Choices, cut
from streamhooks.policy import Hit
from streamhooks_links.allow_list import AllowList
from streamhooks_links.scanner import LinkScanner

ALLOW = ["ok.test", "*.ok.test"]
_SCANNER = LinkScanner(AllowList(ALLOW, []))
_PAGES = ["https://ok.test/chat/", "http://ok.test/chat/"]
_RENDERER = MarkdownIt("commonmark").enable("table")
_RENDERER.validateLink = lambda url: True  # type: ignore[method-assign]
_ADDRESS_LINK = re.compile(r"""<a href="mailto:([\w.+'-]+@[\w.-]+)">\1</a>""")

_FRAMES = [
    *("{}", "see {}.", "*{}*", "`{}`", "<{}>", "!{}", "|a|\n|-|\n|{}|"),
    *("[a]({})", "![a]({})", "![a](<{}>)", '![a]( {} "t")', "![a](\n{})", "> ![a](\n> {})"),
    *("![a]\n\n[a]: {}\n", "![a]\n\n[a]:<{}>\n", "![a]\n\n> [a]:\n> {}\n", "![a]\n- [a]:\n  {}"),
    *('<img src="{}">', "<a HREF='{}'>", "<img src={}>", '> <img src\n> =\n> "{}">'),
    *('<div><img/src="{}">', '<img srcset="/a 1x,{} 2x">', '<video poster="{}">'),
    *('<img srcset="/a?{}"b ,\\\\evil ">', "<img srcset='/a]({}' ,/\\evil '>"),
]
_STARTS = [
    *("https://", "https://", "http://", "HTTPS://", "//", "https:", "http:/", "https:\\\\", ""),
    *("\\\\", "/\\", "\\/\\/", "///", "https&#58;//", "&#104;ttps://", "https\\://", "/&#9;/"),
    *("&sol;&sol;", "&#47/", "/\n/", "/\n> /", "ht\ttps://", "&nbsp;//", " //", "\x01//", "/"),
    *("www.", "www\\.", "ftp://", "javascript:", "java&Tab;script:", "data:", "mailto:a@", "a@"),
]
_HOSTS = [
    *("ok.test", "ok.test", "ok.test", "a.ok.test", "OK.test.", "ok.test:81", "evil.test"),
    *("evil\u3002test", "\u043ek.test", "2130706433", "0x7f.1", "[::1]", "evil", ""),
]
_NOISE = [
    *"@\\/.:?#()[]<>\"'`*_!,;&%=| \t\n\r\u3002\u00ad\u00a0\x00",
    *("\n\n", "\n> ", "](", "]:", "&#64;", "&commat;", "&#46;", "%2e", "%40", "\\)", "\\>", "x"),
    "\u4e2d",
]


def document(choices: Choices) -> str:
    """Links in all their forms, with noise in them and around them."""

    def noise() -> str:
        return "".join(choices.one_of(_NOISE) for _ in range(choices.one_of([0, 0, 0, 1, 1, 2])))

    def link(depth: int) -> str:
        url = choices.one_of(_STARTS) + choices.one_of(_HOSTS) + noise()
        ending = choices.below(6)
        if ending < 2:
            url += choices.one_of(["", "@", "."]) + choices.one_of(_HOSTS) + noise()
        elif ending == 2 and depth < 2:
            url += choices.one_of(["", "/", " "]) + link(depth + 1)
        url += choices.one_of(["", "/", "/p?q=1"])
        return choices.one_of(_FRAMES).format(url)

    return "".join(link(0) + noise() for _ in range(1 + choices.below(2)))


class _Attributes(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.urls: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        for name, value in attrs:
            if value and name in ("href", "src", "poster"):
                self.urls.append(value)
            elif value and name == "srcset":
                self.urls += re.findall(r"(?:^|,)[\s,]*(\S+)", value, re.ASCII)


def refused_targets(html: str) -> Iterator[str]:
    """The URLs in a page that a browser would follow to somewhere outside `ALLOW`."""
    attributes = _Attributes()
    # To a browser, both begin a comment. Python's parser raises at the first.
    attributes.feed(html.replace("<![", "<!_"))
    for url in attributes.urls:
        for target in (URL(url, page) for page in _PAGES if URL.can_parse(url, page)):
            if target.protocol == "mailto:":
                host = target.pathname.rpartition("@")[2].lower()
            elif target.protocol in ("javascript:", "data:") or target.hostname:
                host = target.hostname
            else:
                continue
            if not f".{host}".removesuffix(".").endswith(".ok.test"):
                yield url


def render(markdown: str) -> str:
    """Without the links of plain e-mail addresses in angle brackets, which are not judged."""
    return _ADDRESS_LINK.sub("", _RENDERER.render(markdown))


def _hits(pieces: list[str]) -> list[Hit]:
    scan = _SCANNER.scan()
    hits: list[Hit] = []
    released = 0
    for piece in [*pieces, None]:
        found = scan.finish() if piece is None else scan.feed(piece)
        assert all(released <= hit.start < hit.end for hit in found)
        released = max(released, scan.safe)
        hits += found
    return hits


def redacted(text: str, replacement: str = "[link removed]") -> str:
    """What the consumer gets, which must not depend on where the text is cut."""
    hits = _hits([text])
    assert hits == _hits(list(text)) == _hits(cut(text, 2 + len(text) % 7))
    for hit in reversed(hits):
        text = text[: hit.start] + replacement + text[hit.end :]
    return text


def links(data: bytes) -> None:
    choices = Choices(data)
    replacement = choices.one_of(["[link removed]", "[a]", "(gone)", "gone"])
    text = document(choices)
    assert not list(refused_targets(render(redacted(text, replacement)))), text
