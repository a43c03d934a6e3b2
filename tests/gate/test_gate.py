"""Verdicts, passages and the order of release."""

import pytest

from streamhooks import (
    Abort,
    Client,
    Flag,
    Guard,
    Hold,
    LimitError,
    PluginError,
    ProviderError,
    Release,
    Replace,
    ToolResult,
)
from streamhooks import events as ev
from streamhooks.providers import Report
from tests.support.runs import Script, play, plugin, tool_input, watch


def answering(*answers, name="p", at_end=None):
    queue = list(answers)
    return plugin(
        name,
        stream_delta=lambda: queue.pop(0) if queue else None,
        stream_passage_end=lambda: at_end,
    )


async def released_per_delta(pieces, *plugins):
    """What the consumer had each time the model was asked for more, and at the end."""
    had = []

    async def model(request):
        for piece in pieces:
            yield piece
            had.append(run.partial.text)

    run = Client(model, plugins=plugins).stream("Hi")
    await watch(run)
    return [*had, run.result.text]


async def test_the_events_of_a_plain_run():
    seen = await play([ev.ReasoningDelta(0, "hm"), "a", "b", Report(finish_reason="stop")])
    assert seen.events[:-1] == [
        ev.StartEvent("custom", None),
        ev.ReasoningStart(0),
        ev.ReasoningDelta(0, "hm"),
        ev.ReasoningEnd(0, "hm"),
        ev.TextStart(1),
        ev.TextDelta(1, "a"),
        ev.TextDelta(1, "b"),
        ev.TextEnd(1, "ab"),
        ev.StepEndEvent(1, "stop"),
    ]
    assert [message.text for message in seen.result.messages] == ["Hi", "ab"]


async def test_a_hold_stays_until_it_is_moved_or_released():
    holder = answering(Hold(1), None, Hold(5), Release(), Hold(8))
    had = await released_per_delta(["ab", "cd", "ef", "gh", "ij"], holder)
    assert had == ["a", "a", "abcde", "abcdefgh", "abcdefgh", "abcdefghij"]


async def test_the_earliest_hold_counts():
    plugins = answering(Hold(1), Release(), name="a"), answering(Hold(3), name="b")
    assert await released_per_delta(["abcd", "ef"], *plugins) == ["a", "abc", "abcdef"]


async def test_an_abort_beats_other_verdicts_and_all_plugins_see_the_delta():
    saw = []
    late = plugin("late", stream_delta=lambda delta: saw.append(delta.text))
    editor = answering(Hold(1), [Replace(1, 3, "X"), Release()], name="editor")
    seen = await play(["ab", "cd"], editor, answering(None, Abort("no")), late)
    assert (seen.result.text, saw) == ("a", ["ab", "cd"])


async def test_an_abort_at_the_end_of_a_passage_drops_what_is_held():
    seen = await play(["abcd"], answering(Hold(2), at_end=Abort("no")))
    assert (seen.result.text, seen.types[-2:]) == ("ab", ["aborted", "error"])


async def test_a_replacement_may_span_blocks_and_is_not_rescanned():
    outputs = [ev.TextDelta(0, "a sec"), ev.TextEnd(0), ev.TextDelta(1, "ret b"), ev.TextEnd(1)]
    seen = await play(outputs, Guard("secret", action="redact", replacement="X"), Guard("X"))
    assert [end.text for end in seen.of("text_end")] == ["a X", " b"]


async def test_a_flag_changes_nothing():
    seen = await play(["ab"], answering(Flag("hm", data=7)))
    (finding,) = seen.result.findings
    assert (seen.result.text, finding.action, finding.reason, finding.data) == (
        "ab",
        "flag",
        "hm",
        7,
    )


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Hold(1), "already released"),
        (Hold("1"), "not an offset"),
        (Replace(1, 3, "x"), "already released"),
        (Replace(3, 9, "x"), "outside the passage"),
        (Replace(3, 3, "x"), "empty"),
        (Replace(2, 3, None), "wrong type"),
        (True, "returned bool"),
        (Abort, "returned type"),
    ],
)
async def test_a_verdict_that_cannot_be_carried_out(answer, cause):
    seen = await play(["ab", "cd"], answering(None, answer))
    assert isinstance(seen.result.error, PluginError)
    assert cause in str(seen.result.error)
    assert seen.result.text == "ab"


async def test_holding_needs_a_passage_end_hook():
    seen = await play(["ab"], plugin(stream_delta=lambda: Hold(1)))
    assert "no stream_passage_end" in str(seen.result.error)
    assert seen.result.text == ""


async def test_tool_input_cannot_be_replaced():
    seen = await play(tool_input("{}"), answering(Replace(0, 1, "x")))
    assert "never edited" in str(seen.result.error)


async def test_held_text_is_dropped_when_the_stream_fails():
    ended = []
    spy = plugin(stream_passage_end=lambda: ended.append(1))
    seen = await play(["a sec", OSError("reset")], Guard("secret"), spy)
    assert isinstance(seen.result.error, ProviderError)
    assert (seen.result.text, ended) == ("a ", [])


async def test_what_follows_a_held_character_waits_behind_it():
    outputs = [ev.TextStart(0), ev.TextDelta(0, "a sec"), *tool_input("{}"), ev.TextDelta(0, "ond")]
    order = []
    spy = plugin(stream_delta=lambda delta: order.append(delta.text))
    seen = await play(outputs, Guard("secret"), spy)
    assert order == ["a sec", "{}", "ond"]
    assert [event.text for event in seen.events if event.is_delta] == ["a ", "sec", "{}", "ond"]
    assert seen.types[-3:] == ["tool_input_end", "step_end", "done"]


async def test_interleaved_calls_are_assembled_in_start_order():
    first, second = tool_input('{"a"', ":1}", id="x"), tool_input("{", "}", index=2, id="y")
    outputs = [*first[:2], *second, *first[2:], Report(finish_reason="stop")]
    result = (await play(outputs, Guard("z"))).result
    assert [(call.id, call.arguments) for call in result.tool_calls] == [("x", {"a": 1}), ("y", {})]
    assert result.finish_reason == "tool_calls"


async def test_what_a_delta_and_a_passage_carry():
    deltas, passages = [], []

    def stream_delta(delta, state):
        state["n"] = state.get("n", 0) + 1
        deltas.append((delta.type, delta.offset, delta.accumulated, delta.before, state["n"]))

    spy = plugin(
        stream_delta=stream_delta, stream_passage_end=lambda passage: passages.append(passage.text)
    )
    await play(["a", ev.TextEnd(0), ev.TextDelta(5, "b"), *tool_input(), "c"], spy)
    assert deltas == [
        ("text", 0, "a", "", 1),
        ("text", 1, "ab", "", 2),
        ("tool_input", 0, "", "", 1),
        ("text", 0, "c", "ab", 1),
    ]
    assert passages == ["ab", "", "c"]


async def test_strings_can_be_read_late_or_out_of_order():
    deltas = []
    await play(
        tool_input('{"a":"x', r"\ny", '"}'), plugin(stream_delta=lambda delta: deltas.append(delta))
    )
    pieces = [deltas[n].strings[0] for n in (2, 0, 1)]
    assert [(p.path, p.text, p.offset, p.final) for p in pieces] == [
        (("a",), "", 3, True),
        (("a",), "x", 0, False),
        (("a",), "\ny", 1, False),
    ]


async def test_a_vendors_second_copy_of_the_text_is_dropped():
    seen = await play([ev.TextDelta(0, "clean"), ev.TextEnd(0, "secret")], Guard("secret"))
    assert seen.result.text == "clean"
    late = await play([ev.ReasoningDelta(0, "hm"), "a", ev.ReasoningEnd(0, "hm")])
    assert late.result.reasoning == "hm"
    assert "secret" not in seen.everything


@pytest.mark.parametrize(
    "end", [ev.TextEnd(0, "a secret"), ev.ToolInputEnd(0, "c", "t", {"k": "a secret"})]
)
async def test_content_that_arrives_only_in_an_end_event_is_judged(end):
    seen = await play([end], Guard("secret", action="stop"))
    assert seen.result.error is not None
    assert "secret" not in seen.everything


@pytest.mark.parametrize(("thought", "kept"), [("fine", True), ("a secret", False)])
async def test_edited_reasoning_loses_its_signature_and_leaves_the_history(thought, kept):
    outputs = [ev.ReasoningDelta(0, thought), ev.ReasoningEnd(0, signature="sig"), "ok"]
    seen = await play(outputs, Guard("secret", on="reasoning", action="redact"))
    assert seen.of("reasoning_end")[0].signature == ("sig" if kept else None)
    assert bool(seen.result.messages[-1].reasoning) == kept
    assert seen.result.reasoning == thought.replace("secret", "[redacted]")


@pytest.mark.parametrize(("later", "count"), [("fine", 1), ("secret", 0)])
async def test_citations_are_dropped_if_anything_was_replaced(later, count):
    outputs = ["a.", ev.TextEnd(0, citations=({"url": "u"},)), ev.TextDelta(1, later)]
    seen = await play(outputs, Guard("secret", action="redact"))
    assert len(seen.result.message.content[0].citations) == count


async def test_images_and_provider_results_pass_unchecked():
    result = ToolResult(call_id="s", output="secret", provider_executed=True)
    call = ev.ToolInputEnd(0, "s", "search", {"q": "x"}, provider_executed=True)
    image = [ev.ImageDelta(1, "sec"), ev.ImageDelta(1, "ret"), ev.ImageEnd(1)]
    seen = await play([call, ev.ToolResultEvent(result), *image], Guard("secret"))
    parts = seen.result.message.content
    assert [part.type for part in parts] == ["tool_call", "tool_result", "image"]
    assert (parts[2].data, seen.result.tool_calls) == ("secret", ())


@pytest.mark.parametrize(
    "arguments", ['{"a":', "[1]", '{"a":1,"a":2}', '{"a":NaN}', '{"a":1e999}', "{}\xa0"]
)
async def test_a_malformed_call_is_answered_with_an_error_and_never_offered(arguments):
    seen = await play([*tool_input(arguments), Report(finish_reason="stop")])
    assert seen.types[-4:] == ["tool_error", "tool_result", "step_end", "done"]
    assert (seen.result.tool_calls, seen.result.finish_reason) == ((), "stop")
    call, answer = (message.content[0] for message in seen.result.messages[1:])
    assert (call.arguments, answer.call_id, answer.is_error) == ({}, call.id, True)


@pytest.mark.parametrize(
    "output",
    [
        7,
        ev.TextDelta(0, 7),
        ev.ToolInputDelta(3, "{"),
        ev.ToolInputStart(0, 1, 2),
        ev.ToolInputEnd(0, "c", "t", {"a": {1}}),
    ],
)
async def test_a_provider_that_yields_nonsense(output):
    assert isinstance((await play([output])).result.error, ProviderError)


@pytest.mark.parametrize(
    ("limit", "output"), [("REPLY_CHARACTERS", "abc"), ("REPLY_BLOCKS", ev.ReasoningEnd(0, "x"))]
)
async def test_an_endless_reply_is_refused(monkeypatch, limit, output):
    monkeypatch.setattr(f"streamhooks.limits.{limit}", 10)
    model = Script([output] * 100)
    assert isinstance((await play(model)).result.error, LimitError)
    assert model.pulled < 15


@pytest.mark.parametrize("ends", [[], [ev.TextEnd(2), ev.TextEnd(0), ev.TextEnd(1)]])
async def test_interleaved_text_is_judged_in_the_order_that_the_result_has(ends):
    deltas = [(0, "ZX-48"), (1, " a"), (2, " c"), (0, "21"), (1, " b")]
    outputs = [*map(ev.TextStart, range(3)), *(ev.TextDelta(*delta) for delta in deltas), *ends]
    seen = await play(outputs, Guard(r"ZX-\d{4}", action="redact"))
    assert seen.shown() == seen.result.text == "[redacted] a b c"


async def test_a_character_cut_in_two_is_judged_whole():
    seen = await play(["a\ud83d", "\ude00b\ud83d"], Guard("\U0001f600", action="redact"))
    assert seen.result.text == "a[redacted]b\ud83d"


async def test_a_replacement_that_reaches_into_held_text_waits_for_a_better_one():
    first = answering(Hold(2), [Replace(2, 6, "A"), Release()], name="first")
    seen = await play(["abcd", "ef"], first, answering(Replace(1, 3, "B"), name="second"))
    assert seen.shown() == "aA"


async def test_a_hold_cannot_be_moved_back_over_released_text():
    holder = plugin(
        stream_delta=lambda delta: Hold(0 if delta.offset else 1), stream_passage_end=lambda: None
    )
    seen = await play(["ab", "cd"], holder)
    assert (seen.shown(), "already released" in str(seen.result.error)) == ("a", True)


async def test_a_waiting_block_that_ends_another_as_the_reply_ends():
    seen = await play(
        [ev.TextStart(0), ev.TextDelta(0, "a"), ev.TextDelta(1, "b"), ev.ReasoningDelta(2, "c")]
    )
    assert (seen.result.text, seen.result.reasoning, seen.result.error) == ("ab", "c", None)


@pytest.mark.parametrize("deltas", [["\ud83d\ude00a"], ["\ud83d\ude00a\ud83d", "\ude00"]])
async def test_both_halves_of_a_character_in_one_delta(deltas):
    seen = await play(deltas, Guard("\U0001f600a", action="redact", replacement="x"))
    assert seen.shown()[0] == "x"


async def test_a_thousand_async_hooks():
    asked = []

    async def stream_delta(delta):
        asked.append(delta.text)

    seen = await play(["a"], *(plugin(f"p{n}", stream_delta=stream_delta) for n in range(1000)))
    assert (seen.shown(), len(asked)) == ("a", 1000)


@pytest.mark.parametrize("order", [1, -1])
async def test_the_earliest_hold_of_two_plugins_counts(order):
    guards = [Guard("xyz", action="stop", name="short"), Guard("a xb", action="stop", name="long")]
    seen = await play(["Oh a x", "b"], *guards[::order])
    assert seen.shown() == "Oh "


async def test_waiting_text_and_reasoning_share_one_limit(monkeypatch):
    monkeypatch.setattr("streamhooks.limits.REPLY_CHARACTERS", 100)
    first = [ev.TextStart(0), ev.TextDelta(0, "a"), ev.ReasoningStart(1), ev.ReasoningDelta(1, "b")]
    seen = await play([*first, ev.TextDelta(2, "c" * 60), ev.ReasoningDelta(3, "d" * 60)])
    assert "too much of the reply waits" in str(seen.result.error)
