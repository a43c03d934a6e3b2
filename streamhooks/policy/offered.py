"""Says what a model could call in answer to a request."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from streamhooks.calls.shapes import Signature, kinds_of
from streamhooks.hooks.arguments import RunInfo, stored_request
from streamhooks.types.deferred import outline


def offered_tools(run: RunInfo) -> set[str] | None:
    """The names of the tools that the request offers, in lower case, and their kinds.

    The kinds are "write", "edit" and "bash". The answer is `None` if there may be other tools:
    ones that the request does not show to plugins, or ones that are called from JavaScript.
    """
    request = outline(stored_request(run))
    if request.extra.get("tools") or (run.is_relayed and request.hidden_tools is None):
        return None
    schemas: dict[str, Any] = dict.fromkeys(request.hidden_tools or ())
    schemas |= {tool.name: tool.parameters for tool in request.tools}
    offered = set()
    for name, schema in schemas.items():
        signature = run.signatures.of(name)
        if signature.has_javascript or (schema is None and not signature.kinds):
            return None
        kinds = signature.kinds or _kinds_by_keys(signature, schema)
        # A shell can write files too.
        offered |= {name.lower(), *kinds, *(("write", "edit") if "bash" in kinds else ())}
    return offered


def _kinds_by_keys(signature: Signature, schema: Any) -> frozenset[str]:
    roles = {signature.role_at((key,)) for key in _keys(schema)}
    if "path" not in roles:
        roles -= {"content", "new"}
    return kinds_of("patch" if role == "input" else role for role in roles)


def _keys(schema: Any) -> Iterator[str]:
    """The names of the properties at any depth of a JSON schema."""
    unread = [schema]
    while unread:
        value = unread.pop()
        if isinstance(value, list):
            unread += value
        elif isinstance(value, dict):
            if isinstance(value.get("properties"), dict):
                yield from map(str, value["properties"])
            unread += value.values()
