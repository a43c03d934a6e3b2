"""guardrails-ai, with a custom validator, since its `RegexMatch` demands a match. Tracing is off.

`by_sentence` has the default chunks, on an `AsyncGuard` that raises. (The blocking `Guard` would
show each delta before its sentence is checked, unless the action is `fix`.) `by_word` overrides
`_chunking_function`, which keeps white space and holds less back. It redacts on the blocking
`Guard`, the only one that releases the last, unfinished chunk. A stream cannot reask.
"""

from __future__ import annotations

import re
from typing import Any

from guardrails import AsyncGuard, Guard, settings
from guardrails.validator_base import FailResult, PassResult, Validator, register_validator

from benchmarks.peers.adapters import MESSAGES, MODEL, PATTERN, TOOLS, Read, Show

settings.disable_tracing = True

KEY = re.compile(PATTERN)
UP_TO_LAST_SPACE = re.compile(r"(.*\s)(.*)", re.DOTALL)


@register_validator(name="no-key", data_type="string")
class NoKey(Validator):  # type: ignore[misc]
    def _validate(self, value: str, metadata: dict[str, Any]) -> Any:
        if KEY.search(value):
            return FailResult(error_message="a key", fix_value=KEY.sub("[redacted]", value))
        return PassResult()


@register_validator(name="no-key-by-word", data_type="string")
class NoKeyByWord(NoKey):
    def _chunking_function(self, chunk: str) -> list[str]:
        match = UP_TO_LAST_SPACE.match(chunk)
        return list(match.groups()) if match else []


def _request(url: str) -> dict[str, Any]:
    return {
        "model": f"openai/{MODEL}",
        "api_base": url,
        "api_key": "none",
        "messages": MESSAGES,
        "tools": TOOLS,
        "stream": True,
    }


def by_sentence(url: str, show: Show) -> Read:
    async def read() -> None:
        guard = AsyncGuard().use(NoKey(on_fail="exception"))
        async for outcome in await guard(**_request(url)):
            show("text", outcome.validated_output or "")

    return read


def by_word(url: str, show: Show) -> Read:
    async def read() -> None:
        # A validator keeps the unfinished chunk, so each reply gets a new one.
        guard = Guard().use(NoKeyByWord(on_fail="fix"))
        for outcome in guard(**_request(url)):
            show("text", outcome.validated_output or "")

    return read
