"""A client's HTTP connections.

httpx is imported on first use: where rich is installed, it imports that for a command of its own.
"""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, get_args

import anyio

from streamhooks.errors import ConfigError, missing_extra, require_known

if TYPE_CHECKING:
    import httpx

TransportName = Literal["httpx", "aiohttp"]
TRANSPORT_NAMES = get_args(TransportName)


class Pool:
    """Holds the `httpx.AsyncClient` that the caller gave, or makes one on first use."""

    def __init__(
        self, given: httpx.AsyncClient | None, transport: TransportName | None = None
    ) -> None:
        if given is not None:
            from httpx import AsyncClient

            if not isinstance(given, AsyncClient):
                raise ConfigError("http_client must be an httpx.AsyncClient")
            if transport is not None:
                raise ConfigError("an http_client has its own transport; give only one of the two")
        if transport is not None:
            require_known("transport", transport, TRANSPORT_NAMES)
        if transport == "aiohttp" and not find_spec("aiohttp"):
            raise missing_extra("aiohttp", "the aiohttp transport needs")
        self._given = given
        self._transport = transport or "httpx"
        self._own: httpx.AsyncClient | None = None

    def get(self) -> httpx.AsyncClient:
        if self._given is not None:
            return self._given
        if self._own is None:
            from streamhooks.providers.transports.client import HttpClient

            self._own = HttpClient(self._transport)
        return self._own

    async def aclose(self) -> None:
        """Close our own client. One that was given is its owner's to close."""
        own, self._own = self._own, None
        if own is not None:
            with anyio.CancelScope(shield=True):
                await own.aclose()
