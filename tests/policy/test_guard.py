import pytest

from streamhooks import ConfigError, Detector, Guard, PluginError
from streamhooks.events import ReasoningDelta
from streamhooks.testing import check
from tests.support.runs import Script, every_cut, play, tool_input


async def test_retry():
    model = Script(["use print(", "x)"], ["use log(x)"])
    seen = await play(model, Guard(r"\bprint\(", correction="Use the logger."))
    assert (seen.result.text, seen.result.retries) == ("use log(x)", 1)
    assert model.requests[1].messages[-1].text == "Hi\n\nUse the logger."


async def test_stop_allows_no_retry_even_if_another_plugin_asks():
    model = Script(["bad"])
    seen = await play(model, Guard("bad"), Guard("ba", action="stop"))
    assert (len(model.requests), seen.result.error.exhausted) == (1, False)


async def test_warn_holds_nothing_and_records_each_match():
    seen = await play(["b", "ad b", "ad"], Guard("bad", action="warn"))
    assert [delta.text for delta in seen.of("text_delta")] == ["b", "ad b", "ad"]
    assert [finding.action for finding in seen.result.findings] == ["flag", "flag"]


async def test_redact_acts_as_retry_in_tool_input():
    model = Script(tool_input('{"a":"bad"}'), tool_input('{"a":"ok"}'))
    result = (await play(model, Guard("bad", action="redact"))).result
    assert (result.retries, result.tool_calls[0].arguments) == (1, {"a": "ok"})


async def test_an_abort_does_not_wait_for_a_greedy_end():
    model = Script(["sk-", "abc", "def", "ghi"])
    await play(model, Guard(r"sk-\w+", action="stop"))
    assert model.pulled == 2


async def test_validate_sees_whole_candidates():
    guard = Guard(r"\d+", action="redact", validate=lambda text: int(text) % 7 == 0)
    for pieces in every_cut("71 and 14"):
        assert (await play(pieces, guard)).result.text == "71 and [redacted]"


async def test_a_validator_that_fails_lets_nothing_by():
    seen = await play(["ZX-4821 x"], Guard(r"ZX-\d+", validate=int))
    assert isinstance(seen.result.error, PluginError)
    assert "ZX" not in seen.everything


async def test_reasoning_is_guarded_only_on_request():
    assert (await play([ReasoningDelta(0, "bad")], Guard("bad"))).result.reasoning == "bad"


async def test_each_string_of_a_call_is_matched_by_itself():
    seen = await play(tool_input('{"bad":["b","ad"]}'), Guard("bad"), Guard("^ad$", action="warn"))
    assert (seen.result.error, len(seen.result.findings)) == (None, 1)


@pytest.mark.parametrize(
    ("pattern", "first", "second", "shown"),
    [
        (r"ZX-\d{4}", "ZX-", "4821.", "ZX-#."),
        (r"\bprint\(", "blue", "print(1)", "blue#1)"),
        (r"(?<=key: )\w+", "key: ", "abc d", "key: # d"),
        ("bad", "bad.", "bad.", "#.#."),
    ],
)
async def test_matches_at_the_seam_of_two_passages(pattern, first, second, shown):
    for pieces in every_cut(second):
        guard = Guard(pattern, action="redact", replacement="#")
        result = (await play([first, *tool_input("{}"), *pieces], guard)).result
        assert (result.text, len(result.findings)) == (shown, shown.count("#"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"patterns": []}, "at least one pattern"),
        ({"patterns": "a", "on": ["txt"]}, "did you mean 'text'"),
        ({"patterns": "a", "action": "block"}, "unknown action"),
        ({"patterns": "a", "validate": play}, "cannot be async"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(ConfigError, match=cause):
        Guard(**options)


def value_of(candidate):
    return [(4, len(candidate))] if candidate != "pin=0000" else []


def test_a_detector_names_its_findings_and_picks_the_span():
    guard = Guard(Detector("pin", r"pin=\d+", locate=value_of, replacement="#"), action="redact")
    result = check(guard, "pin=0000 pin=12345.", blocked="12345")
    assert (result.text, result.findings[0].reason) == ("pin=0000 pin=#.", "matched pin")
    assert [match.text for match in guard.find("pin=0000 pin=12")] == ["12"]


async def test_a_span_outside_the_candidate_fails_closed():
    seen = await play(["ab"], Guard(Detector("a", "ab", locate=lambda text: [(0, 3)])))
    assert (type(seen.result.error), seen.shown()) == (PluginError, "")
