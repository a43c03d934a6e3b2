"""Many clients of the paced server, which note how late each delta comes and what is amiss."""

from __future__ import annotations

import asyncio
import json
import re
import statistics
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from benchmarks.paced_server import BLOCKED

RULE = f"---\nwords: {BLOCKED}\n---\nNo fruit."
_DELTA = re.compile(rb"(\d+),(\d+),([\d.]+);")


@dataclass
class Load:
    streams: int
    deltas: int
    pace: float
    #: The streams begin evenly over this share of one's length, so all are open at once.
    spread: float = 0.5
    latencies: list[float] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)
    open: int = 0
    most_open: int = 0

    @property
    def seconds(self) -> float:
        return self.deltas * self.pace

    async def run(self, port: int, *, breaking: bool) -> None:
        await asyncio.gather(*(self._stream(port, n, breaking) for n in range(self.streams)))

    async def _stream(self, port: int, number: int, breaking: bool) -> None:
        await asyncio.sleep(self.seconds * self.spread * number / self.streams)
        prompt = f"{number} {self.deltas} {self.pace} {'!' * breaking}"
        body = json.dumps({"stream": True, "messages": [{"role": "user", "content": prompt}]})
        head = "POST /v1/chat/completions HTTP/1.1\r\nhost: here\r\nconnection: close"
        received, seen = b"", []
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        with suppress(OSError, TimeoutError):
            async with asyncio.timeout(self.seconds * 4 + 60):
                reader, writer = await asyncio.open_connection("127.0.0.1", port)
                writer.write(f"{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode())
                while b"[DONE]" not in received[-99:] and (line := await reader.readline()):
                    received += line
                    if delta := _DELTA.search(line):
                        self.latencies.append(time.monotonic() - float(delta[3]))
                        seen.append((int(delta[1]), int(delta[2])))
                writer.close()
        self.open -= 1
        self.faults["crossed"] += any(whose != number for whose, _ in seen)
        self.faults["leaked"] += BLOCKED[:4].encode() in received
        whole = [place for _, place in seen] == list(range(self.deltas)) and b"[DONE]" in received
        self.faults["lost"] += not whole

    def quantiles(self) -> tuple[float, float]:
        cuts = statistics.quantiles(self.latencies, n=100)
        return cuts[49] * 1000, cuts[98] * 1000


def server_counts(port: int) -> Counter[str]:
    """The paced server's "connections" and "requests" so far, and the streams that are "open"."""
    return Counter(httpx.get(f"http://127.0.0.1:{port}", trust_env=False).json())
