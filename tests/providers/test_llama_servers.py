"""The small model behind llama.cpp's server and Ollama. Run these under .ci/with-servers.

The prompts are ones that the model answers by a wide margin, so another CPU's rounding is harmless.
"""

import re

import pytest

from streamhooks import Abort, Client, Guard, Retry
from tests.support.consumers import SYSTEM, through_client, through_proxy
from tests.support.llama_servers import MODEL, LlamaCpp, Ollama, running
from tests.support.runs import plugin

pytestmark = [pytest.mark.model, pytest.mark.slow]

COUNT = "Count from 1 to 20, separated by commas."
HELLO = "Write a Python script that says hello world."
STORY = "Write a very long story about a dragon, in ten chapters."
LONG = 160  # tokens


@pytest.fixture(params=[LlamaCpp(), Ollama()], ids=lambda server: server.name)
def llama(request):
    return running(request.param)


@pytest.fixture(params=[through_client, through_proxy])
def read(request):
    return request.param


def resume_at_five(avoid=()):
    def abort_once(delta, run):
        if run.attempt == 1 and "5" in delta.text:
            return Abort("five")

    retry = Retry(context="resume", avoid=avoid)
    return plugin(stream_delta=abort_once, stream_aborted=lambda: retry)


def assert_counts_on(text):
    """Past the seam, with no number, comma or space lost or doubled."""
    count = ", ".join(map(str, range(1, 21)))
    numbers = re.search(r"\d.*", text, re.DOTALL)[0]
    assert count.startswith(numbers)
    assert "7" in numbers


async def test_left_alone_the_server_generates_to_the_limit(llama):
    """The control for the next test: the reply is long, and the server's count is right."""
    await through_client(llama, STORY, max_tokens=LONG)
    assert llama.tokens_generated() == LONG


async def test_an_abort_stops_generation(llama, read):
    reply = await read(llama, STORY, Guard("[,.]", action="stop"), max_tokens=LONG)
    assert reply.blocked
    assert re.fullmatch("[^,.]+", reply.text)
    assert 0 < llama.tokens_generated() < LONG / 2


async def test_a_retry_ends_clean(llama, read):
    correction = "Use logging.info() to show the message."
    reply = await read(llama, HELLO, Guard(r"\bprint\(", correction=correction))
    assert not reply.blocked
    assert correction in str(reply.requests[1]["messages"])
    assert "print(" not in reply.text
    assert "logging" in reply.text


async def test_a_resume_is_a_prefill(llama, read):
    reply = await read(llama, COUNT, resume_at_five())
    first, second = reply.requests
    *history, prefill = second["messages"]
    assert history == first["messages"]
    assert prefill == {"role": "assistant", "content": reply.text.partition("5")[0].rstrip()}
    assert_counts_on(reply.text)


async def test_a_reply_that_is_not_streamed_leaves_out_the_prefill(llama):
    """llama.cpp sends it back there, though not in a stream."""
    prefill = "1, 2, 3, 4, "
    messages = [{"role": "user", "content": COUNT}, {"role": "assistant", "content": prefill}]
    async with Client(f"{llama.name}:{MODEL}", base_url=llama.url) as client:
        result = await client.complete(messages, system=SYSTEM, max_tokens=12, temperature=0)
    assert_counts_on(prefill + result.text)


async def test_llamacpp_avoids_a_string_of_several_tokens(read):
    """Nothing checks the second attempt, and without `avoid` it counts on, as shown above."""
    reply = await read(running(LlamaCpp()), COUNT, resume_at_five(avoid=["6, 7"]))
    assert not reply.blocked
    assert "4, 5, 6" in reply.text
    assert "6, 7" not in reply.text
