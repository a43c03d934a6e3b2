"""The interface that each wire implements.

A *wire* is one vendor's API format. It has three pieces, which `Wire` holds together:

    Request --encode--> a path and a JSON body
    response bytes --Framing--> the vendor's JSON objects --Decoder--> events and reports

`encoding.py` and `decoding.py` hold what the encoders and the decoders share, and `response.py`
runs a framing and a decoder over one response.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from streamhooks.errors import IncompleteStreamError
from streamhooks.events import Output
from streamhooks.types.request import Request
from streamhooks.wires.framing import Framing

Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Target:
    """What an encoder needs to know about the server that a request goes to.

    `quirks` names the ways in which that server departs from its wire. `Preset` lists them.
    """

    model: str
    streaming: bool
    quirks: frozenset[str] = frozenset()


class Decoder(ABC):
    """Turns the JSON objects of one response into events and reports.

    A decoder need not validate its input. `ResponseReader` turns the `KeyError` or `TypeError`
    that an object of the wrong shape causes into a `ProviderError`.
    """

    #: The request that this response answers, if it is known.
    request: Request | None = None
    #: The server has said that the reply is complete, so it is no error if the body ends now.
    complete = False
    #: The server has said that nothing follows, so the rest of the body is ignored.
    closed = False
    #: More may follow even a complete reply, so only a clean end of the body proves it whole.
    needs_clean_end = False

    @abstractmethod
    def event(self, data: Json) -> Iterable[Output]:
        """Decode the next object of a stream."""

    @abstractmethod
    def whole_response(self, data: Json) -> Iterator[Output]:
        """Decode the one object of a response that was not streamed."""

    def on_done_marker(self) -> None:
        """Handle `data: [DONE]`.

        On most wires only gateways send it, so it does not prove that the reply is complete.
        """
        self.closed = True

    def finish(self) -> Iterator[Output]:
        """Return the last events once the objects have ended, or raise if the reply was cut."""
        if not self.complete:
            raise IncompleteStreamError("the response stopped before the reply was complete")
        return self.last_events()

    def last_events(self) -> Iterator[Output]:
        """End the blocks that are still open. This is called only for a complete reply."""
        return iter(())


@dataclass(frozen=True, slots=True)
class Wire:
    """One API format. Each response gets a new `framing()` and a new `decoder()`."""

    name: str
    #: Returns the path to add to the base URL, and the body to post there.
    encode: Callable[[Request, Target], tuple[str, Json]]
    framing: Callable[[], Framing]
    decoder: Callable[[], Decoder]
    #: Headers that the API requires on every request.
    headers: Mapping[str, str] = field(default_factory=dict)


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def without_none(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
