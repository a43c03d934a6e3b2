"""Lets a client carry on, by `previous_response_id`, from a response that was resumed.

The client may know such a response only by the id of its first attempt, which the server either
lacks or has with the blocked text in it. This is all that the relay keeps between requests.
"""

from __future__ import annotations

import threading
from collections import OrderedDict

from streamhooks import limits
from streamhooks.relay.failures import Refusal
from streamhooks.types.result import Result
from streamhooks.wires.codec import Json

_FIELD = "previous_response_id"


class Chains:
    """For each server and first id, the id of the attempt that passed, or `None` if none did."""

    def __init__(self) -> None:
        self._passing: OrderedDict[tuple[str, str], str | None] = OrderedDict()
        self._lock = threading.Lock()  # each blocking client has a thread of its own

    def note(self, server: str, first_id: str, result: Result) -> None:
        """Call this before the client gets the end of the response."""
        with self._lock:
            self._passing.pop((server, first_id), None)  # some servers use their ids again
            if result.blocked or result.retries:
                passed = not (result.blocked or result.error)
                self._passing[server, first_id] = result.response_id if passed else None
            if len(self._passing) > limits.RETRIED_RESPONSES:
                self._passing.popitem(last=False)

    def followed(self, server: str, body: Json) -> Json:
        """Return the body, naming the attempt that passed. Raise `Refusal` if none did."""
        named = body.get(_FIELD)
        if not isinstance(named, str):
            return body
        passing = self._passing.get((server, named), named)
        if passing is None:
            message = f"`{_FIELD}` names a response that was stopped; name the one before it"
            raise Refusal(message, code="previous_response_not_found", param=_FIELD)
        return body if passing == named else body | {_FIELD: passing}


# One for the process, since a conversation may go on through another client or transport.
CHAINS = Chains()
