"""What only some wires have."""

import pytest

from streamhooks import (
    Client,
    Guard,
    IncompleteStreamError,
    Message,
    ProviderError,
    ToolCall,
    collect,
)
from streamhooks.providers.presets import PRESETS
from tests.support.runs import plugin, watch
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


def note(): ...


NOTE = call("note", "{}")


def rewrites_history(request, run):
    return request.map_text(str.lower) if run.step == 2 else None


@pytest.mark.parametrize(
    ("blocks", "extra", "hook", "previous"),
    [
        ([thought("fine"), NOTE], {}, lambda: None, "v1"),
        ([thought("bad"), NOTE], {}, lambda: None, None),
        ([NOTE, thought("bad")], {}, lambda: None, None),
        ([NOTE], {"store": False}, lambda: None, None),
        ([NOTE], {}, rewrites_history, None),
    ],
)
async def test_an_interaction_is_continued_only_if_the_server_has_our_version(
    server, blocks, extra, hook, previous
):
    wire = WRITERS["gemini-interactions"]
    first = wire.says(*blocks)
    first.chunks.insert(
        0, wire.frame({"event_type": "interaction.created", "interaction": {"id": "v1"}})
    )
    plugins = [Guard("bad", on="reasoning", action="redact"), plugin(stream_request=hook)]
    async with wire.client(server.play(first, wire.says(text("ok"))), plugins=plugins) as client:
        await client.run("Hi", tools=[note], extra=extra)
    body = server.requests[1].json
    assert (body.get("previous_interaction_id"), len(body["input"]) == 1) == (
        previous,
        bool(previous),
    )


async def follow_up(server, model, *replies, **settings):
    """The last request of a run with a guard and a tool."""
    wire = WRITERS[PRESETS[model.partition(":")[0]].wire]
    server.play(*(wire.says(*blocks) for blocks in (*replies, [text("ok")])))
    async with Client(model, base_url=server.url, api_key="k", plugins=[Guard("bad")]) as client:
        await client.run(**{"prompt": "Hi", "tools": [note], **settings})
    return server.requests[-1].json


@pytest.mark.parametrize("model", ["anthropic:m", "bedrock:m"])
async def test_a_resumed_turn_opens_with_its_thinking(server, model):
    replies = [text("So ", "bad")], [thought("Hm."), text("then."), NOTE]
    turn = (await follow_up(server, model, *replies, append_only=True))["messages"][1]["content"]
    assert ("Hm." in str(turn[0]), [block["text"] for block in turn[1:3]]) == (
        True,
        ["So ", "then."],
    )


async def test_mistral_gets_no_user_turn_straight_after_a_tool(server):
    body = await follow_up(server, "mistral:m", [NOTE], [text("bad")])
    assert [entry["role"] for entry in body["messages"][2:]] == ["tool", "assistant", "user"]


HISTORY = [
    Message(role="user", content="Hi"),
    Message(role="assistant", content=[ToolCall(id="c", name="old")]),
    {"role": "tool", "tool_call_id": "c", "content": "done"},
]


@pytest.mark.parametrize(("model", "status"), [("us.anthropic.x", True), ("us.meta.x", False)])
async def test_bedrock_declares_the_historys_tools_and_sends_status_where_it_is_known(
    server, model, status
):
    body = await follow_up(server, f"bedrock:{model}", prompt=HISTORY, tools=[])
    assert body["toolConfig"]["tools"][0]["toolSpec"]["name"] == "old"
    assert ("status" in body["messages"][2]["content"][0]["toolResult"]) == status


async def test_gemini_is_told_that_a_call_is_not_its_own(server):
    _, called, answered = (await follow_up(server, "gemini:m", prompt=HISTORY))["contents"]
    assert called["parts"][0]["thoughtSignature"] == "skip_thought_signature_validator"
    assert answered["parts"][0]["functionResponse"]["name"] == "old"


async def test_a_compaction_goes_back(server):
    wire = WRITERS["anthropic"]
    events = [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "compaction"}},
        {
            "type": "content_block_delta",
            "index": 0,
            "delta": {"type": "compaction_delta", "content": "So far."},
        },
    ]
    async with wire.client(server.play(wire.reply([*events, *wire.end("end_turn")]))) as client:
        await client.run([*(await client.run("Hi")).messages, {"role": "user", "content": "More"}])
    assert server.requests[1].json["messages"][1]["content"] == [
        {"type": "compaction", "content": "So far."}
    ]


async def test_responses_items_that_we_must_not_take_at_face_value(server):
    wire = WRITERS["openai-responses"]
    shifted = {"type": "response.completed", "response": wire.whole([thought("Hm."), NOTE], {})}
    patch = {
        "type": "response.output_item.added",
        "output_index": 0,
        "item": {"type": "apply_patch_call"},
    }
    async with wire.client(
        server.play(wire.reply([*wire.carry([NOTE]), shifted]), wire.reply([patch]))
    ) as client:
        assert len((await client.run("Hi")).tool_calls) == 1
        with pytest.raises(ProviderError, match="apply_patch_call"):
            await client.run("Hi")


async def test_ollama_does_not_quote_an_unjudged_call(server):
    wire = WRITERS["ollama"]
    async with wire.client(
        server.play(wire.reply([wire.error("error parsing tool call: raw='ZX'")]))
    ) as client:
        assert str((await collect(client.stream("Hi"))).error) == "error parsing tool call"


@pytest.mark.parametrize(("rest", "then"), [(b"", "cut"), (b'data: {"cand', "end")])
async def test_gemini_needs_a_clean_end_even_after_stop(server, rest, then):
    wire = WRITERS["gemini"]
    async with wire.client(
        server.play(Reply([*wire.says(text("a")).chunks, rest], then=then))
    ) as client:
        assert isinstance((await collect(client.stream("Hi"))).error, IncompleteStreamError)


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
