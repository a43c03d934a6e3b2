"""Token counts that are easily lost or miscounted."""

import pytest

from streamhooks import Client
from streamhooks.proxy import Proxy
from streamhooks.types.report import Report
from streamhooks.types.result import Usage
from tests.support.proxies import ask, serving
from tests.support.runs import Script
from tests.support.vendors import VENDORS
from tests.support.wires import WRITERS, text


@pytest.mark.parametrize("name", ["openai-chat", "openai-responses"])
@pytest.mark.parametrize(
    ("written", "reasoning", "total", "expected"),
    [(9, 90, 109, 99), (90, 9, 109, 99), (99, 90, 109, 99), (9, 90, None, 99), (90, 9, None, 90)],
)
async def test_the_output_count_includes_reasoning(
    server, name, written, reasoning, total, expected
):
    wire = WRITERS[name]
    read, output = ("input", "output") if name == "openai-responses" else ("prompt", "completion")
    *events, last = [*wire.carry([text("a")]), *wire.end(wire.finish["stop"])]
    last.get("response", last)["usage"] = {
        f"{read}_tokens": 10,
        f"{output}_tokens": written,
        f"{output}_tokens_details": {"reasoning_tokens": reasoning},
        "total_tokens": total,
    }
    async with wire.client(server.play(wire.reply([*events, last]))) as client:
        assert (await client.run("Hi")).usage == Usage(10, expected, None, reasoning)


@pytest.mark.parametrize("name", VENDORS)
@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("has_upstream", [True, False])
def test_a_reply_without_content_keeps_its_usage(server, name, stream, has_upstream):
    vendor = VENDORS[name]
    if has_upstream:
        proxy = Proxy(Client(), upstream=server.play(vendor.says()).url)
    else:
        proxy = Proxy(Client(Script([Report(finish_reason="stop", usage=Usage(11, 7))])))
    fields = {"stream_options": {"include_usage": True}} if name == "chat" and stream else {}
    with serving(proxy) as url:
        usage = ask(vendor, url, stream=stream, **fields).whole.usage
    if name == "chat":
        assert (usage.prompt_tokens, usage.completion_tokens) == (11, 7)
    else:
        assert (usage.input_tokens, usage.output_tokens) == (11, 7)
