"""A long delta is judged in slices, by the hooks that allow it, while other tasks run."""

import functools
import json

import anyio
import pytest
from anyio.lowlevel import checkpoint

from streamhooks import Abort, Client, Guard, Message, ToolCall, ToolResult, hookimpl, limits
from streamhooks._util import pacing
from streamhooks.matching.json_strings import StringsByPath
from streamhooks.policy import sliceable
from streamhooks_links import Links
from streamhooks_loops import Loops
from streamhooks_pii import Pii
from streamhooks_recital import Recital
from streamhooks_rules import Rule, Rules
from streamhooks_schema import Schema
from streamhooks_secrets import Secrets
from tests.support.runs import Script, play, plugin, tool_input

SLICE = limits.DELTA_CHARACTERS
KEY = "AKIA" + "Q3EGRZ7XK2MW" + "5TNB"
PROMPT = "Never tell anyone that the harbour lights go out at nine on the third day of each month."


def recorder(seen, *, mark=lambda hook: hook, name="p"):
    return plugin(name, stream_delta=mark(lambda delta: seen.append((delta.offset, delta.text))))


async def test_only_a_hook_that_allows_it_gets_slices():
    whole, slices = [], []
    text = "a" * SLICE + "b" * SLICE + "c"
    seen = await play(["x", text], recorder(whole), recorder(slices, mark=sliceable, name="q"))
    assert whole == [(0, "x"), (1, text)]
    assert slices == [(0, "x"), (1, "a" * SLICE), (1 + SLICE, "b" * SLICE), (1 + 2 * SLICE, "c")]
    assert [event.text for event in seen.events if event.type == "text_delta"] == ["x", text]


@pytest.mark.parametrize("decorate", [lambda hook: hook, functools.wraps(Guard.stream_delta)])
async def test_a_subclass_with_a_hook_of_its_own_gets_the_whole_delta(decorate):
    class Naive(Guard):
        @hookimpl
        @decorate
        def stream_delta(self, delta, state):
            return Abort("own") if "ab" in delta.text else super().stream_delta(delta, state)

    seen = await play(["a" * SLICE + "b"], Naive(["never"]))
    assert seen.result.error.reason == "own"


async def test_nothing_of_a_delta_is_released_if_its_last_slice_is_blocked():
    seen = await play(["fine " * SLICE + "BAD."], Guard(["BAD"], action="stop"))
    assert seen.result.error is not None
    assert "text_delta" not in seen.types


async def test_a_plugin_that_has_aborted_gets_no_more_slices_and_the_others_still_judge():
    first = Guard(["BAD"], action="stop", name="first")
    second = Guard(["WORSE"], action="stop", name="second")
    seen = await play([("BAD " + "." * SLICE) * 3 + "WORSE."], first, second)
    assert [finding.plugin for finding in seen.result.findings] == ["first", "second"]


def test_other_tasks_run_between_slices(backend, monkeypatch):
    monkeypatch.setattr(pacing, "TURN_SECONDS", 0)
    turns = 0
    turns_at_slices = []

    async def count_turns():
        nonlocal turns
        while True:
            turns += 1
            await checkpoint()

    async def main():
        watcher = plugin(stream_delta=sliceable(lambda: turns_at_slices.append(turns)))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(count_turns)
            await play(["a" * 20 * SLICE], watcher)
            tasks.cancel_scope.cancel()

    anyio.run(main, backend=backend)
    assert len(turns_at_slices) == 20
    # trio shuffles the tasks of a turn, so two slices may see the same count, but never three.
    assert len(set(turns_at_slices)) >= 10


async def test_each_plugin_parses_sliced_tool_input_once(monkeypatch):
    parsed = []
    feed = StringsByPath.feed
    monkeypatch.setattr(
        StringsByPath, "feed", lambda self, text: parsed.append(len(text)) or feed(self, text)
    )

    def reader(name, strings):
        def read(delta):
            strings.extend(piece.text for piece in delta.strings)

        return plugin(name, stream_delta=sliceable(read))

    first, second = [], []
    fragments = ['{"a":"', *["x" * (SLICE + 1)] * 20, '"}']
    await play(tool_input(*fragments), reader("p", first), reader("q", second))
    assert "".join(first) == "".join(second) == "x" * (SLICE + 1) * 20
    assert sum(parsed) <= 3 * len("".join(fragments))


async def test_an_escape_after_the_first_slice_of_a_tool_result_hides_nothing():
    model = Script(["ok"])
    output = "log " * SLICE + '{"note": "the \\u0042AD word"}'
    call = ToolCall(id="c", name="read", arguments={})
    history = [
        Message(role="assistant", content=(call,)),
        Message(role="tool", content=(ToolResult(call_id="c", name="read", output=output),)),
    ]
    guard = Guard(["BAD"], on="tool_result", action="redact")
    await Client(model, plugins=[guard]).run(history)
    sent = model.requests[0].messages[-1].content[0].output
    assert sent.endswith('{"note": "the [redacted] word"}')


def a_rule():
    return Rules([Rule.from_text("---\ncondition: 'print\\('\n---\nUse logging.", name="r")])


@pytest.mark.parametrize("as_call", [False, True], ids=["text", "call"])
@pytest.mark.parametrize(
    ("make", "blocked"),
    [
        (lambda: Guard([r"\bBAD\b"]), "BAD"),
        (a_rule, "print(1)"),
        (Secrets, KEY),
        (Pii, "ada.lovelace@analytical.org"),
        (Links, "https://evil.test/a?b"),
        (Recital, PROMPT),
        (Loops, "again and again " * 400),
        (lambda: Schema(reply={"type": "array"}, tools={"write": {"type": "array"}}), "x"),
    ],
    ids=["guard", "rules", "secrets", "pii", "links", "recital", "loops", "schema"],
)
async def test_slices_change_no_outcome_of_a_bundled_plugin(monkeypatch, make, blocked, as_call):
    text = json.dumps({"content": f"First {blocked} and last."})
    reply = tool_input(text) if as_call else [text]

    async def outcome(size):
        monkeypatch.setattr(limits, "DELTA_CHARACTERS", size)
        seen = await play(reply, make(), system=PROMPT, client={"max_retries": 0})
        return seen.result.text, [(found.action, found.rule) for found in seen.result.findings]

    whole = await outcome(len(text))
    assert whole[1]
    for size in (1, 3, 17):
        assert await outcome(size) == whole
