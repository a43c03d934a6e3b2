"""Every request that the proxy sends upstream is one that the API accepts, in a retry and after."""

import json

import openai
import pytest
from hypothesis import given, seed

from streamhooks import Client
from streamhooks.proxy import Proxy
from tests.support.proxies import serving
from tests.support.strict import targets
from tests.support.strict.api import objects_with
from tests.support.strict.callers import ChatCaller, MessagesCaller, ResponsesCaller
from tests.support.strict.conversations import Script, conversations, examples, plugins
from tests.support.strict.fake import Fake

pytestmark = pytest.mark.slow

CASES = [
    pytest.param(target, kind, id=str(target))
    for kind, group in {
        ChatCaller: targets.CHAT,
        ResponsesCaller: [*targets.RESPONSES, targets.CHAINED_RESPONSES],
        MessagesCaller: [*targets.MESSAGES, targets.PROGRAMMATIC_MESSAGES],
    }.items()
    for target in group
]


def marked_blocks(body):
    blocks = objects_with("cache_control", body)
    return sorted(json.dumps(block, sort_keys=True) for block in blocks)


def converse(caller, fake):
    for number, turn in enumerate(caller.conversation.turns):
        caller.begin(turn, f"Question {number}?")
        for _ in turn.steps:
            body, start = caller.body(), len(fake.exchanges)
            caller.send(body)
            for exchange in fake.exchanges[start:]:
                sent = exchange.sent.body
                assert marked_blocks(sent) == marked_blocks(body), json.dumps(sent)


def play(caller, server):
    script = Script(caller.conversation, caller.target)
    fake = Fake(caller.target.api).will_say(*script.replies)
    server.play(fake)
    try:
        converse(caller, fake)
    except openai.BadRequestError as error:
        # A stream names its response before any abort, so the proxy may have to refuse the chain.
        if not (caller.target.chained and caller.stream and "previous_response_id" in str(error)):
            raise
    else:
        assert len(fake.exchanges) == len(script.replies)
    finally:
        script.check(fake)  # it says more about a refusal than the SDK's error does


@pytest.mark.parametrize(("target", "kind"), CASES)
def test_no_request_is_refused(server, target, kind):
    """A stream through the proxy is always append-only. Whole replies take the other contexts."""
    proxy = Proxy(Client(plugins=plugins()), upstream=server.url + target.base_path)

    with serving(proxy) as url, kind.connect(url) as sdk:

        @seed(str(target))  # or every target would get the same conversations
        @examples(12)
        @given(conversations(target))
        def check(conversation):
            play(kind(sdk, target, conversation), server)

        check()
