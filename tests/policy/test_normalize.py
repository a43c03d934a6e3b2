"""`Guard(normalize=True)`, the `Normalized` view and the words of a rule, through a client."""

import subprocess
import sys
import unicodedata
from itertools import pairwise

import pytest

from streamhooks import ConfigError, Guard, SyncClient
from streamhooks.matching import Matcher
from streamhooks.policy import Normalized, Policy
from streamhooks.testing import ScriptedModel, check, tool_input
from streamhooks_rules import Rules
from tests.support.rules import rule

HELLO = "\u043f\u0440\u0438\u0432\u0435\u0442"  # in Russian
ROAD = "\u03bf\u03b4\u03cc\u03c2"  # in Greek


def redacted(plugin, text):
    """The same whether the text comes whole or a character at a time."""
    results = []
    for deltas in ([text], list(text)):
        with SyncClient(ScriptedModel(deltas), plugins=[plugin], autoload=False) as client:
            result = client.run("Hi")
        results.append((result.text, len(result.findings)))
    assert results[0] == results[1]
    assert results[0][1] == results[0][0].count("#")  # one finding for each match
    return results[0][0]


def words(word, *more):
    front = [f"words: ['{word}']", "action: redact", "replacement: '#'", *more]
    return Rules(rule("\n".join(front)))


@pytest.mark.parametrize(
    ("word", "text", "expected"),
    [
        ("Kestrel", "\u9879\u76eeKestrel\u5df2", "\u9879\u76ee#\u5df2"),
        ("Kestrel", "Kestrel\u00b2 \u2460Kestrel Kestrel2", "#\u00b2 \u2460# Kestrel2"),
        ("Kestrel", "\u0648Kestrel \u05d4Kestrel Kestrel\u0915", "\u0648# \u05d4# #\u0915"),
        ("\u0644\u0627", "\u0648\u0644\u0627 \u0644\u0627", "\u0648\u0644\u0627 #"),
        ("Kestrel", "\u9879\u76ee_Kestrel_\u5df2", "\u9879\u76ee_#_\u5df2"),
        ("Kestrel", "_Kestrel_ **Kestrel** Kes**t**rel", "_#_ **#** #"),
        ("Kestrel", r'{"a":"x\nKestrel \u201cKestrel"}', r'{"a":"x\n# \u201c#"}'),
        ("Kestrel", "KES\u200bTREL \u041a\u0435strel \uff2bestrel", "# # #"),
        ("Kestrel", "a*Kestrel*b Kestrel\u2122", "a*#*b #\u2122"),
        ("Kestrel", "my_Kestrel Kestrels \u00e9Kestrel", "my_Kestrel Kestrels \u00e9Kestrel"),
        ("\u200bKestrel", "a Kestrel", "a #"),
        ("Acme Corp", "**Acme** Corp, Acme **Corp**, **Acme** *Corp*.", "#, #, #."),
        ("Acme Corp", "**Acme** **Corp** and `Acme`\u00a0Corp\u2122", "**#** and #\u2122"),
        ("__init__", r"def __init__(, \_\_init\_\_, init", "def #(, #, init"),
        ("snake_case", r"snake_case snake\_case _snake_case_ snakecase", "# # _#_ snakecase"),
        ("f*ck", r"f*ck f\*ck fck", "# # fck"),
        ("C:\\*", "C:\\* C:", "# C:"),
        ("AT&T", "AT&T AT&amp;T", "# #"),
        (HELLO, f"{HELLO} {HELLO.upper()} {HELLO[:3]}\u200b{HELLO[3:].upper()}", "# # #"),
        (HELLO, HELLO.replace("\u0440", "p") + f" _{HELLO.upper()}_", "# _#_"),
        (ROAD, f"_{ROAD}_ _{ROAD.upper()}_", "_#_ _#_"),
        ("caf\u00e9", "**ca**fe\u0301 CAF\u00c9 cafe", "# # cafe"),
        ("\uff21\uff22", "\uff21\uff22 ab", "# #"),
        ("\u2122", "a\u2122 HTML", "a# HTML"),
        ("lol", "101 IoI l0l", "101 IoI l0l"),
        ("\u9879\u76ee", "a\u9879**\u76ee**b", "a#b"),
    ],
)
def test_words(word, text, expected):
    assert redacted(words(word), text) == expected


def test_a_word_in_a_script_without_spaces_matches_anywhere():
    wide = (chr(code) for code in range(0x20000) if unicodedata.east_asian_width(chr(code)) == "W")
    letters = [each for each in wide if each.isalnum()]
    edges = [b for a, b in pairwise(letters) if ord(b) != ord(a) + 1]
    scan = rule("words: [x]\nnormalize: false").matcher.scan()
    assert len(scan.feed("".join(f"x{each}" for each in edges)) + scan.finish()) == len(edges)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ([], "#, Z**X**1, cafe, Z\u1e8a1"),
        (["normalize: true"], "#, #, cafe, Z\u1e8a1"),
        (["normalise: false"], "c**af**\u00e9, Z**X**1, cafe, Z\u1e8a1"),
        (["accents: ignore"], "#, Z**X**1, #, Z\u1e8a1"),
        (["accents: ignore", "normalize: true"], "#, #, #, #"),
    ],
)
def test_the_keys_of_a_rule(keys, expected):
    plugin = words("caf\u00e9", r"condition: ZX\d", *keys)
    assert redacted(plugin, "c**af**\u00e9, Z**X**1, cafe, Z\u1e8a1") == expected


def test_accents_in_a_rule_without_words_are_about_its_conditions():
    check(Rules(rule("condition: cafe\naccents: ignore")), "a caf\u00e9", blocked="caf\u00e9")


def test_bad_options():
    with pytest.raises(ConfigError, match="r:4: accents has no effect"):
        rule("words: [a]\nnormalize: false\naccents: ignore")
    with pytest.raises(ConfigError, match="r:3: accents is one of keep, ignore"):
        rule("words: [a]\naccents: false")
    with pytest.raises(ConfigError, match="unknown accents 'ignored'"):
        Guard("a", accents="ignored")
    assert rule("words: [a]\naccent: blue\nnormalized: 1").warnings  # and no error


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        (r"\w+@x\.org", r"_a_b@x.org a\_b@x.org", "# #"),
        (r"\*\*kwargs|`rm`", "f(**kwargs) `rm` kwargs rm", "f(#) # kwargs rm"),
        (r"\d{4} \d{4}", "**1234** **\uff15678** 1234 * 5678", "**#** 1234 * 5678"),
        ("caf[\u00e0-\u00ff]", "cafe\u0301 cafe", "# cafe"),
        ("cafe\u0301", "caf\u00e9 cafe", "# cafe"),
        ("[\u0430-\u044f]{6}", f"{HELLO[:3]}\u200b{HELLO[3:]} copeco", "# copeco"),
        ("(?<!\u043e)!", "\u043e! a!", "\u043e! a#"),
        ("\u043e++o", "\u043eo \u043e\u200bo", "# #"),
        ("\u200b", "a\u200bb", "a#b"),
        ("Acme Corp", "Acme **Corp** x **Acme** Corp", "# x #"),
    ],
)
def test_guard(pattern, text, expected):
    guard = Guard(pattern, normalize=True, action="redact", replacement="#")
    assert redacted(guard, text) == expected
    for match in reversed(guard.find(text)):
        assert match.text == text[match.start : match.end]
        text = text[: match.start] + "#" + text[match.end :]
    assert text == expected


def test_a_check_gets_the_text_as_it_is_read():
    guard = Guard(r"\d{4}", normalize=True, validate="1234".__eq__)
    assert [match.text for match in guard.find("\uff11**2**34 4321")] == ["\uff11**2**34"]


@pytest.mark.parametrize("action", ["retry", "redact"])
@pytest.mark.parametrize("match", ["**Acme** Corp", "Acme Corpe\u0301", "Ac\u200bme&#32;Corp"])
def test_nothing_leaks_at_any_cut_or_resume(action, match):
    guard = Guard("Acme Corp\u00e9?(?!e)", normalize=True, action=action)
    check(guard, f"*So* {match}.", blocked=match)


@pytest.mark.parametrize(
    "plugin",
    [
        Guard(r"\bKestrel\b", normalize=True),
        Policy(Matcher(r"\bKestrel\b"), view=Normalized()),
        Rules(rule("words: [Kestrel]")),
    ],
)
def test_tool_input_is_normalised_but_is_not_markdown(plugin):
    def fires(model):
        with SyncClient(model, plugins=[plugin], autoload=False, fallback="No.") as client:
            return bool(client.run("Hi").findings)

    assert fires(ScriptedModel("_Kestrel_", "Fine."))
    assert fires(ScriptedModel(tool_input("write", {"content": "a*K\u0435s\u200btrel"}), "Fine."))
    assert not fires(ScriptedModel(tool_input("write", {"content": "_Kestrel Kes*trel"})))


def test_the_table_of_look_alikes_is_loaded_only_for_a_foreign_letter():
    program = """if True:
        import sys, streamhooks
        guard = streamhooks.Guard("Kestrel", normalize=True)
        for text in ["**Kestrel** isn\\u2019t", "K\\u0435strel"]:
            print(len(guard.find(text)), "confusable_homoglyphs" in sys.modules)
    """
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert output == "1 False\n1 True\n"
