"""Reads one response body: the wire's framing finds its objects, and the decoder decodes them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from streamhooks import limits
from streamhooks.errors import LimitError, ProviderError
from streamhooks.events import Output
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json, Wire
from streamhooks.wires.framing import DONE, WholeBody
from streamhooks.wires.repeats import FILTERED, RepeatFilter

# What a decoder raises on JSON of an unexpected shape.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError)


class ResponseReader:
    """Turns the bytes of one response into the vendor's objects, and those into events.

    The two steps are separate because the relay and the raw streams need the objects themselves.
    Pass each piece of the body to `objects`, then call `last_objects`. Pass each object to `decode`
    before taking the next, since decoding it may close the stream. End with `decode(None)`.
    """

    def __init__(self, wire: Wire, *, streamed: bool, request: Request | None = None) -> None:
        self.streamed = streamed
        self._wire_name = wire.name
        self._bytes_read = 0
        self._framing = wire.framing() if streamed else WholeBody()
        self._decoder = wire.decoder()
        self._decoder.request = request
        self._repeats = RepeatFilter(self._decoder.suspected_original)

    @property
    def closed(self) -> bool:
        """Whether the server has said that nothing follows."""
        return self._decoder.closed

    @property
    def is_complete_if_cut(self) -> bool:
        """Whether the reply is complete even if the connection breaks now."""
        return self._decoder.complete and not self._decoder.needs_clean_end

    def objects(self, data: bytes) -> Iterable[Json]:
        """Return the objects that this piece of the body completes."""
        if self._decoder.closed:
            return ()
        self._bytes_read += len(data)
        if self._bytes_read > limits.RESPONSE_BYTES:
            raise LimitError(f"the response is larger than {limits.RESPONSE_BYTES:,} bytes")
        item = self._framing.parse_single_event(data)
        if item is not None:
            return (item,)
        return self._until_closed(self._framing.feed(data))

    def last_objects(self) -> Iterable[Json]:
        """Return the objects that the end of the body completes."""
        if self._decoder.closed:
            return ()
        return self._until_closed(self._finish_framing())

    def all_objects(self, pieces: Iterable[bytes]) -> Iterator[Json | None]:
        """Yield all that `decode` is to be given for a body: its objects, and then `None`."""
        for piece in pieces:
            yield from self.objects(piece)
        yield from self.last_objects()
        yield None

    def decode(self, item: Json | None) -> Iterable[Output]:
        """Decode one object, or finish the reply if `item` is `None`."""
        outputs: Iterable[Output] | None
        try:
            if item is None:
                outputs = self._decoder.finish()
            elif not self.streamed:
                outputs = self._decoder.whole_response(item)
            elif (outputs := self._decoder.usual_event(item)) is None:
                outputs = self._decoder.event(item)
            elif not self._repeats.has_calls or self._repeats.take_usual(outputs):
                return outputs
        except WRONG_SHAPE as error:
            raise not_valid(self._wire_name, error) from None
        return self._without_repeats(outputs, are_last=item is None)

    def _without_repeats(self, outputs: Iterable[Output], *, are_last: bool) -> Iterator[Output]:
        repeats = self._repeats
        try:
            for output in outputs:
                is_of_interest = repeats.has_calls or type(output) in FILTERED
                if not is_of_interest or repeats.take_usual([output]):
                    yield output
                else:
                    yield from repeats.take(output)
            if are_last:
                yield from repeats.finish()
        except WRONG_SHAPE as error:
            raise not_valid(self._wire_name, error) from None

    def _until_closed(self, items: Iterable[Json]) -> Iterator[Json]:
        """Hand `[DONE]` to the decoder, yield the other objects, and stop once it has closed."""
        decoder = self._decoder
        for item in items:
            if item is DONE:
                decoder.on_done_marker()
            else:
                yield item
            if decoder.closed:
                return

    def _finish_framing(self) -> Iterator[Json]:
        try:
            yield from self._framing.finish()
        except ProviderError:
            if not self.streamed:
                raise
            # The body ended inside an event, which counts as a broken connection.
            self._decoder.complete = self.is_complete_if_cut


def not_valid(wire: str, error: Exception) -> ProviderError:
    """Report a `WRONG_SHAPE` error by its type alone, since its message could quote the reply."""
    return ProviderError(f"the response is not valid {wire} ({type(error).__name__})")
