"""Closing the streams that a run reads."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator
from inspect import isawaitable

import anyio

from streamhooks.hooks.caller import logger
from streamhooks.providers.protocol import Output


async def close_source(source: object) -> None:
    """Close a stream, even under cancellation. A failure to close does not change the ending."""
    close = getattr(source, "aclose", None) or getattr(source, "close", None)
    if close is None:
        return
    with anyio.CancelScope(shield=True):
        try:
            if isawaitable(closing := close()):
                await closing
        except Exception as error:
            logger.warning("closing the model's stream raised %s", type(error).__name__)


class SharedSource:
    """A stream that someone else opened. It and its iterator are each closed exactly once."""

    def __init__(self, source: AsyncIterable[Output]) -> None:
        self._source = source
        self._to_close: list[object] = [source]

    def __aiter__(self) -> AsyncIterator[Output]:
        iterator = aiter(self._source)
        if iterator is not self._source:
            self._to_close.append(iterator)
        return iterator

    async def aclose(self) -> None:
        while self._to_close:
            await close_source(self._to_close.pop())
