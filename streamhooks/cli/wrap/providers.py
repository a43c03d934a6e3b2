"""The servers that an agent may call, each of which gets a path of its own on the proxy."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from urllib.parse import quote

from streamhooks.errors import ConfigError


@dataclass(frozen=True, slots=True)
class Api:
    """`version` begins the path of every request. The first of `variables` that is set wins."""

    vendor_address: str
    version: str
    variables: tuple[str, ...]

    def default_address(self) -> str:
        return next(filter(None, map(os.environ.get, self.variables)), self.vendor_address)


ANTHROPIC = Api("https://api.anthropic.com", "/v1", ("ANTHROPIC_BASE_URL",))
OPENAI = Api("https://api.openai.com/v1", "/v1", ("OPENAI_BASE_URL", "OPENAI_API_BASE"))
GEMINI = Api("https://generativelanguage.googleapis.com", "/v1beta", ("GOOGLE_GEMINI_BASE_URL",))


@dataclass(frozen=True, slots=True)
class Provider:
    """`name` is the agent's name for it. `address` is what the agent's settings give, if any."""

    name: str
    api: Api
    address: str | None = None

    @property
    def path(self) -> str:
        return "/" + quote(self.name, safe="").replace("%", "_")

    @property
    def upstream(self) -> str:
        """The server's root, to which the proxy adds a request's path."""
        address = self.address or self.api.default_address()
        return address.rstrip("/").removesuffix(self.api.version)

    def at(self, upstream: str) -> Provider:
        return replace(self, address=upstream.rstrip("/").removesuffix("/v1"))


@dataclass(frozen=True, slots=True)
class Redirect:
    """Where the agent is to call a provider. Some clients add the API's version themselves."""

    provider: Provider
    proxy_url: str

    @property
    def root(self) -> str:
        return self.proxy_url + self.provider.path

    @property
    def versioned(self) -> str:
        return self.root + self.provider.api.version


def has_version(address: object, api: Api) -> bool:
    """Whether this is an address at which the proxy's paths are those that the agent would use."""
    return (
        isinstance(address, str)
        and address.startswith(("http://", "https://"))
        and address.rstrip("/").endswith(api.version)
    )


def unguarded(cause: str, remedy: str) -> ConfigError:
    return ConfigError(f"{cause}, so the agent would go round the proxy; {remedy}")
