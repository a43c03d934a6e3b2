"""All that differs between the APIs that the relay speaks, in one object for each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import parse_qs

from streamhooks._util.http_response import Headers
from streamhooks.relay import failures
from streamhooks.relay.anthropic.request_adapter import AnthropicRequestAdapter
from streamhooks.relay.anthropic.writer import AnthropicWriter
from streamhooks.relay.chat.request_adapter import ChatRequestAdapter
from streamhooks.relay.chat.writer import ChatWriter
from streamhooks.relay.failures import Refusal
from streamhooks.relay.gemini import paths as gemini_paths
from streamhooks.relay.gemini.request_adapter import GeminiCountAdapter, GeminiRequestAdapter
from streamhooks.relay.gemini.writer import GeminiWriter
from streamhooks.relay.headers import value_of
from streamhooks.relay.responses.request_adapter import ResponsesRequestAdapter
from streamhooks.relay.responses.writer import ResponsesWriter
from streamhooks.relay.route_kinds import PromptRoute, ReplyRoute, Route
from streamhooks.wires import anthropic, gemini, openai_chat, openai_responses
from streamhooks.wires.codec import Json
from streamhooks.wires.openai_responses.decode import ResponsesDecoder


@dataclass(frozen=True, slots=True, kw_only=True)
class Api:
    """One vendor's API. The proxy has one upstream for each, under its `name`."""

    name: str
    #: How its paths begin.
    versions: tuple[str, ...] = ("/v1",)
    routes: tuple[Route, ...]
    #: Headers that only its clients send. They decide for a path that several APIs have.
    own_headers: tuple[bytes, ...] = ()
    #: A regular expression that finds its paths, those that we refuse included.
    own_paths: str | None = None
    key_header: bytes
    key_prefix: str = ""
    #: The parameter of the query in which a client may give its key instead.
    key_parameter: str | None = None
    error_body: Callable[[Refusal], Json]
    #: Makes the list of models of a proxy that serves one, from its name and its provider's.
    model_list: Callable[[str, str], Json]

    def route_for(self, method: str, path: str, *, any_base: bool) -> Route | None:
        for ending in self.endings_of(path, any_base=any_base):
            for route in self.routes:
                if route.matches(method, ending):
                    return route
        return None

    def endings_of(self, path: str, *, any_base: bool) -> list[str]:
        """What follows the version. With `any_base` it is each ending, the longest first."""
        if not any_base:
            return [path.removeprefix(v) for v in self.versions if path.startswith(f"{v}/")]
        steps = path.split("/")
        if "threads" in steps or "chatkit" in steps:  # a thread's messages are not Anthropic's
            return []
        return ["/" + "/".join(steps[start:]) for start in range(1, len(steps))]

    def is_used_by(self, headers: Headers, query: str) -> bool:
        has_header = any(value_of(headers, name) is not None for name in self.own_headers)
        return has_header or bool(self.keys_in(query))

    def keys_in(self, query: str) -> list[str]:
        return parse_qs(query).get(self.key_parameter, []) if self.key_parameter else []


def _model_list(name: str, provider: str) -> Json:
    """With the fields that both OpenAI's and Anthropic's SDKs look for."""
    model = {"id": name, "object": "model", "created": 0, "owned_by": provider}
    model |= {"type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
    return {"object": "list", "data": [model], "has_more": False}


def _gemini_model_list(name: str, provider: str) -> Json:
    model = {"name": f"models/{name}", "displayName": name}
    return {"models": [model | {"supportedGenerationMethods": ["generateContent"]}]}


_MODELS = Route(method="GET", path=r"/models(?:/\w[\w.:@+-]*)*")
_RESPONSES = replace(openai_responses.WIRE, decoder=partial(ResponsesDecoder, relayed=True))

OPENAI = Api(
    name="openai",
    routes=(
        ReplyRoute(
            path="/chat/completions",
            wire=openai_chat.WIRE,
            adapter=ChatRequestAdapter,
            writer=ChatWriter,
        ),
        ReplyRoute(
            path="/responses",
            wire=_RESPONSES,
            adapter=ResponsesRequestAdapter,
            writer=ResponsesWriter,
        ),
        PromptRoute(path="/responses/compact", wire=_RESPONSES, adapter=ResponsesRequestAdapter),
        PromptRoute(
            path="/responses/input_tokens",
            wire=_RESPONSES,
            adapter=ResponsesRequestAdapter,
            makes_text=False,
        ),
        Route(path="/embeddings|/moderations"),
        _MODELS,
    ),
    key_header=b"authorization",
    key_prefix="Bearer ",
    error_body=failures.openai_error,
    model_list=_model_list,
)

ANTHROPIC = Api(
    name="anthropic",
    routes=(
        ReplyRoute(
            path="/messages",
            wire=anthropic.WIRE,
            adapter=AnthropicRequestAdapter,
            writer=AnthropicWriter,
        ),
        PromptRoute(
            path="/messages/count_tokens",
            wire=anthropic.WIRE,
            adapter=AnthropicRequestAdapter,
            makes_text=False,
        ),
        _MODELS,
    ),
    own_headers=(b"anthropic-version",),
    own_paths="/messages",
    key_header=b"x-api-key",
    error_body=failures.anthropic_error,
    model_list=_model_list,
)

GEMINI = Api(
    name="gemini",
    versions=("/v1beta", "/v1", "/v1alpha", "/v1beta1"),
    routes=(
        ReplyRoute(
            path=f"{gemini_paths.MODEL}:(?:generateContent|streamGenerateContent)",
            wire=gemini.WIRE,
            adapter=GeminiRequestAdapter,
            target=gemini_paths.target_in_path,
            writer=GeminiWriter,
        ),
        PromptRoute(
            path=f"{gemini_paths.MODEL}:countTokens",
            wire=gemini.WIRE,
            adapter=GeminiCountAdapter,
            target=gemini_paths.target_in_path,
            makes_text=False,
        ),
        Route(path=f"{gemini_paths.MODEL}:(?:embedContent|batchEmbedContents)"),
        Route(method="GET", path=gemini_paths.MODELS),
    ),
    own_headers=(b"x-goog-api-key", b"x-goog-api-client"),
    own_paths="^/v1(?:beta|alpha)(?!/openai)",
    key_header=b"x-goog-api-key",
    key_parameter="key",
    error_body=failures.gemini_error,
    model_list=_gemini_model_list,
)

APIS = (OPENAI, ANTHROPIC, GEMINI)
