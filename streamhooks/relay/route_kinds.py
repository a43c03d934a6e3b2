"""The kinds of request that the relay takes. `apis.py` lists the routes of each API."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from streamhooks.relay.request_adapter import RequestAdapter
from streamhooks.relay.writer import ResponseWriter
from streamhooks.wires.codec import Json, Target, Wire


def target_in_body(path: str, query: str, body: Json) -> Target:
    model = body.get("model")
    return Target(model if isinstance(model, str) else "", streaming=bool(body.get("stream")))


@dataclass(frozen=True, slots=True, kw_only=True)
class Route:
    """A request that holds no conversation and makes no text, and so passes as it is."""

    method: str = "POST"
    #: A regular expression for the path after the API's version.
    path: str

    def matches(self, method: str, path: str) -> bool:
        return method == self.method and re.fullmatch(self.path, path) is not None


@dataclass(frozen=True, slots=True, kw_only=True)
class PromptRoute(Route):
    """A request that holds a conversation, which the plugins see before it goes upstream."""

    wire: Wire
    adapter: type[RequestAdapter]
    #: Reads the model's name, and whether it streams, from a request's path, query and body.
    target: Callable[[str, str, Json], Target] = target_in_body
    #: Whether the response may hold the model's writing. A count of tokens does not.
    makes_text: bool = True


@dataclass(frozen=True, slots=True, kw_only=True)
class ReplyRoute(PromptRoute):
    """A request for the model's reply, which is guarded as it streams."""

    writer: type[ResponseWriter]
