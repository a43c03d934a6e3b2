"""Full collections wait while streams arrive, and come once as many have ended."""

import asyncio
import gc
import sys

import pytest

from streamhooks.proxy.collector import PacedCollector

pytestmark = pytest.mark.skipif(sys.version_info >= (3, 14), reason="it has another collector")


def full_collections_as_the_heap_grows():
    before = gc.get_stats()[2]["collections"]
    heap = [[] for _ in range(600_000)]
    heap.clear()
    return gc.get_stats()[2]["collections"] - before


async def test_they_wait_until_as_much_has_ended_as_is_open():
    usual = gc.get_threshold()
    collector = PacedCollector(lambda scope, receive, send: receive())

    async def begin(kind="http", length=b"10"):
        may_end = asyncio.Event()
        scope = {"type": kind, "headers": [(b"content-length", length)]}
        task = asyncio.create_task(collector(scope, may_end.wait, None))
        await asyncio.sleep(0)
        return may_end, task

    async def end(*requests):
        for may_end, task in requests:
            may_end.set()
            await task

    lifespan = await begin("lifespan")
    try:
        gc.collect()
        streams = [await begin() for _ in range(10)]
        await end(*streams[:4])
        assert not full_collections_as_the_heap_grows()
        await end(streams[4])
        assert full_collections_as_the_heap_grows() == 1
        gc.collect()
        await end(await begin(length=b"2000000"))  # one large request outweighs many small ones
        assert full_collections_as_the_heap_grows() == 1
        await end(*streams)
    finally:
        await end(lifespan)
    assert (gc.get_threshold(), gc.get_freeze_count()) == (usual, 0)
