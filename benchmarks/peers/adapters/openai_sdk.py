"""The openai SDK with no guard: what an app pays already."""

from __future__ import annotations

import openai

from benchmarks.peers.adapters import MESSAGES, MODEL, TOOLS, Read, Show, show_sdk_message


def streamed(url: str, show: Show) -> Read:
    client = openai.AsyncOpenAI(base_url=url, api_key="none")

    async def read() -> None:
        async with await client.chat.completions.create(
            model=MODEL, messages=MESSAGES, tools=TOOLS, stream=True
        ) as stream:
            async for chunk in stream:
                show_sdk_message(chunk.choices[0].delta, show)

    return read
