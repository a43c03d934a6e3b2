"""No daemon thread is left to free a model, since torch aborts if one does while Python exits."""

import asyncio
import gc
import itertools
import threading
import weakref

import pytest

from streamhooks import Client
from streamhooks.providers.local import DEFAULT_MODEL
from streamhooks_classifier.batching import Batcher


@pytest.fixture
async def second_job_lingers(monkeypatch):
    """Its thread stands still right after it has answered, as one may on a busy machine."""
    loop = asyncio.get_running_loop()
    call_soon = loop.call_soon_threadsafe
    numbers = itertools.count(1)
    has_lingered, go_on = threading.Event(), threading.Event()

    def answer(*arguments, **keywords):
        if next(numbers) == 2:
            has_lingered.set()
            call_soon(*arguments, **keywords)
            go_on.wait()
        else:
            call_soon(*arguments, **keywords)

    monkeypatch.setattr(loop, "call_soon_threadsafe", answer)
    yield
    go_on.set()
    assert has_lingered.is_set()


@pytest.mark.model
async def test_the_local_model(second_job_lingers):
    async with Client(DEFAULT_MODEL) as client:
        await client.run("Hi", max_tokens=1)
        model = weakref.ref(client.provider._loaded)
    del client
    gc.collect()
    assert model() is None


async def test_the_model_of_a_batcher(second_job_lingers):
    class Model:
        def __call__(self, items):
            return items

    loaded = weakref.WeakSet()

    def load():
        loaded.add(model := Model())
        return model

    batcher = Batcher(load)
    async with batcher.lifespan():
        assert await batcher.run("a") == "a"
        assert len(loaded) == 1
    gc.collect()
    assert not loaded
