"""The floor: httpx and json.loads, with no guard. It is also the client of both proxies."""

from __future__ import annotations

import json

import httpx

from benchmarks.peers.adapters import MESSAGES, MODEL, TOOLS, Read, Show

API_KEY = "sk-benchmark-on-loopback-only"


def streamed(url: str, show: Show) -> Read:
    http = httpx.AsyncClient(headers={"authorization": f"Bearer {API_KEY}"}, timeout=60)
    body = {"model": MODEL, "messages": MESSAGES, "tools": TOOLS, "stream": True}

    async def read() -> None:
        async with http.stream("POST", f"{url}/chat/completions", json=body) as response:
            response.raise_for_status()
            async for line in response.aiter_lines():
                if not line.startswith("data: {"):
                    continue
                chunk = json.loads(line[6:])
                if "error" in chunk:
                    raise RuntimeError(chunk["error"])
                for choice in chunk["choices"]:
                    delta = choice["delta"]
                    if reasoning := delta.get("reasoning_content"):
                        show("reasoning", reasoning)
                    if text := delta.get("content"):
                        show("text", text)
                    for call in delta.get("tool_calls") or ():
                        show("tool_input", call["function"].get("arguments") or "")

    return read
