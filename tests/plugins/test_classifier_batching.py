"""The batcher that serves a model to all runs."""

import subprocess
import sys
import threading

import anyio
import pytest

from streamhooks import Client, ConfigError, PluginError, SyncClient
from streamhooks.testing import ScriptedModel
from streamhooks_classifier.batching import Batcher
from streamhooks_classifier.models import load_model
from tests.support.runs import plugin

on_both_loops = pytest.mark.parametrize("backend", ["asyncio", "trio"])


class Shouter:
    """Answers in capitals, but not before `go` is set."""

    def __init__(self):
        self.batches = []
        self.go = threading.Event()

    def __call__(self, items):
        self.batches.append(items)
        assert self.go.wait(30)
        return [item.upper() for item in items]

    async def has_begun(self):
        while not self.batches:
            await anyio.sleep(0.001)


def answers_to(items, backend, *, cancelled=(), batch_size=16):
    """Submit the first item, and the others while the worker is busy with it."""
    shouter, answers, scopes = Shouter(), {}, {}
    batcher = Batcher(lambda: shouter, batch_size=batch_size)

    async def ask(item):
        with anyio.CancelScope() as scopes[item]:
            try:
                answers[item] = await batcher.run(item)
            except AttributeError:
                answers[item] = "failed"

    async def main():
        async with batcher.lifespan():
            async with anyio.create_task_group() as tasks:
                for item in items:
                    tasks.start_soon(ask, item)
                    await shouter.has_begun()
                    await anyio.wait_all_tasks_blocked()
                for item in cancelled:
                    scopes[item].cancel()
                await anyio.wait_all_tasks_blocked()
                shouter.go.set()
            assert await batcher.run("later") == "LATER"

    anyio.run(main, backend=backend)
    return answers, shouter.batches[:-1]


@on_both_loops
def test_the_first_item_goes_alone_and_those_that_waited_go_together(backend):
    answers, batches = answers_to("abcde", backend, batch_size=3)
    assert answers == {item: item.upper() for item in "abcde"}
    assert batches == [["a"], ["b", "c", "d"], ["e"]]


@on_both_loops
def test_cancelled_callers_cost_nothing_and_harm_nobody(backend):
    assert answers_to("abc", backend, cancelled="ab") == ({"c": "C"}, [["a"], ["c"]])


@on_both_loops
def test_a_bad_item_fails_alone(backend):
    answers, _ = answers_to(["a", "b", 7, "c"], backend)
    assert answers == {"a": "A", "b": "B", 7: "failed", "c": "C"}


async def test_too_few_answers_are_a_failure():
    batcher = Batcher(lambda: lambda items: [])
    async with batcher.lifespan():
        with pytest.raises(ValueError, match="shorter"):
            await batcher.run("a")


async def test_it_serves_while_any_lifespan_is_open():
    batcher = Batcher(lambda: lambda items: items, batch_size=2)
    async with batcher.lifespan():
        async with batcher.lifespan():
            pass
        assert await batcher.run_all("abcde") == list("abcde")
    with pytest.raises(ConfigError, match="not loaded"):
        await batcher.run("a")


def test_a_sync_client_loads_once_and_off_its_event_loop():
    loaded_in, asked_in = [], []
    batcher = Batcher(lambda: loaded_in.append(threading.get_ident()) or (lambda items: items))

    async def stream_passage_end():
        asked_in.append(await batcher.run(threading.get_ident()))

    served = plugin(lifespan=lambda: batcher.lifespan(), stream_passage_end=stream_passage_end)
    with SyncClient(ScriptedModel("Hi."), plugins=[served]) as client:
        assert client.run("a").text == client.run("b").text == "Hi."
    assert (len(loaded_in), len(asked_in)) == (1, 2)
    assert loaded_in[0] not in asked_in


async def test_a_missing_model_reaches_the_user_as_a_config_error(tmp_path):
    batcher = Batcher(lambda: load_model(f"{tmp_path}/gone", "text-classification", extra="x"))
    client = Client(plugins=[plugin("mine", lifespan=lambda: batcher.lifespan())])
    with pytest.raises(ConfigError, match=r"'mine': (there is no model folder|it needs)") as caught:
        await client.__aenter__()
    assert isinstance(caught.value, PluginError)


def test_importing_the_package_does_not_import_torch():
    code = "import sys, streamhooks_classifier.models; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
