"""The `gemini` provider, with its requests sent over gRPC."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable
from dataclasses import replace

import httpx

from streamhooks.events import Output
from streamhooks.providers.gemini_grpc.transport import GrpcTransport
from streamhooks.providers.presets import PRESETS
from streamhooks.providers.protocol import Provider, ProviderSettings
from streamhooks.providers.vendors import build_provider
from streamhooks.types.request import Request
from streamhooks.wires.codec import Json


class GeminiGrpcProvider(Provider):
    """Owns the channels, and leaves all else to the provider that it wraps."""

    name = "gemini-grpc"

    def __init__(self, settings: ProviderSettings) -> None:
        self._transport = GrpcTransport()
        client = httpx.AsyncClient(transport=self._transport)
        settings = replace(settings, get_http_client=lambda: client)
        self._gemini = build_provider(self.name, PRESETS["gemini"], settings)
        self.model = self._gemini.model
        self.capabilities = self._gemini.capabilities

    @property
    def holds_key(self) -> bool:
        """Whether requests are sent with credentials."""
        return getattr(self._gemini, "holds_key", True)

    def stream(self, request: Request) -> AsyncIterable[Output]:
        return self._gemini.stream(request)

    def complete(self, request: Request) -> AsyncIterable[Output]:
        return self._gemini.complete(request)

    def raw_stream(self, request: Request) -> AsyncGenerator[Json, None]:
        return self._gemini.raw_stream(request)

    async def raw_completion(self, request: Request) -> Json:
        return await self._gemini.raw_completion(request)

    async def aclose(self) -> None:
        await self._transport.aclose()
