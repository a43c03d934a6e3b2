"""Which requests are guarded, which pass, and which are refused. Refusing is the default."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import partial

from streamhooks._util.http_response import Headers
from streamhooks.relay.anthropic.request_adapter import AnthropicRequestAdapter
from streamhooks.relay.anthropic.writer import AnthropicWriter
from streamhooks.relay.chat.request_adapter import ChatRequestAdapter
from streamhooks.relay.chat.writer import ChatWriter
from streamhooks.relay.failures import Refusal
from streamhooks.relay.headers import value_of
from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.responses.request_adapter import ResponsesRequestAdapter
from streamhooks.relay.responses.writer import ResponsesWriter
from streamhooks.relay.writer import ResponseWriter
from streamhooks.wires import anthropic, openai_chat, openai_responses
from streamhooks.wires.codec import Wire
from streamhooks.wires.openai_responses.decode import ResponsesDecoder


@dataclass(frozen=True, slots=True)
class Route:
    """All that differs between the APIs that are guarded."""

    wire: Wire
    adapter: type[RequestAdapter]
    writer: type[ResponseWriter]


_GUARDED = {
    "/chat/completions": Route(openai_chat.WIRE, ChatRequestAdapter, ChatWriter),
    "/responses": Route(
        replace(openai_responses.WIRE, decoder=partial(ResponsesDecoder, relayed=True)),
        ResponsesRequestAdapter,
        ResponsesWriter,
    ),
    "/messages": Route(anthropic.WIRE, AnthropicRequestAdapter, AnthropicWriter),
}
_PASSING = {
    "GET": re.compile(r"/models(?:/\w[\w.:@+-]*)*"),
    "POST": re.compile("/embeddings|/moderations|/messages/count_tokens|/responses/input_tokens"),
}
_STORED = re.compile(r"/(?:responses|chat/completions|conversations)(?:/.*)?")


def find_route(method: str, path: str, *, any_base: bool) -> Route | None:
    """`None` for a request that makes no text, and so passes as it is.

    With `any_base`, the path may begin as an SDK's base URL does, and not only with /v1.
    """
    is_api = any_base or path.startswith("/v1/")
    message = f"streamhooks does not check {method} {path}, so it refuses it"
    if not is_api:
        raise Refusal(message, status=404)
    endings = _without_base(path) if any_base else [path.removeprefix("/v1")]
    for rest in endings:
        if method == "POST" and rest in _GUARDED:
            return _GUARDED[rest]
        if method in _PASSING and _PASSING[method].fullmatch(rest):
            return None
        if method == "GET" and _STORED.fullmatch(rest):
            raise Refusal(f"streamhooks cannot check a stored response, so it refuses GET {path}")
    raise Refusal(message)


def speaks_anthropic(path: str, headers: Headers) -> bool:
    return "/messages" in path or value_of(headers, b"anthropic-version") is not None


def _without_base(path: str) -> list[str]:
    """Each ending of the path, the longest first. A thread's messages are not Anthropic's."""
    steps = path.split("/")
    if "threads" in steps or "chatkit" in steps:
        return []
    return ["/" + "/".join(steps[start:]) for start in range(1, len(steps))]
