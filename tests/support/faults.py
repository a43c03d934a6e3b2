"""Breaks a scripted reply at each of its events, and checks what a run leaves behind."""

import asyncio
from functools import cache

from streamhooks_secrets import Secrets
from tests.support.proxies import wait_until
from tests.support.server import PATIENCE, Reply, is_closed

GARBAGE = b'data: {"ZX-4\xff\x00\n\n\n' * 3
SERVER_FAULTS = ["reset", "stall", "garbage"]


def timeout_for(fault):
    """Only a stall needs a timeout, and a busy machine may then fail a run early, but cleanly."""
    return 0.05 if fault == "stall" else PATIENCE


def unpooled(reply):
    """Its connection is not kept, so every one that stays open is a fault."""
    return Reply(reply.chunks, reply.status, reply.headers | {"connection": "close"}, reply.then)


def with_a_fault(replies, fault):
    """The replies, again and again, with the fault at each event of each of them in turn."""
    for number, reply in enumerate(replies):
        for place in range(len(reply.chunks)):
            chunks = reply.chunks[:place] + [GARBAGE] * (fault == "garbage")
            # One JSON object is looked at only once it has ended.
            ends = fault == "garbage" and reply.headers["content-type"] == "application/json"
            then = "reset" if fault == "reset" else "end" if ends else "hang"
            broken = Reply(chunks, 200, reply.headers, then)
            yield [*replies[:number], broken, *replies[number + 1 :]]


async def settle():
    """httpx leaves its inner generators to the collector, which closes them in short tasks."""
    for _ in range(10):
        await asyncio.sleep(0)


async def assert_nothing_is_left(server, tasks):
    await settle()
    # The server may have yet to read a request that was sent just before the close.
    wait_until(lambda: all(map(is_closed, server.connections)))
    assert asyncio.all_tasks() == tasks


@cache
def masking():
    """One for all tests, since it takes longer to build than many of them take to run."""
    return Secrets(mask=True)
