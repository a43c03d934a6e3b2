"""The promises, for generated patterns, texts and cuts, and for each way to state a policy."""

import json
import re

import anyio
import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhooks import Client, Guard, StreamAbortedError
from streamhooks.events import ReasoningDelta
from streamhooks.matching import Matcher
from streamhooks.policy import Policy
from streamhooks_rules import Rules
from tests.support import wires
from tests.support.patterns import pattern_lists, spans, texts
from tests.support.rules import rule
from tests.support.runs import Script, cut_at, cut_points, play, plugin, tool_input
from tests.support.scanners import AtTheEnd
from tests.support.vendors import VENDORS, events_in

# Hypothesis's profile sets how many cases a test gets, and `make quick` takes fewer.
many = settings(max_examples=settings.default.max_examples * 2)
CHANNELS = ["text", "reasoning", "tool_input"]


def as_rule_file(patterns, *, action, replacement=None):
    conditions = json.dumps(patterns)
    front = [f"condition: {conditions}", f"action: {action}", "scope: text, reasoning, tool"]
    if replacement:
        front.append(f"replacement: '{replacement}'")
    return Rules(rule("\n".join(front)))


POLICIES = {
    "Guard": lambda patterns, **options: Guard(patterns, on=CHANNELS, **options),
    "rule file": as_rule_file,
    "Policy": lambda patterns, **options: Policy(Matcher(patterns), on=CHANNELS, **options),
    "own scanner": lambda patterns, **options: Policy(AtTheEnd(patterns), on=CHANNELS, **options),
}
every_policy = pytest.mark.parametrize("policy", POLICIES.values(), ids=POLICIES)


def run(*arguments, **options):
    return anyio.run(lambda: play(*arguments, **options))


def first_match(patterns, text):
    return min((start for _, start, _ in spans(patterns, text)), default=None)


def redacted(patterns, text):
    """Matches that overlap merge, and the first pattern among them gives the replacement."""
    merged = []
    for number, start, end in sorted(spans(patterns, text), key=lambda span: span[1]):
        if merged and start < merged[-1][2]:
            merged[-1] = (min(number, merged[-1][0]), merged[-1][1], max(end, merged[-1][2]))
        else:
            merged.append((number, start, end))
    expected, position = "", 0
    for number, start, end in merged:
        expected += f"{text[position:start]}<{number}>"
        position = end
    return expected + text[position:]


def redacting(policy, patterns):
    return [policy([p], action="redact", replacement=f"<{n}>") for n, p in enumerate(patterns)]


@every_policy
@many
@given(pattern_lists, texts, cut_points, st.sampled_from(["text", "reasoning"]))
def test_no_character_of_a_match_is_released_and_clean_text_is_whole(
    policy, patterns, text, points, on
):
    pieces = cut_at(text, points)
    outputs = pieces if on == "text" else [ReasoningDelta(0, piece) for piece in pieces]
    seen = run(outputs, policy(patterns, action="stop"))
    kept = getattr(seen.result, on)
    assert kept == seen.shown(on)
    if (start := first_match(patterns, text)) is not None:
        assert isinstance(seen.result.error, StreamAbortedError)
        assert text[:start].startswith(kept)
    else:
        assert (kept, seen.result.error) == (text, None)


@every_policy
@many
@given(pattern_lists, texts, cut_points)
def test_no_character_of_a_match_in_tool_input_is_released(policy, patterns, text, points):
    arguments = json.dumps({"k": text})
    seen = run(tool_input(*cut_at(arguments, points)), policy(patterns, action="stop"))
    whole_call = json.dumps({"k": text}, ensure_ascii=False, separators=(",", ":"))
    if (start := first_match(patterns, text)) is not None:
        assert (
            json.dumps({"k": text[:start]}).removesuffix('"}').startswith(seen.shown("tool_input"))
        )
        assert not seen.result.tool_calls
    elif policy is as_rule_file and any(re.search(pattern, whole_call) for pattern in patterns):
        assert not seen.result.tool_calls  # rules differ on purpose, and see the JSON too
    else:
        assert seen.shown("tool_input") == arguments
        assert seen.result.tool_calls[0].arguments == {"k": text}


@every_policy
@many
@given(pattern_lists, texts, cut_points)
def test_redaction_does_not_depend_on_the_cuts(policy, patterns, text, points):
    seen = run(cut_at(text, points), *redacting(policy, patterns))
    assert seen.shown() == seen.result.text == redacted(patterns, text)


def relayed(vendor, block, plugins):
    """What a client gets through the relay when the upstream says `block`."""
    frames = map(vendor.frame, [*vendor.carry([block], "r1"), *vendor.end([block], "r1")])
    body = b"".join(frames)
    upstream = httpx.MockTransport(lambda _: httpx.Response(200, content=body))

    async def ask():
        async with (
            httpx.AsyncClient(transport=upstream) as connections,
            Client(plugins=plugins, http_client=connections) as client,
            client.http_client("httpx") as http,
        ):
            url = f"http://127.0.0.1{vendor.path}"
            return (await http.post(url, json=vendor.request(stream=True))).text

    return anyio.run(ask)


def text_in(response):
    """All the deltas of text, on any of the three wires."""
    pieces = []
    for event in events_in(response):
        match event:
            case {"choices": [{"delta": {"content": str(piece)}}]} | {"delta": {"text": piece}}:
                pieces.append(piece)
            case {"type": "response.output_text.delta", "delta": piece}:
                pieces.append(piece)
    return "".join(pieces)


@pytest.mark.parametrize("vendor", VENDORS.values(), ids=VENDORS)
@given(st.sampled_from(list(POLICIES)), pattern_lists, texts.filter(bool), cut_points)
def test_through_the_relay(vendor, name, patterns, text, points):
    policy, said = POLICIES[name], wires.text(*cut_at(text, points))
    stopping = [policy(patterns, action="stop")]
    response = relayed(vendor, said, stopping)
    if (start := first_match(patterns, text)) is None:
        assert (text_in(response), "stream_aborted" in response) == (text, False)
        return
    assert (text[:start].startswith(text_in(response)), "stream_aborted" in response) == (
        True,
        True,
    )
    assert text_in(relayed(vendor, said, redacting(policy, patterns))) == redacted(patterns, text)
    # A marker beside the match stands for the call, of which nothing at all may get out.
    call = wires.call("t", *cut_at(json.dumps({"marker": "QQ", "k": text}), points))
    assert "QQ" not in relayed(vendor, call, stopping)


steps = st.one_of(
    st.sampled_from(["ok ", "ba", "d", "boom"]).map(lambda text: [text]),
    st.sampled_from(["hm", "bad"]).map(lambda text: [ReasoningDelta(0, text)]),
    st.sampled_from(['{"a":"bad"}', "{}", '{"a'] * 2).map(tool_input),
    st.just([OSError("reset")]),
)
attempts = st.lists(st.lists(steps, max_size=5).map(lambda s: sum(s, [])), min_size=1, max_size=4)  # noqa: RUF017


@many
@given(attempts, st.booleans(), st.booleans())
def test_one_ending_and_the_result_is_what_the_consumer_kept(scripts, append_only, prefill):
    ends = []

    def stream_delta(delta):
        assert delta.text != "boom"

    observer = plugin(stream_delta=stream_delta, stream_end=lambda result: ends.append(result))
    model = Script(*scripts, prefill=prefill)
    guard = Guard("bad", on=["text", "reasoning", "tool_input"])
    seen = run(model, guard, observer, append_only=append_only)

    assert ends == [seen.result] == [seen.events[-1].result]
    assert (seen.types[-1] == "done") == (seen.result.error is None)
    assert len(model.requests) == seen.result.retries + 1 <= 4
    kept = ""
    for event in seen.events:
        if event.type == "retry" and event.context != "resume":
            kept = ""
        kept += event.text if event.type == "text_delta" else ""
    assert kept == seen.result.text
    assert "bad" not in kept
    indices = [event.index for event in seen.events if event.type.endswith("_start")]
    assert len(indices) == len(set(indices))
