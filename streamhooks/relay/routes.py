"""Finds the API and the route of a request. One that fits no route is refused."""

from __future__ import annotations

import re
from functools import lru_cache

from streamhooks._util.http_response import Headers
from streamhooks.relay.apis import APIS, OPENAI, Api
from streamhooks.relay.failures import Refusal
from streamhooks.relay.route_kinds import Route

_STORED = re.compile(r"/(?:responses|chat/completions|conversations)(?:/.*)?")


def find_api(method: str, path: str, headers: Headers, query: str, *, any_base: bool) -> Api:
    """Return the API that a request is meant for, even if we refuse the request.

    With `any_base`, the path may begin as an SDK's base URL does, and not only with a version.
    """
    candidates = [api for api, _ in _routes_for(method, path, any_base)]
    if not candidates:
        candidates = [api for api in APIS if api.own_paths and re.search(api.own_paths, path)]
    candidates = candidates or list(APIS)
    return next((api for api in candidates if api.is_used_by(headers, query)), candidates[0])


def find_route(method: str, path: str, *, any_base: bool) -> Route:
    """Return the route of a request, or raise `Refusal`."""
    if method == "GET" and any(map(_STORED.fullmatch, OPENAI.endings_of(path, any_base=any_base))):
        raise Refusal(f"streamhooks cannot check a stored response, so it refuses GET {path}")
    if found := _routes_for(method, path, any_base):
        return found[0][1]
    is_api = any_base or any(api.endings_of(path, any_base=False) for api in APIS)
    message = f"streamhooks does not check {method} {path}, so it refuses it"
    raise Refusal(message, status=400 if is_api else 404)


@lru_cache(maxsize=32)  # a request is looked up four times, and most have the same few paths
def _routes_for(method: str, path: str, any_base: bool) -> tuple[tuple[Api, Route], ...]:
    routes = ((api, api.route_for(method, path, any_base=any_base)) for api in APIS)
    return tuple((api, route) for api, route in routes if route)
