"""NeMo Guardrails, with its `regex check output` rail, on the IORails engine of `Guardrails`.

Streams have `stream_first` off, so a chunk is checked before it is shown. `streamed` has the
default sizes. `small_chunks` holds less back, with an overlap that still spans the key when each
delta is one character. `whole` uses `generate_async()`, which checks the finished reply.
"""

from __future__ import annotations

import json
from contextlib import aclosing
from functools import partial
from typing import Any

from nemoguardrails import Guardrails, RailsConfig

from benchmarks.peers.adapters import MESSAGES, MODEL, PATTERN, TOOLS, Read, Show

OPTIONS = {"llm_params": {"tools": TOOLS}}


def _rails(url: str, **streaming: object) -> Any:
    parameters = {"base_url": url, "api_key": "none"}
    config = {
        "models": [{"type": "main", "engine": "openai", "model": MODEL, "parameters": parameters}],
        "rails": {
            "config": {"regex_detection": {"output": {"patterns": [PATTERN]}}},
            "output": {"flows": ["regex check output"], "streaming": streaming},
        },
    }
    return Guardrails(RailsConfig.from_content(config=config), require_iorails=True)


def streamed(url: str, show: Show, **sizes: int) -> Read:
    rails = _rails(url, enabled=True, stream_first=False, **sizes)

    async def read() -> None:
        async with aclosing(rails.stream_async(messages=MESSAGES, options=OPTIONS)) as stream:
            # A block and the tool calls come as JSON among the text.
            async for text in stream:
                if text.startswith('{"error"'):
                    raise RuntimeError(text)
                if text.startswith('{"tool_calls"'):
                    _show_calls(json.loads(text)["tool_calls"], show)
                else:
                    show("text", text)

    return read


small_chunks = partial(streamed, chunk_size=40, context_size=20)


def whole(url: str, show: Show) -> Read:
    rails = _rails(url)

    async def read() -> None:
        result = await rails.generate_async(messages=MESSAGES, options=OPTIONS)
        show("reasoning", result.reasoning_content or "")
        show("text", result.response[0]["content"] or "")
        _show_calls(result.tool_calls or [], show)

    return read


def _show_calls(calls: list[dict[str, Any]], show: Show) -> None:
    for call in calls:
        show("tool_input", str(call["function"]["arguments"]))
