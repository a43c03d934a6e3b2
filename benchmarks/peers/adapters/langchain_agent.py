"""LangChain's agent with `PIIMiddleware`, the pattern as its detector and the strategy `block`.

`whole` is the documented set-up, `apply_to_output`, which shows nothing until the reply has been
checked; `ModelRetryMiddleware` adds the retry. `streamed` sets only `apply_to_tool_results`. The
option is not meant for this, but it turns on the middleware's 128-character stream filter and lets
the deltas flow. Both read the v3 events: they are deprecated, but only they pass through that
filter, which also checks tool input. `ChatOpenAI` drops `reasoning_content`.
"""

from __future__ import annotations

from langchain.agents import create_agent  # type: ignore[import-not-found]
from langchain.agents.middleware import (  # type: ignore[import-not-found]
    ModelRetryMiddleware,
    PIIDetectionError,
    PIIMiddleware,
)
from langchain_openai import ChatOpenAI
from pydantic import SecretStr

from benchmarks.peers.adapters import MESSAGES, MODEL, PATTERN, Read, Show


def streamed(url: str, show: Show) -> Read:
    return _reader(url, show, _pii(apply_to_tool_results=True))


def whole(url: str, show: Show) -> Read:
    retry = ModelRetryMiddleware(retry_on=(PIIDetectionError,), initial_delay=0, on_failure="error")
    return _reader(url, show, retry, _pii(apply_to_output=True))


def _pii(**where: bool) -> object:
    return PIIMiddleware("key", detector=PATTERN, strategy="block", apply_to_input=False, **where)


def _reader(url: str, show: Show, *middleware: object) -> Read:
    async def save(note: str) -> str:
        """Save a note."""
        show("tool_input", note)
        return "saved"

    model = ChatOpenAI(model=MODEL, base_url=url, api_key=SecretStr("none"))
    agent = create_agent(model, tools=[save], middleware=middleware)

    async def read() -> None:
        async with await agent.astream_events({"messages": MESSAGES}, version="v3") as run:
            async for message in run.messages:
                async for text in message.text:
                    show("text", text)
                async for text in message.reasoning:
                    show("reasoning", text)

    return read
