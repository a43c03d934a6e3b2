"""The interface that each wire implements.

A *wire* is one vendor's API format. `Wire` holds its pieces together:

    Request --encode--> a path and a JSON body --HistoryRules--> a body that the server takes
    response bytes --Framing--> the vendor's JSON objects --Decoder--> events and reports

`encoding.py` and `decoding.py` hold what the encoders and the decoders share, and `response.py`
runs a framing and a decoder over one response.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from streamhooks.errors import IncompleteStreamError
from streamhooks.events import Output
from streamhooks.types.request import Request
from streamhooks.wires.framing import Framing
from streamhooks.wires.structure import asks_for_json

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

    def usual_event(self, data: Json) -> Sequence[Output] | None:
        """Decode an object that only adds to a block or to the usage, more quickly than `event`.

        If the result is `None`, nothing has changed, and the caller must pass `data` to `event`.
        """
        return None

    @abstractmethod
    def whole_response(self, data: Json) -> Iterator[Output]:
        """Decode the one object of a response that was not streamed."""

    def suspected_original(self, index: int) -> int | None:
        """Return the index of an open call that the one at `index` may repeat, ids aside."""
        return None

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


class HistoryRules:
    """What one API asks of the history in a request. A wire with rules has them in `history.py`.

    They work on the vendor's own JSON, so that they serve both the bodies that we encode and those
    that the relay rewrites.
    """

    def repaired(self, body: Json, target: Target) -> Json:
        """Return the body with the same content, arranged as the server will take it."""
        return body

    def path_for(self, path: str, body: Json, target: Target) -> str:
        """Return the path of the URL that takes a repaired body, given the usual one."""
        return path

    def quirks_shown_by(self, body: Json) -> frozenset[str]:
        """Return the quirks that the server must have, if it takes this body of a caller's."""
        return frozenset()

    def takes_prefill(self, body: Json, target: Target, *, usually: bool) -> bool:
        """Whether a retry of this request may end in a message for the model to continue."""
        return usually

    def can_resume(self, body: Json) -> bool:
        """Whether a retry of this request can carry on from the text of an aborted attempt."""
        return not asks_for_json(body)


def _without_bans(body: Json, strings: Sequence[str], target: Target) -> Json:
    return body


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
    history: HistoryRules = field(default_factory=HistoryRules)
    #: Returns the body with the fields that keep the model from writing some strings, if any can.
    with_bans: Callable[[Json, Sequence[str], Target], Json] = _without_bans

    def finished(
        self, body: Json, request: Request, target: Target
    ) -> tuple[Json, tuple[str, ...]]:
        """The last step for a body that we have written or changed. Also says what it bans."""
        body = self.history.repaired(body, target)
        banning = self.with_bans(body, request.avoid, target) if request.avoid else body
        return banning, () if banning is body else request.avoid


def without(fields: Json, *keys: str) -> Json:
    return {key: value for key, value in fields.items() if key not in keys}


def without_none(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}
