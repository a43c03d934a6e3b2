"""Each recorded response gives an SDK the same result through the proxy as directly."""

import json

import anthropic
import openai
import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from streamhooks import Client, Guard
from streamhooks.proxy import Proxy
from streamhooks.relay.routes import find_route
from tests.support.proxies import serving
from tests.support.recordings import RECORDINGS
from tests.support.server import Reply, Server
from tests.support.shared import needs_shared
from tests.support.vendors import VENDORS

pytestmark = [needs_shared, pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")]

VENDOR_OF = {"openai-chat": "chat", "openai-responses": "responses", "anthropic": "messages"}
CASES = [recording for recording in RECORDINGS if recording.folder.parent.name in VENDOR_OF]
# It never matches, but holds the end of most deltas, so that they are cut up anew.
HOLDING = Guard(r"[a-z]{1,3}\x00", on=["text", "reasoning", "tool_input"])


@pytest.fixture(scope="module")
def upstream():
    with Server() as running:
        yield running


@pytest.fixture(scope="module", params=["plain", "holding"])
def proxy(request, upstream):
    client = Client(plugins=[HOLDING] * (request.param == "holding"), autoload=False)
    with serving(Proxy(client, upstream=upstream.url)) as url:
        yield url


def chat_result(sdk, request):
    """What its accumulator makes of a stream. Some servers' chunks are too much for that."""
    chunks = list(sdk.chat.completions.create(**request, stream=True))
    state = ChatCompletionStreamState()
    try:
        for chunk in chunks:
            state.handle_chunk(chunk)
    except (AssertionError, TypeError, RuntimeError):
        deltas = [choice.delta for chunk in chunks for choice in chunk.choices]
        return "".join(delta.content for delta in deltas if isinstance(delta.content, str))
    snapshot = state.current_completion_snapshot.to_dict()
    for choice in snapshot["choices"]:
        # We strip logprobs, and send the role once. `text` is Together's copy of the first delta.
        choice["logprobs"] = choice["text"] = choice["message"]["role"] = None
    return snapshot


def responses_result(sdk, request):
    events = list(sdk.responses.create(**request, stream=True))
    return {
        "text": "".join(e.delta for e in events if e.type == "response.output_text.delta"),
        "items": sorted(
            (
                (e.output_index, e.item.to_dict())
                for e in events
                if e.type.endswith("output_item.done")
            ),
            key=lambda pair: pair[0],
        ),
        "last": events[-1].type,
        "response": events[-1].response.to_dict(),
    }


def result_at(url, name, streaming):
    request, options = VENDORS[name].request(), {"api_key": "k", "max_retries": 0}
    try:
        if name == "messages":
            with anthropic.Anthropic(base_url=url, **options) as sdk:
                if not streaming:
                    return sdk.messages.create(**request).to_dict()
                with sdk.beta.messages.stream(**request) as stream:
                    return stream.get_final_message().to_dict()
        with openai.OpenAI(base_url=f"{url}/v1", **options) as sdk:
            if streaming:
                return (chat_result if name == "chat" else responses_result)(sdk, request)
            return (
                (sdk.chat.completions if name == "chat" else sdk.responses)
                .create(**request)
                .to_dict()
            )
    except (openai.APIError, anthropic.APIError) as error:
        return type(error), getattr(error, "status_code", None), error.body


def without_blanks(value):
    """To an SDK, a field that is null is one that is missing."""
    if isinstance(value, dict):
        return {k: without_blanks(v) for k, v in value.items() if v is not None}
    return list(map(without_blanks, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize("recording", CASES, ids=str)
def test_the_same_result(recording, upstream, proxy):
    case = recording.case
    headers = {"content-type": case["content_type"]} if case["content_type"] else {}
    upstream.play(Reply([recording.body], case["status"], headers))
    relayed = result_at(proxy, VENDOR_OF[case["wire"]], case["streaming"])
    # The SDK itself fails on the [DONE] that OpenRouter appends.
    body = recording.body.replace(b"data: [DONE]", b"") if case["wire"] == "anthropic" else None
    upstream.play(Reply([body or recording.body], case["status"], headers))
    direct = result_at(upstream.url, VENDOR_OF[case["wire"]], case["streaming"])
    assert without_blanks(relayed) == without_blanks(direct)


WITH_REQUESTS = [recording for recording in CASES if (recording.folder / "request.json").exists()]


@pytest.mark.parametrize("recording", WITH_REQUESTS, ids=str)
def test_a_request_survives_being_read_and_written(recording):
    body = json.loads((recording.folder / "request.json").read_text())
    body.pop("background", None)
    path = VENDORS[VENDOR_OF[recording.case["wire"]]].path
    adapter = find_route("POST", path, any_base=False).adapter(body)
    marked = adapter.body_for(adapter.request.map_text(lambda text: text and text + "\u00a7"))
    assert "\u00a7" in json.dumps(marked, ensure_ascii=False)
    again = type(adapter)(json.loads(json.dumps(marked, ensure_ascii=False).replace("\u00a7", "")))
    assert again.request.to_dicts() == adapter.request.to_dicts()
    if isinstance(body.get("input"), str):
        body["input"] = [{"role": "user", "content": body["input"]}]
    assert without_blanks(adapter.body_for(adapter.request)) == without_blanks(body)
