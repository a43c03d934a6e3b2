"""Who takes part, in the order of the table."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    name: str
    package: str  # whose version is reported
    requirements: tuple[str, ...] = ()  # none: it runs in the project's environment


@dataclass(frozen=True)
class Contestant:
    name: str
    label: str
    library: Library
    adapter: str  # MODULE:FUNCTION in `adapters`
    proxy: bool = False


HTTPX = Library("httpx", "httpx")
OPENAI = Library("openai", "openai")
STREAMHOOKS = Library("streamhooks", "streamhooks")
PYDANTIC = Library("pydantic-ai", "pydantic-ai-slim", ("pydantic-ai-slim[openai]==2.82.0",))
LANGCHAIN = Library("langchain", "langchain", ("langchain==1.7.1", "langchain-openai==1.8.11"))
NEMO = Library("nemo-guardrails", "nemoguardrails", ("nemoguardrails==0.24.1",))
GUARDRAILS = Library("guardrails-ai", "guardrails-ai", ("guardrails-ai==0.11.0",))
OPENAI_GUARDS = Library("openai-guardrails", "openai-guardrails", ("openai-guardrails==0.3.6",))
# The `proxy` extra of later releases, up to 1.114.2, pins packages that we could not install.
LITELLM = Library("litellm", "litellm", ("litellm[proxy]==1.108.22",))

CONTESTANTS = (
    Contestant("floor", "httpx + json.loads, no guard", HTTPX, "bare:streamed"),
    Contestant("openai", "openai SDK, no guard", OPENAI, "openai_sdk:streamed"),
    Contestant("pydantic-ai", "pydantic-ai, streamed", PYDANTIC, "pydantic_agent:streamed"),
    Contestant("pydantic-ai-whole", "pydantic-ai, whole reply", PYDANTIC, "pydantic_agent:whole"),
    Contestant("langchain", "LangChain, streamed", LANGCHAIN, "langchain_agent:streamed"),
    Contestant("langchain-whole", "LangChain, whole reply", LANGCHAIN, "langchain_agent:whole"),
    Contestant("nemo", "NeMo Guardrails, chunks of 200", NEMO, "nemo:streamed"),
    Contestant("nemo-small", "NeMo Guardrails, chunks of 40", NEMO, "nemo:small_chunks"),
    Contestant("nemo-whole", "NeMo Guardrails, whole reply", NEMO, "nemo:whole"),
    Contestant(
        "guardrails-ai", "guardrails-ai, by sentence", GUARDRAILS, "guardrails_ai:by_sentence"
    ),
    Contestant(
        "guardrails-ai-words", "guardrails-ai, by word", GUARDRAILS, "guardrails_ai:by_word"
    ),
    Contestant(
        "openai-guardrails",
        "openai-guardrails, streamed",
        OPENAI_GUARDS,
        "openai_guardrails:streamed",
    ),
    Contestant(
        "openai-guardrails-whole",
        "openai-guardrails, whole reply",
        OPENAI_GUARDS,
        "openai_guardrails:whole",
    ),
    Contestant("litellm", "LiteLLM proxy", LITELLM, "litellm_proxy:command", proxy=True),
    Contestant("streamhooks", "streamhooks", STREAMHOOKS, "streamhooks_client:streamed"),
    Contestant(
        "streamhooks-proxy",
        "streamhooks proxy",
        STREAMHOOKS,
        "streamhooks_proxy:command",
        proxy=True,
    ),
)
