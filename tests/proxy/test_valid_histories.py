"""Every request that the proxy sends upstream is one that the API accepts, in a retry and after."""

import json

import openai
import pytest
from google import genai
from hypothesis import given, seed

from streamhooks import Client
from streamhooks.proxy import Proxy
from tests.support.proxies import serving
from tests.support.strict import targets
from tests.support.strict.api import objects_with
from tests.support.strict.callers import Caller, ChatCaller, MessagesCaller, ResponsesCaller
from tests.support.strict.conversations import (
    ANSWERS,
    IMAGE,
    SYSTEM,
    TOOL,
    Script,
    conversations,
    examples,
    plugins,
)
from tests.support.strict.fake import Fake

pytestmark = pytest.mark.slow


class GeminiCaller(Caller):
    """It keeps each reply as one turn, as Gemini CLI does."""

    @staticmethod
    def connect(url):
        return genai.Client(api_key="callers-key", vertexai=False, http_options={"base_url": url})

    def begin(self, turn, question):
        image = {"inline_data": {"mime_type": "image/png", "data": IMAGE}}
        self.history.append({"role": "user", "parts": [*[image] * turn.image, {"text": question}]})

    def body(self):
        config = {}
        if self.conversation.system:
            config["system_instruction"] = SYSTEM
        if self.conversation.tools:
            config["tools"] = [{"function_declarations": [{"name": TOOL}]}]
        return {"model": self.target.model, "contents": list(self.history), "config": config}

    def send(self, body):
        if self.stream:
            chunks = self.sdk.models.generate_content_stream(**body)
        else:
            chunks = [self.sdk.models.generate_content(**body)]
        parts = [part for chunk in chunks for part in chunk.parts or ()]
        self.history.append({"role": "model", "parts": parts})
        calls = [part.function_call for part in parts if part.function_call]
        if calls:
            self.history.append({"role": "user", "parts": [self.answer(call) for call in calls]})

    def answer(self, call):
        response = {"output": ANSWERS[call.args["query"]]}
        return {"function_response": {"id": call.id, "name": call.name, "response": response}}


CASES = [
    pytest.param(target, kind, id=str(target))
    for kind, group in {
        ChatCaller: targets.CHAT,
        ResponsesCaller: [*targets.RESPONSES, targets.CHAINED_RESPONSES],
        MessagesCaller: [*targets.MESSAGES, targets.PROGRAMMATIC_MESSAGES],
        GeminiCaller: [target for target in targets.OTHER_WIRES if target.provider == "gemini"],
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
