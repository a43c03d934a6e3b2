"""A client's HTTP connections.

httpx is imported on first use: where rich is installed, it imports that for a command of its own.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import anyio

from streamhooks.errors import ConfigError

if TYPE_CHECKING:
    import httpx


class Pool:
    """Holds the `httpx.AsyncClient` that the caller gave, or makes one on first use."""

    def __init__(self, given: httpx.AsyncClient | None) -> None:
        if given is not None:
            from httpx import AsyncClient

            if not isinstance(given, AsyncClient):
                raise ConfigError("http_client must be an httpx.AsyncClient")
        self._given = given
        self._own: httpx.AsyncClient | None = None

    def get(self) -> httpx.AsyncClient:
        if self._given is not None:
            return self._given
        if self._own is None:
            from streamhooks.providers.http import new_http_client

            self._own = new_http_client()
        return self._own

    async def aclose(self) -> None:
        """Close our own client. One that was given is its owner's to close."""
        own, self._own = self._own, None
        if own is not None:
            with anyio.CancelScope(shield=True):
                await own.aclose()
