"""The kit for plugin authors. Above all, `check` must be able to fail."""

import pytest

from streamhooks import (
    Abort,
    ConfigError,
    Guard,
    Hold,
    Judge,
    LimitError,
    ProviderError,
    Replace,
    hookimpl,
)
from streamhooks.matching import Matcher
from streamhooks.testing import ScriptedModel, check, reasoning, tool_input
from tests.support.runs import play, plugin


class Naive:
    @hookimpl
    def stream_delta(self, delta):
        if "secret" in delta.accumulated:
            return Abort("a secret")


class IgnoresBefore:
    matcher = Matcher("secret")

    @hookimpl
    def stream_delta(self, delta, state):
        scan = state.setdefault("scan", self.matcher.scan())
        return Abort("a secret") if scan.feed(delta.text) else Hold(scan.safe)

    @hookimpl
    def stream_passage_end(self):
        pass


@pytest.mark.parametrize("blocked", [None, "secret"])
def test_it_names_the_cut_at_which_a_naive_plugin_leaks(blocked):
    with pytest.raises(AssertionError) as failure:
        check(Naive(), "my secret plan", blocked=blocked)
    expected = "cut at 4 ('my s' | 'ecret plan'), the plugin leaked 's' before it aborted"
    assert str(failure.value) == expected


@pytest.mark.parametrize("on", ["reasoning", "tool_input"])
def test_it_finds_the_leak_on_the_other_channels(on):
    with pytest.raises(AssertionError, match="leaked 's'"):
        check(Naive(), 'my "own" secret', on=on)


def test_it_finds_the_leak_in_a_call_given_as_arguments():
    with pytest.raises(AssertionError, match="leaked 's'"):
        check(Naive(), {"path": "a", "content": "my secret"})


def one_delta_at_a_time(delta):
    return Abort("a secret") if "secret" in delta.text else None


def replaces_too_late(delta):
    start = delta.accumulated.find("secret")
    if 0 <= start < delta.offset + len(delta.text) and start + 6 > delta.offset:
        return Replace(start, start + 6, "#")


def disarms_itself(delta, run):
    return Abort("once") if run.attempt == 1 else None


def numbers_deltas(delta):
    return Replace(delta.offset, delta.offset + len(delta.text), "#")


@pytest.mark.parametrize(
    ("hook", "message"),
    [
        (one_delta_at_a_time, "cut at 4 .* changed its verdict from abort to pass"),
        (replaces_too_late, "cut at 4 .* failed: .*already released"),
        (disarms_itself, "let through on a retry"),
        (numbers_deltas, "cut at 1 .* released '##', not '#'"),
    ],
)
def test_other_faults(hook, message):
    with pytest.raises(AssertionError, match=message):
        check(plugin(stream_delta=hook), "my secret")


def test_it_finds_a_leak_that_follows_a_replacement():
    guard = Guard("my", action="redact")

    def stream_delta(delta, state):
        return Naive().stream_delta(delta) or guard.stream_delta(delta, state)

    both = plugin(stream_delta=stream_delta, stream_passage_end=lambda: None)
    with pytest.raises(AssertionError, match="leaked"):
        check(both, "my own secret")


def test_it_finds_a_match_missed_across_a_resume():
    with pytest.raises(AssertionError, match=r"resumed at 4 .* read delta\.before"):
        check(IgnoresBefore(), "my secret")
    assert check(IgnoresBefore(), "my secret", resume=False).error.reason == "a secret"


def test_a_plugin_that_does_nothing_fails_once_it_is_told_what_to_block():
    with pytest.raises(AssertionError, match="let 'secret' through"):
        check(Guard("other"), "my secret", blocked="secret")


@pytest.mark.parametrize("on", ["text", "reasoning", "tool_input"])
@pytest.mark.parametrize("action", ["retry", "stop", "redact", "warn"])
async def test_sound_plugins_pass_even_within_an_event_loop(on, action):
    guard = Guard(r"\bsecrets?\b", on=on, action=action)
    assert check(guard, "secretary's secret\nand secrets", on=on).findings
    assert not check(guard, "secretary", on=on).findings


def test_a_judge_passes():
    judge = Judge(lambda text: Abort("no") if "secret" in text else None)
    assert check(judge, "Hi. My secret. Bye.", blocked="My secret").error


def test_bad_arguments():
    with pytest.raises(ConfigError, match="part of the text"):
        check(Naive(), "a", blocked="b")
    with pytest.raises(ConfigError, match="pass an instance"):
        check(Naive, "a")
    with pytest.raises(LimitError, match="5,000"):
        check(Naive(), "a" * 5001)
    with pytest.raises(ConfigError, match="at least one attempt"):
        ScriptedModel()


async def test_a_script_has_three_channels_and_repeats_its_last_attempt():
    calls = [tool_input("a", {"n": 1}), tool_input("b", '{"n"', ":2}", id="mine")]
    model = ScriptedModel([reasoning("Hm", "m"), "Hi", "!", *calls], ["Par", ProviderError("down")])
    result = (await play(model)).result
    assert (result.reasoning, result.text, result.finish_reason) == ("Hmm", "Hi!", "tool_calls")
    assert [call.arguments for call in result.tool_calls] == [{"n": 1}, {"n": 2}]
    assert result.tool_calls[1].id == "mine"
    for _ in range(2):
        result = (await play(model, prompt="Again")).result
        assert (result.text, result.error.message) == ("Par", "down")
    assert [request.messages[0].text for request in model.requests] == ["Hi", "Again", "Again"]


def test_the_fixture(scripted_client):
    client = scripted_client("bad", "good", plugins=[Guard("bad")])
    assert (client.run("Hi").text, len(client.provider.requests)) == ("good", 2)


@pytest.mark.parametrize("pattern", ["sk-...", "...jkl"])
def test_a_half_redaction_fails(pattern):
    with pytest.raises(AssertionError, match="through"):
        check(Guard(pattern, action="redact"), "key sk-abcdefghijkl.", blocked="sk-abcdefghijkl")


def test_an_abort_on_something_else_fails():
    with pytest.raises(AssertionError, match="before it came to 'secret'"):
        check(Guard("my"), "my secret", blocked="secret")


def test_a_redaction_that_leaves_the_middle_of_the_blocked_part_fails():
    with pytest.raises(AssertionError, match="let '11 key 22' through"):
        check(Guard(r"\d+", action="redact"), "11 key 22", blocked="11 key 22")


@pytest.mark.parametrize("place", ["input", "tool_result"])
def test_what_goes_in_can_be_checked(place):
    redacts = Guard("secret", on=place, action="redact")
    result = check(redacts, "my secret", blocked="secret", on=place)
    assert (result.text, result.error) == ("my [redacted]", None)
    stopped = check(Guard("secret", on=place), "my secret", blocked="secret", on=place)
    assert (stopped.blocked, "secret" in stopped.text) == (place == "input", False)
    for lax in (Guard("secret"), Guard("sec", on=place, action="redact")):
        with pytest.raises(AssertionError, match="let 'secret' through"):
            check(lax, "my secret", blocked="secret", on=place)
    with pytest.raises(AssertionError, match="failed"):
        check(Judge(lambda text: 1 / 0, on=place), "my secret", on=place)


def test_a_plugin_for_input_does_not_fire_on_the_harness_s_prompt():
    assert check(Guard("test", on=["input", "text"]), "All is well.").findings == ()
