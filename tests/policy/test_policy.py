"""What the author of a scanner or a view gets for nothing, and what happens if theirs is wrong."""

import json
from types import SimpleNamespace

import pytest

from streamhooks import (
    Abort,
    ConfigError,
    Detector,
    Flag,
    Guard,
    Judge,
    PluginError,
    event_from_json,
)
from streamhooks.events import ReasoningDelta
from streamhooks.matching import Matcher
from streamhooks.policy import CompactJson, Hit, JsonStrings, Piece, Policy
from streamhooks.testing import check
from streamhooks_rules import Rules
from tests.support.rules import rule
from tests.support.runs import Script, every_cut, play, plugin, tool_input
from tests.support.scanners import AtTheEnd, Rewritten, Word

SECRET = Word("secret", score=0.5)


def details(result):
    return [(f.action, f.rule, f.span, f.score, f.step) for f in result.findings]


@pytest.mark.parametrize(
    ("action", "text", "finding"),
    [("redact", "a [redacted]!", "replace"), ("warn", "a secret!", "flag"), ("stop", "", "abort")],
)
def test_actions(action, text, finding):
    blocked = None if action == "warn" else "secret"
    result = check(Policy(SECRET, action=action), "a secret!", blocked=blocked)
    assert (result.text, details(result)) == (text, [(finding, "word", (2, 8), 0.5, 1)])


async def test_a_retry_has_the_correction_and_only_what_may_match_is_held():
    model = Script(["a s", "o se", "cret"], ["fine"])
    seen = await play(model, Policy(SECRET, correction="Not that."))
    assert [delta.text for delta in seen.of("text_delta")] == ["a ", "so ", "fine"]
    assert model.requests[1].messages[-1].text == "Hi\n\nNot that."


async def test_tool_input_is_decoded_and_its_spans_are_raw():
    raw = r'{"secret": "x\n", "b": ["\ud83d\ude00 s\u0065cret"]}'
    for pieces in every_cut(raw):
        seen = await play(tool_input(*pieces), Policy(SECRET, action="stop"))
        start, end = seen.result.findings[0].span
        assert raw[start:end] == r"s\u0065cret"
        assert raw[:start].startswith(seen.shown("tool_input"))


@pytest.mark.parametrize("scanner", [SECRET, AtTheEnd(["secret"]), Matcher("secret")])
async def test_a_hit_across_a_seam_is_found_and_an_earlier_one_is_not_repeated(scanner):
    for pieces in every_cut("ret, secret"):
        outputs = ["secret sec", *tool_input("{}"), *pieces]
        warned = await play(outputs, Policy(scanner, action="warn"))
        assert sorted(f.span for f in warned.result.findings) == [(0, 3), (0, 6), (5, 11)]
    outputs = ["sec", *tool_input("{}"), "ret, secret"]
    redacted = await play(outputs, Policy(scanner, action="redact", replacement="#"))
    assert redacted.result.text == "sec#, #"


@pytest.mark.parametrize(("action", "found"), [("warn", ["flag"]), ("stop", ["abort"])])
async def test_a_hit_that_lies_before_the_passage_but_needs_it(action, found):
    for policy in (
        Guard("cat(?=!)", action=action),
        Rules(rule(f"condition: cat(?=!)\naction: {action}")),
    ):
        seen = await play(["cat", *tool_input("{}"), "!"], policy)
        assert [finding.action for finding in seen.result.findings] == found


async def test_shadow_holds_nothing_and_other_channels_are_left_alone():
    outputs = [ReasoningDelta(0, "secret"), "sec", "ret"]
    seen = await play(outputs, Policy(SECRET, name="trial"), client={"shadow": ["trial"]})
    assert [delta.text for delta in seen.of("text_delta")] == ["sec", "ret"]
    assert [(f.plugin, f.type, f.enforced) for f in seen.result.findings] == [
        ("trial", "text", False)
    ]


@pytest.mark.parametrize(
    "make",
    [lambda **options: Policy(Word("strasse"), **options), lambda **o: Guard("strasse", **o)],
)
def test_views_compose_and_a_redaction_covers_the_raw_span(make):
    views = [Rewritten({"*": ""}), Rewritten({"\u00df": "ss"})]
    redacting = make(view=views, action="redact", replacement="#")
    assert check(redacting, "a **st**ra\u00dfe** b", blocked="st**ra\u00dfe").text == "a **#** b"
    assert check(redacting, "*stra\u00df*").text == "*stra\u00df*"
    assert check(redacting, {"a": "\nst*ra\u00dfe"}, blocked="st*ra\u00dfe").error is not None


def test_a_json_reply_read_as_its_strings_stays_valid_when_redacted():
    policy = Policy(SECRET, view=JsonStrings(skip=lambda path: path == ("old",)), action="redact")
    text = r'{"secret": "a\n\u0073ecret", "old": "secret"}'
    redacted = json.loads(check(policy, text, resume=False).text)
    assert redacted == {"secret": "a\n[redacted]", "old": "secret"}


async def test_the_whole_call_as_compact_json():
    policy = Policy(Word('"force":true'), view=CompactJson(omit=["old"]), action="stop")
    seen = await play(tool_input('{"force" : ', "true}"), policy)
    assert (seen.shown("tool_input"), seen.result.findings[0].span) == ("", (0, 16))
    assert (await play(tool_input('{"old": {"force": true}}'), policy)).result.error is None


def scanner(feed, safe=0):
    return SimpleNamespace(scan=lambda: SimpleNamespace(feed=feed, finish=list, safe=safe))


async def later(text):
    return []


@pytest.mark.parametrize(
    ("broken", "cause"),
    [
        (scanner(lambda text: [Hit("a", 0, 99)]), "outside the 4 characters"),
        (scanner(lambda text: [Hit("a", 1, 1)]), "empty"),
        (scanner(lambda text: Hit("a", 0, 1)), "returned Hit, not a list"),
        (scanner(lambda text: [(0, 1)]), "gave tuple, not a Hit"),
        (scanner(lambda text: [Hit("a", 0, 1, float("nan"))]), "finite"),
        (scanner(lambda text: [], safe=None), "safe must be a whole number"),
        (scanner(later), "cannot be async"),
        (scanner(lambda text: [Hit(0, 1, "a")]), "comes first"),
        (scanner(lambda text: [Hit("a", 0, 1, "high")]), "score is a number"),
        (scanner(int), "raised ValueError"),
        (SimpleNamespace(scan=lambda: SimpleNamespace(feed=list, finish=list)), "has no safe"),
    ],
)
async def test_a_broken_scanner_fails_closed_and_says_why(broken, cause):
    seen = await play(["text"], Policy(broken))
    assert (type(seen.result.error), seen.shown()) == (PluginError, "")
    assert cause in str(seen.result.error)


@pytest.mark.parametrize(
    ("feed", "cause"),
    [
        (str.lower, "must return a list of Piece"),
        (lambda text: [Piece(text, 0, len(text))], "from 0 to 2, where only 2 to 4 is open"),
    ],
)
async def test_a_broken_view_fails_closed_and_says_why(feed, cause):
    view = SimpleNamespace(reader=lambda: SimpleNamespace(feed=feed, finish=list, safe=2))
    seen = await play(["se", "cr"], Policy(SECRET, view=view))
    assert (cause in str(seen.result.error), seen.shown()) == (True, "")


async def test_a_hit_in_text_that_was_called_safe_is_an_error():
    hasty = scanner(lambda text: [Hit("a", 0, 4)] if text == "cd" else [], safe=2)
    error = (await play(["ab", "cd"], Policy(hasty))).result.error
    assert "called the text before 2 safe" in str(error)


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        (["secret"], {}, r"with a scan\(\) method, which str lacks"),
        ([AtTheEnd], {}, r"pass AtTheEnd\(\), not the class"),
        ([SECRET], {"view": JsonStrings}, r"pass JsonStrings\(\)"),
        ([SECRET], {"action": "block"}, "unknown action"),
    ],
)
def test_bad_settings(arguments, options, cause):
    with pytest.raises(ConfigError, match=cause):
        Policy(*arguments, **options)


@pytest.mark.parametrize(
    ("policy", "name"),
    [
        (Guard(Detector("key", r"\w{0,3}?-\d+"), action="stop"), "key"),
        (Guard(r"\w{0,3}?-\d+", action="stop"), None),
        (Rules(rule("condition: \\w{0,3}?-\\d+\naction: stop", name="key")), "key"),
    ],
)
async def test_an_abort_that_does_not_wait_has_the_span_so_far(policy, name):
    result = (await play(["a sk-1", "23"], policy)).result
    assert details(result) == [("abort", name, (2, 6), None, 1)]


async def test_findings_know_their_step_and_survive_json():
    def look() -> str:
        return "ok"

    judge = Judge(lambda text: Flag("rude", rule="tone", score=0.9) if "Go" in text else None)
    model = Script(tool_input("{}", name="look"), ["Hi. Go away."])
    seen = await play(model, judge, tools=[look])
    assert details(seen.result) == [("flag", "tone", (4, 12), 0.9, 2)]
    assert event_from_json(seen.events[-1].to_json()).result.findings == seen.result.findings


@pytest.mark.parametrize("wrong", [{"rule": 1}, {"span": [0, 1]}, {"score": "high"}])
async def test_a_verdict_with_details_of_the_wrong_type_fails_closed(wrong):
    seen = await play(["a"], plugin(stream_delta=lambda: Abort("x", **wrong)))
    assert (type(seen.result.error), seen.shown()) == (PluginError, "")


async def test_two_policies_may_share_one_state():
    guard, judge = Guard("x", action="warn"), Judge(lambda text: Abort("evil"))

    async def stream_passage_end(passage, state):
        return await judge.stream_passage_end(passage, state)

    def stream_delta(delta, state):
        return [guard.stream_delta(delta, state), judge.stream_delta(delta, state)]

    both = plugin(stream_delta=stream_delta, stream_passage_end=stream_passage_end)
    seen = await play(["an evil plan"], both)
    assert (seen.shown(), seen.result.error.reason) == ("", "evil")


@pytest.mark.parametrize("raw", ['{"a":"secret"}', '{"n":1e9,"a":"secret"' + " " * 9 + "}"])
def test_a_hit_in_compact_json_covers_all_of_it_whatever_its_length(raw):
    policy = Policy(SECRET, view=CompactJson(), action="redact")
    assert check(policy, raw, blocked="secret", resume=False).text == "[redacted]"


async def test_a_late_scanner_leaves_an_earlier_replacement_alone():
    restoring = Guard("X", action="redact", replacement="secret")
    outputs = ["X. ", *tool_input("{}"), "Done."]
    result = (await play(outputs, restoring, Policy(AtTheEnd(["secret"]), action="stop"))).result
    assert (result.text, result.error) == ("secret. Done.", None)
