"""What only some wires have."""

import pytest

from streamhooks import Client, Guard, ProviderError, collect
from tests.support.runs import watch
from tests.support.sdk_types import assert_valid
from tests.support.server import Reply
from tests.support.wires import WRITERS, call, text, thought


def incomplete(reason):
    return {"status": "incomplete", "incomplete_details": {"reason": reason}}


FINISH_REASONS = {
    "openai-chat": "stop:stop max_tokens:length function_call:tool_calls "
    "content_filter:content_filter",
    "anthropic": "end_turn:stop stop_sequence:stop max_tokens:length tool_use:tool_calls "
    "refusal:content_filter",
    "gemini": "STOP:stop MAX_TOKENS:length SAFETY:content_filter BLOCKLIST:content_filter "
    "PROHIBITED_CONTENT:content_filter SPII:content_filter",
    "gemini-interactions": "completed:stop budget_exceeded:length requires_action:tool_calls",
    "ollama": "stop:stop length:length",
    "cohere": "COMPLETE:stop STOP_SEQUENCE:stop MAX_TOKENS:length TOOL_CALL:tool_calls",
    "bedrock": "end_turn:stop stop_sequence:stop max_tokens:length tool_use:tool_calls "
    "content_filtered:content_filter guardrail_intervened:content_filter",
}


@pytest.mark.parametrize(
    ("name", "word", "reason"),
    [
        *(
            (name, *pair.split(":"))
            for name, pairs in FINISH_REASONS.items()
            for pair in f"{pairs} Odd:Odd".split()
        ),
        *((name, None, None) for name in FINISH_REASONS),
        ("gemini", "FINISH_REASON_UNSPECIFIED", None),
        ("openai-responses", incomplete("content_filter"), "content_filter"),
        ("openai-responses", incomplete("Odd"), "Odd"),
    ],
)
async def test_finish_reasons(server, name, word, reason):
    wire = WRITERS[name]
    async with wire.client(
        server.play(wire.reply([*wire.carry([text("a")]), *wire.end(word)]))
    ) as client:
        assert (await collect(client.stream("Hi"))).finish_reason == reason


IMAGE = "iVBORw0K"
IMAGE_EVENTS = {
    "openai-chat": [
        {
            "choices": [
                {"delta": {"images": [{"image_url": {"url": f"data:image/png;base64,{IMAGE}"}}]}}
            ]
        }
    ],
    "openai-responses": [
        {
            "type": "response.output_item.done",
            "output_index": 0,
            "item": {
                "type": "image_generation_call",
                "id": "ig",
                "status": "completed",
                "result": IMAGE,
            },
        }
    ],
    "gemini": [
        {
            "candidates": [
                {"content": {"parts": [{"inlineData": {"mimeType": "image/png", "data": IMAGE}}]}}
            ]
        }
    ],
    "gemini-interactions": [
        {"event_type": "step.start", "index": 0, "step": {"type": "model_output"}},
        {"event_type": "step.delta", "index": 0, "delta": {"type": "image", "data": IMAGE}},
    ],
    "bedrock": [
        {"contentBlockStart": {"contentBlockIndex": 0, "start": {"image": {"format": "png"}}}},
        *(
            {
                "contentBlockDelta": {
                    "contentBlockIndex": 0,
                    "delta": {"image": {"source": {"bytes": piece}}},
                }
            }
            for piece in ("iQ==", "UE5HDQo=")
        ),
    ],
}


@pytest.mark.parametrize("name", IMAGE_EVENTS)
async def test_an_image_comes_out_and_can_go_back(server, name):
    wire = WRITERS[name]
    server.play(wire.reply([*IMAGE_EVENTS[name], *wire.end(wire.finish["stop"])]))
    async with wire.client(server) as client:
        seen = await watch(client.stream("Draw."))
        await client.run([*seen.result.messages, {"role": "user", "content": "Again."}])
    assert [(end.data, end.media_type) for end in seen.of("image_end")] == [(IMAGE, "image/png")]
    assert_valid(name, server.requests[1].json)
    assert (IMAGE.encode() in server.requests[1].body) == (name != "openai-chat")


async def test_the_providers_own_tools_join_ours_and_are_stopped_mid_argument(server):
    def note(): ...

    wire = WRITERS["openai-responses"]
    item = {"type": "code_interpreter_call", "id": "ci"}
    deltas = [
        {"type": "response.code_interpreter_call_code.delta", "output_index": 0, "delta": d}
        for d in ('run("rm', " -rf")
    ]
    added = {"type": "response.output_item.added", "output_index": 0, "item": item}
    server.play(wire.reply([added, *deltas], "hang"), wire.says(text("No.")))
    async with wire.client(server, plugins=[Guard("rm -rf")]) as client:
        seen = await watch(
            client.stream("Hi", tools=[note], extra={"tools": [{"type": "web_search"}]})
        )
    assert (seen.shown("tool_input"), seen.result.text) == (r'{"code":"run(\"', "No.")
    assert [tool["type"] for tool in server.requests[0].json["tools"]] == ["function", "web_search"]


@pytest.mark.parametrize(
    ("said", "extra", "previous"),
    [("Fine.", {}, "v1"), ("bad", {}, None), ("Fine.", {"store": False}, None)],
)
async def test_an_interaction_is_continued_only_if_the_server_has_our_version(
    server, said, extra, previous
):
    def note(): ...

    wire = WRITERS["gemini-interactions"]
    first = wire.says(thought(said), call("note", "{}"))
    first.chunks.insert(
        0, wire.frame({"event_type": "interaction.created", "interaction": {"id": "v1"}})
    )
    redacts = Guard("bad", on="reasoning", action="redact")
    async with wire.client(server.play(first, wire.says(text("ok"))), plugins=[redacts]) as client:
        await client.run("Hi", tools=[note], extra=extra)
    body = server.requests[1].json
    assert (body.get("previous_interaction_id"), len(body["input"]) == 1) == (
        previous,
        bool(previous),
    )


async def test_gemini_needs_a_clean_end_even_after_stop(server):
    reply = WRITERS["gemini"].says(text("a"))
    reply.then = "cut"
    async with WRITERS["gemini"].client(server.play(reply)) as client:
        assert "cut" in str((await collect(client.stream("Hi"))).error)


async def test_a_corrupt_bedrock_frame(server):
    reply = WRITERS["bedrock"].says(text("a", "b"))
    reply.chunks[1] = reply.chunks[1].replace(b'"b"', b'"c"')
    async with WRITERS["bedrock"].client(server.play(reply)) as client:
        result = await collect(client.stream("Hi"))
    assert (type(result.error), result.text) == (ProviderError, "a")


@pytest.mark.parametrize("name", WRITERS)
async def test_a_page_in_place_of_a_stream(server, name):
    server.play(Reply([b"<html>Please sign in.</html>\n\n"], headers={"content-type": "text/html"}))
    async with Client(f"{name}:m", base_url=server.url, api_key="none") as client:
        assert (await collect(client.stream("Hi"))).error is not None
