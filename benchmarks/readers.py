"""Three ways to read a reply on each wire: a bare loop, the provider's SDK, and our client.

Each returns the reply's pieces: text, fragments of a call's JSON, or a whole call's arguments.
"""

from __future__ import annotations

import gc
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anthropic
import httpx
import openai
from google import genai

from streamhooks import Client
from streamhooks.events import TextDelta, ToolInputDelta

Reader = Callable[[], Awaitable[list[Any]]]


async def cpu_seconds(read: Reader, expected: str) -> float:
    """Time one reading, which must return the text `expected`, or the same JSON."""
    gc.collect()
    start = time.process_time()
    pieces = await read()
    spent = time.process_time() - start
    text = "".join(json.dumps(p) if isinstance(p, dict) else p for p in pieces if p)
    if text != expected and not _is_same_json(text, expected):
        raise SystemExit("a reader did not return the reply unchanged")
    return spent


def _is_same_json(text: str, other: str) -> bool:
    try:
        return bool(json.loads(text) == json.loads(other))
    except ValueError:
        return False


async def read_ours(client: Client) -> list[Any]:
    async with client.stream("Hi") as run:
        return [e.text async for e in run if type(e) is TextDelta or type(e) is ToolInputDelta]


async def read_bare(http: httpx.AsyncClient, url: str, wire: str = "openai-chat") -> list[Any]:
    """The loop that most people would write: httpx's lines and `json.loads`."""
    piece_of = _PIECE_OF[wire]
    async with http.stream("POST", url, json={}) as response:
        return [
            piece_of(json.loads(line[6:]))
            async for line in response.aiter_lines()
            if line.startswith("data: {")
        ]


def _chat_piece(event: Any) -> Any:
    delta = event["choices"][0]["delta"]
    calls = delta.get("tool_calls")
    return calls[0]["function"]["arguments"] if calls else delta.get("content")


def _responses_piece(event: Any) -> Any:
    return event.get("delta")


def _anthropic_piece(event: Any) -> Any:
    if event["type"] != "content_block_delta":
        return None
    return event["delta"].get("text") or event["delta"].get("partial_json")


def _gemini_piece(event: Any) -> Any:
    part = event["candidates"][0]["content"]["parts"][0]
    return part.get("text") or part["functionCall"]["args"]


_PIECE_OF = {
    "openai-chat": _chat_piece,
    "openai-responses": _responses_piece,
    "anthropic": _anthropic_piece,
    "gemini": _gemini_piece,
}


@asynccontextmanager
async def sdk_reader(wire: str, url: str) -> AsyncIterator[Reader]:
    """Open the wire's SDK. It is read by its plain stream of events, which accumulates nothing."""
    if wire == "anthropic":
        async with anthropic.AsyncAnthropic(base_url=url, api_key="none") as claude:
            yield partial(_read_anthropic, claude)
    elif wire == "gemini":
        # Given no client, this SDK would take aiohttp wherever that happens to be installed.
        async with httpx.AsyncClient(trust_env=False) as http:
            options = genai.types.HttpOptions(base_url=url, httpx_async_client=http)
            with genai.Client(api_key="none", vertexai=False, http_options=options) as google:
                yield partial(_read_gemini, google)
    else:
        async with openai.AsyncOpenAI(base_url=url, api_key="none") as sdk:
            yield partial(_read_chat if wire == "openai-chat" else _read_responses, sdk)


async def _read_chat(sdk: openai.AsyncOpenAI) -> list[Any]:
    pieces = []
    async for chunk in await sdk.chat.completions.create(model="m", messages=[], stream=True):
        delta = chunk.choices[0].delta
        function = delta.tool_calls[0].function if delta.tool_calls else None
        pieces.append(function.arguments if function else delta.content)
    return pieces


async def _read_responses(sdk: openai.AsyncOpenAI) -> list[Any]:
    stream = await sdk.responses.create(model="m", input="Hi", stream=True)
    return [getattr(event, "delta", None) async for event in stream]


async def _read_anthropic(sdk: anthropic.AsyncAnthropic) -> list[Any]:
    pieces = []
    async for event in await sdk.messages.create(model="m", messages=[], max_tokens=9, stream=True):
        if event.type == "content_block_delta":
            if event.delta.type == "text_delta":
                pieces.append(event.delta.text)
            elif event.delta.type == "input_json_delta":
                pieces.append(event.delta.partial_json)
    return pieces


async def _read_gemini(sdk: genai.Client) -> list[Any]:
    pieces = []
    async for chunk in await sdk.aio.models.generate_content_stream(model="m", contents="Hi"):
        for part in chunk.parts or ():
            pieces.append(part.function_call.args if part.function_call else part.text)
    return pieces
