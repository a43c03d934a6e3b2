"""The HTTP providers that can be named, as data. docs/providers.md has the same table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace

from streamhooks.providers.protocol import Capabilities


@dataclass(frozen=True, slots=True)
class Preset:
    """How to reach one vendor's API. The `*_variables` name environment variables.

    `quirks` lists the ways in which the vendor departs from its wire:

    - `aws_region`: the address comes from the AWS region, and requests without a key are signed.
    - `bad_words`: strings are banned with the field of that name.
    - `bans_by_grammar`: strings are banned with a `grammar`.
    - `bare_host`: the base URL may lack its scheme and port.
    - `bearer_tokens`: a key that is a function gives a token, which goes in `authorization`.
    - `continue_final_message`: a prefill must be asked for with the field of that name.
    - `google_project`: the address and the model's name come from a Google Cloud project.
    - `max_completion_tokens`, `random_seed`: its names for `max_tokens` and `seed`.
    - `never_stores`: every request has `store: false`, and `instructions` even if empty.
    - `no_call_ids`: function calls and their results are sent without ids.
    - `no_stream_options`: the field `stream_options` is not sent.
    - `no_user_after_tool`: an assistant's message is put between a tool's and a user's.
    - `only_streams`: every request asks for a stream.
    - `partial`, `prefix`: a prefill must have the field of that name.
    - `prefix_in_beta`: a prefill is taken only under `/beta`, and not together with tools.
    - `repeats_prefill`: the reply begins with the prefill. With `repeats_prefill_if_whole`, only
      one that is not streamed does.
    - `sonar`: the model of that name is `perplexity/sonar`, and `include` is not sent.
    """

    wire: str
    #: As in the vendor's own SDK. `None` if it depends on the account or the region.
    base_url: str | None
    #: The first that is set holds the API key.
    key_variables: tuple[str, ...] = ()
    _: KW_ONLY
    #: What the vendor's SDK adds to the base URL, before the wire's own path.
    path: str = ""
    #: The first that is set replaces `base_url`.
    url_variables: tuple[str, ...] = ()
    key_header: str = "authorization"
    #: Further headers, each with the variable that holds its value.
    header_variables: Mapping[str, str] = field(default_factory=dict)
    quirks: tuple[str, ...] = ()
    capabilities: Capabilities = field(default_factory=Capabilities)


_STRUCTURED = Capabilities(structured_output_with_tools=True)
_PREFILL = Capabilities(prefill=True)

_OPENAI = Preset(
    "openai-chat",
    "https://api.openai.com/v1",
    ("OPENAI_API_KEY",),
    url_variables=("OPENAI_BASE_URL",),
    capabilities=_STRUCTURED,
)
_GOOGLE = Preset(
    "gemini",
    "https://generativelanguage.googleapis.com",
    ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    path="/v1beta",
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    key_header="x-goog-api-key",
)


def _chat_preset(base_url: str, *key_variables: str) -> Preset:
    return Preset("openai-chat", base_url, key_variables)


PRESETS: dict[str, Preset] = {
    "openai-chat": _OPENAI,
    "openai-responses": replace(_OPENAI, wire="openai-responses"),
    # No prefill: Claude's newer models refuse it, and the older ones do while they think.
    "anthropic": Preset(
        "anthropic",
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY",),
        path="/v1",
        url_variables=("ANTHROPIC_BASE_URL",),
        key_header="x-api-key",
        capabilities=_STRUCTURED,
    ),
    "gemini": _GOOGLE,
    "gemini-interactions": replace(_GOOGLE, wire="gemini-interactions"),
    "ollama": Preset(
        "ollama",
        "http://127.0.0.1:11434",
        ("OLLAMA_API_KEY",),
        url_variables=("OLLAMA_HOST",),
        quirks=("bare_host",),
        capabilities=_PREFILL,
    ),
    "cohere": Preset(
        "cohere",
        "https://api.cohere.com",
        ("CO_API_KEY", "COHERE_API_KEY"),
        path="/v2",
        url_variables=("CO_API_URL",),
    ),
    "bedrock": Preset(
        "bedrock",
        None,
        ("AWS_BEARER_TOKEN_BEDROCK",),
        url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
        quirks=("aws_region",),
    ),
    "openai": _OPENAI,
    "azure": Preset(
        "openai-chat",
        None,
        ("AZURE_OPENAI_API_KEY",),
        path="/openai/v1",
        url_variables=("AZURE_OPENAI_ENDPOINT",),
        key_header="api-key",
        quirks=("max_completion_tokens", "bearer_tokens"),
        capabilities=_STRUCTURED,
    ),
    "google": _GOOGLE,
    "vertex": Preset(
        "gemini",
        None,
        ("GOOGLE_CLOUD_ACCESS_TOKEN",),
        path="/v1beta1",
        url_variables=("GOOGLE_VERTEX_BASE_URL",),
        quirks=("google_project", "no_call_ids"),
    ),
    "chatgpt": Preset(
        "openai-responses",
        "https://chatgpt.com/backend-api/codex",
        ("CHATGPT_ACCESS_TOKEN",),
        header_variables={"chatgpt-account-id": "CHATGPT_ACCOUNT_ID"},
        quirks=("only_streams", "never_stores"),
    ),
    "copilot": replace(
        _chat_preset("https://api.githubcopilot.com", "GITHUB_COPILOT_API_KEY"),
        header_variables={"copilot-integration-id": "GITHUB_COPILOT_INTEGRATION_ID"},
    ),
    "deepseek": replace(
        _chat_preset("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
        quirks=("prefix", "prefix_in_beta"),
        capabilities=_PREFILL,
    ),
    "doubleword": _chat_preset("https://api.doubleword.ai/v1", "DOUBLEWORD_API_KEY"),
    "groq": replace(_chat_preset("https://api.groq.com", "GROQ_API_KEY"), path="/openai/v1"),
    "huggingface": _chat_preset("https://router.huggingface.co/v1", "HF_TOKEN"),
    "hyperbolic": _chat_preset("https://api.hyperbolic.xyz/v1", "HYPERBOLIC_API_KEY"),
    "llamafile": replace(_chat_preset("http://127.0.0.1:8080", "LLAMAFILE_API_KEY"), path="/v1"),
    "llamacpp": replace(
        _chat_preset("http://127.0.0.1:9931", "LLAMA_API_KEY"),
        path="/v1",
        quirks=("continue_final_message", "repeats_prefill_if_whole", "bans_by_grammar"),
        capabilities=_PREFILL,
    ),
    "vllm": replace(
        _chat_preset("http://127.0.0.1:8000", "VLLM_API_KEY"),
        path="/v1",
        quirks=("continue_final_message", "bad_words"),
        capabilities=_PREFILL,
    ),
    "minimax": _chat_preset("https://api.minimax.io/v1", "MINIMAX_API_KEY"),
    "mira": replace(
        _chat_preset("https://api.mira.network", "MIRA_API_KEY"),
        path="/v1",
        quirks=("no_stream_options",),
        capabilities=Capabilities(tools=False, images=False),
    ),
    "mistral": replace(
        _chat_preset("https://api.mistral.ai", "MISTRAL_API_KEY"),
        path="/v1",
        quirks=(
            "no_stream_options",
            "random_seed",
            "no_user_after_tool",
            "prefix",
            "repeats_prefill",
        ),
        capabilities=_PREFILL,
    ),
    "moonshot": replace(
        _chat_preset("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
        quirks=("partial",),
        capabilities=_PREFILL,
    ),
    "openrouter": _chat_preset("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "perplexity": Preset(
        "openai-responses",
        "https://api.perplexity.ai",
        ("PERPLEXITY_API_KEY",),
        path="/v1",
        quirks=("sonar",),
    ),
    "together": _chat_preset("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "xiaomi": _chat_preset("https://api.xiaomimimo.com/v1", "MIMO_API_KEY"),
    "zai": _chat_preset("https://api.z.ai/api/paas/v4", "ZAI_API_KEY"),
    "xai": Preset("openai-responses", "https://api.x.ai/v1", ("XAI_API_KEY",)),
}
