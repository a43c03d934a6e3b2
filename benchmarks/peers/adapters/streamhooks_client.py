"""streamhooks in process: a `Client` with a `Guard` on all three channels, which retries."""

from __future__ import annotations

from benchmarks.peers.adapters import CORRECTION, MODEL, PATTERN, PROMPT, Read, Show
from streamhooks import Client, Guard
from streamhooks.events import ReasoningDelta, TextDelta, ToolInputDelta


def streamed(url: str, show: Show) -> Read:
    guard = Guard([PATTERN], on=("text", "reasoning", "tool_input"), correction=CORRECTION)
    client = Client(
        f"openai-chat:{MODEL}", base_url=url, api_key="none", plugins=[guard], autoload=False
    )

    async def read() -> None:
        async with client.stream(PROMPT) as run:
            async for event in run:
                if isinstance(event, TextDelta):
                    show("text", event.text)
                elif isinstance(event, ReasoningDelta):
                    show("reasoning", event.text)
                elif isinstance(event, ToolInputDelta):
                    show("tool_input", event.text)

    return read
