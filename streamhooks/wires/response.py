"""Reads one response body: framing, then the wire's decoder."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from streamhooks import limits
from streamhooks.errors import LimitError, ProviderError
from streamhooks.events import Output
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Wire
from streamhooks.wires.framing import DONE, WholeBody

# What a decoder raises on JSON of an unexpected shape. The message could quote the reply.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError)


class ResponseReader:
    """`objects` gives the vendor's own objects, and `decode` maps each of them to events."""

    def __init__(self, wire: Wire, *, streamed: bool, request: Request | None = None) -> None:
        self.streamed = streamed
        self._name = wire.name
        self._size = 0
        self._framing = wire.framing() if streamed else WholeBody()
        self._decoder = wire.decoder()
        self._decoder.request = request
        self._decode = self._decoder.event if streamed else self._decoder.whole

    @property
    def closed(self) -> bool:
        return self._decoder.closed

    @property
    def survives_a_cut(self) -> bool:
        """Whether the reply is whole even if the connection breaks now."""
        return self._decoder.complete and not self._decoder.needs_clean_end

    def objects(self, data: bytes) -> Iterable[Json]:
        """Each must be decoded before the next is asked for."""
        if self._decoder.closed:
            return ()
        self._size += len(data)
        if self._size > limits.RESPONSE_BYTES:
            raise LimitError(f"the response is larger than {limits.RESPONSE_BYTES:,} bytes")
        items = self._framing.feed(data)
        return items if type(items) is tuple else self._until_closed(items)

    def last_objects(self) -> Iterable[Json]:
        """Those that the end of the body completes."""
        return () if self._decoder.closed else self._until_closed(self._last_objects())

    def all_objects(self, pieces: Iterable[bytes]) -> Iterator[Json | None]:
        """Those of a whole body, and then `None`."""
        for piece in pieces:
            yield from self.objects(piece)
        yield from self.last_objects()
        yield None

    def _until_closed(self, items: Iterable[Json]) -> Iterator[Json]:
        decoder = self._decoder
        for item in items:
            if item is DONE:
                decoder.done_marker()
            else:
                yield item
            if decoder.closed:
                return

    def _last_objects(self) -> Iterator[Json]:
        try:
            yield from self._framing.finish()
        except ProviderError:
            if not self.streamed:
                raise
            self._decoder.complete = self.survives_a_cut  # the body ended in mid-event

    def decode(self, item: Json | None) -> Iterable[Output]:
        """`None` is the end of the objects."""
        try:
            outputs = self._decoder.finish() if item is None else self._decode(item)
        except WRONG_SHAPE as error:
            raise not_valid(self._name, error) from None
        return outputs if type(outputs) is list else self._lazily(outputs)

    def _lazily(self, outputs: Iterable[Output]) -> Iterator[Output]:
        try:
            yield from outputs
        except WRONG_SHAPE as error:
            raise not_valid(self._name, error) from None


def not_valid(wire: str, error: Exception) -> ProviderError:
    return ProviderError(f"the response is not valid {wire} ({type(error).__name__})")
