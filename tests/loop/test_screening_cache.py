"""A history that comes again is not screened again, where that cannot change the outcome."""

import json

import anyio
import pytest
from anyio.lowlevel import checkpoint

from streamhooks import (
    Abort,
    Client,
    Detector,
    Flag,
    Guard,
    Judge,
    Message,
    Pending,
    Shadow,
    ToolCall,
    ToolResult,
    hookimpl,
)
from streamhooks._util import pacing
from streamhooks.client.async_client import runner_of
from streamhooks.hooks import screening_cache
from streamhooks.loop.part_review import PartReview
from streamhooks.policy import JsonStrings
from streamhooks_links import Links
from streamhooks_pii import Pii
from streamhooks_rules import Rules
from streamhooks_secrets import Secrets
from tests.support.rules import rule
from tests.support.runs import Script, plugin, watch

ON = ("input", "tool_result")
KEY = "AKIA" + "Q3ZT" * 4


def user(*texts):
    return Message(role="user", content=texts)


def result(output, tool="look"):
    call = ToolCall(id="c", name=tool, arguments={})
    return [
        Message(role="assistant", content=(call,)),
        Message(role="tool", content=(ToolResult(call_id="c", output=output),)),
    ]


RECORD = {"note": f"Kestrel\n{KEY}", "to": "ann@example.com", "card": 4111111111111111}
HISTORY = [
    user("Nothing here."),
    user("Kes", "trel at https://evil.test/a"),
    user("trel at https://evil.test/a"),
    user(json.dumps(RECORD)),
    *result(RECORD),
    *result(json.dumps(RECORD)),
    *result(json.dumps(RECORD), "other"),
    *result("Falcon"),
    user("Falcon"),
]
MAKERS = {
    "guard": lambda: [Guard("Kestrel", on=ON, action="redact")],
    "withholding": lambda: [Guard("Falcon", on="tool_result", correction="No.")],
    "blocking": lambda: [Guard("Falcon", on=ON, action="stop")],
    "rules": lambda: [Rules(rule("words: [Kestrel]\nscope: input, tool_result\naction: warn"))],
    "bundled": lambda: [Secrets(on=ON), Pii(on=ON), Links(on=ON)],
}


@pytest.fixture
def reviews(monkeypatch):
    """The text of each part that the plugins were shown."""
    texts = []
    begin = PartReview.begin
    monkeypatch.setattr(
        PartReview, "begin", lambda self: texts.append(self.part.text) or begin(self)
    )
    return texts


class Chat:
    def __init__(self, *plugins, **options):
        self.model = Script(*[["ok"]] * 20)
        self.client = Client(self.model, plugins=plugins, **options)

    async def send(self, messages, client=None):
        self.model.requests.clear()
        outcome = (await watch((client or self.client).stream(messages))).result
        return [sent.messages for sent in self.model.requests], outcome.findings, str(outcome.error)


@pytest.mark.parametrize("name", MAKERS)
async def test_the_outcome_is_the_same_with_the_cache_cold_warm_evicting_and_off(name, monkeypatch):
    outcomes = []
    for capacity in (0, 6, 100_000):
        monkeypatch.setattr(screening_cache, "MOST_REMEMBERED", capacity)
        chat = Chat(*MAKERS[name]())
        outcomes += [await chat.send(HISTORY), await chat.send(HISTORY)]
        assert len(runner_of(chat.client).plugins.screened) <= capacity
    assert outcomes[0][1]
    assert outcomes == [outcomes[0]] * 6


@pytest.mark.parametrize("name", ["guard", "rules", "bundled"])
async def test_only_the_new_message_is_screened(name, reviews):
    chat = Chat(*MAKERS[name]())
    await chat.send(HISTORY)
    reviews.clear()
    await chat.send([*HISTORY, user("More.")], chat.client.with_options(max_retries=1))
    assert reviews == ["More."]


async def test_no_text_is_kept():
    chat = Chat(*MAKERS["bundled"](), *MAKERS["withholding"]())
    await chat.send(HISTORY)
    kept = repr(vars(runner_of(chat.client).plugins.screened))
    assert "Outcome" in kept
    assert [
        word for word in (KEY, "ann@", "evil", "4111", "Falcon", "Nothing") if word in kept
    ] == []


class Subclass(Guard):
    pass


@pytest.mark.parametrize(
    "make",
    [
        lambda: Guard("x", on=ON, validate=bool),
        lambda: Guard(Detector("x", "x", locate=lambda _: []), on=ON),
        lambda: Guard("x", on=ON, view=JsonStrings(skip=bool)),
        lambda: Subclass("x", on=ON),
        lambda: Judge(lambda text: None, on=ON),
        lambda: Rules(rule("words: [x]\nscope: input\nshadow: true")),
    ],
    ids=["validate", "locate", "view", "subclass", "judge", "shadow rule"],
)
async def test_a_plugin_that_may_change_its_mind_is_asked_each_time(make, reviews):
    chat = Chat(make(), Guard("y", on=ON, name="other"))
    await chat.send([user("Hi")])
    await chat.send([user("Hi")])
    assert reviews == ["Hi", "Hi"]


def opted_in(hook):
    made = plugin(stream_passage_end=hook)
    made.screens, made.cache_screening = {"input"}, True
    return made


async def test_neither_a_slow_check_nor_a_failure_in_shadow_is_remembered(reviews):
    async def check():
        return Flag("late")

    slow = Chat(opted_in(lambda: Pending(None, check)))
    broken = Chat(opted_in(lambda: 1 / 0), shadow=["p"])
    for chat in (slow, slow, broken, broken):
        await chat.send([user("Hi")])
    assert reviews == ["Hi"] * 4


async def test_a_late_finding_is_not_remembered_for_the_text_that_was_being_screened():
    has_moved_on, has_answered = anyio.Event(), anyio.Event()

    async def check():
        await has_moved_on.wait()
        has_answered.set()
        return Flag("about the first text")

    async def screen(passage):
        if passage.text == "first":
            return Shadow(Pending(None, check))
        has_moved_on.set()
        await has_answered.wait()
        return None

    chat = Chat(opted_in(screen))
    _, findings, _ = await chat.send([user("first"), user("second")])
    assert [finding.reason for finding in findings] == ["about the first text"]
    _, findings, _ = await chat.send([user("second")])
    assert findings == ()


class Steady:
    screens = "input"
    cache_screening = True

    @hookimpl
    def stream_passage_end(self):
        return None


class ByCaller:
    @hookimpl
    def stream_passage_end(self, passage, run):
        if passage.type == "input" and run.session_id != "staff":
            return Abort("not for guests")
        return None


class Heir(ByCaller, Steady):
    pass


class Wrapper(ByCaller):
    guard = Guard("Falcon", on="input")

    def __getattr__(self, name):
        return getattr(self.guard, name)


async def test_a_class_may_allow_caching(reviews):
    chat = Chat(Steady())
    for _ in range(2):
        await chat.send([user("Hi")])
    assert reviews == ["Hi"]


@pytest.mark.parametrize("make", [Heir, Wrapper])
async def test_caching_is_neither_inherited_nor_forwarded(make):
    client = Chat(make()).client
    staff = await watch(client.stream("Hi", session_id="staff"))
    guest = await watch(client.stream("Hi", session_id="guest"))
    assert staff.result.error is None
    assert "not for guests" in str(guest.result.error)


async def test_clients_of_one_family_with_other_plugins_share_no_outcome():
    chat = Chat(Guard("Falcon", on=ON, action="redact", name="g"))
    others = [
        chat.client.with_options(shadow=["g"]),
        chat.client.with_options(plugins=[Guard("Kestrel", on=ON, action="redact", name="g")]),
        chat.client.with_options(add_plugins=[Guard("Kestrel", on=ON, action="redact")]),
    ]
    sent = [await chat.send([user("Falcon Kestrel")], each) for each in (chat.client, *others)]
    assert [requests[0][0].text for requests, _, _ in sent] == [
        "[redacted] Kestrel",
        "Falcon Kestrel",
        "Falcon [redacted]",
        "[redacted] [redacted]",
    ]


async def test_a_caller_cannot_change_the_findings_of_another():
    chat = Chat(Guard("Falcon", on=ON, action="warn"))
    for _ in range(3):
        _, [finding], _ = await chat.send([user("Falcon")])
        assert finding.data.pop("pattern") == 0


def test_other_tasks_run_between_short_messages(backend, monkeypatch, reviews):
    monkeypatch.setattr(pacing, "TURN_SECONDS", 0)
    counts = set()

    async def look():
        while True:
            counts.add(len(reviews))
            await checkpoint()

    async def main():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(look)
            await Chat(Guard("x", on=ON)).send([user(str(number)) for number in range(20)])
            tasks.cancel_scope.cancel()

    anyio.run(main, backend=backend)
    assert counts >= set(range(20))
