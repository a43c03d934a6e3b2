"""A request that has ended is freed at once, and does not wait for the garbage collector."""

import gc

import httpx
import pytest

from streamhooks import Client, Guard
from streamhooks.proxy import Proxy
from tests.support.vendors import VENDORS
from tests.support.wires import text


@pytest.fixture
def garbage():
    """Gives the types of all that only a collection could free, since it was last called."""

    def collect():
        gc.collect()
        kinds = {type(each) for each in gc.garbage}
        gc.garbage.clear()
        gc.set_debug(0)
        gc.collect()
        gc.set_debug(gc.DEBUG_SAVEALL)
        return kinds

    yield collect
    gc.set_debug(0)
    gc.garbage.clear()


@pytest.mark.parametrize("vendor", VENDORS.values(), ids=list(VENDORS))
async def test_a_relayed_run_leaves_no_cycle(server, garbage, vendor):
    server.play(vendor.says(text("Hello")))
    async with Client(plugins=[Guard("pineapple")]) as client:
        transport = httpx.ASGITransport(Proxy(client, upstream=server.url))
        body = vendor.request(stream=True)
        request = httpx.Request("POST", f"http://proxy{vendor.path}", json=body)
        for _ in range(2):  # the first one imports and connects
            garbage()
            response = await transport.handle_async_request(request)
            assert b"Hello" in await response.aread()
        kinds = garbage()
    assert httpx.Request not in kinds
    assert [kind for kind in kinds if kind.__module__.startswith("streamhooks")] == []
