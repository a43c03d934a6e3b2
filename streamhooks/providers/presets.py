"""The HTTP providers that can be named, as data."""

from __future__ import annotations

import os

import httpx

from streamhooks.errors import ConfigError
from streamhooks.providers.http import Endpoint, HttpProvider
from streamhooks.providers.protocol import Capabilities, Provider, ProviderSettings
from streamhooks.wires import openai_chat


def openai_chat_provider(settings: ProviderSettings) -> Provider:
    base_url = settings.base_url or os.environ.get("OPENAI_BASE_URL")
    url = parse_base_url(base_url or "https://api.openai.com/v1")
    key = read_key(settings.api_key, "OPENAI_API_KEY")
    official = url.host == "api.openai.com"
    if not key and official:
        raise ConfigError("openai-chat needs a key: set OPENAI_API_KEY, or give a base URL")
    headers = {"authorization": f"Bearer {key}"} if key else {}
    quirks = frozenset(["max_completion_tokens"] if official else [])
    return HttpProvider(
        "openai-chat",
        settings.model,
        openai_chat.WIRE,
        Endpoint(url, headers, key, quirks),
        settings.get_http_client,
        Capabilities(),
    )


def parse_base_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL as error:
        raise ConfigError(f"the base URL is not valid: {error}") from None
    if url.scheme not in ("http", "https") or not url.host:
        raise ConfigError("the base URL must begin with http:// or https:// and a host")
    if not 0 < (url.port or 80) < 65536:
        raise ConfigError(f"the base URL has the port {url.port}, which is out of range")
    return url


def read_key(given: str | None, variable: str) -> str | None:
    key = (os.environ.get(variable, "") if given is None else given).strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError("the API key holds a character that cannot be sent in a header")
    return key or None
