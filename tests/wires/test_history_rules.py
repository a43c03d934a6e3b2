"""What the wires' rules make of a retry, case by case. `test_valid_histories.py` searches."""

import json

import httpx
import pytest

from streamhooks import Client, Guard, Message, ProviderError, ReasoningPart, Request, Retry
from streamhooks.events import ReasoningDelta, ReasoningEnd
from streamhooks.providers import Report
from streamhooks.wires import load_wire
from streamhooks.wires.claude import may_bind_thinking
from streamhooks.wires.codec import Target
from tests.support.runs import Script, every_cut, play, plugin
from tests.support.wires import SIGNATURE, WRITERS, call, text, thought

CHAT = WRITERS["openai-chat"]
BAD = Guard("bad", correction="Fix.")
USER = {"role": "user", "content": "Hi"}


@pytest.mark.parametrize(
    ("model", "binds"),
    [
        ("claude-fable-5-1", True),
        ("us.anthropic.claude-opus-5-5", True),
        ("anthropic/claude-sonnet-5.5", True),
        ("claude-opus-6", True),
        ("sonnet", True),
        ("arn:aws:bedrock:eu-west-1:1:application-inference-profile/a", True),
        ("claude-opus-5", False),
        ("claude-sonnet-5-20260601", False),
        ("claude-haiku-4-5-20251001", False),
        ("claude-3-7-sonnet", False),
        ("deepseek-v4-pro", False),
    ],
)
def test_which_models_bind_their_thinking(model, binds):
    assert may_bind_thinking(model) == binds


@pytest.mark.parametrize("name", ["anthropic", "bedrock"])
@pytest.mark.parametrize("change", ["nothing", "a correction", "a redaction"])
async def test_thinking_goes_back_only_after_the_history_that_it_followed(server, name, change):
    wire = WRITERS[name]
    opening = text("a secret" if change == "a redaction" else "Well.")
    aborted = [wire.says(text("bad"))] * (change == "a correction")
    server.play(*aborted, wire.says(opening, thought("Hm."), text("Fine.")))
    plugins = [BAD, Guard("secret", action="redact")]
    model = f"{name}:claude-opus-5-5"
    async with Client(model, base_url=server.url, api_key="k", plugins=plugins) as client:
        result = await client.run("Hi")
        await client.run([*result.messages, USER])
    assert result.reasoning == "Hm."
    assert (SIGNATURE.encode() in server.requests[-1].body) == (change == "nothing")


async def test_a_model_behind_an_alias_is_known_by_its_response():
    signed = [ReasoningDelta(0, "Hm."), ReasoningEnd(0, signature="s"), "Fine."]
    for model, signature in [("claude-opus-5-5", None), ("deepseek-v4", "s")]:
        seen = await play(Script(["bad"], [Report(model=model), *signed]), BAD)
        assert seen.of("reasoning_end")[0].signature == signature


def test_a_later_system_message_unbinds_the_thinking_before_it():
    def reply(signature):
        thinking = ReasoningPart(text="Hm", signature=signature, provider_data={"anthropic": {}})
        return Message(role="assistant", content=[thinking, "Ok"])

    system = {"role": "system", "content": "Be brief."}
    request = Request(messages=[USER, reply("before"), system, USER, reply("after"), USER])
    _, body = load_wire("anthropic").encode(request, Target("claude-opus-5-5", streaming=True))
    assert ("before" in json.dumps(body), "after" in json.dumps(body)) == (False, True)


def test_text_for_code_that_waits_goes_to_the_last_turn_that_the_model_reads():
    thinking = {"type": "thinking", "thinking": "", "signature": "s"}
    code = {"type": "server_tool_use", "id": "s1"}
    asks = {"type": "tool_use", "id": "c1", "caller": {"type": "code_execution_20260120"}}
    results = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1"}]}
    body = {"messages": [USER, {"role": "assistant", "content": [thinking, code, asks]}, results]}
    retry = {"messages": [*body["messages"], {"role": "user", "content": "Fix."}]}
    rules, target = load_wire("anthropic").history, Target("claude-opus-5-5", streaming=True)
    assert (rules.repaired(body, target), rules.can_resume(body)) == (body, False)
    assert rules.repaired(retry, target)["messages"] == [
        {"role": "user", "content": [{"type": "text", "text": t} for t in ("Hi", "Fix.")]},
        {"role": "assistant", "content": [code, asks]},
        results,
    ]


@pytest.mark.parametrize("continuation", ["It is fine.", " fine.", "It i", "Item"])
async def test_an_echo_of_the_prefill_is_dropped_at_every_cut(server, continuation):
    async with Client("mistral:m", base_url=server.url, plugins=[BAD]) as client:
        for pieces in every_cut(continuation):
            server.play(CHAT.says(text("It is ", "bad")), CHAT.says(text(*pieces)))
            result = await client.run("Hi", append_only=True)
            assert result.text == "It is " + continuation.removeprefix("It is").lstrip()
    assert server.requests[-1].json["messages"][-1] == {
        "role": "assistant",
        "content": "It is",
        "prefix": True,
    }


async def test_llamacpp_repeats_a_prefill_only_in_a_whole_reply(server):
    prompt = [USER, {"role": "assistant", "content": "["}]
    server.play(CHAT.says(text("[1]]")), CHAT.says_whole(text("[[1]]")))
    async with Client("llamacpp:m", base_url=server.url) as client:
        results = [await client.run(prompt), await client.complete(prompt)]
    assert [result.messages[-1].text for result in results] == ["[[1]]", "[[1]]"]


async def test_a_callers_flags_go_when_the_retry_ends_in_a_users_turn(server):
    server.play(CHAT.says(call("t", "{}"), text("One ", "bad")), CHAT.says(text("ok")))
    keeps = plugin(stream_aborted=lambda: Retry(context="keep"))
    flags = {"continue_final_message": True, "add_generation_prompt": False}
    thinking = ReasoningPart(text="Hm", provider_data={"openai-chat": {"field": "reasoning"}})
    prompt = [USER, Message(role="assistant", content=[thinking, "So"])]
    async with CHAT.client(server, plugins=[BAD, keeps]) as client:
        await client.run(prompt, extra=flags)
    first, retry = (request.json for request in server.requests)
    assert (first.keys() - retry.keys(), retry["messages"][-1]["role"]) == (set(flags), "user")


async def first_request(model, **options):
    caught = []
    transport = httpx.MockTransport(lambda request: caught.append(request) or httpx.Response(400))
    async with httpx.AsyncClient(transport=transport) as http:
        with pytest.raises(ProviderError, match="400"):
            await Client(model, api_key="k", http_client=http, **options).run("Hi", max_tokens=5)
    return str(caught[0].url), json.loads(caught[0].content)


@pytest.mark.parametrize(
    ("host", "field"),
    [
        ("eu.api.openai.com", "max_completion_tokens"),
        ("api.openai.com", "max_completion_tokens"),
        ("notapi.openai.com.example", "max_tokens"),
    ],
)
async def test_openais_regions_get_its_name_for_the_limit(host, field):
    _, body = await first_request("openai:m", base_url=f"https://{host}/v1")
    assert body[field] == 5


async def test_presets_that_have_moved():
    url, body = await first_request("perplexity:sonar")
    assert (url, body["model"]) == ("https://api.perplexity.ai/v1/responses", "perplexity/sonar")
    assert "include" not in body
    assert (await first_request("llamacpp:m"))[0] == "http://127.0.0.1:9931/v1/chat/completions"


async def test_a_correction_leaves_a_cached_block_as_it_was(server):
    wire = WRITERS["anthropic"]
    server.play(wire.says(text("bad")), wire.says(text("ok")))
    async with wire.client(server, plugins=[BAD]) as client:
        await client.run("Hi", extra={"cache_control": {"type": "ephemeral"}})
    (message,) = server.requests[1].json["messages"]
    assert [block["text"].strip() for block in message["content"]] == ["Hi", "Fix."]
