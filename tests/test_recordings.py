"""Responses recorded from real servers, each with the result that it should give."""

import json

import httpx
import pytest

from streamhooks import Client, Guard, ProviderError, StreamhooksError
from tests.support.shared import SHARED, needs_shared

pytestmark = needs_shared

CASES = sorted((SHARED / "streams/openai-chat").glob("*/case.json"))


class Body(httpx.AsyncByteStream):
    def __init__(self, pieces):
        self.pieces = pieces

    async def __aiter__(self):
        for piece in self.pieces:
            yield piece


async def replay(case, pieces, **options):
    headers = {"content-type": case["content_type"]} if case["content_type"] else {}
    transport = httpx.MockTransport(
        lambda _: httpx.Response(case["status"], headers=headers, stream=Body(pieces))
    )
    async with httpx.AsyncClient(transport=transport) as http:
        client = Client(
            f"{case['wire']}:m",
            base_url="http://127.0.0.1",
            http_client=http,
            think_tags=False,
            **options,
        )
        try:
            return await (client.run if case["streaming"] else client.complete)("Hi")
        except StreamhooksError as error:
            return error.result


def summary(result, expected):
    parts = result.message.content
    ids = [call["id"] for call in expected["tool_calls"]]
    return {
        "text": result.text,
        "reasoning": result.reasoning,
        "tool_calls": [
            # Where the server sent no id, we make one up.
            {"id": call.id if any(ids) else None, "name": call.name, "arguments": call.arguments}
            for call in result.tool_calls
        ],
        "provider_tool_calls": sum(p.type == "tool_call" and p.provider_executed for p in parts),
        "images": sum(part.type == "image" for part in parts),
        "finish": result.finish_reason,
        "input_tokens": result.usage.input_tokens,
        "output_tokens": result.usage.output_tokens,
        "model": result.model,
        "error": result.error is not None,
    }


def test_the_recordings_are_there():
    assert len(CASES) == 51


@pytest.mark.usefixtures("quick_backoff")
@pytest.mark.parametrize("path", CASES, ids=lambda path: path.parent.name)
async def test_whole_and_one_byte_at_a_time(path):
    case, body = json.loads(path.read_text()), path.with_name("body").read_bytes()
    expected = case["expected"]
    # This guard holds back every word and never fires, so the gate must give all of it back.
    holds = [] if expected["error"] else [Guard(r"\w+\0", on=["text", "reasoning", "tool_input"])]
    for pieces, plugins in [([body], []), ([bytes([byte]) for byte in body], holds)]:
        result = await replay(case, pieces, plugins=plugins)
        assert summary(result, expected) == expected
        if expected["error"]:
            assert isinstance(result.error, ProviderError)
            assert result.error.status == (None if case["status"] == 200 else case["status"])
            assert json.dumps(result.error.message)[1:20].encode() in body
            assert not result.error.message.startswith("{")
