"""The promises, for generated patterns, texts and cuts."""

import json

import anyio
from hypothesis import given, settings
from hypothesis import strategies as st

from streamhooks import Guard, StreamAbortedError
from streamhooks.events import ReasoningDelta
from tests.support.patterns import pattern_lists, spans, texts
from tests.support.runs import Script, cut_at, cut_points, play, plugin, tool_input

many = settings(max_examples=300)


def run(*arguments, **options):
    return anyio.run(lambda: play(*arguments, **options))


@many
@given(pattern_lists, texts, cut_points, st.sampled_from(["text", "reasoning"]))
def test_no_character_of_a_match_is_released_and_clean_text_is_whole(patterns, text, points, on):
    pieces = cut_at(text, points)
    outputs = pieces if on == "text" else [ReasoningDelta(0, piece) for piece in pieces]
    seen = run(outputs, Guard(patterns, on=on, action="stop"))
    kept = getattr(seen.result, on)
    assert kept == seen.shown(on)
    if found := spans(patterns, text):
        assert isinstance(seen.result.error, StreamAbortedError)
        assert text[: min(start for _, start, _ in found)].startswith(kept)
    else:
        assert (kept, seen.result.error) == (text, None)


@many
@given(pattern_lists, texts, cut_points)
def test_no_character_of_a_match_in_tool_input_is_released(patterns, text, points):
    arguments = json.dumps({"k": text})
    seen = run(tool_input(*cut_at(arguments, points)), Guard(patterns, action="stop"))
    if found := spans(patterns, text):
        clean = json.dumps({"k": text[: min(start for _, start, _ in found)]})
        assert clean.removesuffix('"}').startswith(seen.shown("tool_input"))
        assert not seen.result.tool_calls
    else:
        assert seen.shown("tool_input") == arguments
        assert seen.result.tool_calls[0].arguments == {"k": text}


@many
@given(pattern_lists, texts, cut_points)
def test_redaction_does_not_depend_on_the_cuts(patterns, text, points):
    expected, position = "", 0
    merged = []
    for number, start, end in sorted(spans(patterns, text), key=lambda span: span[1]):
        if merged and start < merged[-1][2]:
            merged[-1] = (min(number, merged[-1][0]), merged[-1][1], max(end, merged[-1][2]))
        else:
            merged.append((number, start, end))
    for number, start, end in merged:
        expected += f"{text[position:start]}<{number}>"
        position = end
    guards = [Guard(p, action="redact", replacement=f"<{n}>") for n, p in enumerate(patterns)]
    seen = run(cut_at(text, points), *guards)
    assert seen.shown() == seen.result.text == expected + text[position:]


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
