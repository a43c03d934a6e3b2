"""Tells from its address whose server a request goes to."""

from __future__ import annotations

from functools import cache

import httpx

from streamhooks.providers.presets import PRESETS, Preset

# On any host. Other servers' ports, such as 8000, say nothing.
_PORTS = {11434: "ollama", 9931: "llamacpp"}
_OTHER_HOSTS = {"api.moonshot.cn": "moonshot", "codestral.mistral.ai": "mistral"}


def is_openai(url: httpx.URL) -> bool:
    """Its regions have hosts such as eu.api.openai.com."""
    return f".{url.host}".endswith(".api.openai.com")


def preset_at(url: httpx.URL) -> Preset | None:
    name = _PORTS.get(url.port or 0) or _names_by_host().get(url.host)
    if is_openai(url):
        name = "openai"
    return PRESETS[name] if name else None


@cache
def _names_by_host() -> dict[str, str]:
    urls = {name: httpx.URL(preset.base_url or "") for name, preset in PRESETS.items()}
    return {url.host: name for name, url in urls.items() if url.scheme == "https"} | _OTHER_HOSTS
