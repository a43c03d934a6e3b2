"""The stream that `Client.guard` is given."""

from __future__ import annotations

from collections.abc import AsyncIterable, AsyncIterator

from streamhooks._util.closing import close_source
from streamhooks.events import Output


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
