"""The statuses and headers that decide whether a request is sent again, and when."""

import anyio
import pytest

from streamhooks import collect
from streamhooks.providers.backoff import FIRST_DELAY, delay_before_retry
from tests.support.chat import chat_client, says
from tests.support.server import Reply, json_reply


def failure(status, **headers):
    return json_reply({"error": "busy"}, status, **headers)


@pytest.mark.usefixtures("quick_backoff")
@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (failure(409), 3),
        (failure(400, x_should_retry="true"), 3),
        (failure(400, x_should_retry="maybe"), 1),
        (failure(503, x_should_retry="maybe"), 3),
        (failure(503, x_should_retry="false"), 1),
        (failure(429, x_should_retry="false", retry_after_ms="1"), 1),
        (failure(429, retry_after_ms="1", retry_after="3600"), 3),
        (failure(429, retry_after_ms="61000"), 1),
        (failure(400, x_should_retry="true", retry_after="3600"), 1),
        (Reply([b": wait\n\n"], headers={"x-should-retry": "false"}, then="cut"), 1),
    ],
)
async def test_how_often_a_request_is_sent(server, reply, requests):
    async with chat_client(server.play(reply)) as client:
        assert (await collect(client.stream("Hi"))).error is not None
    assert len(server.requests) == requests


@pytest.mark.usefixtures("quick_backoff")
async def test_a_delay_in_milliseconds_is_waited_for(server):
    async with chat_client(server.play(failure(429, retry_after_ms="200"), says("ok"))) as client:
        start = anyio.current_time()
        assert (await client.run("Hi")).text == "ok"
        assert anyio.current_time() - start >= 0.2


@pytest.mark.parametrize("milliseconds", ["soon", "", "-5", "nan"])
def test_an_unusable_delay_gives_way_to_the_next_best(milliseconds):
    assert delay_before_retry(0, "7", milliseconds) == 7
    assert 0 < delay_before_retry(0, "nan", milliseconds) <= FIRST_DELAY
