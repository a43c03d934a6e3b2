import gc
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import openai
import pytest

from streamhooks import (
    Client,
    ConfigError,
    Guard,
    IncompleteStreamError,
    Message,
    ProviderError,
    StreamAbortedError,
    SyncClient,
    collect,
)
from tests.support.chat import chat_client, says, starts_saying
from tests.support.runs import Script, plugin, watch
from tests.support.server import PATIENCE, is_closed


async def test_iteration_raises_after_the_error_event_and_collect_does_not():
    client = Client(Script(["a", OSError("reset")]))
    types = []
    with pytest.raises(ProviderError, match="OSError at"):  # noqa: PT012
        async with client.stream("Hi") as run:
            async for event in run:
                types.append(event.type)
    assert types[-1] == "error"
    result = await collect(client.stream("Hi"))
    assert (result.text, result.error.result) == ("a", result)


async def test_nothing_is_pulled_ahead_of_the_consumer():
    model = Script(["a"] * 100)
    async with Client(model).stream_text("Hi") as run:
        await anext(run)
        await anyio.sleep(0.01)
        assert model.pulled == 1


async def test_a_run_needs_its_block():
    run = Client(Script(["a"])).stream("Hi")
    with pytest.raises(ConfigError, match="inside its `with` block"):
        aiter(run)
    with pytest.raises(ConfigError, match="has not ended"):
        run.result  # noqa: B018


async def test_history_can_be_sent_again():
    model = Script(["one"], ["two"])
    client = Client(model)
    first = await client.run(
        [{"role": "system", "content": "s"}, Message(role="user", content="q")]
    )
    await client.run([*first.messages, {"role": "user", "content": "more"}])
    assert [entry["content"] for entry in model.requests[1].to_dicts()] == ["s", "q", "one", "more"]


async def test_guard_closes_a_real_sdk_stream_and_never_retries(server):
    server.play(starts_saying("a b", "ad"))
    async with openai.AsyncOpenAI(base_url=server.url, api_key="none") as sdk:

        async def source():
            stream = await sdk.chat.completions.create(model="m", messages=[], stream=True)
            async with stream:
                async for chunk in stream:
                    yield chunk.choices[0].delta.content

        seen = await watch(Client(plugins=[Guard("bad")]).guard(source()))
        assert is_closed(server.connections[0], PATIENCE)
    assert (seen.result.text, seen.result.error.exhausted, len(server.requests)) == ("a ", True, 1)


@pytest.mark.parametrize("read", [True, False])
async def test_guard_closes_its_source_once(read):
    class Source:
        closed = 0

        async def __aiter__(self):
            yield "a"

        async def close(self):
            self.closed += 1

    source = Source()
    async with Client().guard(source) as run:
        if read:
            await collect(run)
    assert source.closed == 1


async def test_with_options_shares_the_pool_and_nothing_else(server):
    server.play(says("a bad one"))
    async with chat_client(server) as client:
        async with client.with_options(plugins=[Guard("bad", action="redact")]) as tenant:
            assert (await tenant.run("Hi")).text == "a [redacted] one"
        assert (await client.run("Hi")).text == "a bad one"
    assert len(server.connections) == 1
    assert is_closed(server.connections[0], PATIENCE)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Client("gpt-4o"), "not PROVIDER:NAME"),
        (lambda: Client("openai-cat:m"), "did you mean 'openai-chat'"),
        (lambda: Client(collect), "async generator function"),
        (lambda: Client(max_retries=-1), "max_retries"),
        (lambda: Client(hook_timeout=0), "hook_timeout"),
        (lambda: Client("openai-chat:m", base_url="localhost:1"), "http://"),
        (lambda: Client("openai-chat:m", api_key="a\nb"), "cannot be sent in a header"),
        (lambda: Client(plugins=[Guard("a")], shadow=[Guard("a")]), "takes names"),
        (lambda: Client(Script()).stream("Hi", metadata="x"), "mapping"),
        (lambda: Client().stream("Hi"), "no model"),
        (lambda: Client().guard(["a"]), "async iterable"),
        (lambda: Client().with_options(plugin=[]), "did you mean 'plugins'"),
        (lambda: Client(Script()).stream(""), "prompt is empty"),
        (lambda: Client(Script()).stream([{"role": "robot"}]), "messages.0.role"),
        (lambda: Client(Script()).stream("Hi", temprature=1), "did you mean 'temperature'"),
        (lambda: Client(Script()).stream("Hi", max_tokens=0), "max_tokens"),
    ],
)
def test_bad_settings(make, cause):
    with pytest.raises(ConfigError, match=cause):
        make()


def test_sync_client_streams_retries_and_raises():
    with SyncClient(Script(["a b", "ad"], ["ok"], ["bad"]), plugins=[Guard("bad")]) as client:
        with client.stream("Hi") as run:
            assert [event.type for event in run].count("retry") == 1
        assert run.result.text == "ok"
        with pytest.raises(StreamAbortedError), client.stream_text("Hi") as run:
            list(run)
        with pytest.raises(StreamAbortedError):
            client.run("Hi")
        assert client.with_options(plugins=[]).complete("Hi").text == "bad"


def test_sync_client_serves_threads_and_providers_with_cancel_scopes():
    async def model(request):
        with anyio.fail_after(PATIENCE):
            for letter in request.messages[0].text:
                await anyio.sleep(0)
                yield letter

    def ask(prompt):
        with client.stream_text(prompt) as run:
            return "".join(run)

    prompts = [f"prompt {number}" for number in range(20)]
    with SyncClient(model) as client, ThreadPoolExecutor(5) as threads:
        assert list(threads.map(ask, prompts)) == prompts


def test_sync_guard_takes_a_plain_iterable():
    source = (piece for piece in ["a b", "ad", "never read"])
    with SyncClient(plugins=[Guard("bad")]) as client:
        with pytest.raises(StreamAbortedError), client.guard(source) as run:
            list(run)
        assert (run.result.text, list(source)) == ("a ", [])


def test_ctrl_c_closes_a_sync_run(server):
    server.play(starts_saying("one"))
    main = threading.main_thread().ident
    interrupt = threading.Timer(0.05, signal.pthread_kill, [main, signal.SIGINT])
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    plugins = [plugin(stream_delta=lambda: interrupt.start())]
    with chat_client(server, SyncClient, plugins=plugins) as client:
        with pytest.raises(KeyboardInterrupt):
            client.run("Hi")
        assert is_closed(server.connections[0], PATIENCE)
    signal.signal(signal.SIGINT, previous)


def test_a_forgotten_sync_client_leaves_no_thread():
    before = set(threading.enumerate())
    assert SyncClient(Script(["a"])).run("Hi").text == "a"
    gc.collect()
    assert set(threading.enumerate()) <= before


def test_closing_a_sync_client_ends_its_runs():
    client = SyncClient(Script(["a", "b"]))
    with client.stream_text("Hi") as run:
        assert next(run) == "a"
        client.close()
        with pytest.raises(IncompleteStreamError):
            next(run)


async def test_a_sources_exception_is_not_quoted():
    error = (await collect(Client(Script([ValueError("ZX-4821")])).stream("Hi"))).error
    assert ("ValueError" in str(error), "ZX" in str(error)) == (True, False)
