"""The HTTP client that is used if the caller gives none."""

from __future__ import annotations

from http.cookiejar import CookieJar
from typing import Any

import httpx

from streamhooks.providers.http import TIMEOUT
from streamhooks.providers.transports.on_httpx import HttpxTransport


class HttpClient(httpx.AsyncClient):
    """httpx's client on our transports, with no cookies.

    Given a `transport=`, httpx would ignore the proxies that the environment names. So this
    overrides the two methods with which it makes its own, and leaves the routing to httpx.
    """

    def __init__(self, transport_name: str) -> None:
        self._transport_name = transport_name
        # Loading the certificates is slow, so all connections share them.
        self._certificates = httpx.create_ssl_context()
        # The two methods are private. An httpx that drops them must not stop at 100 streams.
        unlimited = httpx.Limits(max_connections=None, max_keepalive_connections=20)
        super().__init__(timeout=TIMEOUT, cookies=_NoCookies(), limits=unlimited)

    def _init_transport(self, *_: Any, **__: Any) -> httpx.AsyncBaseTransport:
        default = HttpxTransport(self._certificates)
        if self._transport_name == "httpx":
            return default
        from streamhooks.providers.transports.on_aiohttp import AiohttpTransport

        return AiohttpTransport(self._certificates, default)

    def _init_proxy_transport(
        self, proxy: httpx.Proxy, *_: Any, **__: Any
    ) -> httpx.AsyncBaseTransport:
        return HttpxTransport(self._certificates, proxy)


class _NoCookies(CookieJar):
    """One client serves many users, and what one of them is given must not go with the next."""

    def extract_cookies(self, response: object, request: object) -> None:
        pass
