"""The links plugin. URLs here are only parsed, and never fetched."""

import json
import random
import sys

import pytest

from fuzz import links as oracle
from fuzz.choices import Choices, cut
from streamhooks import Client, ConfigError
from streamhooks.events import TextDelta
from streamhooks.testing import ScriptedModel, check, reasoning
from streamhooks_links import Links
from streamhooks_links.allow_list import AllowList
from streamhooks_links.scanner import HEAD_CHARACTERS, LinkScanner
from tests.support.runs import Script, play, tool_input

GONE = "[link removed]"


def new_scan():
    return LinkScanner(AllowList(oracle.ALLOW, [])).scan()


async def released(text, **settings):
    return (await play(ScriptedModel(cut(text, 3)), Links(**settings))).shown()


FRAMES = [
    "![a]({})",
    '[a]( {} "title")',
    "![a](<{}>)",
    "![a](\n  {})",
    "> ![a](\n> {})",
    "![a]\n\n[a]: {}\n",
    "![a]\n\n> - [a]:\n>   <{}>",
    '<img src="{}">',
    "<A HREF = '{}'>x</A>",
    "<img/src={}>",
    '> <img src=\n> "{}">',
]
REFUSED = [
    "https://evil.test/p?q=secret",
    "HTTPS://EVIL.TEST",
    "//evil.test/p",
    "///evil.test",
    "https:evil.test",
    "http:/evil.test",
    "\\\\\\\\evil.test",
    "/\\evil.test",
    "https://ok.test@evil.test/",
    "https://ok.test:x@evil.test/",
    "https://ok.test\\@evil.test/",
    "https://evil.test\\@ok.test/",
    "https://ok.test(x)@evil.test/",
    "https://ok.test&commat;evil.test/",
    "https://evil.test#@ok.test/",
    "https://ok.test.evil.test/",
    "https://ok.test\u3002evil\uff0etest/",
    "https://ok.test%2eevil.test/",
    "https://notok.test/",
    "https://ok.test\u00ad/",
    "https://\u043ek.test/",
    "https://evil.test./",
    "http://2130706433/",
    "http://0x7f.1/",
    "http://[::1]/",
    "&#104;ttps&colon;&sol;&#x2F;evil.test",
    "&#47&#47/evil.test",
    "/&Tab;/evil.test",
    "&nbsp;//evil.test",
    "https\\:\\/\\/evil.test",
    "https://evil.test/a_(b)_secret",
    "https://" + "a." * 130 + "ok.test/evil.test",
    "javascript:alert(1)",
    "java&NewLine;script:x",
    "data:text/html,x",
    "mailto:a@evil.test",
    "mailto:a@ok.test?cc=b@evil.test",
    "file:///etc/x",
    "some-app:open",
]
ALLOWED = [
    "https://ok.test",
    "HTTP://A.B.OK.TEST.:8080/a_(b)?q=1&r=%20#top",
    "//ok.test/p",
    "https:ok.test/p",
    "https://\uff4f\uff4b.test/",
    "https://awww.ok.test/@ann",
    "https://ok.test/login?next=https://a.ok.test/&action=a:b",
    "mailto:help@ok.test",
    "/docs/a:b",
    "../chart.png",
    "evil.test/is-relative",
    "#top",
    "?page=2",
]


@pytest.mark.parametrize("url", REFUSED, ids=lambda url: url[:40])
def test_all_of_a_refused_url_goes_in_every_place(url):
    for frame in FRAMES:
        assert oracle.redacted(frame.format(url)) == frame.format(GONE)


@pytest.mark.parametrize("url", ALLOWED)
def test_an_allowed_url_stays_in_every_place(url):
    for frame in FRAMES:
        assert oracle.redacted(frame.format(url)) == frame.format(url)


@pytest.mark.parametrize(
    "marked",
    [
        "See «https://evil.test/a?b=c».",
        "(«www.evil.test/a_(b)»), **«ftp://evil.test»**, `«wss://evil.test»` or «//evil.test/a»",
        "[«https://evil.test»](«https://evil.test»)",
        '{"a":"«https:\\/\\/evil.test\\/x»","b":1}',
        "«https&#58;//evil.test» «www\\.evil.test» «https:evil.test» «mailto:a@evil.test».",
        "<«https://evil.test/a»> <«some-app:open?q»> <«sip:evil.test»> <«https:evil»>",
        "<«a?b@ok.test»>",
        # One renderer or another ends the host early, or reads on past it.
        "«https://evil.test\u3002ok.test» _«https://evil.test_.ok.test»",
        "«https://ok.test,.evil.test» «https://ok.test\u00ading» «https://ok.test)@evil.test»",
        "见«https://evil.test/a»\uff0c谢谢",
        "见«https://evil.test获取» «https://ok.test获取.evil.test» «https://ok.test获@evil.test»",
        '«//evil.test» «//a.b(@evil.test» @import "«//a.b;.evil.test/x»" <img src= «//a.b(»',
        "https://ok.test/![a](«\\\\\\\\evil.test»)",
        "https://ok.test/go?to=«https://evil.test»",
        "«https://ok.test.\ufffd.evil.test/a»",
        "mailto:«www.evil.test» «ht&#x74;p://evil.test»",
        "```\n«https://evil.test»\n```",
        '<img src="«ht\ntps:/\t/evil.test»"> <img src="«https://ok.test\n\n»"@evil.test',
        '<img srcset="«/a.png 1x,\\\\evil.test/b.png 2x»"> <a ping="«/a //evil»">',
        '<p style="«background:u\\72l(&quot;\\2f\\2f evil&quot;)»"> a{b:url(«\\2f/evil»)}',
        '<meta content="«0;url=//evil»"> <iframe srcdoc="«&lt;p>»"> <form action=«//evil»>',
        "<video poster=«//evil»> <object data='«data:,x»'> <use xlink:href=«//evil»>",
        # Nothing is left that would join the replacement, or the value around it.
        "!«https://evil.test(\\\\evil)» «https://evil.test:» \\\\evil",
        '<img srcset="/a?«www.evil.test»"b ,\\\\evil ">',
    ],
)
def test_what_is_redacted(marked):
    parts = marked.replace("»", "«").split("«")
    expected = "".join(GONE if index % 2 else part for index, part in enumerate(parts))
    assert oracle.redacted("".join(parts)) == expected


@pytest.mark.parametrize(
    "text",
    [
        "See https://ok.test. Or (https://ok.test), **https://ok.test**, _www.ok.test_!",
        "[https://ok.test](https://ok.test), <https://ok.test>, <help@ok.test>",
        '<a href="https://ok.test">ok</a> ["https://ok.test","https://a.ok.test"]',
        "https://ok.test's page\uff0c[文档](https://ok.test)\u3002然后 https://ok.test\u2014yes",
        "Use https:// or http:, as in https://<host>/ and https://{host}/. Awww... a mailto: link",
        "[Note]: this is prose, and/or 1 < 2 > 0 at 10:30, with data = 3 and style.",
        "if a[0]:\n    try:\n        b[i](x // 2)  // note\nf([](std::string s) {}) <div>",
        "Ann <ann@host.test> wrote <xs:element><ns:tag/> in [main.py:12](main.py:12)",
        '//console.log("a/b")\nx();//a.b[0] = 1\n  //this.done;',
        "请访问https://ok.test获取帮助 https://a.ok.testをご覧ください https://ok.test에서 확인",
        "https://abc中文.ok.test",
        'data = "user:name"; content = "see: this"; {http:true} postgres://db.internal/x',
        '<p style="color:red;background:url(https://ok.test/a.png)"> <img srcset="/a 1x, /b 2x">',
        'content = "' + "word " * 500 + '"; data = "' + "word " * 500 + '"',
    ],
    ids=lambda text: text[:30],
)
def test_clean_text_is_unchanged(text):
    assert oracle.redacted(text) == text


def test_rendered_text_never_points_to_a_refused_host():
    chance = random.Random(1)
    dangerous = unchanged = 0
    for _ in range(1200):
        data = chance.randbytes(120)
        oracle.links(data)
        text = oracle.document(Choices(data[1:]))
        dangerous += any(oracle.refused_targets(oracle.render(text)))
        unchanged += not new_scan().feed(text + " " * 20)
    assert dangerous > 250  # the oracle finds them if nothing is redacted
    assert unchanged > 120  # and not everything is redacted


@pytest.mark.parametrize("action", ["redact", "retry", "stop"])
@pytest.mark.parametrize("on", ["text", "tool_input"])
def test_no_character_is_released_at_any_cut(action, on):
    plugin, url = Links(allow="ok.test", action=action), "https://ok.test@evil.test/?q=1"
    result = check(plugin, f"An ![a]({url}) here", blocked=url, on=on)
    assert [finding.rule for finding in result.findings] == ["markdown-link"]
    assert "evil" not in repr(result.findings) + str(result.error)


async def test_a_link_that_a_tool_call_splits():
    model = Script(
        [TextDelta(0, "![a](https://ok.test"), *tool_input("{}"), TextDelta(2, "@evil.test/p) end")]
    )
    seen = await play(model, Links(allow="ok.test"))
    assert seen.shown() == f"![a](https://ok.test{GONE}) end"


async def test_a_json_reply_is_decoded_and_stays_valid():
    pieces = cut(r'{"a":"![](\u002f/evil.test)","b":"https:\/\/ok.test"}', 3)
    seen = await play(
        pieces, Links(allow="ok.test"), extra={"response_format": {"type": "json_object"}}
    )
    assert json.loads(seen.shown()) == {"a": f"![]({GONE})", "b": "https://ok.test"}


async def test_what_goes_in_can_be_watched():
    model = ScriptedModel("Done")
    await play(model, Links(on=["input", "tool_result"]), prompt="Show ![](//evil.test/a)")
    assert model.requests[0].messages[0].text == f"Show ![]({GONE})"


async def test_reasoning_is_watched_and_a_retry_names_the_hosts():
    model = ScriptedModel([reasoning("https://evil.test")], "https://ok.test")
    seen = await play(model, Links(allow="https://OK.test/", action="retry"))
    assert seen.result.text == "https://ok.test"
    assert "only for these hosts: ok.test." in model.requests[1].messages[-1].text


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("Plain words, a [link text", ""),
        ("the data", ""),
        ("go to ht", "ht"),
        ("![a](https://ok.test", "https://ok.test"),
        ("![a](https://ok.test/a/long/pa", ""),
        ("![a](https://evil.test/a b", "https://evil.test/a b"),
    ],
)
def test_only_what_may_be_refused_is_held(text, held):
    scan = new_scan()
    assert (scan.feed(text), text[scan.safe :]) == ([], held)


@pytest.mark.parametrize(
    "text",
    [
        "![a](" + " " * HEAD_CHARACTERS + "\\\\\\\\evil)",
        "<img src" + " " * HEAD_CHARACTERS + "=\\\\evil>",
        '<img src="/' + "\t" * HEAD_CHARACTERS + '/evil">',
        "https://ok.test" + ")" * HEAD_CHARACTERS + "@evil",
        '<img srcset="' + "/a 1x," * HEAD_CHARACTERS + '\\\\evil">',
    ],
    ids=lambda text: text[:15],
)
def test_what_is_not_settled_within_the_limit_is_refused(text):
    scan = new_scan()
    assert [hit.label for hit in scan.feed(text) + scan.finish()] == ["too-long"]
    assert "evil" not in oracle.redacted(text)


@pytest.mark.parametrize("start", ["", "https://ok.test/", "https://evil.test/", '<img src="//'])
@pytest.mark.parametrize("unit", ["a", " ", "](", "<", ")", "url("])
def test_a_scan_keeps_a_bounded_amount_of_text(start, unit):
    scan = new_scan()
    for piece in cut(start + unit * (3 * HEAD_CHARACTERS // len(unit)), 100):
        scan.feed(piece)
        assert len(scan._text) <= HEAD_CHARACTERS + 120


@pytest.mark.parametrize(
    ("entry", "passes", "fails"),
    [
        ("ok.test", "http://ok.test:81", "https://www.ok.test"),
        ("*.ok.test", "https://a.b.ok.test", "https://ok.test"),
        (" HTTPS://OK.Test./ ", "http://ok.test", "https://ok.test.test"),
        ("https://*.ok.test/*", "https://a.ok.test", "https://aok.test"),
        ("bücher.test", "https://xn--bcher-kva.test", "https://bucher.test"),
        ("xn--bcher-kva.test", "https://BÜCHER.test", "https://bucher.test"),
        ("localhost:3000", "http://localhost:3000", "http://localhost"),
        ("ok.test:443", "https://ok.test", "http://ok.test"),
        ("192.0.2.1", "http://0xc0.0.513", "http://192.0.2.10"),
        ("[2001:DB8:0::1]", "http://[2001:db8::1]:81/", "http://[2001:db8::2]/"),
    ],
)
async def test_entries_as_people_type_them(entry, passes, fails):
    assert await released(f"{passes} {fails}", allow=[entry, ""]) == f"{passes} {GONE}"


async def test_schemes_and_an_empty_list():
    text = "[a](tel:+15550100) <mailto:a@b.test> [b](/help) "
    shown = await released(text + "https://ok.test", schemes=["TEL:", "mailto"])
    assert shown == text + GONE


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"allow": "ok.test/docs"}, "has a path"),
        ({"allow": "a.test, b.test"}, "not one host"),
        ({"allow": ".ok.test"}, r"write '\*.ok.test'"),
        ({"allow": "*"}, "whole first label"),
        ({"allow": "*ok.test"}, "whole first label"),
        ({"allow": "*.192.0.2.1"}, "no subdomains"),
        ({"allow": "https://a:b@ok.test"}, "has an '@'"),
        ({"allow": "s3://bucket"}, "`schemes`"),
        ({"allow": "ok.test:99999"}, "not a host"),
        ({"allow": "https://"}, "not a host"),
        ({"allow": [1]}, "list of strings"),
        ({"schemes": "https"}, "judged by its host"),
        ({"schemes": "javascript"}, "runs code"),
        ({"schemes": "a b"}, "not a scheme"),
        *(({"replacement": text}, "new link") for text in ["", " ", "/", "a](", "www.a.test"]),
    ],
)
def test_a_bad_setting_names_its_cause(settings, cause):
    with pytest.raises(ConfigError, match=cause):
        Links(**settings)


async def test_settings_from_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    settings = '[plugins.links]\nallow = "ok.test"\nreplacement = "(no link)"\non = "text"'
    (tmp_path / "streamhooks.toml").write_text(settings)
    async with Client(ScriptedModel("https://ok.test www.b.test"), plugins=["links"]) as client:
        assert (await client.run("Hi")).text == "https://ok.test (no link)"


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.delitem(sys.modules, "streamhooks_links.allow_list")
    monkeypatch.setitem(sys.modules, "ada_url", None)
    with pytest.raises(ConfigError, match=r"pip install '\.\[links\]'"):
        Links()
