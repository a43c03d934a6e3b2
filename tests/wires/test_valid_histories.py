"""Every request that `Client` builds is one that its provider accepts, in a retry and after it."""

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamhooks import Client, ImagePart, Message, ToolCall, ToolFailure, ToolResult
from tests.support.server import Server
from tests.support.strict import targets
from tests.support.strict.conversations import (
    ANSWERS,
    IMAGE,
    PREFILL,
    SYSTEM,
    SYSTEM_MESSAGE,
    TOOL,
    Script,
    conversations,
    examples,
    plugins,
)
from tests.support.strict.fake import Fake

pytestmark = pytest.mark.slow

TARGETS = [*targets.CHAT, *targets.RESPONSES, *targets.MESSAGES, *targets.OTHER_WIRES]
IMPORTED = [
    Message(role="user", content="What is it?"),
    Message(role="assistant", content=ToolCall(id="imported1", name=TOOL, arguments={"query": ""})),
    Message(role="tool", content=ToolResult(call_id="imported1", output="It is 7.")),
    Message(role="assistant", content="Seven."),
]


async def look_up(query: str):
    """Look something up."""
    if ANSWERS[query] is None:
        raise ToolFailure("It failed.")
    return ANSWERS[query]


def messages_of(turn, question):
    content = [ImagePart(data=IMAGE), question] if turn.image else question
    yield Message(role="user", content=content)
    if turn.system_message:
        yield Message(role="system", content=SYSTEM_MESSAGE)
    if turn.prefill:
        yield Message(role="assistant", content=PREFILL)


async def converse(ask, conversation, **settings):
    history = IMPORTED if conversation.imported else []
    for number, turn in enumerate(conversation.turns):
        result = await ask(
            [*history, *messages_of(turn, f"Question {number}?")],
            system=SYSTEM if conversation.system else None,
            tools=[look_up] if conversation.tools else [],
            **settings,
        )
        history = result.messages


@pytest.mark.parametrize("target", TARGETS, ids=str)
@examples(12)
@given(data=st.data())
async def test_no_request_is_refused(target, data):
    conversation = data.draw(conversations(target))
    script = Script(conversation, target)
    fake = Fake(target.api).will_say(*script.replies)

    with Server().play(fake) as server:
        # Plain HTTP needs no certificates, and to load them would take most of the time.
        async with httpx.AsyncClient(verify=False) as http:
            client = Client(
                f"{target.provider}:{target.model}",
                plugins=plugins(),
                autoload=False,
                base_url=server.url + target.base_path,
                api_key="test-key",
                http_client=http,
            )
            try:
                await converse(
                    client.run if conversation.streams else client.complete,
                    conversation,
                    append_only=conversation.append_only,
                    extra=conversation.fields(target),
                )
            finally:
                script.check(fake)  # it says more about a refusal than the run's error does

    assert len(fake.exchanges) == len(script.replies)
