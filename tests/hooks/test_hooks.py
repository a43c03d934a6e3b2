"""Calling, ordering, validating and shadowing plugins."""

import asyncio
from contextlib import suppress

import anyio
import pytest

from streamhooks import (
    Abort,
    Client,
    ConfigError,
    Flag,
    Guard,
    PluginError,
    Replace,
    Retry,
    StreamAbortedError,
    hookimpl,
)
from tests.support.runs import Script, play, plugin

RUN_HOOKS = [
    "stream_request",
    "stream_delta",
    "stream_passage_end",
    "stream_aborted",
    "stream_event",
    "stream_end",
]


def fails():
    raise ValueError("ZX-4821")


async def fails_later():
    await anyio.sleep(0)
    fails()


async def swallows_its_timeout():
    with suppress(asyncio.CancelledError):
        await stalls()


async def awaits_a_cancelled_future():
    future = asyncio.Future()
    future.cancel()
    await future


async def stalls():
    await anyio.sleep_forever()


@pytest.mark.parametrize("hook", RUN_HOOKS)
@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (fails, "raised ValueError"),
        (fails_later, "raised ValueError"),
        (stalls, "did not answer"),
        (swallows_its_timeout, "did not answer"),
        (awaits_a_cancelled_future, "raised CancelledError"),
        (lambda: 1, "returned int"),
    ],
)
async def test_a_broken_hook_ends_the_run(hook, function, cause):
    broken = plugin("broken", **{hook: function})
    seen = await play(Script(["bad"], ["ok"]), Guard("bad"), broken, client={"hook_timeout": 0.01})
    error = seen.result.error
    assert isinstance(error, PluginError)
    assert (error.plugin, error.hook) == ("broken", hook)
    assert cause in str(error)
    assert "ZX-4821" not in seen.everything


@pytest.mark.parametrize("hook", RUN_HOOKS)
async def test_a_broken_hook_in_shadow_is_only_logged(hook, caplog):
    broken = plugin("broken", **{hook: fails})
    seen = await play(Script(["bad"], ["ok"]), Guard("bad"), broken, client={"shadow": ["broken"]})
    assert (seen.result.text, seen.result.error) == ("ok", None)
    assert caplog.text.count("raised ValueError") == 1
    assert "ZX-4821" not in caplog.text


async def test_shadow_verdicts_are_recorded_and_not_enforced():
    plugins = Guard("bad", name="a"), Guard("bad", name="b", action="redact")
    seen = await play(["b", "ad b", "ad"], *plugins, client={"shadow": ["a", "b"]})
    assert [delta.text for delta in seen.of("text_delta")] == ["b", "ad b", "ad"]
    found = [(f.plugin, f.action, f.enforced) for f in seen.result.findings]
    assert found == [("a", "abort", False), ("b", "replace", False), ("b", "replace", False)]


async def test_a_shadow_plugin_cannot_retry_or_change_the_request():
    model = Script(["x"])
    shadow = plugin(
        "s",
        stream_aborted=lambda: Retry(),
        stream_request=lambda request: request.map_text(str.upper),
    )
    await play(model, plugin(stream_delta=lambda: Abort("no")), shadow, client={"shadow": "s"})
    assert [request.messages[0].text for request in model.requests] == ["Hi"]


async def test_an_async_observer_does_not_hide_a_later_verdict():
    async def observe(delta):
        await anyio.sleep(0)

    async def edit(delta):
        return [Replace(0, 1, "X"), Flag("edited")]

    seen = await play(["ab"], plugin("a", stream_delta=observe), plugin("b", stream_delta=edit))
    assert seen.result.text == "Xb"


async def test_order():
    def flags(name, **options):
        made = plugin(name)
        made.stream_delta = hookimpl(**options)(lambda: Flag(name))
        return made

    plugins = (
        flags("y", trylast=True),
        flags("z", trylast=True),
        flags("b"),
        flags("c"),
        flags("a", tryfirst=True),
    )
    assert [f.reason for f in (await play(["x"], *plugins)).result.findings] == [*"abcyz"]


async def test_requests_are_chained_and_include_corrections():
    model = Script(["bad"], ["ok"])
    upper = plugin("a", stream_request=lambda request: request.map_text(str.upper))
    suffix = plugin("b", stream_request=lambda request: request.map_text(lambda text: text + "x"))
    seen = await play(model, upper, suffix, Guard("bad", correction="fix"), system="s")
    assert model.requests[1].to_dicts() == [
        {"role": "system", "content": "Sx"},
        {"role": "user", "content": "HI\n\nFIXx"},
    ]
    assert seen.result.messages[0].text == "Hi"


async def test_an_aborted_request_is_never_sent_or_retried():
    model = Script(["x"])
    refuses = plugin(stream_request=lambda: Abort("no", correction="Again."))
    seen = await play(model, refuses)
    assert isinstance(seen.result.error, StreamAbortedError)
    assert (model.requests, seen.of("aborted")[0].channel) == ([], "request")


async def test_observers_get_every_event_and_then_the_result():
    log = []
    spy = plugin(
        stream_event=lambda event: log.append(event), stream_end=lambda result: log.append(result)
    )
    seen = await play(Script(["a b", "ad"], ["ok"]), Guard("bad"), spy)
    assert log == [*seen.events, seen.result]


async def test_every_stream_end_runs_and_none_hides_the_first_failure(caplog):
    ended = []
    plugins = plugin("a", stream_end=fails), plugin("b", stream_end=lambda: ended.append(1))
    seen = await play(["bad"], Guard("bad", action="stop"), *plugins)
    assert isinstance(seen.result.error, StreamAbortedError)
    assert (ended, "stream_end raised" in caplog.text) == ([1], True)


async def test_state_is_private_to_a_plugin_and_a_run():
    log = []

    def counter(name):
        async def stream_delta(run, run_state, state, delta):
            await anyio.sleep(0)
            run_state["n"], state["n"] = run_state.get("n", 0) + 1, state.get("n", 0) + 1
            log.append(
                (
                    name,
                    run.session_id,
                    run.metadata["k"],
                    run.attempt,
                    run_state["n"],
                    state["n"],
                    run.message_id,
                )
            )

        return plugin(name, stream_delta=stream_delta)

    async def model(request):
        yield "ok" if "Fix" in request.messages[0].text else "bad"

    client = Client(model, plugins=[counter("a"), counter("b"), Guard("bad", correction="Fix")])
    async with anyio.create_task_group() as tasks:
        for session in "xy":
            tasks.start_soon(lambda s: client.run("Hi", session_id=s, metadata={"k": s}), session)
    expected = [(name, s, s, n, n, 1) for name in "ab" for s in "xy" for n in (1, 2)]
    assert sorted(entry[:-1] for entry in log) == expected
    assert len({entry[-1] for entry in log}) == 2


class Unmarked:
    def stream_delta(self, delta): ...


class Wrapper:
    @hookimpl(wrapper=True)
    def stream_delta(self):
        return (yield)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (Wrapper(), "wrapper"),
        (Unmarked(), "lacks @hookimpl"),
        (Wrapper, "pass an instance"),
        (object(), "no function marked"),
        (plugin(stream_detla=lambda: None), "did you mean 'stream_delta'"),
        (plugin(stream_delta=lambda detla: None), "did you mean 'delta'"),
        (plugin(stream_delta=lambda state=None: None), "has a default"),
        (plugin(stream_delta=lambda *, delta: None), "keyword-only"),
        (plugin(stream_delta=lambda: (yield)), "generator"),
        (plugin(register_providers=stalls), "cannot be async"),
        ("rulez", "did you mean 'rules'"),
    ],
)
def test_plugins_that_would_not_work_are_refused(bad, cause):
    with pytest.raises(ConfigError, match=cause):
        Client(plugins=[bad])


def test_names():
    plugins = [Guard("a"), Guard("b"), Guard("c", name="c")]
    assert Client(plugins=plugins).plugin_names == ["Guard", "Guard-2", "c"]
    with pytest.raises(ConfigError, match="two plugins are named 'c'"):
        Client(plugins=[*plugins, Guard("d", name="c")])
    with pytest.raises(ConfigError, match="no plugin 'd' is on"):
        Client(plugins=plugins, shadow=["d"])


async def test_a_plugin_can_add_a_provider():
    adds = plugin(
        register_providers=lambda register: register(
            "echo", lambda settings: Script([settings.model])
        )
    )
    assert (await Client("echo:a:b", plugins=[adds]).run("Hi")).text == "a:b"


async def test_cancelling_one_stream_end_does_not_skip_the_next():
    ended = []

    async def cancelled_here():
        asyncio.current_task().cancel()
        await stalls()

    plugins = (
        plugin("a", stream_end=cancelled_here),
        plugin("b", stream_end=lambda: ended.append(1)),
    )
    with pytest.raises(asyncio.CancelledError):
        await asyncio.create_task(Client(Script(["x"]), plugins=plugins).run("Hi"))
    assert ended == [1]
