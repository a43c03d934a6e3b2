import pytest

from streamhooks import Abort, Client, Guard, Retry, StreamAbortedError, Usage
from streamhooks.events import ReasoningDelta, ReasoningEnd
from streamhooks.loop.retry import CONTINUE
from streamhooks.providers import Report
from tests.support.runs import Script, every_cut, play, plugin, tool_input

STOPS_BAD = plugin(
    "stops", stream_delta=lambda delta: Abort("bad") if "bad" in delta.text else None
)


def asks(*arguments, name="asks", **options):
    return plugin(name, stream_aborted=lambda: Retry(*arguments, **options))


def turns(request):
    return [(message.role, message.text) for message in request.messages]


@pytest.mark.parametrize(
    ("context", "prefill", "sent", "text"),
    [
        ("discard", False, [("user", "Hi\n\nFix.")], "two"),
        ("keep", False, [("user", "Hi"), ("assistant", "one "), ("user", "Fix.")], "two"),
        ("resume", True, [("user", "Hi\n\nFix."), ("assistant", "one ")], "one two"),
        (
            "resume",
            False,
            [("user", "Hi"), ("assistant", "one "), ("user", f"Fix.\n\n{CONTINUE}")],
            "one two",
        ),
    ],
)
async def test_contexts(context, prefill, sent, text):
    model = Script(["one ", "bad"], ["two"], prefill=prefill)
    seen = await play(model, STOPS_BAD, asks("Fix.", context=context))
    assert turns(model.requests[1]) == sent
    assert (seen.of("retry")[0].context, seen.result.text) == (context, text)
    assert turns(seen.result) == [("user", "Hi"), ("assistant", text)]


async def test_wishes_are_joined_and_last_for_the_step_without_duplicates():
    model = Script(["one ", "bad"], ["bad x"], ["ok"])
    wishes = asks("A", context="resume"), asks("B", name="b", context="discard")
    await play(model, STOPS_BAD, Guard("x", correction="C"), *wishes)
    assert [turns(request) for request in model.requests[1:]] == [
        [("user", "Hi\n\nA\n\nB")],
        [("user", "Hi\n\nA\n\nB\n\nC")],
    ]


@pytest.mark.parametrize(
    ("named", "ceiling", "retries"),
    [
        ([None], None, 3),
        ([5, None], None, 5),
        ([5, 1], None, 1),
        ([5], 2, 2),
        ([None], 9, 3),
        ([99], 99, 10),
        ([0], None, 0),
    ],
)
async def test_the_bound(named, ceiling, retries):
    model = Script(["bad"])
    wishes = [asks(name=str(n), max_retries=count) for n, count in enumerate(named)]
    seen = await play(model, STOPS_BAD, *wishes, client={"max_retries": ceiling})
    assert len(model.requests) - 1 == seen.result.retries == retries
    assert seen.result.error.exhausted
    assert [finding.attempt for finding in seen.result.findings] == [*range(1, retries + 2)]


async def test_a_bound_named_once_holds_for_the_step():
    once = plugin(stream_aborted=lambda run: Retry(max_retries=1 if run.attempt == 1 else 9))
    assert (await play(["bad"], STOPS_BAD, once)).result.retries == 1


async def test_without_a_wish_the_run_fails_with_its_partial_result():
    with pytest.raises(StreamAbortedError) as caught:
        await Client(Script(["one ", "bad"]), plugins=[STOPS_BAD]).run("Hi")
    error = caught.value
    assert (error.plugin, error.reason, error.exhausted) == ("stops", "bad", False)
    assert error.result.text == "one "


async def test_what_the_aborted_hook_is_told():
    told = []
    spy = plugin(stream_aborted=lambda aborted: told.append(aborted))
    outputs = ["so ", *tool_input('{"a":', '"bad-123"')]
    await play(outputs, STOPS_BAD, Guard("123", name="g"), spy, client={"max_retries": 1})
    first, second = told
    assert (first.plugin, first.reason, first.type) == ("stops", "bad", "tool_input")
    assert [abort.plugin for abort in first.aborts] == ["stops", "g"]
    assert (first.tool.name, first.accumulated, first.partial.text) == (
        "write",
        '{"a":"bad-123"',
        "so ",
    )
    assert [(a.attempt, a.retries_left) for a in (first, second)] == [(1, 1), (2, 0)]
    assert "123" not in repr(first)


async def test_usage_is_summed_over_attempts_and_never_estimated():
    model = Script([Report(usage=Usage(5)), "bad"], ["bad"], ["ok", Report(usage=Usage(7, 2))])
    assert (await play(model, Guard("bad"))).result.usage == Usage(12, 2)


async def test_the_callers_prefill_stays_last():
    model = Script(["bad"], ["ok"], prefill=True)
    prompt = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "{"}]
    seen = await play(model, Guard("bad", correction="Fix."), prompt=prompt)
    assert turns(seen.result) == [("user", "Hi"), ("assistant", "{ok")]
    assert turns(model.requests[1]) == [("user", "Hi\n\nFix."), ("assistant", "{")]


async def test_append_only_starts_over_until_text_is_out_and_keeps_reasoning():
    thought = [ReasoningDelta(0, "hm "), ReasoningEnd(0, signature="s")]
    model = Script([*thought, "bad"], [ReasoningDelta(0, "ah"), "one ", "bad"], ["two"])
    seen = await play(model, Guard("bad"), append_only=True)
    assert [retry.context for retry in seen.of("retry")] == ["discard", "resume"]
    assert (seen.result.reasoning, seen.result.text) == ("hm ah", "one two")
    assert [end.text for end in seen.of("text_end")] == ["one ", "two"]
    assert not any(m.reasoning for r in (*model.requests, seen.result) for m in r.messages)


async def test_append_only_shows_no_call_of_an_aborted_attempt():
    model = Script([*tool_input('{"n":1}'), "so ", "bad"], [*tool_input('{"n":2}'), "ok"])
    seen = await play(model, Guard("bad"), append_only=True)
    assert seen.shown("tool_input") == '{"n":2}'
    assert seen.types[-6:-2] == [
        "text_end",
        "tool_input_start",
        "tool_input_delta",
        "tool_input_end",
    ]


RELEASED = "The first sentence is here. The second one "


@pytest.mark.parametrize(
    ("continuation", "added"),
    [
        (RELEASED + "ends.", "ends."),
        ("The first sentence ends.", "ends."),
        ("here. The second one ends.", "ends."),
        ("second one ends.", "second one ends."),
        ("sentence is here. Or not.", "sentence is here. Or not."),
        ("The first", "The first"),
        (RELEASED, ""),
    ],
)
async def test_a_resume_trims_repeats_before_the_hooks(continuation, added):
    for pieces in every_cut(continuation):
        judged = []
        spy = plugin(stream_passage_end=lambda passage: judged.append(passage.text))  # noqa: B023
        seen = await play(Script([RELEASED, "bad"], pieces), Guard("bad"), spy, append_only=True)
        assert (seen.shown(), "".join(judged)) == (RELEASED + added, added)


async def test_a_match_across_a_resume_is_caught():
    model = Script(["ZX-", *tool_input('{"a":"bad"}')], ["4821"], ["ray"])
    seen = await play(model, Guard([r"ZX-\d{4}", "bad"]), append_only=True)
    assert (seen.shown(), seen.result.retries) == ("ZX-ray", 2)


async def test_stream_text_yields_strings_across_a_retry():
    client = Client(Script(["one b", "ad"], ["two"]), plugins=[Guard("bad", correction="Fix.")])
    async with client.stream_text("Hi") as run:
        assert [text async for text in run] == ["one ", "two"]
    assert (run.result.text, run.corrections) == ("one two", ("Fix.",))


async def test_a_resume_cannot_turn_released_text_into_a_match():
    model = Script(["a cats", "ecret"], [" sat"], ["fish"])
    seen = await play(model, Guard([r"\bcat\b", "secret"]), append_only=True)
    assert (seen.result.text, seen.result.retries) == ("a catfish", 2)


@pytest.mark.parametrize("opening", ["", "\n<think>"])
async def test_a_model_that_only_closes_its_thinking(opening):
    for pieces in every_cut(f"{opening}try 7</think>Seven."):
        result = (await play(pieces, client={"think_tags": "closing"})).result
        assert (result.reasoning, result.text) == ("try 7", "Seven.")
    assert (await play(["try 7</think>Seven."])).result.reasoning == ""


async def test_no_thinking_is_open_after_a_prefill_or_the_providers_own_reasoning():
    closing = {"think_tags": "closing"}
    model = Script(["hm</think>One ", "bad"], ["two"], prefill=True)
    assert (await play(model, Guard("bad"), client=closing, append_only=True)).shown() == "One two"
    assert (await play([ReasoningDelta(1, "hm"), "One"], client=closing)).shown() == "One"


CODE = "Try:\n```py\nx = 1\n"


@pytest.mark.parametrize(
    ("released", "continuation", "added"),
    [
        ("Try:\n```py\n", "```py\ny\n```", "y\n```"),
        (CODE, "Sure:\n\n```py\nx = 1\ny\n```", "y\n```"),
        (CODE + "y =", "```python\nx = 1\ny = 2", " 2"),
        (CODE, "So:\n```py\nx = 2\n```", "```\n\nSo:\n```py\nx = 2\n```"),
        (CODE + "y", "```py\nx", "\n```\n\n```py\nx"),
        (CODE, "y\n```\nOr:\n```py\nz", "y\n```\nOr:\n```py\nz"),
        ("````md\n", "```py\ny\n```", "```py\ny\n```"),
        (CODE + "```\n", "```py\ny", "```py\ny"),
        (CODE, "y" * 241 + "\n```py\n", "y" * 241 + "\n```py\n"),
        (CODE + "import os\n", CODE + "import sys", f"```\n\n{CODE}import sys"),
        ("The answer is to wait. ", "The answer is that I can't.", "The answer is that I can't."),
        ("The answer is to wait ", "The answer is to walk.", "walk."),
        ('{"a":"', '{"a":"ok"}', 'ok"}'),
    ],
)
async def test_a_resume_is_joined_to_what_is_out(released, continuation, added):
    for pieces in every_cut(continuation):
        seen = await play(Script([released, "bad"], pieces), Guard("bad"), append_only=True)
        assert seen.shown() == released + added
