"""The providers and models that the property tests talk to, and what a caller may send to each."""

from dataclasses import KW_ONLY, dataclass, field, replace

from tests.support.strict import openai_chat as chat
from tests.support.strict import openai_responses as responses
from tests.support.strict.anthropic import ANTHROPIC
from tests.support.strict.api import Api
from tests.support.strict.bedrock import BEDROCK
from tests.support.strict.cohere import COHERE
from tests.support.strict.gemini import GEMINI
from tests.support.strict.gemini_interactions import INTERACTIONS
from tests.support.strict.ollama import OLLAMA


@dataclass(frozen=True)
class Prefill:
    """The fields that ask for a prefill, in its message and in the body, and what it goes with."""

    in_message: dict = field(default_factory=dict)
    in_body: dict = field(default_factory=dict)
    with_tools: bool = True


@dataclass(frozen=True)
class Target:
    provider: str
    model: str
    api: Api
    _: KW_ONLY
    #: Tells apart two targets with the same model.
    variant: str = ""
    base_path: str = ""
    #: The fields that turn thinking on, or `None` if the model does not think.
    thinking_on: dict | None = None
    thinking_off: dict = field(default_factory=dict)
    #: Whether it thinks in every reply once thinking is on.
    always_thinks: bool = False
    prefill: Prefill | None = None
    system_messages: bool = True
    images: bool = True
    cache_marks: bool = False
    programmatic_calls: bool = False
    #: Fields of every request from a caller of the proxy.
    fields: dict = field(default_factory=dict)
    #: Whether that caller sends `previous_response_id` in place of the history.
    chained: bool = False

    def __str__(self):
        name = f"{self.provider}:{self.model.rpartition('/')[2]}"
        return f"{name}-{self.variant}" if self.variant else name


_BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
_ADAPTIVE = {"thinking": {"type": "adaptive"}}
_THINKS_BY_DEFAULT = {
    "thinking_on": {},
    "thinking_off": {"thinking": {"type": "disabled"}},
    "always_thinks": True,
}
_CONTINUE = Prefill(in_body={"continue_final_message": True, "add_generation_prompt": False})

_DEEPSEEK = Target("deepseek", "deepseek-v4-pro", chat.DEEPSEEK, images=False, **_THINKS_BY_DEFAULT)
CHAT = [
    Target("openai", "gpt-5", chat.OPENAI),
    Target("openrouter", "anthropic/claude-haiku-4.5", chat.COMPATIBLE, cache_marks=True),
    Target("mistral", "mistral-small-latest", chat.MISTRAL, prefill=Prefill({"prefix": True})),
    _DEEPSEEK,
    replace(
        _DEEPSEEK,
        variant="beta",
        base_path="/beta",
        prefill=Prefill({"prefix": True}, with_tools=False),
    ),
    Target(
        "moonshot",
        "kimi-k2.6",
        chat.MOONSHOT,
        prefill=Prefill({"partial": True}),
        **_THINKS_BY_DEFAULT,
    ),
    Target("vllm", "Qwen/Qwen3-8B", chat.VLLM, thinking_on={}, prefill=_CONTINUE),
    Target(
        "vllm",
        "google/gemma-3-12b-it",
        chat.VLLM_WITH_GEMMA,
        prefill=_CONTINUE,
        system_messages=False,
    ),
    Target("llamacpp", "Qwen3-8B", chat.LLAMACPP, thinking_on={}, prefill=Prefill()),
]

_RESPONSES = Target("openai-responses", "gpt-5", responses.OPENAI, thinking_on={})
RESPONSES = [
    _RESPONSES,
    replace(_RESPONSES, provider="chatgpt", fields={"store": False}),
    Target("xai", "grok-4", responses.COMPATIBLE, thinking_on={}),
]
CHAINED_RESPONSES = replace(_RESPONSES, variant="chained", chained=True)

_CLAUDE = Target("anthropic", "claude-opus-5-5", ANTHROPIC, thinking_on=_ADAPTIVE, cache_marks=True)
MESSAGES = [
    _CLAUDE,
    replace(_CLAUDE, model="claude-opus-4-8"),
    replace(
        _CLAUDE,
        model="claude-haiku-4-5",
        thinking_on=_BUDGET,
        always_thinks=True,
        prefill=Prefill(),
        system_messages=False,
    ),
]
PROGRAMMATIC_MESSAGES = replace(_CLAUDE, variant="programmatic", programmatic_calls=True)

_ON_VERTEX = "projects/p/locations/global/publishers/google/models"
OTHER_WIRES = [
    Target("gemini", "gemini-2.5-flash", GEMINI, thinking_on={}, prefill=Prefill()),
    Target("gemini", "gemini-3.8-flash", GEMINI, thinking_on={}),
    Target("vertex", f"{_ON_VERTEX}/gemini-3.8-flash", GEMINI, thinking_on={}),
    Target("gemini-interactions", "gemini-3.8-flash", INTERACTIONS, thinking_on={}),
    Target("ollama", "qwen3", OLLAMA, thinking_on={}, prefill=Prefill()),
    Target("cohere", "command-a-reasoning", COHERE, thinking_on={}),
    Target(
        "bedrock",
        "us.anthropic.claude-opus-5-5",
        BEDROCK,
        thinking_on={"additionalModelRequestFields": _ADAPTIVE},
    ),
    Target("bedrock", "us.amazon.nova-pro-v1:0", BEDROCK),
    Target("bedrock", "us.meta.llama4-maverick-17b-instruct-v1:0", BEDROCK),
    Target("bedrock", "us.mistral.pixtral-large-2502-v1:0", BEDROCK),
    Target("bedrock", "us.writer.palmyra-x5-v1:0", BEDROCK, images=False),
]
