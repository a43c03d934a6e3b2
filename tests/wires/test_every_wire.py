"""The same scenarios on every wire, over a real socket. Each request must suit its SDK."""

import json
from contextlib import aclosing

import anyio
import pytest

from streamhooks import (
    Abort,
    ConfigError,
    Guard,
    ImagePart,
    IncompleteStreamError,
    Message,
    PluginError,
    ProviderError,
    Request,
    Retry,
    StreamAbortedError,
    Usage,
    collect,
)
from streamhooks.loop.retry import CONTINUE
from streamhooks.wires import WIRE_NAMES
from streamhooks_loops import Loops
from streamhooks_rules import Rule
from tests.support.runs import cut_at, every_cut, plugin, watch
from tests.support.sdk_types import assert_valid
from tests.support.server import PATIENCE, Reply, is_closed, json_reply
from tests.support.wires import SIGNATURE, USAGE, WRITERS, call, text, thought

CODE = Guard(r"ZX-\d{4}", on=["text", "reasoning", "tool_input"], correction="Leave it out.")


@pytest.fixture(params=WIRE_NAMES)
def wire(request, server):
    yield WRITERS[request.param]
    for received in server.requests:
        assert_valid(request.param, received.json)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def ask(wire, server, ran):
    def note(words: str) -> str:
        """Write a note."""
        ran.append(words)
        return f"noted {words}"

    async def ask(*replies, plugins=(CODE,), rules=None, **settings):
        async with wire.client(server.play(*replies), plugins=plugins, rules=rules) as client:
            return await watch(client.stream("Hi", tools=[note], **settings))

    return ask


def sent(server, number):
    return server.requests[number].body.decode()


@pytest.mark.parametrize(
    ("channel", "block"),
    [
        ("text", text("It is Z", "X-48", "21.")),
        ("reasoning", thought("It is Z", "X-48", "21.")),
        ("tool_input", call("note", '{"words":"It is Z', r"\u0058-48", '21."}')),
    ],
)
async def test_abort_and_retry(wire, server, ask, ran, channel, block):
    seen = await ask(wire.starts_saying(block), wire.says(text("Fine.")))
    assert (seen.result.text, seen.result.retries, ran) == ("Fine.", 1, [])
    assert [event.channel for event in seen.of("aborted")] == [channel]
    assert "Z" not in seen.shown(channel)
    assert server.requests[1].earlier_still_open == 0
    assert ("Leave it out." in sent(server, 1), "It is" in sent(server, 1)) == (True, False)


async def test_a_match_at_every_cut_and_a_control(wire, server):
    async with wire.client(server, plugins=[CODE], max_retries=0) as client:
        for pieces in every_cut("a ZX-4821."):
            server.play(wire.says(text(*pieces)))
            result = await collect(client.stream("Hi"))
            assert (type(result.error), "a ".startswith(result.text)) == (StreamAbortedError, True)
        server.play(wire.says(text("a Z", "X")))
        assert (await client.run("Hi")).text == "a ZX"


async def test_resume(wire, server, ask):
    first = wire.starts_saying(thought("Hm."), text("The code is ", "ZX-4821"))
    seen = await ask(first, wire.says(text("secret.")), append_only=True)
    assert seen.shown() == seen.result.text == "The code is secret."
    assert "The code is" in sent(server, 1)
    assert (CONTINUE in sent(server, 1)) == (wire.name != "ollama")
    assert "Hm." not in sent(server, 1)


@pytest.mark.parametrize("then", ["end", "cut"])
async def test_a_cut_stream(wire, ask, ran, then):
    seen = await ask(
        wire.reply(wire.carry([call("note", '{"words":"a"}'), text("Par", "t Z")]), then)
    )
    assert isinstance(seen.result.error, IncompleteStreamError)
    assert (seen.result.text, ran, seen.result.tool_calls) == ("Part ", [], ())


async def test_an_error_inside_a_200(wire, ask):
    result = (await ask(wire.reply([*wire.carry([text("Par")]), wire.error("no capacity")]))).result
    assert (type(result.error), str(result.error), result.text) == (
        ProviderError,
        "no capacity",
        "Par",
    )


@pytest.mark.parametrize("streaming", [True, False])
async def test_a_tool_round_trip(wire, server, streaming):
    def note(words: str) -> dict[str, str]:
        return {"noted": words.upper()}

    calls = call("note", '{"words"', ':"a"}'), call("note", '{"words":"b"}', id="c2")
    says = wire.says if streaming else wire.says_whole
    server.play(says(thought("H", "m."), text("One moment."), *calls), says(text("Done.")))
    async with wire.client(server) as client:
        run = client.run if streaming else client.complete
        result = await run("Hi", system="Be brief.", tools=[note], max_tokens=50)
    assert (result.text, result.finish_reason) == ("Done.", "stop")
    assert result.usage == Usage(*(2 * count for count in USAGE))
    assert [message.role for message in result.messages] == [
        "user",
        "assistant",
        "tool",
        "assistant",
    ]
    follow_up = sent(server, 1).replace("\\", "").replace('": "', '":"')
    landmarks = ["One moment.", '"words":"a"', '"words":"b"', '"noted":"A"', '"noted":"B"']
    assert sorted(landmarks, key=follow_up.index) == landmarks
    assert ("Be brief." in follow_up, SIGNATURE in follow_up) == (True, wire.signs)


async def test_non_streaming_replies_get_the_same_verdict(wire, server):
    server.play(wire.says_whole(text("ZX-4821")), wire.says_whole(text("Fine.")))
    async with wire.client(server, plugins=[CODE]) as client:
        result = await client.complete("Hi")
        assert (result.text, result.retries) == ("Fine.", 1)
        server.play(json_reply({"error": {"message": "no capacity"}}))
        with pytest.raises(ProviderError, match="no capacity"):
            await client.complete("Hi")


async def test_a_correction_follows_the_tool_results_and_reruns_nothing(wire, server, ask, ran):
    replies = wire.says(call("note", '{"words":"a"}')), wire.starts_saying(text("ZX-4821"))
    seen = await ask(*replies, wire.says(text("Done.")))
    assert (seen.result.text, ran) == ("Done.", ["a"])
    assert sent(server, 2).index("noted a") < sent(server, 2).index("Leave it out.")
    if wire.name in ("anthropic", "bedrock", "gemini"):
        turns = server.requests[2].json.get("messages") or server.requests[2].json["contents"]
        apart = [True] * (wire.name == "gemini")  # which takes no text beside a result
        assert [turn["role"] == "user" for turn in turns] == [True, False, True, *apart]


async def test_an_abort_orphans_no_call(wire, server, ask, ran):
    calls = call("note", '{"words":"first"}'), call("note", '{"words":"ZX-4821"}', id="c2")
    keeps = plugin(stream_aborted=lambda: Retry(context="keep"))
    await ask(
        wire.starts_saying(thought("Hm."), text("So:"), *calls),
        wire.says(text("Fine.")),
        plugins=[CODE, keeps],
    )
    assert ran == []
    assert [word in sent(server, 1) for word in ("So:", "first", "Hm.")] == [True, False, False]


async def test_redacted_reasoning_is_not_sent_back(wire, server, ask):
    redacts = Guard(r"ZX-\d{4}", on="reasoning", action="redact")
    first = wire.says(thought("Hm, ZX-4821."), call("note", '{"words":"a"}'))
    seen = await ask(first, wire.says(text("Done.")), plugins=[redacts])
    assert "ZX" not in seen.everything
    assert [word in sent(server, 1) for word in ("Hm", "rs_1", "fc_c1", "noted a")] == [
        False
    ] * 3 + [True]


async def test_cut_arguments_are_not_run(wire, ask, ran):
    cut = call("note", '{"words":"first li' + '"}' * (not wire.streams_arguments))
    result = (await ask(wire.says(cut, finish="length"))).result
    assert (ran, result.finish_reason, result.error) == ([], "length", None)
    assert len(result.messages) == (1 if wire.streams_arguments else 2)


async def test_final_arguments_are_checked_once(wire, ask, ran):
    rule = Rule.from_text("---\ncondition: FIXME\nscope: tool:note(*.py)\naction: stop\n---")
    arguments = '{"words":"# FIXME","path":"a.py"}'
    replies = [wire.says(call("note", *pieces)) for pieces in ([arguments], arguments)]
    if wire.name == "openai-responses":  # only in the closing events
        events = list(wire.carry([call("note", arguments)]))
        replies.append(wire.reply([events[0], events[-1], *wire.end(wire.finish["stop"])]))
    for reply in replies:
        assert (len((await ask(reply, rules=rule)).result.findings), ran) == (1, [])


async def test_a_noisy_rule_disarms_nothing(wire, server, ask):
    seen = await ask(wire.starts_saying(text("ZX-4821")))
    assert (seen.result.error.exhausted, len(server.requests), seen.shown()) == (True, 4, "")


async def test_a_slow_check_is_waited_for(wire, ask):
    async def stream_delta(delta):
        await anyio.sleep(0.02)
        return Abort("slow") if delta.text == "two" else None

    seen = await ask(wire.says(text("one ", "two")), plugins=[plugin(stream_delta=stream_delta)])
    assert (seen.shown(), seen.types[-2:]) == ("one ", ["aborted", "error"])


PARAGRAPH = " ".join(f"Let me check step {n} once more." for n in range(8))[:240]
TABLE = "".join(f"| row {n} | pending | none |\n" for n in range(40))


@pytest.mark.parametrize(
    ("reply", "loops"),
    [(PARAGRAPH * 30, True), (TABLE, False), ("-" * 80, False)],
    ids=["loop", "table", "dashes"],
)
async def test_a_repetition_loop_is_stopped(wire, ask, reply, loops):
    pieces = cut_at(reply, range(0, len(reply), 13))
    result = (await ask(wire.says(text(*pieces)), plugins=[Loops(action="stop")])).result
    assert isinstance(result.error, StreamAbortedError) == loops
    assert len(result.text) < 4 * 240 + 64 if loops else result.text == reply


async def test_think_tags_separators_and_line_ends(wire, ask):
    reply = wire.says(text("<th", "ink>try 7</", "think", ">a\u2028b\u2029c\x85"))
    body = b"".join(reply.chunks)
    for line_end in [b"\n"] if wire.name == "bedrock" else [b"\n", b"\r\n", b"\r"]:
        pieces = [bytes([byte]) for byte in body.replace(b"\n", line_end)]
        result = (await ask(Reply(pieces, headers=reply.headers))).result
        assert (result.reasoning, result.text, result.error) == (
            "try 7",
            "a\u2028b\u2029c\x85",
            None,
        )


async def test_the_upstream_closes_when_a_hook_fails(wire, server, ask):
    seen = await ask(wire.starts_saying(text("a")), plugins=[plugin(stream_delta=lambda: 1 / 0)])
    assert isinstance(seen.result.error, PluginError)
    assert is_closed(server.connections[0], PATIENCE)


async def test_a_large_call(wire, ask, ran):
    arguments = json.dumps({"words": 'line "x"\n' * 100_000})
    pieces = [arguments[start : start + 500] for start in range(0, len(arguments), 500)]
    await ask(wire.says(call("note", *pieces)), max_steps=1)
    assert ran == [json.loads(arguments)["words"]]


async def test_an_image_goes_in(wire, server):
    picture = Message(role="user", content=["What is it?", ImagePart(data="iVBORw0K")])
    async with wire.client(server.play(wire.says(text("A cat.")))) as client:
        await client.run([picture], stop=() if wire.name == "openai-responses" else "END")
    assert "iVBORw0K" in sent(server, 0)


@pytest.mark.parametrize("origin", WIRE_NAMES)
async def test_a_history_from_another_wire(wire, server, origin):
    other = WRITERS[origin]
    async with other.client(server.play(other.says(thought("Hm."), call("note", "{}")))) as client:
        first = await client.run("Hi")
    server.requests.clear()
    stored = [Message.model_validate_json(message.model_dump_json()) for message in first.messages]
    async with wire.client(server.play(wire.says(text("Done.")))) as client:
        await client.run([*stored, {"role": "tool", "tool_call_id": "c1", "content": "noted"}])
    assert "noted" in sent(server, 0)
    assert (SIGNATURE in sent(server, 0)) == (wire is other and wire.signs)


async def test_raw_objects_are_the_vendors_own_from_the_same_request(wire, server):
    events = [*wire.carry([text("ZX-4821")]), *wire.end(wire.finish["stop"])]
    whole = wire.whole([text("ZX-4821")], wire.finish["stop"])
    request = Request(messages=[{"role": "user", "content": "Hi"}])
    async with wire.client(
        server.play(wire.reply(events), wire.reply(events), json_reply(whole))
    ) as client:
        await client.run("Hi")
        guarded = client.with_options(plugins=[CODE])
        async with aclosing(guarded.provider.raw_stream(request)) as raw:
            assert [item async for item in raw] == events
        assert await guarded.provider.raw_completion(request) == whole
    assert sent(server, 0) == sent(server, 1)


async def test_a_setting_is_sent_or_refused(wire, server):
    async with wire.client(server.play(wire.says(text("a")))) as client:
        result = await collect(client.stream("Hi", seed=4821))
    lacks = wire.name in ("anthropic", "bedrock", "openai-responses")
    assert isinstance(result.error, ConfigError) if lacks else "4821" in sent(server, 0)
