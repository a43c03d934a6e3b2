"""Counts what a model generates for one run, and spares it from generating anything twice."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, MutableMapping
from contextlib import aclosing
from dataclasses import replace
from typing import Any, NamedTuple

from streamhooks import Provider, Request
from streamhooks.events import Output, TextDelta
from streamhooks.providers import Report


class Generated(NamedTuple):
    output: Output
    tokens: int
    seconds: float


class Metered(Provider):
    """`tokens` and `seconds` are those that the model has spent so far, aborted attempts included.

    A complete response is kept in `responses` and played again for the same request, with the time
    that it took. So every way meets the very same first attempt.
    """

    def __init__(
        self, model: Provider, responses: MutableMapping[str, list[Generated]], *, prefill: bool
    ) -> None:
        self.capabilities = replace(model.capabilities, prefill=prefill)
        self.tokens = 0
        self.seconds = 0.0
        self._model = model
        self._responses = responses

    async def stream(self, request: Request) -> AsyncIterator[Output]:
        async with aclosing(self._response_to(request)) as response:
            async for output, tokens, seconds in response:
                self.tokens += tokens
                self.seconds += seconds
                yield output

    async def _response_to(self, request: Request) -> Any:
        key = request.model_dump_json() + repr(request.avoid)
        if key in self._responses:
            for generated in self._responses[key]:
                yield generated
            return
        response = []
        counted = 0
        source: Any = self._model.stream(request)
        async with aclosing(source):
            began = time.perf_counter()
            async for output in source:
                tokens = _tokens_so_far(output, counted) - counted
                counted += tokens
                response.append(Generated(output, tokens, time.perf_counter() - began))
                yield response[-1]
                began = time.perf_counter()
        self._responses[key] = response


def _tokens_so_far(output: Output, counted: int) -> int:
    """A server reports its usage only at the end, but sends a delta for each token."""
    if isinstance(output, Report) and output.usage and output.usage.output_tokens:
        return max(counted, output.usage.output_tokens)
    return counted + bool(isinstance(output, TextDelta) and output.text)
