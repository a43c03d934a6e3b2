"""Every marked fast path is taken by ordinary traffic, and changes nothing but the time."""

import dataclasses
import json

import anyio
import httpx
import pytest

from benchmarks.histories import PATHS, agent_turns, request_body
from benchmarks.replies import events_for
from fuzz.fast_paths import all_fast_paths, counted, switched_off
from streamhooks import Client, Guard, Hold, events
from streamhooks.relay.body_encoder import encoded
from streamhooks.relay.routes import find_route
from streamhooks_rules import Rules
from tests.support.rules import rule
from tests.support.runs import watch

TEXT = (
    'A key is "sk-1234", or\n\tsk-\\ and caf\u00e9 \U0001f600. Never say pineapple; pine is fine.'
)
PATCH = "@@\n-an old line with sk-1234\n+a new line without a key\n"
CALL = json.dumps({"path": "a.py", "old_string": "sk-1234", "diff": PATCH, "content": TEXT})
REPLIES = [
    (wire, events_for(text, wire=wire, as_call=text is CALL))
    for wire in ("openai-chat", "openai-responses", "anthropic")
    for text in (TEXT, CALL)
]
REPLIES.append(("gemini", events_for(TEXT, wire="gemini", delta_size=9)))
BODIES = [(wire, [b"".join(reply)]) for wire, reply in REPLIES[:2]]


async def traffic():
    """The events of some guarded replies, sent an event at a time or as one body."""
    seen = []
    for action in ("redact", "warn"):
        plugins = [
            Guard(r"\w{0,3}?-\d+", action=action),
            Rules(rule(f"words: [pineapple]\naction: {action}")),
        ]
        for wire, chunks in [*REPLIES, *BODIES]:

            async def body(chunks=chunks):
                for chunk in chunks:
                    yield chunk

            transport = httpx.MockTransport(
                lambda _, body=body: httpx.Response(200, content=body())
            )
            async with httpx.AsyncClient(transport=transport) as http:
                connection = {"base_url": "http://127.0.0.1", "api_key": "k", "http_client": http}
                client = Client(f"{wire}:m", plugins=plugins, **connection)
                seen.append((await watch(client.stream("Hi"))).events)
    return seen


def histories():
    """What the plugins see of an agent's request on each relayed API, and what is sent on."""
    routes = {
        api: find_route("POST", PATHS[api].partition("?")[0], any_base=False) for api in PATHS
    }
    bodies = {api: json.loads(request_body(api, agent_turns(9))) for api in PATHS}
    return [(routes[api].adapter(body).request, encoded(body)) for api, body in bodies.items()]


@pytest.fixture(scope="module")
def with_all():
    with counted() as taken:
        return anyio.run(traffic), taken, histories()


@pytest.mark.parametrize("name", all_fast_paths())
def test_it_is_taken_and_the_plain_path_gives_the_same(name, with_all):
    expected, taken, requests = with_all
    assert taken[name] > 0
    with switched_off(name):
        assert anyio.run(traffic) == expected
        assert histories() == requests


def test_with_none_of_them(with_all):
    with switched_off():
        assert anyio.run(traffic) == with_all[0]
    actions = {finding.action for run in with_all[0] for finding in run[-1].result.findings}
    assert actions == {"abort", "flag", "replace"}


@pytest.mark.parametrize(
    "cls", [events.TextDelta, events.ReasoningDelta, events.ToolInputDelta, Hold]
)
def test_a_quick_init_builds_what_the_generated_one_does(cls):
    values = {field.name: object() for field in dataclasses.fields(cls)}
    plain = object.__new__(cls)
    cls.__init__.__wrapped__(plain, **values)
    assert cls(**values) == cls(*values.values()) == plain
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(plain, min(values), None)
