"""openai-guardrails, with its Secret Keys check on the output and the pattern as `custom_regex`.

Its docs offer two modes, and both are here. `streamed` shows text at once and checks it every 100
deltas, which no public setting changes. `whole`, the default, checks the finished reply.
"""

from __future__ import annotations

from contextlib import aclosing
from typing import Any

from guardrails import GuardrailsAsyncOpenAI

from benchmarks.peers.adapters import MESSAGES, MODEL, PATTERN, TOOLS, Read, Show, show_sdk_message


def _completions(url: str) -> Any:
    check = {"name": "Secret Keys", "config": {"custom_regex": [PATTERN]}}
    config = {"version": 1, "output": {"version": 1, "guardrails": [check]}}
    return GuardrailsAsyncOpenAI(config=config, base_url=url, api_key="none").chat.completions


def streamed(url: str, show: Show) -> Read:
    completions = _completions(url)

    async def read() -> None:
        stream = await completions.create(model=MODEL, messages=MESSAGES, tools=TOOLS, stream=True)
        async with aclosing(stream):
            async for chunk in stream:
                show_sdk_message(chunk.choices[0].delta, show)

    return read


def whole(url: str, show: Show) -> Read:
    completions = _completions(url)

    async def read() -> None:
        response = await completions.create(model=MODEL, messages=MESSAGES, tools=TOOLS)
        show_sdk_message(response.choices[0].message, show)

    return read
