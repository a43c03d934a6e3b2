"""Parses the body of a request, and limits its depth."""

from __future__ import annotations

import json
from typing import Any

from streamhooks import limits
from streamhooks.loop.calls import without_duplicates
from streamhooks.relay.failures import Refusal, malformed
from streamhooks.wires.codec import Json

_TOO_DEEP = f"nested over {limits.REQUEST_DEPTH} levels deep"
_CONTAINERS = frozenset([dict, list])


def parsed(body: bytes) -> Json:
    """Raise `Refusal` unless the body is one JSON object, with no key twice."""
    try:
        # Since the hook is Python's, a thread that runs this lets others in after each object.
        value = json.loads(body, object_pairs_hook=without_duplicates)
    except ValueError:
        raise malformed("the request's body is not JSON, or has a key twice") from None
    except RecursionError:
        raise malformed(f"the request's body is not JSON, or is {_TOO_DEEP}") from None
    if not isinstance(value, dict):
        raise malformed("the request's body is not a JSON object")
    refuse_if_deep(value)
    return value


def refuse_if_deep(value: Json) -> None:
    """Plugins walk a request by recursion, so a deep one would fail in them, as their fault."""
    level: list[Any] = [value]
    for _ in range(limits.REQUEST_DEPTH):
        level = [
            item
            for container in level
            for item in (container.values() if type(container) is dict else container)
            if type(item) in _CONTAINERS
        ]
        if not level:
            return
    raise too_deep()


def may_be_deep(text: str) -> bool:
    """Whether some JSON has enough brackets to be refused, which is told without parsing it."""
    limit = limits.REQUEST_DEPTH
    return len(text) > limit and text.count("[") + text.count("{") > limit


def too_deep() -> Refusal:
    return malformed(f"the request has JSON that is {_TOO_DEEP}")
