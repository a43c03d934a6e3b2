"""pydantic-ai, with an output validator and a tool's `args_validator` that raise `ModelRetry`.

`streamed` uses `stream_text()` without `delta=True`, which would skip the validator, and without
debouncing, which holds text for a time and not for a length. `run_stream()` cannot retry an output.
`whole` uses `run()`, which its docs advise when output must be screened before any of it is shown.
The `OutputGuardrail` of its harness package sees only the final output, so it would do no better.
"""

from __future__ import annotations

import re
from collections.abc import AsyncIterable

from pydantic_ai import Agent, ModelRetry, RunContext
from pydantic_ai.messages import (
    AgentStreamEvent,
    PartDeltaEvent,
    PartStartEvent,
    ThinkingPart,
    ThinkingPartDelta,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from benchmarks.peers.adapters import CORRECTION, MODEL, PATTERN, PROMPT, Read, Show

KEY = re.compile(PATTERN)


def _agent(url: str, show: Show) -> Agent[None, str]:
    provider = OpenAIProvider(base_url=url, api_key="none")
    agent: Agent[None, str] = Agent(OpenAIChatModel(MODEL, provider=provider))

    # These are async because a plain function would be sent to a thread for every delta.
    @agent.output_validator
    async def check(text: str) -> str:
        if KEY.search(text):
            raise ModelRetry(CORRECTION)
        return text

    async def check_note(context: RunContext[None], note: str) -> None:
        await check(note)

    @agent.tool_plain(args_validator=check_note)
    async def save(note: str) -> str:
        show("tool_input", note)
        return "saved"

    return agent


def streamed(url: str, show: Show) -> Read:
    agent = _agent(url, show)

    async def show_reasoning(_: RunContext[None], events: AsyncIterable[AgentStreamEvent]) -> None:
        async for event in events:
            match event:
                case PartStartEvent(part=ThinkingPart(content=text)):
                    show("reasoning", text)
                case PartDeltaEvent(delta=ThinkingPartDelta(content_delta=str(text))):
                    show("reasoning", text)

    async def read() -> None:
        shown = 0
        async with agent.run_stream(PROMPT, event_stream_handler=show_reasoning) as run:
            async for text in run.stream_text(debounce_by=None):
                show("text", text[shown:])
                shown = len(text)

    return read


def whole(url: str, show: Show) -> Read:
    agent = _agent(url, show)

    async def read() -> None:
        result = await agent.run(PROMPT)
        show("reasoning", result.response.thinking or "")
        show("text", result.output)

    return read
