"""Checks that run beside the stream. Each test orders its events by hand, and none by the clock."""

import asyncio
import contextvars
import functools
import re
import threading

import anyio
import pytest

from streamhooks import (
    Abort,
    Client,
    ConfigError,
    Deadline,
    Flag,
    Guard,
    Hold,
    Judge,
    Pending,
    PluginError,
    Provider,
    ProviderError,
    Replace,
    limits,
)
from streamhooks.policy import Hit, ModelScanner, Policy
from streamhooks.testing import ScriptedModel
from streamhooks_rules import Rule, Rules
from tests.support.chat import says, starts_saying
from tests.support.runs import Script, every_cut, play, plugin, tool_input, watch
from tests.support.server import PATIENCE, is_closed


def on_both_backends(test):
    def run(backend):
        async def bounded():
            with anyio.fail_after(3 * PATIENCE):
                await test()

        anyio.run(bounded, backend=backend)

    return run


def task_count():
    return len(anyio.get_running_tasks())


class FallsSilent(Provider):
    """Says its pieces, and then nothing until `go_on` is set."""

    def __init__(self, *pieces):
        self.pieces = pieces
        self.go_on = anyio.Event()
        self.closed = anyio.Event()

    async def stream(self, request):
        try:
            for piece in self.pieces:
                yield piece
            await self.go_on.wait()
        finally:
            self.closed.set()


def pending_on_each_delta(check, **hooks):
    """A plugin that does not say beforehand that it has checks."""
    return plugin(
        stream_delta=lambda delta: Pending(delta.offset, functools.partial(check, delta.text)),
        **hooks,
    )


async def passes(text):
    await anyio.wait_all_tasks_blocked()


@on_both_backends
async def test_text_that_has_passed_goes_out_while_the_model_is_silent():
    for policy in (Judge(passes), pending_on_each_delta(passes)):
        model = FallsSilent("One. ")
        async with Client(model, plugins=[policy]).stream_text("Hi") as run:
            assert await anext(run) == "One. "
            model.go_on.set()
            assert [text async for text in run] == []


@on_both_backends
async def test_an_abort_closes_a_silent_stream_and_cancels_the_other_checks():
    cancelled = []

    async def check(text):
        if text == "Bad. ":
            await anyio.wait_all_tasks_blocked()
            return Abort("bad")
        try:
            await anyio.sleep_forever()
        finally:
            cancelled.append(text)

    model, tasks = FallsSilent("One. ", "Bad. ", "Three. "), task_count()
    at_abort = []
    policy = pending_on_each_delta(
        check, stream_aborted=lambda: at_abort.append((model.closed.is_set(), sorted(cancelled)))
    )
    seen = await play(model, policy)
    assert (seen.shown(), seen.result.blocked) == ("", True)
    assert at_abort == [(True, ["One. ", "Three. "])]
    await anyio.wait_all_tasks_blocked()
    assert task_count() == tasks


@on_both_backends
async def test_an_abort_closes_the_stream_though_the_consumer_is_busy():
    has_first = anyio.Event()

    async def check(text):
        if text == "Bad. ":
            await has_first.wait()
            return Abort("bad", fallback="No.")

    model = FallsSilent("One. Bad. ")
    async with Client(model, plugins=[Judge(check)]).stream_text("Hi") as run:
        assert await anext(run) == "One. "
        has_first.set()
        await model.closed.wait()
        assert "".join([text async for text in run]).strip() == "No."


@on_both_backends
async def test_text_leaves_in_order_though_checks_answer_in_reverse():
    answered = {text: anyio.Event() for text in ("A one. ", "A two. ", "A three.")}

    async def check(text):
        for later in list(answered)[list(answered).index(text) + 1 :]:
            await answered[later].wait()
        answered[text].set()
        return Replace(0, 1, "The")

    assert (await play(list(answered), Judge(check))).shown() == "The one. The two. The three."


@on_both_backends
async def test_at_the_bound_nothing_more_is_read():
    model, go_on = Script(["So. "] * 100), anyio.Event()

    async def watch_the_model():
        await anyio.wait_all_tasks_blocked()
        assert model.pulled == limits.CHECKS_IN_FLIGHT
        go_on.set()

    async def check(text):
        await go_on.wait()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch_the_model)
        assert (await play(model, Judge(check))).shown() == "So. " * 100


@on_both_backends
async def test_the_bound_holds_for_one_large_delta_too():
    running = most = 0

    async def check(text):
        nonlocal running, most
        running += 1
        most = max(most, running)
        await anyio.wait_all_tasks_blocked()
        running -= 1

    assert (await play(["So. " * 50], Judge(check))).shown() == "So. " * 50
    assert most == limits.CHECKS_IN_FLIGHT


@on_both_backends
async def test_a_judge_in_shadow_delays_no_text_and_its_findings_are_kept():
    is_all_out = anyio.Event()

    async def check(text):
        await is_all_out.wait()
        return Flag("seen")

    def look() -> str:
        return "Nothing."

    model = Script([*["So. "] * 40, *tool_input("{}", name="look")], ["Done."])
    client = Client(model, plugins=[Judge(check, name="j")], shadow=["j"])
    async with client.stream_text("Hi", tools=[look]) as run:
        async for text in run:
            if "Done." in text:
                is_all_out.set()
    assert sorted((f.step, f.enforced) for f in run.result.findings) == [(1, False)] * 40 + [
        (2, False)
    ]


@on_both_backends
async def test_a_check_in_shadow_may_fail_or_hang():
    async def check(text):
        return await anyio.sleep_forever() if text == "One. " else 1 / 0

    options = {"shadow": ["j"], "hook_timeout": 0.05}
    seen = await play(["One. ", "Two."], Judge(check, name="j"), client=options)
    assert (seen.shown(), seen.result.error) == ("One. Two.", None)


@on_both_backends
async def test_a_warning_holds_nothing():
    is_out = anyio.Event()

    async def find(text):
        await is_out.wait()
        return [Hit("name", 0, 3, 0.9)]

    client = Client(Script(["Bob is. "]), plugins=[Policy(ModelScanner(find), action="warn")])
    async with client.stream_text("Hi") as run:
        async for _ in run:
            is_out.set()
    assert [(f.rule, f.span, f.score) for f in run.result.findings] == [("name", (0, 3), 0.9)]


@on_both_backends
async def test_a_run_without_a_check_starts_no_task():
    counts = []
    await play(["a", "b"], Guard("x"), plugin(stream_event=lambda: counts.append(task_count())))
    assert set(counts) == {task_count()}


@on_both_backends
async def test_a_model_that_is_bound_to_its_task_still_works_with_a_judge():
    variable = contextvars.ContextVar("variable")

    async def model(request):
        token = variable.set(1)
        with anyio.CancelScope():
            yield "One. "
            yield "Two."
        variable.reset(token)

    assert (await Client(model, plugins=[Judge(passes)]).run("Hi")).text == "One. Two."


async def test_a_model_may_await_as_it_closes():
    closed = []

    async def model(request):
        try:
            yield "Bad. "
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def check(text):
        await anyio.wait_all_tasks_blocked()
        return Abort("bad")

    seen = await watch(Client(model, plugins=[Judge(check)]).stream("Hi"))
    assert (seen.result.blocked, closed) == (True, [True])


@on_both_backends
async def test_what_came_before_a_failure_of_the_model_is_kept():
    seen = await play(["One. ", "Tw", OSError("reset")], Judge(passes))
    assert (seen.result.text, type(seen.result.error)) == ("One. ", ProviderError)


@on_both_backends
async def test_a_deadline_still_passes_in_silence():
    async def hangs(text):
        await anyio.sleep_forever()

    deadline = plugin(stream_request=lambda: Deadline(0.01, Abort("late")))
    seen = await play(FallsSilent("One. "), Judge(hangs), deadline)
    assert (seen.shown(), seen.result.error.reason) == ("", "late")


@on_both_backends
async def test_no_tool_runs_before_its_check_has_answered():
    ran = []

    def write() -> None:
        ran.append(True)

    async def check(text):
        await anyio.wait_all_tasks_blocked()
        return Abort("no")

    seen = await play(tool_input("{}"), Judge(check, on="tool_input"), tools=[write])
    assert (seen.result.blocked, ran) == (True, [])


@on_both_backends
async def test_later_text_is_joined_to_what_a_check_has_released():
    script = ["Kes", *tool_input("{}"), "trel"]
    seen = await play(script, Judge(passes), Guard("Kestrel", action="stop"))
    assert (seen.shown(), seen.result.blocked) == ("Kes", True)


@pytest.mark.parametrize("action", ["retry", "stop", "warn"])
@pytest.mark.parametrize(("rest", "spans"), [(" today.", []), (" and Ada.", [(5, 8)])])
async def test_a_hit_that_lies_wholly_in_an_earlier_passage_does_not_count(action, rest, spans):
    def find(text):
        names = re.finditer("Ada", text) if text.endswith(".") else ()
        return [Hit("name", *name.span()) for name in names]

    model = ["Ask Ada", *tool_input("{}"), rest]
    seen = await play(model, Policy(ModelScanner(find), action=action), client={"max_retries": 0})
    assert [finding.span for finding in seen.result.findings] == spans


@on_both_backends
async def test_a_check_may_be_given_the_preceding_text_and_the_request():
    asked = []

    def check(text, before, *, request):
        asked.append((before, text, request.system))

    await play(["One. Tw", "o."], Judge(check), system="Be kind.")
    assert asked == [("", "One. ", "Be kind."), ("One. ", "Two.", "Be kind.")]
    await play(["One."], Judge(lambda text, request="mine": asked.append(request)))
    assert asked[-1] == "mine"


@on_both_backends
async def test_plain_functions_overlap_too():
    together = threading.Barrier(3, timeout=PATIENCE)

    def check(text):
        together.wait()

    assert (await play(["One. Two. Three."], Judge(check))).shown() == "One. Two. Three."


@pytest.mark.parametrize(
    "text",
    ["10. Add salt.", "  100. Add salt.", "## 2. Salt", "Ask Dr. J. Lee, e.g. now.", "**3. Salt**"],
)
async def test_a_full_stop_that_ends_no_sentence(text):
    for pieces in every_cut(f"It was 1999. Hi\n{text}"):
        asked = []
        await play(pieces, Judge(asked.append))
        assert asked == ["It was 1999. ", "Hi\n", text]


async def _cancels_itself():
    asyncio.current_task().cancel()
    await asyncio.sleep(0)


async def _holds():
    return Hold(0)


@pytest.mark.parametrize(
    ("verdict", "cause"),
    [
        (lambda: Pending(0, anyio.sleep_forever), "did not answer within"),
        (lambda: Pending(0, _cancels_itself), "was cancelled"),
        (lambda: Pending(0, _holds), "a check that returned Hold"),
        (lambda: Pending(0, lambda: None), "must be async"),
        (lambda: Pending(0, _holds()), "the function to call"),
        (lambda: Pending("0", _holds), "field of the wrong type"),
        (lambda: Pending(-1, _holds), "held from -1"),
    ],
)
async def test_a_broken_check_fails_closed(verdict, cause):
    seen = await play(["Hello"], plugin(stream_delta=verdict), client={"hook_timeout": 0.2})
    assert (type(seen.result.error), seen.shown()) == (PluginError, "")
    assert cause in str(seen.result.error)


def test_a_model_scanner_needs_a_function():
    with pytest.raises(ConfigError, match="find must be a function"):
        ModelScanner("dslim/bert-base-NER")


async def test_a_question_in_shadow_delays_no_text():
    is_out = anyio.Event()

    async def judge(request):
        await is_out.wait()
        yield "yes"

    rule = Rule.from_text("---\nquestion: Rude?\nshadow: true\n---")
    client = Client(ScriptedModel("Go away."), plugins=[Rules(rule, judge_model=judge)])
    async with client.stream("Hi") as run:
        async for event in run:
            if event.type == "step_end":
                is_out.set()
    assert [(f.action, f.enforced) for f in run.result.findings] == [("abort", False)]


def test_over_a_socket_the_connection_closes_before_the_retry(server, backend):
    server.play(starts_saying("Fine. ", "Bad. "), says("Good."))
    closed_at_abort = []

    async def check(text):
        await anyio.sleep(0.02)  # by which time a read is waiting
        return Abort("bad", correction="Again.") if "Bad" in text else None

    def stream_aborted():
        closed_at_abort.append(is_closed(server.connections[0], PATIENCE))

    async def ask():
        plugins = [pending_on_each_delta(check, stream_aborted=stream_aborted)]
        async with Client("openai-chat:m", base_url=server.url, plugins=plugins) as client:
            return await client.run("Hi")

    assert (anyio.run(ask, backend=backend).text, closed_at_abort) == ("Good.", [True])
