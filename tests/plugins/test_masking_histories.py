"""Masking a history that comes again: what is scanned, what is kept, and who else gets to run."""

import functools
import gc
import json
import types

import anyio
import pytest
from anyio.lowlevel import checkpoint
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import (
    Client,
    Guard,
    ImagePart,
    Message,
    PluginError,
    ReasoningPart,
    Request,
    ToolCall,
    ToolResult,
    hookimpl,
)
from streamhooks._util import pacing
from streamhooks.policy import Pacer, TextCache
from streamhooks_pii import Pii, known_values, vault
from streamhooks_pii.known_values import NO_VALUES, KnownValues
from streamhooks_pii.request_texts import texts_of
from streamhooks_secrets import Secrets
from tests.support.runs import Script, plugin, watch

KEY = "ghp_" + "Zq7" * 12
PASSWORD = "hunter" + "2x9"
SSN = "536" + "221234"
LINE = "MIIEvQIBADAN" + "BgkqhkiG9w0BAQEFAASC" * 2
PEM = "-----BEGIN " + f"PRIVATE KEY-----\n{LINE}\n-----END PRIVATE KEY-----"
BOTH = pytest.mark.parametrize("make", [Pii, Secrets])


def user(text):
    return Message(role="user", content=text)


def masked(masker, *texts):
    request = Request(messages=tuple(map(user, texts)))
    return [message.text for message in masker.stream_request(request, {}).messages]


def finished(work):
    return Pacer.hook(lambda: work)()


@pytest.fixture
def scans(monkeypatch):
    """A list with an item for each text that masking has scanned."""
    opened = []
    scan = Guard.scan
    monkeypatch.setattr(Guard, "scan", lambda self: opened.append(self) or scan(self))
    return opened


@pytest.fixture
def every_step_pauses(monkeypatch):
    monkeypatch.setattr(pacing, "TURN_SECONDS", 0)


@BOTH
async def test_only_the_new_message_is_scanned(make, scans):
    model = Script(["ok"], ["ok"])
    client = Client(model, plugins=[make(mask=True)])
    history = [user(f"{number}: ann@example.com has {KEY}") for number in range(30)]
    await client.run(history)
    assert len(scans) == 30
    await client.run([*history, user("More.")])
    assert len(scans) == 31
    assert model.requests[1].messages[:30] == model.requests[0].messages != tuple(history)


def test_old_texts_are_searched_only_for_new_values(monkeypatch):
    looked_for = []
    may_have = vault._may_have

    def noting(raw, search, **options):
        looked_for.append((raw, list(search.values)))
        return may_have(raw, search, **options)

    monkeypatch.setattr(vault, "_may_have", noting)
    pii = Pii(mask=True)
    masked(pii, "a@example.com")
    looked_for.clear()
    masked(pii, "a@example.com", "Hi")
    masked(pii, "a@example.com", "Hi", "b@example.com")
    assert looked_for == [
        ("Hi", ["a@example.com"]),
        ("a@example.com", ["b@example.com"]),
        ("Hi", ["b@example.com"]),
        ("b@example.com", ["a@example.com", "b@example.com"]),
    ]


@pytest.mark.parametrize(
    ("old", "expected"),
    [
        (f"id {SSN}", "id [SSN_1]"),
        (json.dumps({"id": f"\n{SSN}"}), json.dumps({"id": "\n[SSN_1]"})),
        (f'["\\u0035{SSN[1:]}"]', '["[SSN_1]"]'),
    ],
    ids=["plain", "after an escape", "with an escape"],
)
def test_a_new_value_is_masked_in_a_remembered_text_for_its_own_caller_only(old, expected):
    pii = Pii(mask=True)
    assert masked(pii, old) == [old]
    assert masked(pii, old, f"SSN: {SSN}")[0] == expected
    assert masked(pii, old) == [old]
    assert masked(pii, old, "ann@example.com") == [old, "[EMAIL_1]"]


FRAGMENTS = [
    *("ann@example.com", "j\u00fcrgen@example.com", "+1 415 555 2671", f"SSN: {SSN}", SSN),
    *(KEY, f"postgres://bob:{PASSWORD}@db/x", PASSWORD, PEM, LINE, "+" + LINE),
    *("[EMAIL_1]", "word", "\n", '"', "\\", "\ud83d", "." * 500),
]
TEXTS = st.builds(
    lambda words, wrap: wrap(" ".join(words)),
    st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=3),
    st.sampled_from([str, lambda text: json.dumps({"a": text})]),
)


@functools.cache
def with_capacity(make, capacity):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(vault, "MOST_REMEMBERED", capacity)
        return make(mask=True)


@BOTH
@given(
    texts=st.lists(TEXTS, min_size=5, max_size=5),
    cuts=st.lists(st.tuples(st.integers(0, 2), st.integers(1, 5)), min_size=2, max_size=6),
)
def test_the_result_is_the_same_with_the_cache_cold_warm_evicting_and_off(make, texts, cuts):
    for start, end in cuts:
        history = texts[start:end]
        expected = masked(with_capacity(make, 0), *history)
        for capacity in (100_000, 100_000, 8):
            assert masked(with_capacity(make, capacity), *history) == expected


def reachable_from(root):
    """The caches and the strings that an object keeps alive, short of code."""
    seen, waiting = {}, [root]
    while waiting:
        item = waiting.pop()
        is_code = isinstance(item, type | types.ModuleType | types.FunctionType)
        if id(item) not in seen and not is_code:
            seen[id(item)] = item
            waiting += gc.get_referents(item)
            waiting += item if isinstance(item, dict) else ()  # keys that are strings are not given
    caches = [item for item in seen.values() if isinstance(item, TextCache)]
    return caches, [repr(item) for item in seen.values() if isinstance(item, str | bytes)]


@BOTH
def test_a_plugin_keeps_a_bounded_number_of_entries_and_no_text(make, monkeypatch):
    monkeypatch.setattr(vault, "MOST_REMEMBERED", 20)
    masker = make(mask=True)
    for number in range(50):
        masked(masker, f"Kestrel {number}: ann@example.com has {KEY}")
    [cache], strings = reachable_from(masker)
    assert 0 < len(cache) <= 10
    assert [text for text in strings if "Kestrel" in text or "ann@" in text or KEY in text] == []


@given(
    values=st.lists(st.text("ab", min_size=1, max_size=16), min_size=1, unique=True),
    filler=st.lists(st.text("ab ", max_size=7), min_size=1),
    uses_index=st.booleans(),
)
def test_every_place_of_a_known_value_is_found(values, filler, uses_index):
    text = "".join(value + gap for value, gap in zip(values, filler, strict=False))
    known = KnownValues(TextCache(0).key, ())
    for value in values:
        known.add("kind", value)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(known_values, "_PROBES_A_STEP", 3)
        if uses_index:
            patch.setattr(known_values, "_FEW", 0)
            patch.setattr(known_values, "_WORTH_AN_INDEX", 1)
        found = finished(known.search_after(NO_VALUES).spans_in(text))
    assert sorted(found) == sorted(
        ("kind", start, start + len(value))
        for value in values
        for start in range(len(text))
        if text.startswith(value, start)
    )


def test_the_texts_of_a_message_are_those_that_map_text_rewrites():
    data = {"a": ["1", {"b": ("2", 3, None)}]}
    parts = [
        "3",
        ReasoningPart(text="4"),
        ImagePart(url="https://example.com/a.png"),
        ToolCall(id="c", name="t", arguments=data),
        ToolCall(id="d", name="t", arguments=data, provider_executed=True),
        ToolResult(call_id="c", output=data),
        ToolResult(call_id="d", output="5", provider_executed=True),
    ]
    message = Message(role="assistant", content=parts)
    rewritten = []
    message.map_text(lambda text: rewritten.append(text) or text)
    assert texts_of(message) == rewritten == ["3", "4", *"12" * 3]


@pytest.mark.parametrize("wrap", [str, json.dumps], ids=["text", "json"])
def test_a_value_is_masked_wherever_a_slice_ends(wrap):
    pii, secrets = Pii(mask=True), Secrets(mask=True)
    [placeholder] = masked(secrets, KEY)
    for length in range(450, 515):
        text = f"{'.' * length}\n j\u00fcrgen@example.com {KEY}\n"
        expected = f"{'.' * length}\n [EMAIL_1] {placeholder}\n"
        assert masked(pii, *masked(secrets, wrap(text))) == [wrap(expected)]


LONG = "Some words, and ann@example.com. " * 200


@BOTH
@pytest.mark.usefixtures("every_step_pauses")
@pytest.mark.parametrize("text", [LONG, json.dumps([LONG, "\n"])], ids=["text", "json"])
def test_other_tasks_run_while_one_long_message_is_masked(make, text, backend, monkeypatch):
    fed_in_each_turn = [0]
    scan = Guard.scan

    def counting_scan(guard):
        inner = scan(guard)

        def feed(piece):
            fed_in_each_turn[-1] += len(piece)
            return inner.feed(piece)

        return types.SimpleNamespace(feed=feed, finish=inner.finish)

    async def count_turns():
        while True:
            fed_in_each_turn.append(0)
            await checkpoint()

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(count_turns)
            await Client(Script(["ok"]), plugins=[make(mask=True)]).run(text)
            tasks.cancel_scope.cancel()

    monkeypatch.setattr(Guard, "scan", counting_scan)
    anyio.run(main, backend=backend)
    assert sum(fed_in_each_turn) >= len(LONG)
    assert max(fed_in_each_turn) <= 512


@BOTH
@pytest.mark.usefixtures("every_step_pauses")
def test_a_run_that_is_cancelled_midway_sends_nothing_and_spoils_nothing(make, backend, scans):
    model, masker = Script(["ok"]), make(mask=True)
    text = f"{LONG} {KEY} bob@example.com"

    async def main():
        client = Client(model, plugins=[masker])
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(client.run, text)
            while not scans:
                await checkpoint()
            tasks.cancel_scope.cancel()
        assert model.requests == []
        await client.run(text)

    anyio.run(main, backend=backend)
    assert len(scans) == 2
    assert [model.requests[0].messages[0].text] == masked(make(mask=True), text) != [text]


@BOTH
@pytest.mark.usefixtures("every_step_pauses")
async def test_a_scan_that_fails_sends_nothing_and_is_not_remembered(make, monkeypatch):
    model = Script(["ok"])
    client = Client(model, plugins=[make(mask=True)])
    broken = types.SimpleNamespace(feed=lambda _: [], finish=lambda: 1 / 0)
    monkeypatch.setattr(Guard, "scan", lambda _: broken)
    for _ in range(2):
        seen = await watch(client.stream(LONG[:2000]))
        assert (type(seen.result.error), model.requests) == (PluginError, [])


async def test_paced_work_has_no_time_limit_but_what_it_awaits_has(every_step_pauses):
    async def error_with(answer):
        @Pacer.hook
        def stream_request():
            yield from [None] * 100
            return answer()

        paced = plugin(stream_request=stream_request)
        client = Client(Script(["ok"]), plugins=[paced], hook_timeout=1e-9)
        return (await watch(client.stream("Hi"))).result.error

    assert await error_with(lambda: None) is None
    assert "did not answer" in str(await error_with(anyio.sleep_forever))


@pytest.mark.usefixtures("every_step_pauses")
@pytest.mark.parametrize("copies_attributes", [False, True])
async def test_a_subclass_gets_a_request_from_the_hook_that_it_overrides(copies_attributes):
    def stream_request(self, request, run_state):
        return Pii.stream_request(self, request, run_state).map_text(str.lower)

    if copies_attributes:
        stream_request = functools.wraps(Pii.stream_request)(stream_request)
    quiet = type("Quiet", (Pii,), {"stream_request": hookimpl(stream_request)})
    model = Script(["ok"])
    await Client(model, plugins=[quiet(mask=True)]).run("To ann@example.com")
    assert model.requests[0].messages[0].text == "to [email_1]"
