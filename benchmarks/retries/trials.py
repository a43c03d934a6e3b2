"""Runs one prompt in one way, for a consumer that cannot take text back."""

from __future__ import annotations

import re
from collections.abc import MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from benchmarks.retries.cases import Case
from benchmarks.retries.metering import Generated, Metered
from benchmarks.retries.quality import Reply
from streamhooks import (
    Abort,
    Client,
    Guard,
    Passage,
    Provider,
    Request,
    RunInfo,
    StreamAbortedError,
    hookimpl,
)


@dataclass(frozen=True)
class Way:
    label: str
    check: Literal["never", "at the end", "mid-stream"] = "mid-stream"
    rewind: Literal["none", "sentence", "reply"] = "none"
    prefill: bool = True
    avoid_match: bool = False


@dataclass(frozen=True)
class Outcome:
    reply: Reply
    is_clean: bool
    tokens: int
    tokens_to_first_text: int
    seconds_to_first_text: float


class _Referee:
    """Seeds each attempt, and checks the finished reply if that is the way."""

    def __init__(self, way: Way, case: Case, seed: int) -> None:
        self._way = way
        self._case = case
        self._seed = seed

    @hookimpl
    def stream_request(self, request: Request, run: RunInfo) -> Request:
        return request.model_copy(update={"seed": self._seed * 100 + run.attempt})

    @hookimpl
    def stream_passage_end(self, passage: Passage) -> Abort | None:
        if self._way.check == "at the end" and re.search(self._case.pattern, passage.text):
            return Abort("matched", correction=self._case.correction)
        return None


@dataclass(frozen=True)
class Bench:
    model: Provider
    max_tokens: int
    responses: MutableMapping[str, list[Generated]]

    async def run(self, way: Way, case: Case, seed: int) -> Outcome:
        meter = Metered(self.model, self.responses, prefill=way.prefill)
        referee = _Referee(way, case, seed)
        guard = Guard(case.pattern, correction=case.correction, avoid_match=way.avoid_match)
        plugins = [guard, referee] if way.check == "mid-stream" else [referee]
        client = Client(meter, plugins=plugins, rewind=way.rewind, autoload=False)
        stream = client.stream(
            case.prompt, append_only=True, temperature=0.5, max_tokens=self.max_tokens
        )
        seams = []
        first_text = None
        async with client, stream as run:
            with suppress(StreamAbortedError):
                async for event in run:
                    if event.type == "text_delta" and first_text is None:
                        first_text = meter.tokens, meter.seconds
                    elif event.type == "retry" and run.partial.text:
                        seams.append(len(run.partial.text))
        result = run.result
        reply = Reply(result.text, result.finish_reason == "length", seams)
        is_clean = result.error is None and not re.search(case.pattern, result.text)
        return Outcome(reply, is_clean, meter.tokens, *first_text or (meter.tokens, meter.seconds))
