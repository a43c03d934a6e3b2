"""Faults that users of similar software have reported, each over a real socket."""

import json

import anyio
import pytest

from fuzz.fast_paths import switched_off
from streamhooks import (
    Abort,
    Guard,
    IncompleteStreamError,
    ProviderError,
    Retry,
    StreamAbortedError,
    Usage,
)
from streamhooks.matching.json_reader import JsonReader
from streamhooks_rules import Rule
from tests.support.chat import DONE, call, chat_client, chunk, says, sse, texts
from tests.support.runs import cut_at, every_cut, plugin, watch
from tests.support.server import Reply, json_reply

CODE = Guard(r"ZX-\d{4}", action="stop")
FRUIT = Guard("pineapple", action="stop")


@pytest.fixture
def ask(server):
    async def ask(*replies, **options):
        server.play(*(Reply(reply) if isinstance(reply, list) else reply for reply in replies))
        async with chat_client(server, **options) as client:
            return await watch(client.stream("Hi"))

    return ask


def calls(*fragments, name="write"):
    return [call("", id="a", name=name), *map(call, fragments), chunk("tool_calls"), DONE]


async def test_text_waits_for_the_verdict(ask):
    seen = await ask(says("The code is ", "ZX-4821", " today"), plugins=[CODE])
    assert seen.result.text == "The code is "
    assert not any(piece in seen.everything for piece in ("ZX", "4821"))


async def test_a_match_cut_across_deltas(ask):
    for pieces in [["code ZX", "-48", "21."], *every_cut("code ZX-4821.")]:
        seen = await ask(says(*pieces), plugins=[CODE])
        assert isinstance(seen.result.error, StreamAbortedError)
        assert "code ".startswith(seen.shown())
    assert (await ask(says("code ZX"), plugins=[CODE])).shown() == "code ZX"


@pytest.mark.parametrize(
    "fragments", [['{"note":"pine', 'apple"}'], [*r'{"note":"pine\u0061pple"}']]
)
async def test_tool_arguments_are_checked(ask, fragments):
    seen = await ask(calls(*fragments), plugins=[FRUIT])
    assert isinstance(seen.result.error, StreamAbortedError)
    assert (seen.shown("tool_input"), seen.of("tool_input_end")) == ('{"note":"', [])
    assert seen.result.tool_calls == ()


async def test_the_usage_chunk(ask):
    usage = sse({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 1}})
    assert (await ask([*texts("a"), chunk("stop"), usage, DONE])).result.usage == Usage(3, 1)


async def test_a_slow_check_is_waited_for(ask):
    async def stream_delta(delta):
        if delta.text == "two":
            await anyio.sleep(0.2)
            return Abort("slow")
        return None

    seen = await ask(says("one ", "two", " three"), plugins=[plugin(stream_delta=stream_delta)])
    assert (seen.shown(), seen.types[-2:]) == ("one ", ["aborted", "error"])


async def test_non_streaming_replies_get_the_same_verdict(server, ask):
    streamed = await ask(says("a pine", "apple"), plugins=[FRUIT])
    server.play(json_reply({"choices": [{"message": {"content": "a pineapple"}}]}))
    async with chat_client(server, plugins=[FRUIT]) as client:
        with pytest.raises(StreamAbortedError) as caught:
            await client.complete("Hi")
    assert caught.value.result.findings == streamed.result.findings
    assert server.requests[-1].json["stream"] is False


async def test_the_aborted_reply_leaves_the_context(server, ask):
    guard = Guard("guess", on="reasoning", correction="Look it up.")
    await ask([chunk(reasoning="I will "), chunk(reasoning="guess")], says("ok"), plugins=[guard])
    assert server.requests[1].json["messages"] == [{"role": "user", "content": "Hi\n\nLook it up."}]


async def test_a_rule_as_people_write_it_loads_and_fires(ask):
    rule = Rule.from_text('---\ncondition: "(?i)good enough"\nscope: "thinking","text"\n---\nNo.')
    seen = await ask([chunk(reasoning="Good enough")], says("GOOD ENOUGH"), says("ok"), rules=rule)
    assert [finding.type for finding in seen.result.findings] == ["reasoning", "text"]


async def test_final_arguments_are_checked(ask):
    rule = Rule.from_text("---\ncondition: FIXME\nscope: tool:write\naction: stop\n---")
    arguments = '{"content":"# FIXME","path":"a.py"}'
    as_object = [call(json.loads(arguments), id="a", name="write"), DONE]
    for reply in calls(arguments), calls(*arguments), as_object:
        result = (await ask(reply, rules=rule)).result
        assert (len(result.findings), result.tool_calls) == (1, ())


async def test_a_noisy_rule_disarms_nothing(server, ask):
    seen = await ask(says("noise"), rules=Rule.from_text("---\nwords: noise\n---\nQuiet."))
    assert (seen.result.error.exhausted, len(server.requests), seen.shown()) == (True, 4, "")


@pytest.mark.parametrize(("index", "ids"), [(0, "ab"), (None, "ab"), (0, [None, None])])
async def test_parallel_calls_share_an_index(ask, index, ids):
    entries = [call(f'{{"n":{n}}}', index=index, id=id, name="f") for n, id in enumerate(ids)]
    found = (await ask([*entries, DONE])).result.tool_calls
    assert [each.arguments for each in found] == [{"n": 0}, {"n": 1}]
    assert len({each.id for each in found}) == 2


@pytest.mark.parametrize("arguments", ['{"path":"n.txt","content":"first li', ""])
async def test_cut_arguments_are_not_repaired(ask, arguments):
    result = (await ask([call(arguments, id="a", name="write"), chunk("length"), DONE])).result
    assert (result.tool_calls, result.finish_reason, len(result.messages)) == ((), "length", 1)


async def test_an_abort_orphans_no_call(server, ask):
    first = [
        *texts("So: "),
        call("{}", id="a", name="f"),
        call('{"x":"bad"', index=1, id="b", name="f"),
    ]
    keeps = plugin(stream_aborted=lambda: Retry(context="keep"))
    seen = await ask(first, says("ok"), plugins=[Guard("bad", correction="Fix."), keeps])
    assert seen.of("tool_input_end") == []
    assert server.requests[1].json["messages"][1:] == [
        {"role": "assistant", "content": "So: "},
        {"role": "user", "content": "Fix."},
    ]


async def test_two_names_for_reasoning(ask):
    judged = []
    reply = [
        chunk(reasoning="a"),
        chunk(reasoning_content="b"),
        chunk(reasoning="c", reasoning_content="c"),
        chunk(reasoning="e", reasoning_content="d"),
        DONE,
    ]
    await ask(
        reply, plugins=[plugin(stream_passage_end=lambda passage: judged.append(passage.text))]
    )
    assert judged == ["abcde", ""]  # the reasoning, and then the empty text


async def test_signatures_go_back_unchanged_and_in_order(server, ask):
    signed = {"type": "reasoning.text", "index": 0}
    redacted = {"type": "reasoning.encrypted", "index": 1, "data": "opaque"}
    details = [
        {**signed, "text": "h"},
        {**signed, "text": "m"},
        {**signed, "signature": "s"},
        redacted,
    ]
    seen = await ask([*(chunk(reasoning_details=[detail]) for detail in details), *calls("{}")])
    async with chat_client(server) as client:
        await client.run(
            [*seen.result.messages, {"role": "tool", "tool_call_id": "a", "content": "r"}]
        )
    sent = server.requests[1].json["messages"][1]
    assert sent["reasoning_details"] == [{**signed, "text": "hm", "signature": "s"}, redacted]
    assert sent["tool_calls"][0]["id"] == "a"


@pytest.mark.parametrize(
    ("reply", "reasoning", "text"),
    [
        ("<think>try 7</think>Seven.", "try 7", "Seven."),
        ("\n<think>a < b</th", "a < b</th", ""),
        ("a <th", "", "a <th"),
        (" <th", "", " <th"),
        ("a <think>b</think>", "", "a <think>b</think>"),
        ("<think></think><think>b", "", "<think>b"),
    ],
)
async def test_think_tags_in_pieces(server, reply, reasoning, text):
    async with chat_client(server) as client:
        for pieces in every_cut(reply):
            server.play(says(*pieces))
            result = await client.run("Hi")
            assert (result.reasoning, result.text) == (reasoning, text)
        assert (await client.with_options(think_tags=False).run("Hi")).text == reply


async def test_an_error_inside_a_200(ask):
    result = (await ask([*texts("Par"), sse({"error": {"message": "no capacity"}}), DONE])).result
    assert (type(result.error), str(result.error), result.text) == (
        ProviderError,
        "no capacity",
        "Par",
    )


@pytest.mark.parametrize("then", ["end", "cut"])
@pytest.mark.parametrize(
    ("ending", "error"),
    [
        ([DONE], None),
        ([DONE.strip()], None),
        ([chunk("stop")], None),
        ([], IncompleteStreamError),
        ([chunk("stop")[:-9]], IncompleteStreamError),
    ],
)
async def test_finished_or_cut(ask, ending, error, then):
    result = (await ask(Reply([*texts("a"), *ending], then=then))).result
    assert (result.text, result.error and type(result.error)) == ("a", error)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\r"])
async def test_line_ends(ask, line_end):
    two_lines = b'data: {"choices":\ndata: [{"delta":{"content":"b"}}]}\n\n'
    body = b"".join([b"\xef\xbb\xbf", *texts("a"), b": comment\n\n", two_lines, DONE])
    pieces = [bytes([byte]) for byte in body.replace(b"\n", line_end)]
    plain = await ask([body])
    assert (await ask(pieces)).events == plain.events
    assert plain.shown() == "ab"


async def test_unicode_separators_are_not_line_ends(ask):
    assert (await ask(says("a\u2028b\u2029c\x85d"))).result.text == "a\u2028b\u2029c\x85d"


async def test_a_policy_parses_arguments_once(ask, monkeypatch):
    parsed = []
    feed = JsonReader.feed
    monkeypatch.setattr(
        JsonReader, "feed", lambda self, text: parsed.append(len(text)) or feed(self, text)
    )
    content = 'line "x"\n' * 120_000
    arguments = json.dumps({"content": content})
    reply = [b"".join(calls(*cut_at(arguments, range(0, len(arguments), 200))))]
    with switched_off("JsonReader.read_within_string"):  # which would read most of it uncounted
        seen = await ask(reply, plugins=[FRUIT, CODE])
    assert seen.result.tool_calls[0].arguments == {"content": content}
    assert sum(parsed) == 2 * len(arguments)
