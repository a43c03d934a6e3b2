"""An abort is a real abort: what the server sees, over a real socket, on asyncio and trio."""

import asyncio
import gc

import anyio
import pytest

from streamhooks import Guard, IncompleteStreamError, PluginError, SyncClient
from tests.support.chat import chat_client, says, starts_saying
from tests.support.runs import plugin
from tests.support.server import PATIENCE, is_closed

pytestmark = pytest.mark.usefixtures("transport")


@pytest.fixture(autouse=True)
def _no_help_from_the_collector():
    gc.disable()
    yield
    gc.enable()


class Ends(list):
    """Records, for each `stream_end`, the error and whether the server had seen the close."""

    def plugin(self, server):
        async def stream_end(result):
            await anyio.sleep(0)  # would raise under a cancellation that is not shielded
            self.append((type(result.error), is_closed(server.connections[0], PATIENCE)))

        return plugin("ends", stream_end=stream_end)


def test_the_close_comes_before_the_aborted_hook_and_the_retry(server, backend):
    server.play(starts_saying("a b", "ad"), starts_saying("bad"), says("fine"))
    closed = []
    spy = plugin(stream_aborted=lambda: closed.append(is_closed(server.connections[-1], PATIENCE)))

    async def main(*plugins):
        async with chat_client(server, plugins=[Guard("bad"), *plugins]) as client:
            return await client.run("Hi")

    assert anyio.run(main, backend=backend).text == "fine"
    assert [request.earlier_still_open for request in server.requests] == [0, 0, 0]
    server.play(starts_saying("bad"), says("fine"))
    anyio.run(main, spy, backend=backend)
    assert closed == [True]


@pytest.mark.parametrize("method", ["stream", "stream_text"])
def test_break(server, backend, method):
    server.play(starts_saying("one"))
    ends = Ends()

    async def main():
        async with chat_client(server, plugins=[ends.plugin(server)]) as client:
            async with getattr(client, method)("Hi") as run:
                async for _ in run:
                    if run.partial.text:
                        break
            return run.result

    assert anyio.run(main, backend=backend).text == "one"
    assert ends == [(IncompleteStreamError, True)]


@pytest.mark.parametrize("during", ["read", "hook", "consumer"])
def test_cancellation(server, backend, during):
    server.play(starts_saying("one"))
    ends = Ends()

    async def main():
        async def stream_delta():
            if during == "hook":
                scope.cancel()
                await anyio.sleep_forever()

        plugins = [plugin(stream_delta=stream_delta), ends.plugin(server)]
        async with chat_client(server, plugins=plugins) as client:
            with anyio.CancelScope() as scope:
                async with client.stream("Hi") as run:
                    async for event in run:
                        assert not event.is_terminal
                        if event.is_delta:
                            scope.deadline = anyio.current_time() + 0.02
                            await anyio.sleep(PATIENCE if during == "consumer" else 0)
            return scope.cancelled_caught

    assert anyio.run(main, backend=backend)
    assert ends == [(IncompleteStreamError, True)]


async def test_native_asyncio_cancellation(server):
    server.play(starts_saying("one"))
    ends, begun = Ends(), asyncio.Event()
    plugins = [plugin(stream_delta=lambda: begun.set()), ends.plugin(server)]
    async with chat_client(server, plugins=plugins) as client:
        task = asyncio.create_task(client.run("Hi"))
        await begun.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert ends == [(IncompleteStreamError, True)]


def test_a_hooks_exception(server, backend):
    server.play(starts_saying("one"))
    ends = Ends()

    async def main():
        plugins = [plugin(stream_delta=lambda: 1 / 0), ends.plugin(server)]
        async with chat_client(server, plugins=plugins) as client:
            await client.run("Hi")

    with pytest.raises(PluginError):
        anyio.run(main, backend=backend)
    assert ends == [(PluginError, True)]


def test_break_in_the_sync_client(server):
    server.play(starts_saying("one"))
    ends = Ends()
    with chat_client(server, SyncClient, plugins=[ends.plugin(server)]) as client:
        with client.stream_text("Hi") as run:
            assert next(run) == "one"
        assert ends == [(IncompleteStreamError, True)]
