"""The lifetime of plugins and providers, and what clients from `with_options` share."""

import logging
from contextlib import asynccontextmanager

import anyio
import pytest

from streamhooks import Client, ConfigError, PluginError, SyncClient, collect, hookimpl
from streamhooks.testing import ScriptedModel, check
from tests.support.runs import plugin

MODEL = ScriptedModel(["a", "b"])


class Resource:
    def __init__(self, name="r", log=None, fail_on=()):
        self.name, self.fail_on = name, list(fail_on)
        self.log = [] if log is None else log
        self.is_open = False

    def note(self, what):
        self.log.append(f"{what} {self.name}")
        if what in self.fail_on:
            self.fail_on.remove(what)
            raise OSError("private")

    @hookimpl
    async def lifespan(self):
        # A task group can only be left in the task that entered it.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(anyio.sleep_forever)
            await anyio.sleep(0.001)
            self.note("open")
            self.is_open = True
            try:
                yield
            finally:
                self.is_open = False
                self.note("close")
            tasks.cancel_scope.cancel()

    @hookimpl
    def stream_delta(self):
        assert self.is_open


@pytest.fixture
def on_both(backend):
    return lambda main: anyio.run(main, backend=backend)


def test_plugins_open_in_order_and_close_in_reverse(on_both):
    log = []

    async def main():
        async with Client(MODEL, plugins=[Resource("a", log), Resource("b", log)]) as client:
            assert log == ["open a", "open b"]
            await client.run("Hi")
            await client.run("Hi")

    on_both(main)
    assert log == ["open a", "open b", "close b", "close a"]


def test_first_runs_in_other_tasks_open_it_once(on_both):
    resource = Resource()

    async def main():
        client = Client(MODEL, plugins=[resource])
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(client.run, "Hi")
        assert resource.log == ["open r"]
        await client.aclose()
        await client.aclose()

    on_both(main)
    assert resource.log == ["open r", "close r"]


def test_a_client_that_is_never_closed_ends_with_each_event_loop(on_both):
    resource = Resource()
    client = Client(MODEL, plugins=[resource])
    for _ in range(2):
        on_both(lambda: client.run("Hi"))
    assert resource.log == ["open r", "close r"] * 2


def test_a_failure_to_open_lets_nothing_by_and_is_tried_again(on_both):
    async def main():
        client = Client(MODEL, plugins=[Resource(fail_on=["open"])])
        failed = await collect(client.stream("Hi"))
        assert (failed.text, type(failed.error), failed.error.hook) == ("", PluginError, "lifespan")
        assert "private" not in str(failed.error)
        assert (await client.run("Hi")).text == "ab"
        await client.aclose()

    on_both(main)


@pytest.mark.parametrize("when", ["open", "close"])
async def test_one_that_fails_leaves_no_other_open(when):
    first, last = Resource("a"), Resource("c")
    with pytest.raises(PluginError, match="'b': lifespan raised"):
        async with Client(MODEL, plugins=[first, Resource("b", fail_on=[when]), last]):
            pass
    assert (first.log, last.is_open) == (["open a", "close a"], False)


async def test_a_plugin_in_shadow_changes_nothing_by_failing_to_open(caplog):
    async with Client(MODEL, plugins=[Resource(fail_on=["open"] * 2)], shadow=["r"]) as client:
        assert (await client.run("Hi")).text == "ab"
    assert "lifespan raised" in caplog.text


async def test_derived_clients_share_what_stays_and_close_what_is_their_own():
    log = []
    base, own = Resource("base", log), Resource("own", log)
    client = Client(MODEL, plugins=[base])
    async with client.with_options(plugins=[base, own]) as tenant:
        await tenant.run("Hi")
    assert log == ["open base", "open own", "close own"]
    log.clear()
    for _ in range(3):  # none of which is closed
        await client.with_options(plugins=[base, own]).run("Hi")
    await client.aclose()
    assert (log[0], log[-2:], own.is_open) == ("open own", ["close own", "close base"], False)


@pytest.mark.parametrize("closed", ["tenant", "parent"])
async def test_a_run_keeps_its_plugins_open_after_its_client_has_closed(closed):
    own = Resource()
    async with Client(MODEL) as parent:
        tenant = parent.with_options(plugins=[own])
        async with tenant.stream("Hi") as run:
            await anext(run)
            await {"tenant": tenant, "parent": parent}[closed].aclose()
            assert (await collect(run)).text == "ab"
        assert own.log == ["open r", "close r"]


async def test_a_plugin_in_shadow_that_never_opens_is_not_waited_for():
    async def lifespan():
        await anyio.sleep_forever()
        yield

    stuck = plugin(lifespan=lifespan)
    async with Client(MODEL, plugins=[stuck], shadow=["p"], hook_timeout=0.01) as client:
        assert (await client.run("Hi")).text == "ab"


async def test_a_run_on_another_threads_event_loop_is_refused():
    async with Client(MODEL, plugins=[Resource()]) as client:
        result = await anyio.to_thread.run_sync(anyio.run, collect, client.stream("Hi"))
        assert "give each thread its own client" in str(result.error)
        assert (await client.run("Hi")).text == "ab"


def test_the_blocking_client_and_the_test_kit():
    base, own = Resource(), Resource("own")
    with SyncClient(MODEL, plugins=[base]) as client:
        with client.with_options(plugins=[base, own]) as tenant:
            assert tenant.run("Hi").text == "ab"
        assert (base.is_open, own.is_open) == (True, False)
    check(base, "abc")
    assert base.log == ["open r", "close r"] * 2


async def test_a_hook_may_return_a_context_manager_or_nothing():
    log = []

    @asynccontextmanager
    async def opened():
        log.append("in")
        yield
        log.append("out")

    plugins = [plugin("a", lifespan=opened), plugin("b", lifespan=lambda: None)]
    async with Client(plugins=plugins):
        assert log == ["in"]
    assert log == ["in", "out"]
    with pytest.raises(PluginError, match="returned int, not an async context manager"):
        await Client(plugins=[plugin(lifespan=lambda: 1)]).__aenter__()


def test_a_lifespan_without_a_yield_is_refused():
    async def lifespan():
        pass

    with pytest.raises(ConfigError, match="one `yield`"):
        Client(plugins=[plugin(lifespan=lifespan)])


def test_a_plugin_may_have_a_method_of_that_name_for_its_own_use(caplog):
    older = plugin(stream_delta=lambda: None)
    older.lifespan = lambda app: None
    with caplog.at_level(logging.WARNING):
        assert Client(plugins=[older]).plugin_names == ["p"]
    assert "lifespan lacks @hookimpl" in caplog.text


async def test_a_client_closes_only_a_provider_that_it_built():
    class Closing(ScriptedModel):
        closed = 0

        async def aclose(self):
            self.closed += 1

    model = Closing("a")
    offers = plugin(register_providers=lambda register: register("mine", lambda settings: model))
    async with Client(model):
        pass
    async with Client("mine:m", plugins=[offers]) as client:
        await client.with_options(max_retries=0).aclose()
        assert model.closed == 0
    assert model.closed == 1
